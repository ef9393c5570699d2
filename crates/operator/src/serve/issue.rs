//! Makes certificates.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, date_time_ymd,
};

/// How long before now a certificate starts, since the verifier's clock may be behind ours.
const BACKDATING: Duration = Duration::from_secs(60 * 60);

/// A server certificate, its key and the authority that signed it, all in PEM.
pub(crate) struct Issued {
    pub authority: String,
    pub chain: String,
    pub key: String,
}

/// Makes a certificate for `names` and a new authority, whose key is dropped: it signs no other.
pub(crate) fn issue(names: &[String], validity: Duration) -> Result<Issued, String> {
    sign(names, validity)
        .map_err(|error| format!("cannot make a certificate for {}: {error}", names.join(", ")))
}

fn sign(names: &[String], validity: Duration) -> Result<Issued, rcgen::Error> {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let now = date_time_ymd(1970, 1, 1) + since_epoch;
    let parameters = |common_name: String, names: &[String]| {
        let mut parameters = CertificateParams::new(names)?;
        parameters.distinguished_name.push(DnType::CommonName, common_name);
        parameters.not_before = now - BACKDATING;
        parameters.not_after = now + validity;
        Ok::<_, rcgen::Error>(parameters)
    };

    let mut authority = parameters(format!("kollect-ca-{}", since_epoch.as_nanos()), &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let mut server = parameters("kollect".to_owned(), names)?;
    server.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let chain = server.signed_by(&key, &authority)?.pem();
    Ok(Issued { authority: authority.pem(), chain, key: key.serialize_pem() })
}

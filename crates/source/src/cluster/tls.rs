//! The TLS settings for an API server: kube's, plus the certificates that only Go's TLS takes.

use std::fs;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore,
    SignatureScheme,
};
use secrecy::ExposeSecret;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::ext::pkix::ExtendedKeyUsage;

use super::ApiError;

/// Reads the user's certificate and the authorities. It may run a credential plugin.
pub(super) fn client_config(config: &kube::Config) -> Result<ClientConfig, ApiError> {
    // kube builds on the process's provider. An error says that there is one already.
    let _ = aws_lc_rs::default_provider().install_default();
    let mut rest = config.clone();
    let identity = take_identity(&mut rest.auth_info).map_err(ApiError::Credentials)?;
    // In a pod kube follows the authority's file, which may be rotated.
    let is_fixed = !rest.accept_invalid_certs && rest.root_cert_file.is_none();
    let authorities = rest.root_cert.as_mut().filter(|_| is_fixed).map(std::mem::take);

    let mut tls = rest.rustls_client_config()?;
    if let Some(identity) = identity {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    if let Some(authorities) = authorities {
        tls.dangerous().set_certificate_verifier(Arc::new(Verifier::new(authorities)?));
    }
    Ok(tls)
}

/// Takes the client certificate and its key out of `user`. kube would refuse one of X.509
/// version 1, which the API server accepts.
fn take_identity(user: &mut AuthInfo) -> Result<Option<CertifiedKey>, String> {
    let (key_data, key_file) = (user.client_key_data.take(), user.client_key.take());
    let (data, file) = (user.client_certificate_data.take(), user.client_certificate.take());
    let Some(chain) = load("client-certificate", data.as_deref(), file)? else { return Ok(None) };
    let key = load("client-key", key_data.as_ref().map(|it| it.expose_secret()), key_file)?;
    let key = key.ok_or("the user has a client-certificate, but no client-key")?;

    let chain = Vec::from_iter(CertificateDer::pem_slice_iter(&chain).flatten());
    if chain.is_empty() {
        return Err("client-certificate is not a certificate in PEM".to_owned());
    }
    // As in Go, the content tells the key's format, whatever its PEM label says.
    let key = PrivateKeyDer::from_pem_slice(&key).ok().and_then(|key| {
        aws_lc_rs::sign::any_supported_type(&key.secret_der().try_into().ok()?).ok()
    });
    let key = key.ok_or(
        "client-key is not an unencrypted key in PEM, of ECDSA, Ed25519, or RSA with 2048 bits or more",
    )?;
    let identity = CertifiedKey::new(chain, key);
    match identity.keys_match() {
        Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err("client-key is not the key of client-certificate".to_owned())
        }
        _ => Ok(Some(identity)),
    }
}

/// The content of a field that is given in base64 or as a file.
fn load(field: &str, data: Option<&str>, file: Option<String>) -> Result<Option<Vec<u8>>, String> {
    let decode = |data| BASE64_STANDARD.decode(data).or(Err(format!("{field}-data is not base64")));
    let read = |file| fs::read(&file).map_err(|cause| format!("{field} {file}: {cause}"));
    data.map(decode).or_else(|| file.map(read)).transpose()
}

/// Accepts a certificate that one of the authorities has issued, or that is itself one of them.
#[derive(Debug)]
struct Verifier {
    authorities: Vec<CertificateDer<'static>>,
    by_issuer: Arc<WebPkiServerVerifier>,
}

impl Verifier {
    fn new(authorities: Vec<Vec<u8>>) -> Result<Self, ApiError> {
        let authorities = Vec::from_iter(authorities.into_iter().map(CertificateDer::from));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().cloned());
        let provider = Arc::new(aws_lc_rs::default_provider());
        let builder = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider);
        let by_issuer = builder.build().map_err(|_| {
            ApiError::Certificate("certificate-authority holds no certificate in PEM".to_owned())
        })?;
        Ok(Self { authorities, by_issuer })
    }
}

/// Checks all of a server's certificate but its issuer: the time, the purpose and the name.
fn verify_alone(der: &CertificateDer, name: &ServerName, now: UnixTime) -> Result<(), Error> {
    let malformed = |_| CertificateError::BadEncoding;
    let certificate = Certificate::from_der(der).map_err(malformed)?.tbs_certificate;
    if now.as_secs() < certificate.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > certificate.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    if let Some((_, ExtendedKeyUsage(purposes))) = certificate.get().map_err(malformed)?
        && !purposes.iter().any(|it| [ID_KP_SERVER_AUTH, ANY_EXTENDED_KEY_USAGE].contains(it))
    {
        return Err(CertificateError::InvalidPurpose.into());
    }
    verify_server_name(&ParsedCertificate::try_from(der)?, name)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.by_issuer.verify_server_cert(own, intermediates, name, ocsp_response, now) {
            Err(_) if self.authorities.contains(own) => {
                verify_alone(own, name, now).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_issuer.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_issuer.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_issuer.supported_verify_schemes()
    }
}

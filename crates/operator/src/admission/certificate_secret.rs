//! The content of the webhooks' Secret, and the steps by which it is renewed.
//!
//! A successor is first only announced: its authority joins the bundle. It replaces the current
//! certificate once the API server has had time to learn that bundle. The old authority stays
//! until it has expired, so a replica that is late to switch is still trusted.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use serde_json::{Value, json};
use x509_cert::TbsCertificate;
use x509_cert::der::Decode;

use crate::serve::{Issued, issue, parse_pair};

const PEM_END: &str = "-----END CERTIFICATE-----";

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub(super) struct KeyPair {
    pub chain: String,
    pub key: String,
}

/// The certificates in the Secret.
#[derive(Clone, Default, PartialEq)]
pub(super) struct CertificateSecret {
    /// What the API server is to trust, each in PEM.
    authorities: Vec<String>,
    pub current: Option<KeyPair>,
    pub successor: Option<KeyPair>,
}

impl CertificateSecret {
    /// Reads the Secret, leaving out what is damaged, expired, or signed by no authority in it.
    pub fn of(secret: &Value) -> Self {
        let text = |key: &str| {
            let bytes = BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?;
            String::from_utf8(bytes).ok()
        };
        let authorities: Vec<String> = (text("ca.crt").unwrap_or_default())
            .split_inclusive(PEM_END)
            .filter(|pem| !time_left(pem).is_zero())
            .map(|pem| format!("{}\n", pem.trim()))
            .collect();
        let pair = |stem: &str| {
            let (chain, key) = (text(&format!("{stem}.crt"))?, text(&format!("{stem}.key"))?);
            let issuer = fields(&chain)?.issuer;
            let is_usable = parse_pair(&chain, &key).is_ok()
                && !time_left(&chain).is_zero()
                && authorities.iter().flat_map(|pem| fields(pem)).any(|it| it.subject == issuer);
            is_usable.then_some(KeyPair { chain, key })
        };
        Self { current: pair("tls"), successor: pair("next"), authorities }
    }

    /// The Secret's `data`, as a merge patch.
    pub fn data(&self) -> Value {
        let mut data = json!({"ca.crt": self.bundle()});
        for (stem, pair) in [("tls", &self.current), ("next", &self.successor)] {
            let pair = pair.as_ref();
            data[format!("{stem}.crt")] = pair.map(|it| BASE64_STANDARD.encode(&it.chain)).into();
            data[format!("{stem}.key")] = pair.map(|it| BASE64_STANDARD.encode(&it.key)).into();
        }
        data
    }

    /// The value of `caBundle`.
    pub fn bundle(&self) -> String {
        BASE64_STANDARD.encode(self.authorities.concat())
    }

    /// Takes the step that is due, if any. `may_switch` says that the successor is trusted.
    pub fn advance(
        &mut self,
        names: &[String],
        validity: Duration,
        may_switch: bool,
    ) -> Result<(), String> {
        self.successor.take_if(|successor| !successor.covers(names));
        if self.successor.is_none() && self.time_to_renewal(names, validity).is_zero() {
            let Issued { authority, chain, key } = issue(names, validity)?;
            self.authorities.push(authority);
            self.successor = Some(KeyPair { chain, key });
        } else if may_switch && self.successor.is_some() {
            self.current = None;
        }
        if self.current.is_none() {
            self.current = self.successor.take();
        }
        Ok(())
    }

    /// The time until half the validity is left. The other half allows for an outage.
    pub fn time_to_renewal(&self, names: &[String], validity: Duration) -> Duration {
        let current = self.current.as_ref().filter(|current| current.covers(names));
        current.map_or(Duration::ZERO, |it| time_left(&it.chain).saturating_sub(validity / 2))
    }
}

impl KeyPair {
    /// Whether the certificate is valid for all these host names.
    pub fn covers(&self, names: &[String]) -> bool {
        let Ok(der) = CertificateDer::from_pem_slice(self.chain.as_bytes()) else { return false };
        let Ok(certificate) = ParsedCertificate::try_from(&der) else { return false };
        // A name that is malformed could be covered by no renewal either.
        let mut names = names.iter().flat_map(|name| ServerName::try_from(name.as_str()));
        names.all(|name| verify_server_name(&certificate, &name).is_ok())
    }
}

fn fields(pem: &str) -> Option<TbsCertificate> {
    let der = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
    Some(x509_cert::Certificate::from_der(&der).ok()?.tbs_certificate)
}

fn time_left(pem: &str) -> Duration {
    let expiry = fields(pem).map(|fields| fields.validity.not_after.to_system_time());
    expiry.and_then(|expiry| expiry.duration_since(SystemTime::now()).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(24 * 60 * 60);

    /// The Secret after one step, as the next replica reads it.
    fn advanced(
        secret: &CertificateSecret,
        name: &str,
        validity: Duration,
        may_switch: bool,
    ) -> CertificateSecret {
        let mut secret = secret.clone();
        secret.advance(&[name.to_owned()], validity, may_switch).unwrap();
        CertificateSecret::of(&json!({"data": secret.data()}))
    }

    #[test]
    fn a_successor_is_announced_before_it_serves_and_the_old_authority_stays() {
        let first = advanced(&CertificateSecret::default(), "a.test", DAY, false);
        assert!(first.current.is_some() && first.successor.is_none());
        assert!(advanced(&first, "a.test", DAY, true) == first, "nothing is due");

        for (name, validity) in [("a.test", 3 * DAY), ("b.test", DAY)] {
            let announced = advanced(&first, name, validity, true);
            assert!(announced.current == first.current && announced.successor.is_some());
            assert!(advanced(&announced, name, validity, false) == announced);
            let switched = advanced(&announced, name, validity, true);
            assert!(switched.current == announced.successor && switched.successor.is_none());
            assert_eq!(switched.authorities, announced.authorities);
            assert_eq!(switched.authorities[..1], first.authorities);
        }
    }

    #[test]
    fn what_has_expired_is_dropped() {
        assert!(
            advanced(&CertificateSecret::default(), "a.test", Duration::ZERO, false)
                == CertificateSecret::default()
        );
    }
}

//! A sink's `spec.tls`, with the Secrets that it names.

#[cfg(feature = "tls")]
mod client;

use kollect_engine::{ResolvedSink, SecretData, SinkError};

#[cfg(feature = "tls")]
pub(crate) use client::{Verification, tls_remedy};

const CA_KEYS: [&str; 3] = ["tls.crt", "ca.crt", "ca.pem"];

/// Whom to trust and who to be, as PEM text. It has no `Debug`, because it holds a private key.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct TlsSettings {
    /// The authorities to trust in place of the system's.
    pub authorities: Option<Vec<u8>>,
    pub identity: Option<Identity>,
    /// Whether any server certificate is accepted.
    pub insecure: bool,
}

/// A client certificate.
#[derive(Clone, PartialEq)]
pub(crate) struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl TlsSettings {
    /// Reads the settings. A Secret that lacks its keys is an error, as a fallback would trust
    /// others.
    pub fn of(sink: &ResolvedSink) -> Result<Self, SinkError> {
        let Some(tls) = &sink.spec.tls else { return Ok(Self::default()) };
        let mut authorities =
            tls.ca_bundle_pem().map_err(|error| SinkError::terminal(error.to_string()))?;
        if let Some(secret) = &sink.secrets.ca {
            required(secret, &CA_KEYS, "caSecretRef")?;
            // A Secret from cert-manager has the issuer under `ca.crt`, beside a `tls.crt`.
            for pem in CA_KEYS.iter().filter_map(|key| secret.text(&[key])) {
                authorities.extend([b"\n", pem.as_bytes(), b"\n"].concat());
            }
        }
        let identity = sink.secrets.client.as_ref().map(|secret| {
            Ok::<_, SinkError>(Identity {
                certificate: required(secret, &["tls.crt"], "clientSecretRef")?,
                key: required(secret, &["tls.key"], "clientSecretRef")?,
            })
        });
        Ok(Self {
            authorities: Some(authorities).filter(|pem| !pem.is_empty()),
            identity: identity.transpose()?,
            insecure: tls.insecure_skip_verify,
        })
    }
}

fn required(secret: &SecretData, keys: &[&str], field: &str) -> Result<Vec<u8>, SinkError> {
    secret.text(keys).map(|pem| format!("{pem}\n").into_bytes()).ok_or_else(|| {
        SinkError::terminal(format!(
            "spec.tls.{field}: Secret {} has no PEM text under {}",
            secret.name,
            keys.join(" or ")
        ))
    })
}

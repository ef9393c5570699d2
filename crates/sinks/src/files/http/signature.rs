//! Symmetric signatures of the Standard Webhooks specification.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use kollect_engine::{SecretData, SinkError};
use sha2::Sha256;

use super::settings::refuse;

/// The least that the specification allows.
const SHORTEST_KEY: usize = 24;

pub(super) struct SigningKey(Hmac<Sha256>);

/// Takes a body piece by piece.
pub(super) struct Signer(Hmac<Sha256>);

impl SigningKey {
    /// `None` if the Secret has no `signingKey`.
    pub(super) fn of(secret: &SecretData) -> Result<Option<Self>, SinkError> {
        let Some(text) = secret.text(&["signingKey"]) else { return Ok(None) };
        Self::parse(text).map(Some).ok_or_else(|| {
            let remedy = "signingKey must be whsec_ and the base64 of at least 24 bytes, \
                          such as `openssl rand -base64 32` prints";
            refuse(secret, remedy)
        })
    }

    fn parse(text: &str) -> Option<Self> {
        // `openssl` wraps a long key.
        let encoded: String = text.trim_start_matches("whsec_").split_ascii_whitespace().collect();
        let key = BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?;
        Hmac::new_from_slice(&key).ok().filter(|_| key.len() >= SHORTEST_KEY).map(Self)
    }

    pub(super) fn signer(&self, id: &str, timestamp: i64) -> Signer {
        Signer(self.0.clone().chain_update(format!("{id}.{timestamp}.")))
    }
}

impl Signer {
    pub(super) fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// The value of `webhook-signature`.
    pub(super) fn finish(self) -> String {
        format!("v1,{}", BASE64_STANDARD.encode(self.0.finalize().into_bytes()))
    }
}

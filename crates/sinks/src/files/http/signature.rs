//! Symmetric signatures of the Standard Webhooks specification.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The length of the shortest key that the specification allows.
const SHORTEST_KEY: usize = 24;

/// A key, and what it has been given to sign so far.
#[derive(Clone)]
pub(super) struct Signer(Hmac<Sha256>);

impl Signer {
    /// Reads a key of the form `whsec_<base64>`.
    pub(super) fn from_key(text: &str) -> Option<Self> {
        // `openssl` wraps a long key.
        let encoded: String = text.trim_start_matches("whsec_").split_ascii_whitespace().collect();
        let key = BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?;
        Hmac::new_from_slice(&key).ok().filter(|_| key.len() >= SHORTEST_KEY).map(Self)
    }

    /// Starts the signature of one request.
    pub(super) fn start(&self, id: &str, timestamp: i64) -> Self {
        Self(self.0.clone().chain_update(format!("{id}.{timestamp}.")))
    }

    /// Adds a piece of the body.
    pub(super) fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// The value of `webhook-signature`.
    pub(super) fn finish(self) -> String {
        format!("v1,{}", BASE64_STANDARD.encode(self.0.finalize().into_bytes()))
    }
}

//! The bearer token of `kollect serve`, which has no API server to check its callers.

use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::crypto::aws_lc_rs::default_provider;
use sha2::{Digest, Sha256};

use crate::access::bearer_token;

/// The `WWW-Authenticate` header. The console reads its realm, to say where the token comes from.
const CHALLENGE: &str = r#"Bearer realm="kollect serve""#;

/// Admits whoever sends one token. It compares digests, whose timing says nothing of the token.
pub struct Token([u8; 32]);

impl Token {
    /// The text of a new token: 192 random bits, in characters that a URL takes as they are.
    pub fn generate() -> Result<String, &'static str> {
        let mut bytes = [0; 24];
        let filled = default_provider().secure_random.fill(&mut bytes);
        filled.map_err(|_| "the system gives no random numbers")?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }

    /// The token with this text, unless that is empty or cannot be sent in a header as one word.
    pub fn new(text: &str) -> Option<Self> {
        let is_word = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        is_word.then(|| Self(Sha256::digest(text).into()))
    }

    /// Gives the response that refuses the caller, unless they sent the token.
    pub fn refusal(&self, headers: &HeaderMap) -> Option<Response> {
        let sent = bearer_token(headers).ok().and_then(Self::new);
        let text = "send `Authorization: Bearer TOKEN`, with the token that kollect serve printed \
                    after #token=, or the one in its KOLLECT_SERVE_TOKEN\n";
        sent.is_none_or(|sent| sent.0 != self.0).then(|| {
            (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, CHALLENGE)], text).into_response()
        })
    }
}

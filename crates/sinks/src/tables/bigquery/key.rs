//! Google's credential files, and the OAuth request that each kind makes.
//!
//! `gcp_auth` would send that request with a client of its own, past the guard and the proxy.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use kollect_engine::SinkError;
use rustls::SignatureScheme;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::Signer;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;
use url::form_urlencoded::Serializer;

pub(super) const SCOPE: &str = "https://www.googleapis.com/auth/bigquery";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const JWT_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ASSERTION_SECONDS: i64 = 3600;

/// A parsed credential file. It has no `Debug`, because it holds credentials.
pub(super) struct Key {
    pub token_url: Url,
    grant: Grant,
}

enum Grant {
    Signed { email: String, key_id: Option<String>, signer: Box<dyn Signer> },
    Refresh { form: String },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum File {
    ServiceAccount {
        client_email: String,
        private_key: String,
        private_key_id: Option<String>,
        token_uri: Option<String>,
    },
    AuthorizedUser {
        client_id: String,
        client_secret: String,
        refresh_token: String,
    },
}

impl Key {
    /// Parses the one kind that a Secret may hold. Others can name files and programs to run.
    pub fn service_account(json: &str) -> Option<Self> {
        Self::parse(json).filter(|key| matches!(key.grant, Grant::Signed { .. }))
    }

    /// A service account's key, or a user's login. No reason is given, since it could quote them.
    pub fn parse(json: &str) -> Option<Self> {
        let (token_url, grant) = match serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .ok()?
        {
            File::ServiceAccount { client_email, private_key, private_key_id, token_uri } => {
                let key = PrivateKeyDer::from_pem_slice(private_key.as_bytes()).ok()?;
                let schemes = [SignatureScheme::RSA_PKCS1_SHA256];
                let signer = any_supported_type(&key).ok()?.choose_scheme(&schemes)?;
                (token_uri, Grant::Signed { email: client_email, key_id: private_key_id, signer })
            }
            File::AuthorizedUser { client_id, client_secret, refresh_token } => {
                let form = form(&[
                    ("grant_type", "refresh_token"),
                    ("client_id", &client_id),
                    ("client_secret", &client_secret),
                    ("refresh_token", &refresh_token),
                ]);
                (None, Grant::Refresh { form })
            }
        };
        let token_url = Url::parse(token_url.as_deref().unwrap_or(TOKEN_URL)).ok()?;
        matches!(token_url.scheme(), "http" | "https").then_some(Self { token_url, grant })
    }

    /// The body of a request for a token.
    pub fn request(&self, now: Timestamp) -> Result<String, SinkError> {
        let (email, key_id, signer) = match &self.grant {
            Grant::Refresh { form } => return Ok(form.clone()),
            Grant::Signed { email, key_id, signer } => (email, key_id, signer),
        };
        let mut header = json!({ "alg": "RS256", "typ": "JWT" });
        if let Some(key_id) = key_id {
            header["kid"] = json!(key_id);
        }
        // Google asks for this audience whichever of its addresses the request goes to.
        let claims = json!({
            "iss": email,
            "scope": SCOPE,
            "aud": TOKEN_URL,
            "iat": now.as_second(),
            "exp": now.as_second() + ASSERTION_SECONDS,
        });
        let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
        let message = format!("{}.{}", encode(header), encode(claims));
        let signature = signer.sign(message.as_bytes()).map_err(|error| {
            SinkError::terminal(format!("cannot sign with the service account's key: {error}"))
        })?;
        let assertion = format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
        Ok(form(&[("grant_type", JWT_GRANT), ("assertion", &assertion)]))
    }
}

fn form(fields: &[(&str, &str)]) -> String {
    Serializer::new(String::new()).extend_pairs(fields).finish()
}

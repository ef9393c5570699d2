//! Gets access tokens, and keeps each until it is about to expire.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use kollect_engine::SinkError;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::key::{Key, SCOPE};
use crate::net::http::{self, WebClient};

const RENEW_EARLY: Duration = Duration::from_secs(60);
const LONGEST_LIFE: Duration = Duration::from_secs(3600);
const AMBIENT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 64 << 10;

/// Where tokens come from.
pub(super) enum Source {
    /// An emulator needs none.
    Nobody,
    /// The sink's Secret.
    Key(Key),
    /// A file that the process's environment names. It is read for each token.
    File(PathBuf),
    /// The login of `gcloud`, or the metadata server. No sink has a say in these addresses.
    Ambient,
}

pub(super) struct Login {
    source: Source,
    /// A header's value, and when to renew it.
    token: Mutex<Option<(HeaderValue, Instant)>>,
}

impl Login {
    pub fn new(source: Source) -> Self {
        Self { source, token: Mutex::default() }
    }

    /// The value of the `Authorization` header.
    pub async fn authorization(&self, web: &WebClient) -> Result<Option<HeaderValue>, SinkError> {
        let mut cached = self.token.lock().await;
        if let Some((header, _)) = cached.as_ref().filter(|(_, due)| Instant::now() < *due) {
            return Ok(Some(header.clone()));
        }
        let (token, life) = match &self.source {
            Source::Nobody => return Ok(None),
            Source::Key(key) => exchange(key, web).await?,
            Source::File(path) => exchange(&read_key(path).await?, web).await?,
            Source::Ambient => ambient().await?,
        };
        let mut header = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| SinkError::terminal("the token service gave a token that is not text"))?;
        header.set_sensitive(true);
        let due = Instant::now() + life.min(LONGEST_LIFE).saturating_sub(RENEW_EARLY);
        *cached = Some((header.clone(), due));
        Ok(Some(header))
    }

    /// Makes the next request get a new token.
    pub async fn forget(&self) {
        *self.token.lock().await = None;
    }
}

async fn exchange(key: &Key, web: &WebClient) -> Result<(String, Duration), SinkError> {
    let mut request = Request::new(Method::POST, key.token_url.clone());
    let form = HeaderValue::from_static("application/x-www-form-urlencoded");
    request.headers_mut().insert(CONTENT_TYPE, form);
    *request.body_mut() = Some(key.request(Timestamp::now())?.into());
    tracing::debug!("asking Google for an access token");
    let response = web.send(request).await?;

    let server = format!("the token service at {}", http::shown(&key.token_url));
    if !response.status().is_success() {
        let remedy = "check that the key and its account still exist, and this machine's clock";
        return Err(http::refusal(&server, response.status(), response.headers(), remedy));
    }
    let body = http::read_body(response, MAX_ANSWER_BYTES).await?;
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    let token = answer["access_token"].as_str();
    let token = token.ok_or_else(|| SinkError::terminal(format!("{server} gave no token")))?;
    Ok((token.to_owned(), Duration::from_secs(answer["expires_in"].as_u64().unwrap_or_default())))
}

async fn read_key(path: &Path) -> Result<Key, SinkError> {
    let wrong = |cause: &str| {
        SinkError::terminal(format!("GOOGLE_APPLICATION_CREDENTIALS: {}: {cause}", path.display()))
    };
    let json = tokio::fs::read_to_string(path).await.map_err(|error| wrong(&error.to_string()))?;
    Key::parse(&json).ok_or_else(|| wrong("must be a service_account or authorized_user file"))
}

async fn ambient() -> Result<(String, Duration), SinkError> {
    let fetching = async { gcp_auth::provider().await?.token(&[SCOPE]).await };
    // The library's reason may quote a server's answer.
    let Ok(Ok(token)) = tokio::time::timeout(AMBIENT_TIMEOUT, fetching).await else {
        return Err(SinkError::transient(
            "found no Application Default Credentials that work; set spec.bigquery.secretRef or \
             GOOGLE_APPLICATION_CREDENTIALS, or give the operator a workload identity",
        ));
    };
    let life = token.expires_at().as_second() - Timestamp::now().as_second();
    Ok((token.as_str().to_owned(), Duration::from_secs(life.try_into().unwrap_or_default())))
}

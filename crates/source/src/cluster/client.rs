//! Requests with deadlines.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{HeaderValue, Method, Request};
use http_body_util::BodyExt;
use kollect_engine::SourceId;
use kollect_extract::Fields;
use kube::client::Body;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, instrument};

use super::kubeconfig::read_token_file;
use super::{ApiError, ConnectError, ConnectOptions, connect, transport};

pub(super) const JSON: &str = "application/json";
const AGENT: &str = concat!("kollect/", env!("CARGO_PKG_VERSION"));
const THROTTLED_ATTEMPTS: u32 = 5;
const LONGEST_RETRY_AFTER: u64 = 60;
const LARGEST_DOCUMENT: usize = 16 << 20;
const SHORTEST_CLIENT_LIFE: Duration = Duration::from_secs(1);

/// Deadlines and page size.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The longest wait for a response to start, or for its next bytes.
    pub silence: Duration,
    /// The server is asked to end each watch after about this long. One that stays open and
    /// silent for longer is dead. A kind that cannot be watched is listed twice in this time.
    pub watch: Duration,
    /// Objects per page of a list.
    pub page_size: usize,
}

impl Default for Timing {
    fn default() -> Self {
        // The API server gives up on a request after 60 s, and says why.
        Self { silence: Duration::from_secs(65), watch: Duration::from_secs(60), page_size: 500 }
    }
}

/// Is told what a [`Cluster`] does, so that metrics can count it. It must not block.
pub trait Monitor: Send + Sync {
    /// A request was answered with this status, or with `None` not at all.
    fn requested(&self, host: &str, method: &str, status: Option<u16>);
}

/// A connection to one API server. Clones share it.
#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    /// Deadlines and page size.
    pub timing: Timing,
}

struct Shared {
    config: kube::Config,
    context: String,
    /// The client and when it was made. With `None`, the next request loads the credentials again.
    client: Mutex<Option<(kube::Client, Instant)>>,
    /// Held while a client is made, so that concurrent requests share one.
    building: tokio::sync::Mutex<()>,
    monitor: OnceLock<Arc<dyn Monitor>>,
}

/// A successful response whose body is still to come.
pub(super) struct Response {
    body: Body,
    silence: Duration,
}

impl Cluster {
    /// Loads the settings. The server is first contacted by the first request.
    pub async fn connect(options: &ConnectOptions) -> Result<Self, ConnectError> {
        let (mut config, context) = connect::configure(options)?;
        config.connect_timeout = Some(Duration::from_secs(10));
        config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
        let shared = Arc::new(Shared {
            config,
            context,
            client: Mutex::new(None),
            building: tokio::sync::Mutex::new(()),
            monitor: OnceLock::new(),
        });
        let cluster = Self { shared, timing: Timing::default() };
        cluster.client().await?;
        Ok(cluster)
    }

    /// The kubeconfig context in use; empty inside a pod.
    pub fn context(&self) -> &str {
        &self.shared.context
    }

    /// The pod's namespace, else the kubeconfig context's, else `default`.
    pub fn namespace(&self) -> &str {
        &self.shared.config.default_namespace
    }

    /// The server's host and port.
    pub fn address(&self) -> String {
        let url = &self.shared.config.cluster_url;
        format!("{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(443))
    }

    /// Identifies the cluster by its certificate authority and its address, including the path by
    /// which a proxy tells clusters apart.
    pub fn source_id(&self) -> SourceId {
        let config = &self.shared.config;
        let authority = config.root_cert.iter().flatten().next();
        SourceId {
            ca: authority.map(|der| hex::encode(&Sha256::digest(der)[..16])).unwrap_or_default(),
            address: self.address() + config.cluster_url.path().trim_end_matches('/'),
            ..SourceId::default()
        }
    }

    /// Tells `monitor` what this connection and its clones do from now on. Only the first counts.
    pub fn report_to(&self, monitor: Arc<dyn Monitor>) {
        self.shared.monitor.get_or_init(|| monitor);
    }

    /// Reads one JSON document.
    pub async fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.open(path, JSON).await?.json().await
    }

    /// Reads one JSON document, or `None` if the server answers 404.
    pub async fn find(&self, path: &str) -> Result<Option<Value>, ApiError> {
        match self.get(path).await {
            Err(error) if error.is(404) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Reads only these fields of one JSON document.
    pub async fn get_fields(&self, path: &str, fields: &Fields) -> Result<Value, ApiError> {
        let document = self.open(path, JSON).await?.whole().await?;
        fields.decode(&document).map_err(|error| ApiError::Malformed(error.to_string()))
    }

    /// Creates an object.
    pub async fn post(&self, path: &str, object: &Value) -> Result<Value, ApiError> {
        self.write(Method::POST, path, object).await
    }

    /// Replaces an object. The server answers 409 if its `resourceVersion` is stale.
    pub async fn put(&self, path: &str, object: &Value) -> Result<Value, ApiError> {
        self.write(Method::PUT, path, object).await
    }

    /// Deletes an object. `options` are `DeleteOptions`, such as `preconditions`, or `{}`.
    pub async fn delete(&self, path: &str, options: &Value) -> Result<Value, ApiError> {
        self.write(Method::DELETE, path, options).await
    }

    /// Applies a JSON patch (an array) or a merge patch (an object).
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value, ApiError> {
        self.write(Method::PATCH, path, patch).await
    }

    async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value, ApiError> {
        let type_ = match method {
            Method::PATCH if body.is_array() => "application/json-patch+json",
            Method::PATCH => "application/merge-patch+json",
            _ => JSON,
        };
        let body = Some((type_, Bytes::from(body.to_string())));
        self.send(method, path, JSON, body).await?.json().await
    }

    /// Sends a `GET`, and leaves the body for the caller to read.
    pub(super) async fn open(&self, path: &str, accept: &str) -> Result<Response, ApiError> {
        self.send(Method::GET, path, accept, None).await
    }

    /// Sends a request. It is repeated once after a 401, and a few times after a 429.
    #[instrument(name = "api_request", level = "debug", skip_all,
        fields(%method, path = path.split('?').next()))]
    async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, Bytes)>,
    ) -> Result<Response, ApiError> {
        let silence = self.timing.silence;
        let (mut throttled, mut renewed) = (0, false);
        loop {
            let request =
                Request::builder().method(method.clone()).uri(path).header(ACCEPT, accept);
            let request = match &body {
                Some((type_, bytes)) => {
                    request.header(CONTENT_TYPE, *type_).body(Body::from(bytes.clone()))
                }
                None => request.body(Body::empty()),
            };
            let request = request.map_err(|error| ApiError::Transport(error.to_string()))?;
            let client = timeout(silence, self.client()).await;
            let client = client.map_err(|_| ApiError::Silent(silence))??;
            let began = Instant::now();
            let response = timeout(silence, client.send(request)).await;
            let status = response.iter().flatten().map(|it| it.status().as_u16()).next();
            debug!(status, elapsed = ?began.elapsed(), "request ended");
            if let Some(monitor) = self.shared.monitor.get() {
                monitor.requested(&self.address(), method.as_str(), status);
            }
            let (head, body) = response
                .inspect_err(|_| self.discard_client())
                .map_err(|_| ApiError::Silent(silence))??
                .into_parts();
            let response = Response { body, silence };
            if head.status.is_success() {
                return Ok(response);
            }
            let status = response.json().await.unwrap_or_default();
            let code = head.status.as_u16();
            let again = match code {
                // The token may have been rotated, which is no fault.
                401 => {
                    self.discard_client();
                    !std::mem::replace(&mut renewed, true)
                }
                // The last attempt waits too, or the caller's own retry would come too soon.
                429 => {
                    let told = head.headers.get(RETRY_AFTER);
                    wait_for_retry_after(told.and_then(|value| value.to_str().ok()?.parse().ok()))
                        .await;
                    throttled += 1;
                    throttled < THROTTLED_ATTEMPTS
                }
                _ => false,
            };
            if !again {
                let message = status["message"].as_str().or(head.status.canonical_reason());
                return Err(ApiError::Status {
                    code,
                    message: message.unwrap_or_default().to_owned(),
                });
            }
        }
    }

    /// The current client, or a new one if there is none.
    async fn client(&self) -> Result<kube::Client, ApiError> {
        let _building = self.shared.building.lock().await;
        if let Some((client, _)) = &*self.cached_client() {
            return Ok(client.clone());
        }
        let mut config = self.shared.config.clone();
        // kube runs a credential plugin here, and panics on some of what one can print.
        let build = spawn_blocking(move || {
            read_token_file(&mut config.auth_info);
            transport::client(&config)
        });
        let unusable =
            |_| ApiError::Credentials("the credential plugin's token is malformed".into());
        let client = build.await.map_err(unusable)??;
        *self.cached_client() = Some((client.clone(), Instant::now()));
        Ok(client)
    }

    fn cached_client(&self) -> MutexGuard<'_, Option<(kube::Client, Instant)>> {
        self.shared.client.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Drops the client, so that the next request reloads the credentials and reconnects. kube
    /// caches a token file for a minute and a plugin's certificate for ever; and when one
    /// connection is dead, the others may be too.
    pub(super) fn discard_client(&self) {
        self.cached_client().take_if(|(_, built)| built.elapsed() >= SHORTEST_CLIENT_LIFE);
    }
}

/// Waits as long as a 429 asks, within limits.
pub(super) async fn wait_for_retry_after(seconds: Option<u64>) {
    back_off(Duration::from_secs(seconds.unwrap_or(1).clamp(1, LONGEST_RETRY_AFTER))).await;
}

/// Waits before the next attempt.
pub(super) async fn back_off(pause: Duration) {
    debug!(?pause, "backing off");
    sleep(pause).await;
}

impl Response {
    /// The next bytes, or `None` at the end. Cancelling it loses nothing.
    pub async fn chunk(&mut self, silence: Duration) -> Result<Option<Bytes>, ApiError> {
        let silent = |_| ApiError::Silent(silence);
        while let Some(frame) = timeout(silence, self.body.frame()).await.map_err(silent)? {
            if let Ok(data) = frame?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    async fn json(self) -> Result<Value, ApiError> {
        serde_json::from_slice(&self.whole().await?)
            .map_err(|_| ApiError::Malformed("it is not JSON".to_owned()))
    }

    async fn whole(mut self) -> Result<Vec<u8>, ApiError> {
        let mut document = Vec::new();
        while let Some(chunk) = self.chunk(self.silence).await? {
            document.extend_from_slice(&chunk);
            if document.len() > LARGEST_DOCUMENT {
                return Err(ApiError::Malformed(format!(
                    "it is larger than {LARGEST_DOCUMENT} bytes"
                )));
            }
        }
        Ok(document)
    }
}

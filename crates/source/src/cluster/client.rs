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

use super::kubeconfig::read_token_file;
use super::{ApiError, ConnectError, ConnectOptions, Monitor, connect};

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
    /// `None` when the next request is to load the credentials and connect afresh.
    client: Mutex<Option<(kube::Client, Instant)>>,
    /// Requests that find no client wait for one of them to make it.
    building: tokio::sync::Mutex<()>,
    monitor: OnceLock<Arc<dyn Monitor>>,
}

/// A successful response whose body is still to come.
pub(super) struct Response {
    body: Body,
}

impl Cluster {
    /// Loads the settings. The server is first contacted by the first request.
    pub async fn connect(options: &ConnectOptions) -> Result<Self, ConnectError> {
        let (mut config, context) = connect::configure(options)?;
        config.connect_timeout = Some(Duration::from_secs(10));
        config.read_timeout = None;
        config.default_retry = false;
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

    /// What the connection's settings say of the cluster: its authority, and its address with the
    /// path by which a proxy tells clusters apart.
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
        self.open(path, JSON).await?.json(self.timing.silence).await
    }

    /// Reads only these fields of one JSON document.
    pub async fn get_fields(&self, path: &str, fields: &Fields) -> Result<Value, ApiError> {
        let document = self.open(path, JSON).await?.whole(self.timing.silence).await?;
        fields.decode(&document).map_err(|error| ApiError::Malformed(error.to_string()))
    }

    /// Creates an object.
    pub async fn post(&self, path: &str, object: &Value) -> Result<Value, ApiError> {
        self.write(Method::POST, path, JSON, object).await
    }

    /// Replaces an object. The server answers 409 if its `resourceVersion` is stale.
    pub async fn put(&self, path: &str, object: &Value) -> Result<Value, ApiError> {
        self.write(Method::PUT, path, JSON, object).await
    }

    /// Deletes an object. `options` are `DeleteOptions`, such as `preconditions`, or `{}`.
    pub async fn delete(&self, path: &str, options: &Value) -> Result<Value, ApiError> {
        self.write(Method::DELETE, path, JSON, options).await
    }

    /// Applies a JSON patch (an array) or a merge patch (an object).
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value, ApiError> {
        let type_ = if patch.is_array() {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        self.write(Method::PATCH, path, type_, patch).await
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        type_: &str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        let body = Some((type_, Bytes::from(body.to_string())));
        self.send(method, path, JSON, body).await?.json(self.timing.silence).await
    }

    pub(super) async fn open(&self, path: &str, accept: &str) -> Result<Response, ApiError> {
        self.send(Method::GET, path, accept, None).await
    }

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
            let response = timeout(silence, client.send(request)).await;
            if let Some(monitor) = self.shared.monitor.get() {
                let status = response.iter().flatten().map(|it| it.status().as_u16()).next();
                monitor.requested(&self.address(), method.as_str(), status);
            }
            let (head, body) = response
                .inspect_err(|_| self.start_afresh())
                .map_err(|_| ApiError::Silent(silence))??
                .into_parts();
            let response = Response { body };
            if head.status.is_success() {
                return Ok(response);
            }
            let status = response.json(silence).await.unwrap_or_default();
            let code = head.status.as_u16();
            let again = match code {
                // The token may have been rotated, which is no fault.
                401 => {
                    self.start_afresh();
                    !std::mem::replace(&mut renewed, true)
                }
                // The last attempt waits too, or the caller's own retry would come too soon.
                429 => {
                    let told = head.headers.get(RETRY_AFTER);
                    wait_as_told(told.and_then(|value| value.to_str().ok()?.parse().ok())).await;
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

    async fn client(&self) -> Result<kube::Client, ApiError> {
        let _turn = self.shared.building.lock().await;
        if let Some((client, _)) = &*self.slot() {
            return Ok(client.clone());
        }
        let mut config = self.shared.config.clone();
        // kube runs a credential plugin here, and panics on some of what one can print.
        let build = spawn_blocking(move || {
            read_token_file(&mut config.auth_info);
            kube::Client::try_from(config).map_err(ApiError::from)
        });
        let unusable =
            |_| ApiError::Credentials("the credential plugin's token is malformed".into());
        let client = build.await.map_err(unusable)??;
        *self.slot() = Some((client.clone(), Instant::now()));
        Ok(client)
    }

    fn slot(&self) -> MutexGuard<'_, Option<(kube::Client, Instant)>> {
        self.shared.client.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets go of the credentials and the idle connections. kube caches a token file for a minute
    /// and a plugin's certificate for ever; and when one connection is dead, so may the others be.
    pub(super) fn start_afresh(&self) {
        self.slot().take_if(|(_, built)| built.elapsed() >= SHORTEST_CLIENT_LIFE);
    }
}

/// Waits out a 429.
pub(super) async fn wait_as_told(seconds: Option<u64>) {
    sleep(Duration::from_secs(seconds.unwrap_or(1).clamp(1, LONGEST_RETRY_AFTER))).await;
}

impl Response {
    /// The next bytes, or `None` at the end. Cancelling it loses nothing.
    pub async fn chunk(&mut self, silence: Duration) -> Result<Option<Bytes>, ApiError> {
        loop {
            match timeout(silence, self.body.frame())
                .await
                .map_err(|_| ApiError::Silent(silence))?
            {
                None => return Ok(None),
                Some(frame) => {
                    if let Ok(data) = frame?.into_data() {
                        return Ok(Some(data));
                    }
                }
            }
        }
    }

    async fn json(self, silence: Duration) -> Result<Value, ApiError> {
        serde_json::from_slice(&self.whole(silence).await?)
            .map_err(|_| ApiError::Malformed("it is not JSON".to_owned()))
    }

    async fn whole(mut self, silence: Duration) -> Result<Vec<u8>, ApiError> {
        let mut document = Vec::new();
        while let Some(chunk) = self.chunk(silence).await? {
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

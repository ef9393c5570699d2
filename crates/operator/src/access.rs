//! Asks the API server who a bearer token is, and what they may do.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use kollect_source::cluster::{ApiError, Cluster, Query};
use moka::policy::EvictionPolicy;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tokio::time::timeout;

/// The most answers that each cache holds.
const CACHE_ENTRIES: u64 = 1024;
/// The most reviews in progress. Anyone can send tokens, and must not flood the API server.
const REVIEWS_AT_ONCE: usize = 8;
const REVIEW_DEADLINE: Duration = Duration::from_secs(10);

/// How long answers are remembered. Zero turns a cache off.
#[derive(Clone, Copy, Debug)]
pub struct Ttls {
    /// Who a valid token is.
    pub token: Duration,
    /// That an action is allowed.
    pub allowed: Duration,
    /// That an action is denied, or a token not valid.
    pub denied: Duration,
}

/// What a caller wants to do, in the terms of RBAC and in the form of an access review.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum Action<'a> {
    /// A verb on a resource, by its plural. An empty namespace or name stands for all.
    #[serde(rename = "resourceAttributes")]
    Resource { verb: &'a str, group: &'a str, resource: &'a str, namespace: &'a str, name: &'a str },
    /// An HTTP method, in lower case, on a URL that is no resource, such as `/metrics`.
    #[serde(rename = "nonResourceAttributes")]
    Path { verb: &'a str, path: &'a str },
}

/// Why a request is not served: the status and the text of its response.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refusal(StatusCode, &'static str);

impl Refusal {
    /// The API server does not know the token.
    pub const UNAUTHENTICATED: Self = Self(StatusCode::UNAUTHORIZED, "unauthorized\n");
    /// The API server did not say, so the token may well be good.
    const REVIEW_FAILED: Self = Self(
        StatusCode::SERVICE_UNAVAILABLE,
        "the operator cannot ask the API server about your token; check that it reaches it, and \
         may create tokenreviews and subjectaccessreviews\n",
    );
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, text) = self;
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, text).into_response()
    }
}

/// Answers by the digest of their question, so that no token stays in memory and no key is large.
type Cache<T> = moka::sync::Cache<[u8; 32], T>;

/// Checks callers by TokenReview and SubjectAccessReview, which the operator must be allowed to
/// create. Refusals have caches of their own, so that a flood of them pushes out no valid caller.
pub struct Reviewer {
    cluster: Cluster,
    /// The `user` of each valid token's review.
    users: Cache<Arc<Value>>,
    bad_tokens: Cache<()>,
    allowed: Cache<()>,
    denied: Cache<()>,
    turns: Semaphore,
    last_failure: Mutex<Option<String>>,
}

/// The token in the `Authorization` header.
pub fn bearer_token(headers: &HeaderMap) -> Result<&str, Refusal> {
    let refusal = |text| Refusal(StatusCode::UNAUTHORIZED, text);
    let header = headers.get(AUTHORIZATION).ok_or(refusal("missing Authorization header\n"))?;
    let header = header.to_str().unwrap_or_default().trim();
    match header.split_once(' ').unwrap_or((header, "")) {
        (scheme, _) if !scheme.eq_ignore_ascii_case("Bearer") => {
            Err(refusal("expected Bearer token\n"))
        }
        (_, "") => Err(refusal("empty bearer token\n")),
        (_, token) => Ok(token.trim()),
    }
}

/// The `spec` of an access review, for `user` as a TokenReview or an admission request gives it.
pub fn access_review_spec(user: &Value, action: Action<'_>) -> Value {
    let mut spec = json!(action);
    spec["user"] = user["username"].clone();
    for field in ["uid", "groups", "extra"] {
        spec[field] = user[field].clone();
    }
    spec
}

/// Creates a review, in `namespace` if its kind has one. Gives its status, or why there is none.
pub async fn create_review(
    cluster: &Cluster,
    kind: &str,
    namespace: Option<&str>,
    spec: Value,
) -> Result<Value, String> {
    let group =
        if kind == "TokenReview" { "authentication.k8s.io" } else { "authorization.k8s.io" };
    let plural = format!("{}s", kind.to_lowercase());
    let query = namespace.into_iter().fold(Query::new(group, "v1", &plural), Query::in_namespace);
    let (api_version, metadata) = (format!("{group}/v1"), json!({"namespace": namespace}));
    let review =
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
    match cluster.post(&query.path(), &review).await {
        Ok(review) => Ok(review["status"].clone()),
        Err(error) => Err(format!("{error}; the operator needs create on {plural}")),
    }
}

impl Reviewer {
    pub fn new(cluster: Cluster, ttls: Ttls) -> Self {
        Self {
            cluster,
            users: cache(ttls.token),
            bad_tokens: cache(ttls.denied),
            allowed: cache(ttls.allowed),
            denied: cache(ttls.denied),
            turns: Semaphore::new(REVIEWS_AT_ONCE),
            last_failure: Mutex::new(None),
        }
    }

    /// Whether the bearer of the token in `headers` may do `action`.
    pub async fn check(&self, headers: &HeaderMap, action: Action<'_>) -> Result<(), Refusal> {
        let user = self.authenticate(bearer_token(headers)?).await?;
        let spec = access_review_spec(&user, action);
        let key = digest(&spec.to_string());
        if self.allowed.contains_key(&key) {
            return Ok(());
        }
        if !self.denied.contains_key(&key) {
            let review = self.review("SubjectAccessReview", spec);
            if review.await.ok_or(Refusal::REVIEW_FAILED)?["allowed"] == true {
                self.allowed.insert(key, ());
                return Ok(());
            }
            self.denied.insert(key, ());
        }
        Err(Refusal(StatusCode::FORBIDDEN, "forbidden\n"))
    }

    /// The user whom the token stands for.
    async fn authenticate(&self, token: &str) -> Result<Arc<Value>, Refusal> {
        let key = digest(token);
        if let Some(user) = self.users.get(&key) {
            return Ok(user);
        }
        if !self.bad_tokens.contains_key(&key) {
            let spec = json!({"token": token});
            let review = self.review("TokenReview", spec);
            let status = review.await.ok_or(Refusal::REVIEW_FAILED)?;
            if status["authenticated"] == true {
                let user = Arc::new(status["user"].clone());
                self.users.insert(key, Arc::clone(&user));
                return Ok(user);
            }
            self.bad_tokens.insert(key, ());
        }
        Err(Refusal::UNAUTHENTICATED)
    }

    /// Creates a review and gives its status. A failure is logged once, however often it recurs.
    async fn review(&self, kind: &str, spec: Value) -> Option<Value> {
        let request = async {
            let _turn = self.turns.acquire().await;
            create_review(&self.cluster, kind, None, spec).await
        };
        let outcome = timeout(REVIEW_DEADLINE, request).await;
        let outcome =
            outcome.unwrap_or_else(|_| Err(ApiError::Silent(REVIEW_DEADLINE).to_string()));
        let mut last = self.last_failure.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = &outcome
            && last.as_ref() != Some(error)
        {
            tracing::warn!("cannot check a caller: {error}");
        }
        *last = outcome.as_ref().err().cloned();
        outcome.ok()
    }
}

fn cache<T: Clone + Send + Sync + 'static>(ttl: Duration) -> Cache<T> {
    let capacity = if ttl.is_zero() { 0 } else { CACHE_ENTRIES };
    let builder = Cache::builder().eviction_policy(EvictionPolicy::lru());
    builder.max_capacity(capacity).time_to_live(ttl).build()
}

fn digest(key: &str) -> [u8; 32] {
    Sha256::digest(key).into()
}

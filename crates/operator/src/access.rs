//! Asks the API server who a bearer token is, and what they may do.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use kollect_source::cluster::{ApiError, Cluster};
use moka::policy::EvictionPolicy;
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

/// What a caller wants to do, in the terms of RBAC.
#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    /// A verb on a resource, by its plural. An empty namespace or name stands for all.
    Resource { verb: &'a str, group: &'a str, resource: &'a str, namespace: &'a str, name: &'a str },
    /// An HTTP method, in lower case, on a URL that is no resource, such as `/metrics`.
    Path { verb: &'a str, path: &'a str },
}

/// Why a request is not served. As a response it is plain text with the status named here.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// 401: there is no `Authorization` header.
    NoHeader,
    /// 401: it has another scheme.
    NotBearer,
    /// 401: it has no token.
    EmptyToken,
    /// 401: the API server does not know the token.
    Unauthenticated,
    /// 403: the user may not do this.
    Forbidden,
    /// 500: the TokenReview failed.
    TokenReviewFailed,
    /// 500: the SubjectAccessReview failed.
    AccessReviewFailed,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge = |text: &'static str| {
            (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], text).into_response()
        };
        let failure =
            |text: &'static str| (StatusCode::INTERNAL_SERVER_ERROR, text).into_response();
        match self {
            Self::NoHeader => challenge("missing Authorization header\n"),
            Self::NotBearer => challenge("expected Bearer token\n"),
            Self::EmptyToken => challenge("empty bearer token\n"),
            Self::Unauthenticated => challenge("unauthorized\n"),
            Self::Forbidden => (StatusCode::FORBIDDEN, "forbidden\n").into_response(),
            Self::TokenReviewFailed => failure("authentication check failed\n"),
            Self::AccessReviewFailed => failure("authorization check failed\n"),
        }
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
    last_failure: Mutex<Option<ApiError>>,
}

/// The token in the `Authorization` header.
pub fn bearer_token(headers: &HeaderMap) -> Result<&str, Refusal> {
    let header = headers.get(AUTHORIZATION).ok_or(Refusal::NoHeader)?;
    let header = header.to_str().map_err(|_| Refusal::NotBearer)?.trim();
    match header.split_once(' ').unwrap_or((header, "")) {
        (scheme, _) if !scheme.eq_ignore_ascii_case("Bearer") => Err(Refusal::NotBearer),
        (_, "") => Err(Refusal::EmptyToken),
        (_, token) => Ok(token.trim()),
    }
}

/// The `spec` of an access review, for `user` as a TokenReview or an admission request gives it.
pub fn access_review_spec(user: &Value, action: Action<'_>) -> Value {
    let mut spec = json!({
        "user": user["username"],
        "uid": user["uid"],
        "groups": user["groups"],
        "extra": user["extra"],
    });
    match action {
        Action::Resource { verb, group, resource, namespace, name } => {
            spec["resourceAttributes"] = json!({
                "verb": verb, "group": group, "resource": resource,
                "namespace": namespace, "name": name,
            });
        }
        Action::Path { verb, path } => {
            spec["nonResourceAttributes"] = json!({"verb": verb, "path": path});
        }
    }
    spec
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
            let review = self.review("authorization.k8s.io/v1", "SubjectAccessReview", spec);
            if review.await.ok_or(Refusal::AccessReviewFailed)?["allowed"] == true {
                self.allowed.insert(key, ());
                return Ok(());
            }
            self.denied.insert(key, ());
        }
        Err(Refusal::Forbidden)
    }

    /// The user whom the token stands for.
    async fn authenticate(&self, token: &str) -> Result<Arc<Value>, Refusal> {
        let key = digest(token);
        if let Some(user) = self.users.get(&key) {
            return Ok(user);
        }
        if !self.bad_tokens.contains_key(&key) {
            let spec = json!({"token": token});
            let review = self.review("authentication.k8s.io/v1", "TokenReview", spec);
            let status = review.await.ok_or(Refusal::TokenReviewFailed)?;
            if status["authenticated"] == true {
                let user = Arc::new(status["user"].clone());
                self.users.insert(key, Arc::clone(&user));
                return Ok(user);
            }
            self.bad_tokens.insert(key, ());
        }
        Err(Refusal::Unauthenticated)
    }

    /// Creates a review and gives its status. A failure is logged once, however often it recurs.
    async fn review(&self, api_version: &str, kind: &str, spec: Value) -> Option<Value> {
        let plural = format!("{}s", kind.to_lowercase());
        let review = json!({"apiVersion": api_version, "kind": kind, "spec": spec});
        let request = async {
            let _turn = self.turns.acquire().await;
            self.cluster.post(&format!("/apis/{api_version}/{plural}"), &review).await
        };
        let outcome = timeout(REVIEW_DEADLINE, request).await;
        let outcome = outcome.unwrap_or(Err(ApiError::Silent(REVIEW_DEADLINE)));
        let mut last = self.last_failure.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = &outcome
            && last.as_ref() != Some(error)
        {
            tracing::warn!("cannot check a caller: {error}; the operator needs create on {plural}");
        }
        *last = outcome.as_ref().err().cloned();
        outcome.ok().map(|review| review["status"].clone())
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

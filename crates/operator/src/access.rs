//! Asks the API server who a bearer token is, and what they may do.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use kollect_source::cluster::{ApiError, Cluster};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

/// The most answers that each cache holds.
const CACHE_ENTRIES: usize = 1024;
/// Anyone can send tokens, and must not be able to flood the API server through us.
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
    /// Something to a resource.
    Resource {
        /// Such as `get` or `list`.
        verb: &'a str,
        /// The API group.
        group: &'a str,
        /// The plural name.
        resource: &'a str,
        /// Empty for all namespaces, and for a cluster-scoped resource.
        namespace: &'a str,
        /// Empty for all objects.
        name: &'a str,
    },
    /// Something to a URL that is no resource.
    Path {
        /// The HTTP method in lower case.
        verb: &'a str,
        /// Such as `/metrics`.
        path: &'a str,
    },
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

/// Reviews requests. Clones share their caches.
#[derive(Clone)]
pub struct Reviewer(Arc<Shared>);

struct Shared {
    cluster: Cluster,
    ttls: Ttls,
    /// The `user` of each valid token's review.
    users: Cache<Arc<Value>>,
    /// Apart from the valid ones, so that a flood of these cannot push those out.
    bad_tokens: Cache<()>,
    decisions: Cache<bool>,
    turns: Semaphore,
    last_failure: Mutex<Option<ApiError>>,
}

impl Reviewer {
    /// The operator needs `create` on `tokenreviews` and `subjectaccessreviews`.
    pub fn new(cluster: Cluster, ttls: Ttls) -> Self {
        Self(Arc::new(Shared {
            cluster,
            ttls,
            users: Cache::new(),
            bad_tokens: Cache::new(),
            decisions: Cache::new(),
            turns: Semaphore::new(REVIEWS_AT_ONCE),
            last_failure: Mutex::new(None),
        }))
    }

    /// Whether the bearer of the token in `headers` may do `action`.
    pub async fn check(&self, headers: &HeaderMap, action: Action<'_>) -> Result<(), Refusal> {
        let user = self.0.authenticate(bearer_token(headers)?).await?;
        if self.0.authorize(&user, action).await? { Ok(()) } else { Err(Refusal::Forbidden) }
    }
}

pub(crate) fn bearer_token(headers: &HeaderMap) -> Result<&str, Refusal> {
    let header = headers.get(AUTHORIZATION).ok_or(Refusal::NoHeader)?;
    let header = header.to_str().map_err(|_| Refusal::NotBearer)?.trim();
    match header.split_once(' ').unwrap_or((header, "")) {
        (scheme, _) if !scheme.eq_ignore_ascii_case("Bearer") => Err(Refusal::NotBearer),
        (_, "") => Err(Refusal::EmptyToken),
        (_, token) => Ok(token.trim()),
    }
}

/// Asks whether `user`, as a TokenReview or an admission request gives it, may do `action`.
pub(crate) fn access_review_spec(user: &Value, action: Action<'_>) -> Value {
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

impl Shared {
    async fn authenticate(&self, token: &str) -> Result<Arc<Value>, Refusal> {
        if let Some(user) = self.users.get(token) {
            return Ok(user);
        }
        if self.bad_tokens.get(token).is_some() {
            return Err(Refusal::Unauthenticated);
        }
        let review =
            self.review("authentication.k8s.io/v1", "TokenReview", json!({"token": token}));
        let status = review.await.ok_or(Refusal::TokenReviewFailed)?;
        if status["authenticated"] != true {
            self.bad_tokens.insert(token, (), self.ttls.denied);
            return Err(Refusal::Unauthenticated);
        }
        let user = Arc::new(status["user"].clone());
        self.users.insert(token, Arc::clone(&user), self.ttls.token);
        Ok(user)
    }

    async fn authorize(&self, user: &Value, action: Action<'_>) -> Result<bool, Refusal> {
        let spec = access_review_spec(user, action);
        let question = spec.to_string();
        if let Some(allowed) = self.decisions.get(&question) {
            return Ok(allowed);
        }
        let review = self.review("authorization.k8s.io/v1", "SubjectAccessReview", spec);
        let allowed = review.await.ok_or(Refusal::AccessReviewFailed)?["allowed"] == true;
        let ttl = if allowed { self.ttls.allowed } else { self.ttls.denied };
        self.decisions.insert(&question, allowed, ttl);
        Ok(allowed)
    }

    /// The review's status. A failure is logged once, however many requests meet it.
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

/// Keys are kept as digests, so that no token stays in memory and no key is large.
struct Cache<T>(Mutex<HashMap<[u8; 32], (T, Instant)>>);

impl<T: Clone> Cache<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: &str) -> Option<T> {
        let entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (value, expiry) = entries.get(&digest(key))?;
        (*expiry > Instant::now()).then(|| value.clone())
    }

    fn insert(&self, key: &str, value: T, ttl: Duration) {
        if ttl.is_zero() {
            return;
        }
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= CACHE_ENTRIES
            && let Some((&first_to_expire, _)) = entries.iter().min_by_key(|(_, entry)| entry.1)
        {
            entries.remove(&first_to_expire);
        }
        entries.insert(digest(key), (value, Instant::now() + ttl));
    }
}

fn digest(key: &str) -> [u8; 32] {
    Sha256::digest(key).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_drops_what_expires_first_and_a_zero_ttl_keeps_nothing() {
        let cache = Cache::new();
        cache.insert("unkept", 0, Duration::ZERO);
        assert_eq!(cache.get("unkept"), None);
        cache.insert("lasting", 0, Duration::from_secs(7200));
        cache.insert("brief", 0, Duration::from_secs(600));
        for number in 0..2 * CACHE_ENTRIES {
            cache.insert(&number.to_string(), number, Duration::from_secs(3600));
        }
        assert_eq!(cache.0.lock().unwrap().len(), CACHE_ENTRIES);
        assert_eq!((cache.get("lasting"), cache.get("brief")), (Some(0), None));
    }
}

//! The routes that Kubernetes and Prometheus watch the operator through.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;
use kollect_source::cluster::Cluster;

use crate::OperatorState;
use crate::access::{Action, Reviewer, Ttls};

const METRICS_PATH: &str = "/metrics";
const METRICS_TTLS: Ttls = Ttls {
    token: Duration::from_secs(60),
    allowed: Duration::from_secs(300),
    denied: Duration::from_secs(30),
};

/// `/healthz`, and `/readyz`, which answers 503 for as long as `obstacle` names one.
pub fn probes(obstacle: impl Fn() -> Option<&'static str> + Send + Sync + 'static) -> Router {
    let obstacle = Arc::new(obstacle);
    let ready = move || {
        std::future::ready(match obstacle() {
            None => (StatusCode::OK, "ok"),
            Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, obstacle),
        })
    };
    Router::new().route("/healthz", get(async || "ok")).route("/readyz", get(ready))
}

/// `/metrics`. With a `guard`, only for those whom that cluster's RBAC lets get this path.
pub fn metrics(state: OperatorState, guard: Option<Cluster>) -> Router {
    let reviewer = guard.map(|cluster| Reviewer::new(cluster, METRICS_TTLS));
    let scrape = move |headers: HeaderMap| async move {
        let action = Action::Path { verb: "get", path: METRICS_PATH };
        if let Some(reviewer) = reviewer
            && let Err(refusal) = reviewer.check(&headers, action).await
        {
            return refusal.into_response();
        }
        // Profile series are summed over all rows, which must not hold up a worker.
        match tokio::task::spawn_blocking(move || state.metrics_text()).await {
            Ok(text) => {
                ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
            }
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    };
    Router::new().route(METRICS_PATH, get(scrape))
}

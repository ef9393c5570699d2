//! The routes that Kubernetes and Prometheus watch the operator through.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;
use kollect_source::cluster::Cluster;

use crate::access::{Action, Reviewer, Ttls};
use crate::state::OperatorState;

const METRICS_PATH: &str = "/metrics";
const METRICS_TTLS: Ttls = Ttls {
    token: Duration::from_secs(60),
    allowed: Duration::from_secs(300),
    denied: Duration::from_secs(30),
};

/// `/healthz`, and `/readyz`, which answers 503 with the reason while the replica is not ready.
pub fn probes(state: OperatorState) -> Router {
    let ready = async |State(state): State<OperatorState>| match state.why_not_ready() {
        None => (StatusCode::OK, "ok"),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
    };
    Router::new()
        .route("/healthz", get(async || "ok"))
        .route("/readyz", get(ready))
        .with_state(state)
}

/// `/metrics`. With a cluster, it is only for those whom its RBAC lets get this path.
pub fn metrics(state: OperatorState, authorizer: Option<Cluster>) -> Router {
    let reviewer = authorizer.map(|cluster| Arc::new(Reviewer::new(cluster, METRICS_TTLS)));
    let scrape = move |headers: HeaderMap| async move {
        let action = Action::Path { verb: "get", path: METRICS_PATH };
        if let Some(reviewer) = reviewer
            && let Err(refusal) = reviewer.check(&headers, action).await
        {
            return refusal.into_response();
        }
        let render = move || {
            let published = state.now().filter(|published| published.leading);
            state.metrics.render(published.as_ref().map(|it| &*it.pipeline))
        };
        // Profile series are summed over all rows, which must not hold up a worker.
        match tokio::task::spawn_blocking(render).await {
            Ok(text) => {
                ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
            }
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    };
    Router::new().route(METRICS_PATH, get(scrape))
}

//! What every request and response passes through.

use axum::Router;
use axum::extract::Request;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn, map_response};
use axum::response::Response;
use tracing::{debug, instrument};

use crate::error::Error;

/// The content security policy. Rows hold text that anyone in the cluster chose, so nothing in them
/// may ever run or be fetched.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// Completes a server's routes. `no_path` is the answer to every other path.
pub(crate) fn around(router: Router, no_path: &'static str) -> Router {
    router
        .fallback(async move || Error::not_found(no_path))
        .method_not_allowed_fallback(async || {
            Error::Plain(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD are allowed".into())
        })
        .layer(map_response(add_security_headers))
        .layer(from_fn(trace))
}

/// Logs a request without its query, which may quote the values of rows.
#[instrument(name = "read_api", level = "debug", skip_all,
    fields(method = %request.method(), path = request.uri().path()))]
async fn trace(request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    debug!(status = response.status().as_u16(), "answered");
    response
}

async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in [
        (CACHE_CONTROL, "no-store"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

//! Keeps other web sites away from a server on loopback.

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::HOST;
use axum::http::uri::Authority;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;

/// Answers only requests for a loopback name. A site can point its own name at 127.0.0.1, and the
/// browser would then let it read the answers; but it sends that name along.
///
/// Any port passes, so that a tunnel may forward another.
pub fn only_as_localhost(router: Router) -> Router {
    router.layer(from_fn(async |request: Request, next: Next| {
        let named = request.headers().get(HOST);
        let named = named.and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let host = named.map(|named| named.host().to_ascii_lowercase());
        if !matches!(host.as_deref(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            let text = "this server answers only as localhost or 127.0.0.1\n";
            return (StatusCode::MISDIRECTED_REQUEST, text).into_response();
        }
        next.run(request).await
    }))
}

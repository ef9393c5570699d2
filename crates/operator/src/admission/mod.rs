//! The validating webhooks, one for each kind.
//!
//! They alone know who writes a resource, and so check that person's rights. Every other rule is
//! enforced again at run time.

mod caller;
mod certificate_secret;
mod denial;
mod renewer;
mod review;
mod rights;

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use kollect_api::Kind;
use kollect_engine::Settings;
use kollect_source::cluster::Cluster;
use serde_json::{Value, json};

pub(crate) use renewer::CertificateRenewer;
pub use renewer::OwnCertificate;

use crate::serve::Limits;
use review::Validator;

/// The largest AdmissionReview: that of an update carries two objects of up to 3 MiB each.
const LARGEST_REVIEW: usize = 7 << 20;

/// The limits of the webhooks' listener.
pub fn limits() -> Limits {
    // Over HTTP/1 each request in progress has a connection of its own.
    Limits { body_bytes: LARGEST_REVIEW, connections: 1024, ..Limits::default() }
}

/// The routes that the ValidatingWebhookConfiguration names.
pub fn router(cluster: Cluster, settings: Settings) -> Router {
    let validator = Arc::new(Validator { cluster, settings });
    Kind::ALL.into_iter().fold(Router::new(), |router, kind| {
        let validator = Arc::clone(&validator);
        let path = format!("/validate-kollect-dev-v1alpha1-{}", kind.name().to_lowercase());
        router.route(&path, post(move |body: Bytes| answer(validator, kind, body)))
    })
}

async fn answer(validator: Arc<Validator>, kind: Kind, body: Bytes) -> Response {
    let mut review: Value = serde_json::from_slice(&body).unwrap_or_default();
    let request = review.get_mut("request").map(Value::take).unwrap_or_default();
    let uid = request["uid"].clone();
    if !uid.is_string() || request["kind"]["kind"] != kind.name() {
        let text = format!("expected an AdmissionReview of a {kind}; check the webhook's path\n");
        return (StatusCode::BAD_REQUEST, text).into_response();
    }
    let response = match validator.review(kind, request).await {
        Ok(warnings) => json!({"uid": uid, "allowed": true, "warnings": warnings}),
        Err(message) => {
            tracing::debug!("refused: {message}");
            let status = json!({"code": 403, "reason": "Forbidden", "message": message});
            json!({"uid": uid, "allowed": false, "status": status})
        }
    };
    let review = json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": response,
    });
    ([(CONTENT_TYPE, "application/json")], review.to_string()).into_response()
}

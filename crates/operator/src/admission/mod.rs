//! The validating webhooks, one for each kind.
//!
//! They alone know who writes a resource, and so check that person's rights. Every other rule is
//! enforced again at run time.

mod caller;
mod denial;
mod keyring;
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

pub use renewer::{CertificateRenewer, OwnCertificate};

use crate::serve::Bounds;
use review::Judge;

/// An update carries two objects of up to 3 MiB each.
const LARGEST_REVIEW: usize = 7 << 20;

/// What the webhooks' listener must allow.
pub fn bounds() -> Bounds {
    // Over HTTP/1 each request in progress has a connection of its own.
    Bounds { body_bytes: LARGEST_REVIEW, connections: 1024, ..Bounds::default() }
}

/// The routes that the ValidatingWebhookConfiguration names.
pub fn router(cluster: Cluster, settings: Settings) -> Router {
    let judge = Arc::new(Judge { cluster, settings });
    Kind::ALL.into_iter().fold(Router::new(), |router, kind| {
        let judge = Arc::clone(&judge);
        let path = format!("/validate-kollect-dev-v1alpha1-{}", kind.name().to_lowercase());
        router.route(&path, post(move |body: Bytes| answer(judge, kind, body)))
    })
}

async fn answer(judge: Arc<Judge>, kind: Kind, body: Bytes) -> Response {
    let mut review: Value = serde_json::from_slice(&body).unwrap_or_default();
    let request = review.get_mut("request").map(Value::take).unwrap_or_default();
    let uid = request["uid"].clone();
    if !uid.is_string() || request["kind"]["kind"] != kind.name() {
        let text = format!("expected an AdmissionReview of a {kind}; check the webhook's path\n");
        return (StatusCode::BAD_REQUEST, text).into_response();
    }
    let response = match judge.review(kind, request).await {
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

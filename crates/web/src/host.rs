//! What the read API needs from the program that serves it.

use std::sync::Arc;

use async_trait::async_trait;
use axum::http::HeaderMap;
use axum::response::Response;
use kollect_api::Kind;
use kollect_engine::Key;
use kollect_runtime::PipelineState;
use kollect_sinks::Sinks;
use serde_json::Value;

/// Gives the response that refuses a caller.
pub type Guard = Box<dyn Fn(&HeaderMap) -> Option<Response> + Send + Sync>;

/// The program that serves the read API: the operator, or `kollect serve`.
#[async_trait]
pub trait Host: Send + Sync + 'static {
    /// Where history is read.
    fn sinks(&self) -> &Sinks;

    /// The current plan, rows and reports, or `None` until all configuration has been read.
    fn pipeline(&self) -> Option<Arc<PipelineState>>;

    /// Every resource of a kind, sorted by key.
    fn statuses(&self, kind: Kind) -> Vec<Reported>;

    /// Gives the response that refuses the caller, unless they have the right that is needed.
    async fn refusal(&self, headers: &HeaderMap, need: Need<'_>) -> Option<Response>;
}

/// A right on Kollect's resources: `get` if there is a name, else `list`.
#[derive(Clone, Copy, Debug)]
pub struct Need<'a> {
    /// The kind of the resource.
    pub kind: Kind,
    /// Empty for all namespaces, and for a cluster-scoped kind.
    pub namespace: &'a str,
    /// Empty for all resources.
    pub name: &'a str,
}

/// A resource with its status.
#[derive(Clone, Debug)]
pub struct Reported {
    /// Its namespace and name.
    pub key: Key,
    /// Its `metadata.generation`, or 0.
    pub generation: i64,
    /// Its `status`, as the CRD describes it.
    pub status: Arc<Value>,
}

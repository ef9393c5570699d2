//! What the controller shows to the servers beside it: probes, metrics and the read API.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kollect_engine::Key;
use kollect_runtime::PipelineState;
use serde_json::Value;
use tokio::sync::watch;

use crate::metrics::Metrics;
use crate::resources::Id;

/// The operator's state, to be read from any task. Clones share everything.
#[derive(Clone, Default)]
pub(crate) struct OperatorState {
    pub metrics: Arc<Metrics>,
    /// `None` until all configuration has been listed.
    pub published: watch::Sender<Option<Arc<Published>>>,
    /// For each inventory whose `spec.httpEndpoint` cannot be served, why not.
    pub endpoint_problems: watch::Sender<BTreeMap<Key, String>>,
    /// Whether the operator makes its own webhook certificate, and has yet to publish it.
    pub awaits_certificate: Arc<AtomicBool>,
    pub is_stopping: Arc<AtomicBool>,
}

/// The controller's state at one moment.
pub(crate) struct Published {
    pub pipeline: Arc<PipelineState>,
    /// Whether this replica exports and writes status. A standby only collects.
    pub leading: bool,
    /// Each resource's generation and stored status, which the leader wrote.
    pub statuses: BTreeMap<Id, (i64, Arc<Value>)>,
}

impl OperatorState {
    pub fn now(&self) -> Option<Arc<Published>> {
        self.published.borrow().clone()
    }

    /// Why this replica should get no requests, if there is a reason.
    pub fn why_not_ready(&self) -> Option<&'static str> {
        if self.is_stopping.load(Ordering::Relaxed) {
            Some("stopping")
        } else if self.now().is_none() {
            Some("the configuration has not been listed; see the log")
        } else if self.awaits_certificate.load(Ordering::Relaxed) {
            Some("the webhooks have no trusted certificate; see the log")
        } else {
            None
        }
    }
}

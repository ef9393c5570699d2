//! What the controller shows to the servers beside it: probes, metrics and the read API.

use std::collections::BTreeMap;
use std::sync::Arc;

use kollect_engine::{Collector, Key};
use kollect_runtime::PipelineState;
use serde_json::Value;
use tokio::sync::watch;

use crate::metrics::Metrics;
use crate::resources::Id;

/// The operator's state, to be read from any task. Clones share everything.
#[derive(Clone, Default)]
pub struct OperatorState {
    pub(crate) collector: Collector,
    pub(crate) metrics: Arc<Metrics>,
    /// `None` until all configuration has been listed.
    pub(crate) published: watch::Sender<Option<Arc<Published>>>,
    /// For each inventory whose `spec.httpEndpoint` cannot be served, why not.
    pub(crate) endpoint_problems: watch::Sender<BTreeMap<Key, String>>,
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
    /// Whether all configuration has been listed.
    pub fn is_ready(&self) -> bool {
        self.published.borrow().is_some()
    }

    pub(crate) fn now(&self) -> Option<Arc<Published>> {
        self.published.borrow().clone()
    }
}

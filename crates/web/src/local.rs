//! A session of the command line, as the read API sees it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use axum::http::HeaderMap;
use axum::response::Response;
use kollect_api::{ClusterInventoryStatus, Kind, SinkStatus, TargetStatus};
use kollect_engine::Key;
use kollect_runtime::status::conditions::{Conditions, READY};
use kollect_runtime::status::{Shards, inventory_conditions, inventory_status, target_status};
use kollect_runtime::{PipelineState, Session};
use kollect_sinks::Sinks;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::host::{Guard, Host, Need, Reported};

/// Serves a session. Its resources get the status that the operator would give them.
pub struct LocalHost {
    sinks: Arc<Sinks>,
    guard: Guard,
    state: watch::Sender<Arc<PipelineState>>,
    stored: Mutex<Stored>,
}

/// The last status of each resource, which keeps the times of its transitions.
#[derive(Default)]
struct Stored {
    targets: BTreeMap<Key, TargetStatus>,
    inventories: BTreeMap<Key, ClusterInventoryStatus>,
    sinks: BTreeMap<(Kind, Key), SinkStatus>,
    shards: Shards,
}

impl LocalHost {
    /// Serves the session's present state, to those whom `guard` does not refuse.
    pub fn new(session: &Session, guard: Guard) -> Self {
        Self {
            sinks: Arc::clone(&session.sinks),
            guard,
            state: watch::Sender::new(Arc::clone(session.state())),
            stored: Mutex::default(),
        }
    }

    /// Serves a newer state of the session.
    pub fn show(&self, state: &Arc<PipelineState>) {
        self.state.send_replace(Arc::clone(state));
    }
}

#[async_trait]
impl Host for LocalHost {
    fn sinks(&self) -> &Sinks {
        &self.sinks
    }

    fn pipeline(&self) -> Option<Arc<PipelineState>> {
        Some(Arc::clone(&self.state.borrow()))
    }

    fn statuses(&self, kind: Kind) -> Vec<Reported> {
        let state = Arc::clone(&self.state.borrow());
        let Stored { targets, inventories, sinks, shards } =
            &mut *self.stored.lock().unwrap_or_else(PoisonError::into_inner);
        let mut all = Vec::new();
        let mut report = |key: &Key, status: Value| {
            all.push(Reported { key: key.clone(), generation: 0, status: Arc::new(status) })
        };
        for key in state.plan.own_targets().filter(|key| key.target_kind() == kind) {
            let stored = targets.entry(key.clone()).or_default();
            *stored = target_status(&state, key, 0, stored).unwrap_or_else(|| stored.clone());
            report(key, json!(stored));
        }
        for key in state.plan.inventories.keys().filter(|key| key.inventory_kind() == kind) {
            let stored = inventories.entry(key.clone()).or_default();
            let conditions = inventory_conditions(&state, key, 0, &stored.conditions, None);
            let status =
                conditions.and_then(|it| inventory_status(&state, key, 0, it, stored, shards));
            *stored = status.unwrap_or_else(|| stored.clone());
            report(key, json!(stored));
        }
        for ((_, key), sink) in state.plan.sinks.iter().filter(|((it, _), _)| it.kind() == kind) {
            let stored = sinks.entry((kind, key.clone())).or_default();
            let mut conditions = Conditions::new(0, &stored.conditions);
            match sink {
                Ok(_) => conditions.set(READY, true, "Valid", "the settings are valid"),
                Err(problem) => conditions.degrade(problem),
            }
            stored.conditions = conditions.finish();
            report(key, json!(stored));
        }
        all
    }

    async fn refusal(&self, headers: &HeaderMap, _: Need<'_>) -> Option<Response> {
        (self.guard)(headers)
    }
}

//! A live session as the read API sees it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use axum::http::HeaderMap;
use axum::response::Response;
use kollect_api::Kind;
use kollect_engine::{Backends, BindingId, BindingReport, Bindings, Collector, Key, Plan};
use kollect_operator::read_api::Token;
use kollect_web::{Host, Need, Reported};
use serde_json::Value;
use tokio::sync::watch;

use super::status;
use crate::session::Live;

pub struct LocalHost {
    token: Token,
    collector: Collector,
    backends: Arc<dyn Backends>,
    /// The session's plan, and a copy of it that requests can share.
    plan: Mutex<(watch::Receiver<Plan>, Arc<Plan>)>,
    bindings: watch::Sender<BTreeMap<BindingId, watch::Receiver<BindingReport>>>,
}

impl LocalHost {
    pub fn new(live: &Live, token: Token) -> Self {
        let mut plans = live.plan.clone();
        plans.mark_changed();
        Self {
            token,
            collector: live.collector.clone(),
            backends: Arc::clone(&live.backends),
            plan: Mutex::new((plans, Arc::default())),
            bindings: watch::Sender::default(),
        }
    }

    pub fn note_bindings(&self, bindings: &Bindings) {
        let plan = self.current_plan();
        let planned = plan.inventories.values().flat_map(|inventory| &inventory.bindings);
        let running = planned.filter_map(|it| Some((it.id.clone(), bindings.report(&it.id)?)));
        self.bindings.send_replace(running.collect());
    }

    fn current_plan(&self) -> Arc<Plan> {
        let (plans, shared) = &mut *self.plan.lock().unwrap_or_else(PoisonError::into_inner);
        let newest = plans.borrow_and_update();
        if newest.has_changed() {
            *shared = Arc::new(newest.clone());
        }
        Arc::clone(shared)
    }
}

#[async_trait]
impl Host for LocalHost {
    fn collector(&self) -> &Collector {
        &self.collector
    }

    fn backends(&self) -> &dyn Backends {
        &*self.backends
    }

    fn plan(&self) -> Option<Arc<Plan>> {
        Some(self.current_plan())
    }

    fn statuses(&self, kind: Kind) -> Vec<Reported> {
        let plan = self.current_plan();
        let reported = |key: &Key, status: Value| Reported {
            key: key.clone(),
            generation: 0,
            status: Arc::new(status),
        };
        let targets = (plan.own_targets().filter(|key| key.target_kind() == kind))
            .filter_map(|key| Some(reported(key, status::target(&self.collector.report(key)?))));
        let inventories = (plan.inventories.iter().filter(|(key, _)| key.inventory_kind() == kind))
            .map(|(key, inventory)| reported(key, status::inventory(self, inventory)));
        let sinks = (plan.sinks.iter().filter(|((family, _), _)| family.kind() == kind))
            .map(|((_, key), sink)| reported(key, status::sink(sink.as_ref().err())));
        targets.chain(inventories).chain(sinks).collect()
    }

    fn binding(&self, id: &BindingId) -> Option<BindingReport> {
        self.bindings.borrow().get(id).map(|report| report.borrow().clone())
    }

    /// The token gives every right: the rows were read with those of the user who holds it.
    async fn refusal(&self, headers: &HeaderMap, _: Need<'_>) -> Option<Response> {
        self.token.refusal(headers)
    }
}

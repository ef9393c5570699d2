//! The running pipeline: keeps the collector and the bindings in step with the configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kollect_api::Kind;
use kollect_engine::{
    Bindings, Collector, Config, Findings, InventoryPlan, Key, Plan, TARGET_GRACE,
};
use serde_json::Value;
use tokio::time::Instant;

use crate::state::PipelineState;

/// Runs one configuration. The operator, the command line and the simulation all drive this.
///
/// Change the configuration, then call [`reconcile`](Self::reconcile). A source feeds the
/// collector beside it.
pub struct Pipeline {
    config: Config,
    is_plan_stale: bool,
    state: Arc<PipelineState>,
    /// `None` while it only collects.
    bindings: Option<Bindings>,
    /// The inventories whose exports have started.
    exporting: BTreeSet<Key>,
    /// When the rows of each deleted target are to go.
    deleted_targets: BTreeMap<Key, Instant>,
}

impl Pipeline {
    /// Plans the configuration. The collector hears of it at the first `reconcile`.
    pub fn new(config: Config, collector: Collector) -> Self {
        let plan = Arc::new(Plan::of(&config));
        Self {
            config,
            is_plan_stale: true,
            state: Arc::new(PipelineState { plan, collector, reports: BTreeMap::new() }),
            bindings: None,
            exporting: BTreeSet::new(),
            deleted_targets: BTreeMap::new(),
        }
    }

    /// The plan and the reports, as of the last `reconcile`.
    pub fn state(&self) -> &Arc<PipelineState> {
        &self.state
    }

    /// Whether the configuration has changed since the last `reconcile`.
    pub fn is_plan_stale(&self) -> bool {
        self.is_plan_stale
    }

    /// The configuration.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn into_config(self) -> Config {
        self.config
    }

    /// Edits the configuration. `edit` says whether it changed anything.
    pub fn update(&mut self, edit: impl FnOnce(&mut Config) -> bool) {
        self.is_plan_stale |= edit(&mut self.config);
    }

    /// The configuration, to be changed.
    pub fn config_mut(&mut self) -> &mut Config {
        self.is_plan_stale = true;
        &mut self.config
    }

    /// Adds or replaces a resource.
    pub fn apply(&mut self, kind: Kind, object: &Value) -> Findings {
        if kind.is_target() {
            self.deleted_targets.remove(&Key::of(object));
        }
        self.config_mut().insert(kind, object)
    }

    /// Removes a resource. A target stops at once, and its rows stay for [`TARGET_GRACE`].
    pub fn delete(&mut self, kind: Kind, key: &Key) {
        if kind.is_target() {
            self.config_mut().retire_target(key);
            self.deleted_targets.entry(key.clone()).or_insert(Instant::now() + TARGET_GRACE);
        } else {
            self.config_mut().remove(kind, key);
        }
    }

    /// Exports through `bindings` from the next `reconcile` on.
    pub fn start_exporting(&mut self, bindings: Bindings) {
        (self.bindings, self.is_plan_stale) = (Some(bindings), true);
    }

    /// Starts exporting in place of another process.
    ///
    /// Its own watches may be behind that process's, so it lists everything again before it deletes
    /// a row. A write of that process may yet land, so every sink is compared a second time.
    pub fn take_over(&mut self, mut bindings: Bindings) {
        self.state.collector.list_again();
        bindings.take_over();
        self.start_exporting(bindings);
    }

    /// Brings the collector and the bindings in line with the configuration, and says whether the
    /// state is a new one. Call it after changes, and every few seconds for what is due by time.
    pub fn reconcile(&mut self) -> bool {
        for (key, _) in self.deleted_targets.extract_if(.., |_, until| *until <= Instant::now()) {
            self.config.remove(key.target_kind(), &key);
            self.is_plan_stale = true;
        }
        let is_new_plan = std::mem::take(&mut self.is_plan_stale);
        if is_new_plan {
            let plan = Arc::new(Plan::of(&self.config));
            self.state.collector.configure(&plan);
            Arc::make_mut(&mut self.state).plan = plan;
        }
        self.state.collector.retry_stopped_target();
        self.reconcile_bindings(is_new_plan) || is_new_plan
    }

    fn reconcile_bindings(&mut self, is_new_plan: bool) -> bool {
        let Some(bindings) = &mut self.bindings else { return false };
        let (state, plan) = (&self.state, Arc::clone(&self.state.plan));
        let starts_at_once = self.config.settings().policy.resources_arrive_late;
        self.exporting.retain(|key| plan.inventories.contains_key(key));
        let waiting = plan.inventories.iter().filter(|(key, _)| !self.exporting.contains(key));
        // A readable sink that has other inventories must record one that collects nothing, too.
        let records_failure = |it: &InventoryPlan| {
            !self.exporting.is_empty()
                && it.bindings.iter().all(|binding| binding.can_be_read_back())
                && state.has_listed(&it.members.targets)
        };
        let starting = waiting.filter(|(_, it)| {
            starts_at_once || state.is_ready(&it.members.targets) || records_failure(it)
        });
        let starting = Vec::from_iter(starting.map(|(key, _)| key.clone()));
        if starting.is_empty() && !is_new_plan {
            return false;
        }
        self.exporting.extend(starting);
        let mut started = Plan::default();
        started.inventories.clone_from(&plan.inventories);
        started.inventories.retain(|key, _| self.exporting.contains(key));
        bindings.configure(&started);
        let reports =
            started.bindings().filter_map(|it| Some((it.id.clone(), bindings.report(&it.id)?)));
        Arc::make_mut(&mut self.state).reports = reports.collect();
        true
    }

    /// Gives the bindings this long to send what is waiting, then ends them.
    pub async fn stop_exporting(&mut self, patience: Duration) {
        if let Some(bindings) = self.bindings.take() {
            bindings.stop(patience).await;
        }
    }
}

//! What a pipeline shows to those who report on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kollect_engine::{
    BindingId, BindingPlan, BindingReport, Collector, Coverage, CoverageState, Gap, Intent, Key,
    Plan, TargetReport, reason,
};
use tokio::sync::watch;

use crate::health::{BindingHealth, TargetHealth};

/// One plan, with live access to its rows and to the reports of its bindings.
#[derive(Clone, Default)]
pub struct PipelineState {
    /// What is to be collected and exported.
    pub plan: Arc<Plan>,
    /// Holds the rows.
    pub collector: Collector,
    pub(crate) reports: BTreeMap<BindingId, watch::Receiver<BindingReport>>,
}

impl PipelineState {
    /// Every target that the collector has heard of.
    pub fn targets(&self) -> impl Iterator<Item = (&Key, TargetHealth, TargetReport)> {
        self.plan.targets.keys().filter_map(|key| {
            let report = self.collector.report(key)?;
            Some((key, TargetHealth::of(&report), report))
        })
    }

    /// The report of a binding that runs in this process.
    pub fn report(&self, binding: &BindingId) -> Option<BindingReport> {
        self.reports.get(binding).map(|report| report.borrow().clone())
    }

    /// The health of a binding. One that does not run is pending.
    pub fn health(&self, binding: &BindingPlan) -> BindingHealth {
        BindingHealth::of(binding, &self.report(&binding.id).unwrap_or_default())
    }

    /// The coverage of a target. It is partial too while one of its sinks keeps rows that the input
    /// files lack. A receipt counts those for the whole inventory, so each of its targets is.
    pub fn coverage(&self, target: &Key) -> Option<Coverage> {
        let mut coverage = self.collector.report(target)?.coverage;
        let holders = self.plan.inventories.values().filter(|it| it.members.holds(target));
        for binding in holders.flat_map(|inventory| &inventory.bindings) {
            if let BindingHealth::Incomplete(problem) = self.health(binding)
                && problem.reason == reason::PARTIAL
            {
                coverage.add_gap(Gap::new(problem.reason, format!("{} {problem}", binding.id)));
            }
        }
        Some(coverage)
    }

    /// The worst coverage in a binding's sink, which is stale while that fails or is far behind.
    pub fn coverage_in_sink(&self, binding: &BindingPlan) -> CoverageState {
        let report = self.report(&binding.id).unwrap_or_default();
        let of_sink = match BindingHealth::of(binding, &report) {
            BindingHealth::Incomplete(_) => CoverageState::Partial,
            health if health.fault().is_some() => CoverageState::Stale,
            _ => CoverageState::Current,
        };
        let of_targets = binding.snapshot(&self.collector).targets.into_values().map(|rows| {
            let mut coverage = rows.coverage;
            coverage.confirmed_at = report
                .behind_since
                .map_or(coverage.confirmed_at, |since| coverage.confirmed_at.min(Some(since)));
            coverage.at(Timestamp::now()).state
        });
        // Sinks record an inventory without targets as failed.
        of_targets.max().unwrap_or(CoverageState::Failed).max(of_sink)
    }

    /// Whether these targets have anything but failures. If not, they must not pass for empty.
    pub fn has_collected(&self, targets: &[Key]) -> bool {
        let snapshot = self.collector.snapshot(targets);
        let worked = snapshot.targets.values().any(|rows| {
            rows.coverage.state.is_whole()
                || rows.coverage.state == CoverageState::Partial
                    && rows.state == reason::SCOPE_FORBIDDEN
        });
        worked || !snapshot.is_empty() || snapshot.is_complete()
    }

    /// Whether one of these targets has ended its first lists, and they have collected something.
    pub fn is_ready(&self, targets: &[Key]) -> bool {
        self.has_listed(targets) && self.has_collected(targets)
    }

    /// Whether one of these targets has ended its first lists, well or badly.
    pub(crate) fn has_listed(&self, targets: &[Key]) -> bool {
        targets.iter().any(|key| self.collector.report(key).is_some_and(|it| !it.listing))
    }

    /// Whether an inventory is being deleted, and no sink has anything left to retract.
    pub fn is_cleaned_up(&self, inventory: &Key) -> bool {
        self.plan.inventories.get(inventory).is_some_and(|it| match &it.intent {
            Intent::Export => false,
            Intent::Pause(problem) => problem.reason == reason::DELETED,
            Intent::Retract => {
                it.bindings.iter().all(|binding| self.health(binding) == BindingHealth::Retracted)
            }
        })
    }
}

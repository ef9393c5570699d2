//! The series about each binding.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use kollect_api::Kind;
use kollect_engine::{BindingPlan, BindingReport, BindingState, Intent, reason};

use super::series::{Series, labels};
use super::{Meters, lock};
use crate::state::Published;

/// Under steady change a binding is always a little behind, which is no backlog.
const TIME_TO_EXPORT: Duration = Duration::from_secs(10);

/// A binding at the time of a scrape.
pub(super) struct Binding<'a> {
    pub plan: &'a BindingPlan,
    pub report: BindingReport,
    /// It is not meant to export: its inventory is suspended, or deleted without a retraction.
    rests: bool,
}

impl Binding<'_> {
    fn lag(&self) -> Duration {
        let since = self.report.behind_since.filter(|_| !self.rests);
        let lag = since.map(|since| Timestamp::now().duration_since(since));
        lag.and_then(|lag| lag.try_into().ok()).unwrap_or_default()
    }
}

pub(super) fn read(published: &Published) -> Vec<Binding<'_>> {
    let mut bindings = Vec::new();
    for inventory in published.pipeline.plan.inventories.values() {
        let rests = matches!(
            &inventory.intent,
            Intent::Pause(problem) if [reason::SUSPENDED, reason::DELETED].contains(&problem.reason)
        );
        bindings.extend(inventory.bindings.iter().filter_map(|plan| {
            let report = published.pipeline.report(&plan.id)?;
            Some(Binding { plan, report, rests })
        }));
    }
    bindings
}

/// The kind of each inventory with an export that should have ended by now.
pub(super) fn overdue(bindings: &[Binding<'_>]) -> impl Iterator<Item = Kind> {
    let late = bindings.iter().filter(|it| it.lag() > it.plan.batch_window() + TIME_TO_EXPORT);
    let inventories: BTreeSet<_> = late.map(|binding| &binding.plan.id.inventory).collect();
    inventories.into_iter().map(|inventory| inventory.inventory_kind())
}

pub(super) fn describe(present: &mut Series, bindings: &[Binding<'_>], meters: &Meters) {
    let synced = present.gauges("kollect_binding_synced", "1 if the last attempt succeeded");
    let lag = present.gauges("kollect_binding_lag_seconds", "Age of what the sink may still lack");
    let last_success = present.gauges(
        "kollect_binding_last_success_timestamp_seconds",
        "When the sink last acknowledged an export or passed a check",
    );
    let refused = present.gauges("kollect_binding_refused_rows", "Rows that the sink refuses");
    let written = present.counters("kollect_binding_rows_written", "Rows added or rewritten");
    let deleted = present.counters("kollect_binding_rows_deleted", "Rows removed");
    for binding @ Binding { plan, report, .. } in bindings {
        let labels = labels([
            ("inventory_namespace", &plan.id.inventory.namespace),
            ("inventory", &plan.id.inventory.name),
            ("sink", &plan.id.to_string()),
        ]);
        synced.get_or_create(&labels).set((report.state == BindingState::Synced).into());
        lag.get_or_create(&labels).set(binding.lag().as_secs_f64());
        if let Some(at) = report.last_success {
            last_success.get_or_create(&labels).set(at.as_duration().as_secs_f64());
        }
        let refusals = report.delivery.as_ref().map_or(0, |it| it.receipt.refused.len());
        refused.get_or_create(&labels).set(refusals as f64);
        let moved = lock(&meters.moved).get(&plan.id).copied().unwrap_or_default();
        written.get_or_create(&labels).inc_by(moved.written);
        deleted.get_or_create(&labels).inc_by(moved.deleted);
    }
}

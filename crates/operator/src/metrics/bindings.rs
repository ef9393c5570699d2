//! The series about each binding.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kollect_engine::BindingId;
use kollect_runtime::{BindingHealth, PipelineState};

use super::series::{Series, labels, with};

/// The rows that one binding has written and deleted.
#[derive(Clone, Copy, Default)]
pub(super) struct RowCounts {
    pub written: u64,
    pub deleted: u64,
}

pub(super) fn describe(
    current: &mut Series,
    pipeline: &PipelineState,
    row_counts: &BTreeMap<BindingId, RowCounts>,
) {
    let states = current.gauges(
        "kollect_binding_state",
        "1, with the state Pending, Synced, Retracted, or the reason why it does not export",
    );
    let coverage = current.gauges(
        "kollect_binding_coverage",
        "1, with the worst state of its targets' coverage. It is at least stale while the sink \
         fails, may not be written or lags by three intervals, and partial while it refuses rows",
    );
    let synced = current.gauges("kollect_binding_synced", "1 if the last attempt succeeded");
    let lag = current.gauges(
        "kollect_binding_lag_seconds",
        "For how long the sink may have lacked something, its batchWindow included; 0 if suspended",
    );
    let last_success = current.gauges(
        "kollect_binding_last_success_timestamp_seconds",
        "When the sink last acknowledged an export or passed a check; absent until then",
    );
    let refused = current.gauges("kollect_binding_refused_rows", "Rows that the sink refuses");
    let written = current.counters("kollect_binding_rows_written", "Rows added or rewritten");
    let deleted = current.counters("kollect_binding_rows_deleted", "Rows removed");
    for binding in pipeline.plan.bindings() {
        let (id, report) = (&binding.id, pipeline.report(&binding.id).unwrap_or_default());
        let health = BindingHealth::of(binding, &report);
        let labels = labels([
            ("inventory_namespace", &id.inventory.namespace),
            ("inventory", &id.inventory.name),
            ("sink", &id.to_string()),
        ]);
        states.get_or_create(&with(&labels, "state", health.name())).set(1.0);
        let state = pipeline.coverage_in_sink(binding).as_str();
        coverage.get_or_create(&with(&labels, "state", state)).set(1.0);
        synced.get_or_create(&labels).set(health.has_exported().into());
        let behind_since =
            report.behind_since.filter(|_| !matches!(health, BindingHealth::Paused(_)));
        let behind = behind_since.map(|since| Timestamp::now().duration_since(since).as_secs_f64());
        lag.get_or_create(&labels).set(behind.unwrap_or_default().max(0.0));
        if let Some(at) = report.last_success {
            last_success.get_or_create(&labels).set(at.as_duration().as_secs_f64());
        }
        let refusals = report.delivery.map_or(0, |it| it.receipt.refused.len());
        refused.get_or_create(&labels).set(refusals as f64);
        let counts = row_counts.get(id).copied().unwrap_or_default();
        written.get_or_create(&labels).inc_by(counts.written);
        deleted.get_or_create(&labels).inc_by(counts.deleted);
    }
}

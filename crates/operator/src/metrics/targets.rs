//! The series about each target.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kollect_engine::{Coverage, Key, Snapshot, TargetPlan, reason};
use kollect_runtime::{PipelineState, TargetHealth};

use super::series::{Series, labels, with};

/// A target at the time of a scrape.
pub(super) struct Target<'a> {
    key: &'a Key,
    pub plan: &'a Arc<TargetPlan>,
    /// The rows of this target alone.
    pub rows: Snapshot,
    /// The reason of its `Ready` condition.
    pub state: &'static str,
    coverage: Coverage,
    failures: usize,
}

pub(super) fn read<'a>(
    PipelineState { plan, collector, .. }: &'a PipelineState,
) -> Vec<Target<'a>> {
    let read = |key: &'a Key| {
        let (report, rows) =
            (collector.report(key)?, collector.snapshot(std::slice::from_ref(key)));
        let (state, failures) = (TargetHealth::of(&report).name(), report.failures);
        let (plan, coverage) = (plan.targets.get(key)?, report.coverage);
        Some(Target { key, plan, rows, state, coverage, failures })
    };
    // A deleted target's rows are held for a while longer, but nobody is to be alerted about it.
    plan.own_targets().filter_map(read).filter(|it| it.state != reason::DELETED).collect()
}

/// When each target was last confirmed. One that never was counts from when it was first seen.
#[derive(Default)]
pub(super) struct LastContacts(BTreeMap<Key, Timestamp>);

impl LastContacts {
    pub fn describe(&mut self, current: &mut Series, targets: &[Target<'_>]) {
        let states = current
            .gauges("kollect_target_state", "1, with the reason of its Ready condition as state");
        let coverage = current.gauges(
            "kollect_target_coverage",
            "1, with the state current, partial, stale or failed",
        );
        let rows = current.gauges("kollect_target_rows", "The target's rows");
        let bytes = current.gauges(
            "kollect_target_row_bytes",
            "The size of its rows as JSON, which counts towards --max-total-row-bytes",
        );
        let failures =
            current.gauges("kollect_target_failing_objects", "Objects whose extraction fails");
        let ages = current.gauges(
            "kollect_target_last_contact_age_seconds",
            "Time since the API server last confirmed the target's rows; up to a minute is normal",
        );
        let (earlier, now) = (std::mem::take(&mut self.0), Timestamp::now());
        for target in targets {
            let key = target.key;
            let contact = target.coverage.confirmed_at.or(earlier.get(key).copied()).unwrap_or(now);
            self.0.insert(key.clone(), contact);
            let labels = labels([("target_namespace", &key.namespace), ("target", &key.name)]);
            states.get_or_create(&with(&labels, "state", target.state)).set(1.0);
            coverage
                .get_or_create(&with(&labels, "state", target.coverage.state.as_str()))
                .set(1.0);
            rows.get_or_create(&labels).set(target.rows.len() as f64);
            bytes.get_or_create(&labels).set(target.rows.items_bytes() as f64);
            failures.get_or_create(&labels).set(target.failures as f64);
            ages.get_or_create(&labels).set(now.duration_since(contact).as_secs().max(0) as f64);
        }
    }
}

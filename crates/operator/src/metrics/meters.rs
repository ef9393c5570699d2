//! The series that count what happened.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use kollect_api::{Kind, SinkType};
use kollect_engine::{
    BindingId, BindingPlan, ErrorClass, ExportEvent, Observer, Plan, Problem, Receipt, reason,
};
use kollect_source::cluster::ApiError;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use super::series::{Counters, Gauge, Histograms, Series, controller, labels, with};
use super::traffic::Traffic;
use super::{Memory, lock};
use kollect_runtime::status::ROWS_WORTH_A_WARNING;

/// The Go operator's bounds end at 10 s, above which no quantile could be seen.
const SECONDS: [f64; 14] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0];

const TRANSIENT: &str = "transient";
const TERMINAL: &str = "terminal";
const FORBIDDEN: &str = "forbidden";
const PAYLOAD_TOO_LARGE: &str = "payload_too_large";
const SPILL_REQUIRED: &str = "spill_required";

pub(crate) struct Meters {
    pub traffic: Arc<Traffic>,
    pub(super) series: Series,
    pub(super) started: Timestamp,
    pub(super) memory: Mutex<Memory>,
    pub(super) last_page: Gauge,
    pub(super) moved: Mutex<BTreeMap<BindingId, Moved>>,
    outdated_crds: Gauge,
    reconciles: Counters,
    reconcile_seconds: Histograms,
    reconcile_errors: Counters,
    export_seconds: Histograms,
    export_bytes: Counters,
    sink_errors: Counters,
    debounced: Counters,
    spill_warnings: Counter,
    shard_warnings: Counter,
    connection_tests: Counters,
    references: Counters,
}

/// The rows that one binding has written and deleted.
#[derive(Clone, Copy, Default)]
pub(super) struct Moved {
    pub written: u64,
    pub deleted: u64,
}

impl Default for Meters {
    fn default() -> Self {
        let mut series = Series::default();
        let durations = || Histograms::new_with_constructor(|| Histogram::new(SECONDS));
        let meters = Self {
            traffic: Traffic::new(&mut series).into(),
            started: Timestamp::now(),
            memory: Mutex::default(),
            moved: Mutex::default(),
            last_page: series
                .gauge("kollect_inventory_items_total", "Rows in the read API's last page"),
            outdated_crds: series
                .gauge("kollect_outdated_crds", "Installed CRDs that are older than the operator"),
            reconciles: series
                .counters("kollect_reconcile", "Writes to resources, exports, checks and probes"),
            reconcile_seconds: series.add(
                "kollect_reconcile_duration_seconds",
                "Time taken by writes to resources, exports and probes",
                durations(),
            ),
            reconcile_errors: series
                .counters("kollect_reconcile_errors", "Failures to collect, export or report"),
            export_seconds: series.add(
                "kollect_export_duration_seconds",
                "Time taken by exports, failed ones too",
                durations(),
            ),
            export_bytes: series
                .counters("kollect_export_bytes", "Size of the snapshot at each export"),
            sink_errors: series.counters("kollect_sink_errors", "Failed or blocked exports"),
            debounced: series
                .counters("kollect_export_debounced", "Intervals in which a sink needed no export"),
            spill_warnings: series.add(
                "kollect_export_spill_warn",
                "Export passes with a payload of 1 MiB or more",
                Counter::default(),
            ),
            shard_warnings: series.add(
                "kollect_export_shard_warn",
                "Exports of 1800 rows or more",
                Counter::default(),
            ),
            connection_tests: series.counters("kollect_sink_connection_test", "Probes of sinks"),
            references: series.counters(
                "kollect_static_ref_resolution",
                "References of the cluster kinds, counted whenever the configuration changes",
            ),
            series,
        };
        meters.start_errors_at_zero();
        meters
    }
}

impl Meters {
    /// `increase` does not see the step with which a series appears.
    fn start_errors_at_zero(&self) {
        for class in [TRANSIENT, TERMINAL, FORBIDDEN] {
            for kind in Kind::ALL.into_iter().filter(|it| it.is_target() || it.is_inventory()) {
                let labels = labels([("kind", kind.name()), ("error_class", class)]);
                self.reconcile_errors.get_or_create_owned(&labels);
            }
        }
        for reason in [TRANSIENT, TERMINAL, FORBIDDEN, PAYLOAD_TOO_LARGE, SPILL_REQUIRED] {
            self.sink_errors.get_or_create_owned(&labels([("reason", reason)]));
        }
    }

    /// A write to a resource has ended, with this error if it is one that matters.
    pub fn wrote(&self, kind: Kind, took: Duration, error: Option<&ApiError>) {
        self.time(kind, took);
        match error {
            None => self.count(kind, true),
            Some(error) => self.fail(kind, if error.is(403) { FORBIDDEN } else { TRANSIENT }),
        }
    }

    pub fn probed(&self, type_: SinkType, took: Duration, succeeded: bool) {
        let tests = |succeeded| labels([("type", type_.as_str()), ("result", result(succeeded))]);
        self.connection_tests.get_or_create_owned(&tests(!succeeded));
        self.connection_tests.get_or_create(&tests(succeeded)).inc();
        self.time(type_.family().kind(), took);
        self.count(type_.family().kind(), succeeded);
    }

    pub fn planned(&self, plan: &Plan) {
        let is_planned = |id: &BindingId| {
            let inventory = plan.inventories.get(&id.inventory);
            inventory.is_some_and(|it| it.bindings.iter().any(|binding| binding.id == *id))
        };
        lock(&self.moved).retain(|id, _| is_planned(id));

        let resolved = |kind: Kind, type_, problem: Option<&Problem>| {
            let result = match problem.map(|problem| problem.reason) {
                Some(reason::PROFILE_NOT_FOUND | reason::SINK_NOT_FOUND) => "not_found",
                Some(reason) if class_of(reason) == FORBIDDEN => FORBIDDEN,
                _ => "ok",
            };
            let labels = labels([("kind", kind.name()), ("ref_type", type_), ("result", result)]);
            self.references.get_or_create(&labels).inc();
        };
        for (_, target) in plan.targets.iter().filter(|(key, _)| key.namespace.is_empty()) {
            resolved(Kind::ClusterTarget, "profile", target.problem());
        }
        for (_, inventory) in plan.inventories.iter().filter(|(key, _)| key.namespace.is_empty()) {
            for binding in &inventory.bindings {
                let family = binding.id.family.as_str();
                resolved(Kind::ClusterInventory, family, binding.sink_problem());
            }
        }
    }

    pub fn set_outdated_crds(&self, count: usize) {
        self.outdated_crds.set(count as f64);
    }

    pub(super) fn fail(&self, kind: Kind, class: &str) {
        self.count(kind, false);
        let labels = labels([("kind", kind.name()), ("error_class", class)]);
        self.reconcile_errors.get_or_create(&labels).inc();
    }

    pub(super) fn fail_export(&self, binding: &BindingId, reason: &str, class: &str) {
        self.sink_errors.get_or_create(&labels([("reason", reason)])).inc();
        self.fail(binding.inventory.inventory_kind(), class);
    }

    fn count(&self, kind: Kind, succeeded: bool) {
        self.reconciles.get_or_create(&with(&controller(kind), "result", result(succeeded))).inc();
    }

    fn time(&self, kind: Kind, took: Duration) {
        self.reconcile_seconds.get_or_create(&controller(kind)).observe(took.as_secs_f64());
    }

    fn acknowledge(&self, binding: &BindingId, receipt: &Receipt) {
        self.count(binding.inventory.inventory_kind(), true);
        let mut all = lock(&self.moved);
        let moved = all.entry(binding.clone()).or_default();
        moved.written += receipt.written;
        moved.deleted += receipt.deleted;
    }
}

impl Observer for Meters {
    fn note(&self, binding: &BindingPlan, event: &ExportEvent<'_>) {
        let (id, kind) = (&binding.id, binding.id.inventory.inventory_kind());
        match *event {
            ExportEvent::Attempted { took, rows, bytes, receipt } => {
                if let Some(type_) = binding.sink_type() {
                    let labels = labels([("sink_type", type_.as_str())]);
                    self.export_seconds.get_or_create(&labels).observe(took.as_secs_f64());
                    self.export_bytes.get_or_create(&labels).inc_by(bytes);
                }
                self.shard_warnings.inc_by((rows >= ROWS_WORTH_A_WARNING).into());
                self.time(kind, took);
                if let Some(receipt) = receipt {
                    self.acknowledge(id, receipt);
                }
            }
            ExportEvent::FoundIntact => {
                self.debounced.get_or_create(&labels([("controller", kind.name())])).inc();
                self.count(kind, true);
            }
            ExportEvent::Retracted(receipt) => self.acknowledge(id, receipt),
            ExportEvent::Failed(error) => {
                let class = if error.class == ErrorClass::Transient { TRANSIENT } else { TERMINAL };
                self.fail_export(id, class, class);
            }
            ExportEvent::Gated(problem) => {
                let spills = problem.reason == reason::SPILL_REQUIRED;
                let reason = if spills { SPILL_REQUIRED } else { PAYLOAD_TOO_LARGE };
                self.fail_export(id, reason, TERMINAL);
            }
            ExportEvent::ReachedInlineCap => {
                self.spill_warnings.inc();
            }
        }
    }
}

fn result(succeeded: bool) -> &'static str {
    if succeeded { "success" } else { "failure" }
}

/// The `error_class` of a condition's reason.
pub(super) fn class_of(reason: &str) -> &'static str {
    match reason {
        reason::CLUSTER_UNREACHABLE | reason::UNAUTHORIZED => TRANSIENT,
        reason::SCOPE_FORBIDDEN
        | reason::SCOPE_GVK_DENIED
        | reason::SCOPE_NAMESPACE_DENIED
        | reason::SCOPE_SINK_DENIED
        | reason::SINK_NAMESPACE_DENIED => FORBIDDEN,
        _ => TERMINAL,
    }
}

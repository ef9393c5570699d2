//! The Prometheus series.
//!
//! Events, such as a failed export, are counted as they happen. The state of targets and bindings
//! is read at each scrape, so it is never stale and its series go with their resource.

mod bindings;
mod process;
mod profiles;
mod series;
mod sums;
mod targets;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use kollect_api::{Kind, SinkType};
use kollect_engine::{
    BindingId, BindingPlan, ErrorClass, ExportEvent, Observer, Plan, Receipt, reason,
};
use kollect_runtime::PipelineState;
use kollect_runtime::reported::LEASE;
use kollect_source::cluster::Monitor;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use self::bindings::RowCounts;
use self::profiles::Profiles;
use self::series::{Counters, Gauge, Histograms, Series, labels};
use self::targets::LastContacts;

const EXPORT_SECONDS: [f64; 14] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0];

// The `reason` label of `kollect_sink_errors_total`.
const TRANSIENT: &str = "transient";
const TERMINAL: &str = "terminal";
const PAYLOAD_TOO_LARGE: &str = "payload_too_large";
const SPILL_REQUIRED: &str = "spill_required";

/// Counts the operator's events, and renders all series for a scrape.
pub(crate) struct Metrics {
    /// The registry of the series below, which last as long as the process.
    counted: Series,
    api_requests: Counters,
    write_errors: Counters,
    export_seconds: Histograms,
    export_bytes: Counters,
    sink_errors: Counters,
    spill_warnings: Counter,
    connection_tests: Counters,
    outdated_crds: Gauge,
    started: Timestamp,
    row_counts: Mutex<BTreeMap<BindingId, RowCounts>>,
    last_scrape: Mutex<(LastContacts, Profiles)>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut counted = Series::default();
        let write_errors = counted.counters(
            "kollect_resource_write_errors",
            "Failed writes to Kollect's resources, by kind",
        );
        let sink_errors = counted.counters(
            "kollect_sink_errors",
            "Failed exports, by reason: transient, terminal, payload_too_large or spill_required",
        );
        // Errors start at zero, since `increase` does not see the step with which a series appears.
        for kind in Kind::ALL {
            write_errors.get_or_create_owned(&labels([("kind", kind.name())]));
        }
        for reason in [TRANSIENT, TERMINAL, PAYLOAD_TOO_LARGE, SPILL_REQUIRED] {
            sink_errors.get_or_create_owned(&labels([("reason", reason)]));
        }
        Self {
            api_requests: counted.counters("rest_client_requests", "Requests to the API server, by code, host and method"),
            write_errors,
            export_seconds: counted.add(
                "kollect_export_duration_seconds",
                "Time taken by exports, failed ones too, by sink_type",
                Histograms::new_with_constructor(|| Histogram::new(EXPORT_SECONDS)),
            ),
            export_bytes: counted
                .counters("kollect_export_bytes", "Size of the whole snapshot at each export, even if only changes are sent, by sink_type"),
            sink_errors,
            spill_warnings: counted.add(
                "kollect_export_spill_warn",
                "Export passes with a payload of 1 MiB or more, unless oversize is Allow",
                Counter::default(),
            ),
            connection_tests: counted.counters("kollect_sink_connection_test", "Probes of sinks, by type and result"),
            outdated_crds: counted
                .gauge("kollect_outdated_crds", "Installed CRDs that are older than the operator"),
            counted,
            started: Timestamp::now(),
            row_counts: Mutex::default(),
            last_scrape: Mutex::default(),
        }
    }
}

impl Metrics {
    /// Every series, in Prometheus' text format. It may read every row, so it can block.
    ///
    /// A standby passes no pipeline: it has the leader's rows, and a sum would count them twice.
    pub fn render(&self, leading: Option<&PipelineState>) -> String {
        let mut current = Series::default();
        process::describe(&mut current, self.started);
        let leader = current.gauges("leader_election_master_status", "1 on the leader, else 0");
        leader.get_or_create(&labels([("name", LEASE)])).set(leading.is_some().into());
        let rows =
            current.gauge("kollect_collect_items_total", "Rows of all targets; 0 on a standby");
        if let Some(pipeline) = leading {
            let (contacts, profiles) = &mut *lock(&self.last_scrape);
            let targets = targets::read(pipeline);
            rows.set(targets.iter().map(|target| target.rows.len()).sum::<usize>() as f64);
            contacts.describe(&mut current, &targets);
            profiles.describe(&mut current, &targets);
            bindings::describe(&mut current, pipeline, &lock(&self.row_counts));
        }
        self.counted.text() + &current.text()
    }

    /// Counts a write of status or metadata that the API server did not take.
    pub fn count_write_error(&self, kind: Kind) {
        self.write_errors.get_or_create(&labels([("kind", kind.name())])).inc();
    }

    /// Counts one attempt. The other result's series starts at zero with it.
    pub fn count_connection_test(&self, type_: SinkType, succeeded: bool) {
        for (result, happened) in [("success", succeeded), ("failure", !succeeded)] {
            let labels = labels([("type", type_.as_str()), ("result", result)]);
            self.connection_tests.get_or_create(&labels).inc_by(happened.into());
        }
    }

    pub fn set_outdated_crds(&self, count: usize) {
        self.outdated_crds.set(count as f64);
    }

    /// Drops the row counts of bindings that `plan` no longer has.
    pub fn drop_removed_bindings(&self, plan: &Plan) {
        lock(&self.row_counts).retain(|id, _| {
            let inventory = plan.inventories.get(&id.inventory);
            inventory.is_some_and(|it| it.bindings.iter().any(|binding| binding.id == *id))
        });
    }

    fn count_sink_error(&self, reason: &str) {
        self.sink_errors.get_or_create(&labels([("reason", reason)])).inc();
    }

    fn count_rows(&self, binding: &BindingId, receipt: &Receipt) {
        let mut all = lock(&self.row_counts);
        let counts = all.entry(binding.clone()).or_default();
        counts.written += receipt.written;
        counts.deleted += receipt.deleted;
    }
}

impl Observer for Metrics {
    fn note(&self, binding: &BindingPlan, event: &ExportEvent<'_>) {
        match *event {
            ExportEvent::Attempted { took, bytes, receipt } => {
                if let Some(type_) = binding.sink_type() {
                    let labels = labels([("sink_type", type_.as_str())]);
                    self.export_seconds.get_or_create(&labels).observe(took.as_secs_f64());
                    self.export_bytes.get_or_create(&labels).inc_by(bytes);
                }
                if let Some(receipt) = receipt {
                    self.count_rows(&binding.id, receipt);
                }
            }
            ExportEvent::Retracted(receipt) => self.count_rows(&binding.id, receipt),
            ExportEvent::Failed(error) => self.count_sink_error(match error.class {
                ErrorClass::Transient => TRANSIENT,
                _ => TERMINAL,
            }),
            ExportEvent::Gated(problem) => self.count_sink_error(match problem.reason {
                reason::SPILL_REQUIRED => SPILL_REQUIRED,
                _ => PAYLOAD_TOO_LARGE,
            }),
            ExportEvent::ReachedInlineCap => {
                self.spill_warnings.inc();
            }
        }
    }
}

impl Monitor for Metrics {
    fn requested(&self, host: &str, method: &str, status: Option<u16>) {
        let code = status.map_or_else(|| "<error>".to_owned(), |status| status.to_string());
        let labels = labels([("code", &code), ("host", host), ("method", method)]);
        self.api_requests.get_or_create(&labels).inc();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

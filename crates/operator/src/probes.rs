//! Connection tests of sinks. A failed one is repeated, and never holds up an export.
//!
//! A database is tested again while an export to it fails, since it may have run out of connections.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kollect_api::{SinkFamily, keys};
use kollect_engine::{
    Backends, Backoff, BindingPlan, BindingState, Key, Plan, Problem, ResolvedSink, Task, reason,
};
use kollect_runtime::PipelineState;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::metrics::Metrics;
use crate::resources::{Id, Resources};

const DEADLINE: Duration = Duration::from_secs(30);

/// How one attempt ended.
#[derive(Clone)]
pub(crate) struct Outcome {
    pub result: Result<(), Problem>,
    /// `None` if there was nothing to probe.
    pub latency: Option<Duration>,
    pub at: Timestamp,
}

/// Holds the last attempt's outcome, and `None` until the first has ended. Clones share it.
pub(crate) type LastOutcome = watch::Sender<Option<Outcome>>;

/// Makes single attempts, and counts them.
#[derive(Clone)]
pub(crate) struct Prober {
    pub backends: Arc<dyn Backends>,
    pub metrics: Arc<Metrics>,
    /// Is notified after each attempt.
    pub news: watch::Sender<()>,
}

impl Prober {
    /// Makes one attempt, puts its outcome in `last`, and says whether it succeeded.
    pub async fn probe(&self, sink: &ResolvedSink, last: &LastOutcome) -> bool {
        let (began, seconds) = (Instant::now(), DEADLINE.as_secs());
        let result = match timeout(DEADLINE, self.backends.probe(sink)).await {
            Ok(result) => result.map_err(|error| error.message),
            Err(_) => {
                Err(format!("no answer within {seconds} s; check the address and the network"))
            }
        };
        let succeeded = result.is_ok();
        self.metrics.count_connection_test(sink.spec.type_, succeeded);
        let result = result.map_err(|cause| Problem::new(reason::CONNECTION_TEST_FAILED, cause));
        let latency = Some(began.elapsed());
        last.send_replace(Some(Outcome { result, latency, at: Timestamp::now() }));
        self.news.send_replace(());
        succeeded
    }
}

/// The probe of each sink that is tested.
#[derive(Default)]
pub(crate) struct Probes(BTreeMap<Id, Probe>);

struct Probe {
    sink: Arc<ResolvedSink>,
    requested: bool,
    last: LastOutcome,
    /// Whether a test that has passed is to be repeated.
    has_failing_export: watch::Sender<bool>,
    _task: Task,
}

impl Probes {
    /// `None` when the sink is not tested, and `Some(None)` while the first attempt runs.
    pub fn result(&self, sink: &Id) -> Option<Option<Result<(), Problem>>> {
        self.0.get(sink).map(Probe::result)
    }

    /// Starts, keeps and stops probes, as the plan's sinks ask.
    pub fn configure(&mut self, prober: &Prober, plan: &Plan, resources: &Resources) {
        let mut earlier = std::mem::take(&mut self.0);
        for ((family, key), sink) in &plan.sinks {
            let (id, Ok(sink)) = ((family.kind(), key.clone()), sink) else { continue };
            let resource = resources.all.get(&id);
            let requested = resource.is_some_and(|it| it.metadata.asks_for(keys::TEST_CONNECTION));
            let automatic = sink.spec.connection_test != Some(false);
            // A success outlives the annotation that asked for it, until the sink changes.
            let still_holds = |probe: &Probe| {
                let succeeded = probe.result() == Some(Ok(()));
                probe.sink == *sink
                    && if requested { probe.requested } else { automatic || succeeded }
            };
            let probe = match earlier.remove(&id).filter(still_holds) {
                Some(probe) => Probe { requested, ..probe },
                None if requested || automatic => Probe::start(prober.clone(), sink, requested),
                None => continue,
            };
            self.0.insert(id, probe);
        }
    }

    /// Tells each database's probe whether an export to its sink fails.
    pub fn follow_exports(&self, pipeline: &PipelineState) {
        let fails = |binding: &&BindingPlan| {
            binding.id.family == SinkFamily::Database
                && (pipeline.report(&binding.id))
                    .is_some_and(|report| matches!(report.state, BindingState::Failed(_)))
        };
        let bindings = pipeline.plan.inventories.values().flat_map(|it| &it.bindings);
        let failing = bindings.map(|it| &**it).filter(fails);
        let failing = BTreeSet::from_iter(
            failing.map(|it| (it.id.family.kind(), Key::new(&it.sink_namespace, &it.id.sink))),
        );
        for (id, probe) in &self.0 {
            let is_automatic = probe.sink.spec.connection_test != Some(false);
            let fails = is_automatic && failing.contains(id);
            probe.has_failing_export.send_if_modified(|it| std::mem::replace(it, fails) != fails);
        }
    }
}

impl Probe {
    fn start(prober: Prober, sink: &Arc<ResolvedSink>, requested: bool) -> Self {
        let last = LastOutcome::default();
        let (probed, report) = (Arc::clone(sink), last.clone());
        let (has_failing_export, mut fails) = watch::channel(false);
        let task = Task::spawn(async move {
            let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
            loop {
                let passed = prober.probe(&probed, &report).await;
                sleep(backoff.fail()).await;
                if passed && !*fails.borrow() {
                    backoff.reset();
                    if fails.wait_for(|fails| *fails).await.is_err() {
                        return;
                    }
                }
            }
        });
        Self { sink: Arc::clone(sink), requested, last, has_failing_export, _task: task }
    }

    fn result(&self) -> Option<Result<(), Problem>> {
        self.last.borrow().as_ref().map(|outcome| outcome.result.clone())
    }
}

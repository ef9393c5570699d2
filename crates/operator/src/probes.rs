//! Connection tests of sinks. A failed one is repeated, and never holds up an export.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kollect_api::keys;
use kollect_engine::{Backends, Backoff, Plan, ResolvedSink, SinkError, Task};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::metrics::Metrics;
use crate::resources::{Id, Resources};

const DEADLINE: Duration = Duration::from_secs(30);

/// `None` while the first attempt runs.
pub(crate) type Outcome = Option<Result<(), SinkError>>;

pub(crate) struct Probes {
    prober: Prober,
    probes: BTreeMap<Id, Probe>,
    news: watch::Sender<()>,
}

struct Probe {
    sink: Arc<ResolvedSink>,
    requested: bool,
    outcome: watch::Receiver<Outcome>,
    _task: Task,
}

/// Makes single attempts, and counts them.
#[derive(Clone)]
pub(crate) struct Prober {
    pub backends: Arc<dyn Backends>,
    pub metrics: Arc<Metrics>,
}

impl Prober {
    pub async fn probe(&self, sink: &ResolvedSink) -> Result<(), SinkError> {
        let result = timeout(DEADLINE, self.backends.probe(sink)).await.unwrap_or_else(|_| {
            let seconds = DEADLINE.as_secs();
            Err(SinkError::transient(format!(
                "no answer within {seconds} s; check the address and the network"
            )))
        });
        self.metrics.count_connection_test(sink.spec.type_, result.is_ok());
        result
    }
}

impl Probes {
    pub fn new(prober: Prober) -> Self {
        Self { prober, probes: BTreeMap::new(), news: watch::Sender::default() }
    }

    pub fn news(&self) -> watch::Receiver<()> {
        self.news.subscribe()
    }

    /// `None` when the sink is not tested.
    pub fn outcome(&self, sink: &Id) -> Option<Outcome> {
        self.probes.get(sink).map(|probe| probe.outcome.borrow().clone())
    }

    pub fn configure(&mut self, plan: &Plan, resources: &Resources) {
        let mut earlier = std::mem::take(&mut self.probes);
        for ((family, key), sink) in &plan.sinks {
            let (id, Ok(sink)) = ((family.kind(), key.clone()), sink) else { continue };
            let requested = resources
                .all
                .get(&id)
                .is_some_and(|sink| sink.metadata.asks_for(keys::TEST_CONNECTION));
            let automatic = sink.spec.connection_test != Some(false);
            // A success outlives the annotation that asked for it, until the sink changes.
            let still_holds = |probe: &Probe| {
                let succeeded = matches!(*probe.outcome.borrow(), Some(Ok(())));
                probe.sink == *sink
                    && if requested { probe.requested } else { automatic || succeeded }
            };
            let probe = match earlier.remove(&id).filter(still_holds) {
                Some(probe) => Probe { requested, ..probe },
                None if requested || automatic => self.start(sink, requested),
                None => continue,
            };
            self.probes.insert(id, probe);
        }
    }

    fn start(&self, sink: &Arc<ResolvedSink>, requested: bool) -> Probe {
        let (report, outcome) = watch::channel(None);
        let (prober, probed, news) = (self.prober.clone(), Arc::clone(sink), self.news.clone());
        let task = Task::spawn(async move {
            let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
            loop {
                let result = prober.probe(&probed).await;
                let succeeded = result.is_ok();
                report.send_replace(Some(result));
                news.send_replace(());
                if succeeded {
                    return;
                }
                sleep(backoff.fail()).await;
            }
        });
        Probe { sink: Arc::clone(sink), requested, outcome, _task: task }
    }
}

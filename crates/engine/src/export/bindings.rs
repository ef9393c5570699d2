//! Keeps one task running for each binding of the plan.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use tracing::Instrument;

use super::binding::Shared;
use super::exporter::{DEADLINE, span_of};
use super::{BindingReport, Observer, supervisor};
use crate::{Backends, BindingId, BindingPlan, Collector, Plan, Task};

/// All running bindings.
pub struct Bindings {
    shared: Shared,
    running: BTreeMap<BindingId, Running>,
}

struct Running {
    plan: watch::Sender<Arc<BindingPlan>>,
    report: watch::Receiver<BindingReport>,
    task: Task,
}

impl Bindings {
    /// Starts with no binding; [`configure`](Self::configure) adds them.
    pub fn new(collector: Collector, backends: Arc<dyn Backends>) -> Self {
        let shared = Shared {
            started: collector.now(),
            collector,
            backends,
            observer: Arc::new(()),
            news: watch::Sender::default(),
            takeover_comparison: None,
        };
        Self { shared, running: BTreeMap::new() }
    }

    /// Tells `observer` what the bindings do.
    pub fn observed_by(mut self, observer: Arc<dyn Observer>) -> Self {
        self.shared.observer = observer;
        self
    }

    /// Says that another process was writing until now. One of its writes may yet land, so the
    /// bindings that start from here on compare everything again once its deadline has passed.
    pub fn take_over(&mut self) {
        self.shared.takeover_comparison = Some(Instant::now() + DEADLINE);
        self.shared.started = self.shared.collector.now();
    }

    /// Starts, updates and stops bindings. One that stops leaves its data in the sink.
    ///
    /// Give the plan to the collector first, so that it has heard of the bindings' targets.
    pub fn configure(&mut self, plan: &Plan) {
        let mut earlier = std::mem::take(&mut self.running);
        for planned in plan.bindings() {
            // An inventory that was deleted and made again is another writer with a new history.
            let same_writer = |running: &Running| {
                running.plan.borrow().destination.writer == planned.destination.writer
            };
            let running = earlier
                .remove(&planned.id)
                .filter(same_writer)
                .unwrap_or_else(|| self.start(planned));
            if *running.plan.borrow() != *planned {
                running.plan.send_replace(Arc::clone(planned));
            }
            self.running.insert(planned.id.clone(), running);
        }
    }

    fn start(&self, planned: &Arc<BindingPlan>) -> Running {
        let (plan, plans) = watch::channel(Arc::clone(planned));
        let (reporter, report) = watch::channel(BindingReport::default());
        let work = supervisor::run(self.shared.clone(), plans, reporter);
        Running { plan, report, task: Task::spawn(work.instrument(span_of(planned))) }
    }

    /// Follows how a binding is doing.
    pub fn report(&self, id: &BindingId) -> Option<watch::Receiver<BindingReport>> {
        self.running.get(id).map(|running| running.report.clone())
    }

    /// A channel that is notified when the state of a binding changes.
    pub fn news(&self) -> watch::Receiver<()> {
        self.shared.news.subscribe()
    }

    /// Stops all bindings. They get `patience` to send what is waiting, and are then cancelled.
    pub async fn stop(self, patience: Duration) {
        let mut tasks: Vec<Task> = self.running.into_values().map(|running| running.task).collect();
        let finished = async {
            for task in &mut tasks {
                let _ = (&mut task.0).await;
            }
        };
        let _ = tokio::time::timeout(patience, finished).await;
    }
}

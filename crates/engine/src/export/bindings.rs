//! Keeps one task running for each binding of the plan.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;

use super::exporter::DEADLINE;
use super::{BindingReport, Observer, supervisor};
use crate::{Backends, BindingId, BindingPlan, Collector, Plan, Task};

/// All running bindings.
pub struct Bindings {
    shared: Shared,
    running: BTreeMap<BindingId, Running>,
}

/// What all bindings share.
#[derive(Clone)]
pub(super) struct Shared {
    pub collector: Collector,
    pub backends: Arc<dyn Backends>,
    pub observer: Arc<dyn Observer>,
    pub news: watch::Sender<()>,
    /// When the last write of an earlier leader must have ended.
    pub second_look: Option<Instant>,
    /// Since when this process writes, for the destinations' records.
    pub started: Timestamp,
}

struct Running {
    plan: watch::Sender<Arc<BindingPlan>>,
    report: watch::Receiver<BindingReport>,
    task: Task,
}

impl Bindings {
    /// Starts with none.
    pub fn new(collector: Collector, backends: Arc<dyn Backends>) -> Self {
        let (observer, news) = (Arc::new(()), watch::Sender::default());
        let shared = Shared {
            collector,
            backends,
            observer,
            news,
            second_look: None,
            started: Timestamp::now(),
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
        self.shared.second_look = Some(Instant::now() + DEADLINE);
        self.shared.started = Timestamp::now();
    }

    /// Starts, updates and stops bindings. One that stops leaves its data in the sink.
    ///
    /// Give the plan to the collector first, so that it has heard of the bindings' targets.
    pub fn configure(&mut self, plan: &Plan) {
        let mut earlier = std::mem::take(&mut self.running);
        for planned in plan.inventories.values().flat_map(|inventory| &inventory.bindings) {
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
        let task = Task::spawn(supervisor::run(self.shared.clone(), plans, reporter));
        Running { plan, report, task }
    }

    /// Follows how a binding is doing.
    pub fn report(&self, id: &BindingId) -> Option<watch::Receiver<BindingReport>> {
        self.running.get(id).map(|running| running.report.clone())
    }

    /// Rings when the state of a binding changed.
    pub fn news(&self) -> watch::Receiver<()> {
        self.shared.news.subscribe()
    }

    /// Gives the bindings this long to send what is waiting, then cancels the rest.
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

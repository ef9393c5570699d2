//! The operator's loop.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kollect_engine::{Backends, Bindings, Collector, Key, Plan, Settings, Task};
use kollect_source::cluster::{Cluster, Follow, MirrorEvent, collect};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use crate::inputs::{Input, Inputs};
use crate::lifecycle;
use crate::probes::Probes;
use crate::resources::{Id, Resources};
use crate::status::{self, Urgency, View};
use crate::writer::Writer;

/// Counts and times in status are written at most this often.
const ROUND: Duration = Duration::from_secs(2);
/// News is gathered for this long, so that a burst of it costs one plan.
const SETTLING_TIME: Duration = Duration::from_millis(20);
/// Well inside the ten seconds that the pod is given to stop.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(5);

/// Runs until `shutdown` resolves, then lets the bindings send what is waiting.
pub async fn run(
    cluster: Cluster,
    settings: Settings,
    backends: Arc<dyn Backends>,
    shutdown: impl Future<Output = ()>,
) {
    let collector = Collector::default();
    let (inputs, mut events) = Inputs::start(&cluster);
    let mut controller = Controller {
        inputs,
        resources: Resources::new(settings),
        plan: None,
        bindings: Bindings::new(collector.clone(), Arc::clone(&backends)),
        probes: Probes::new(backends),
        writer: Writer::new(&cluster),
        collector: collector.clone(),
        round: BTreeSet::new(),
    };
    let source = Task::spawn(collect(cluster, collector, Follow::Forever));
    let (mut collected, mut exported, mut probed) =
        (controller.collector.news(), controller.bindings.news(), controller.probes.news());
    let mut rounds = interval(ROUND);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut shutdown = pin!(shutdown);
    let mut due: Option<Instant> = None;
    loop {
        tokio::select! {
            () = &mut shutdown => break,
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                due = None;
                controller.reconcile();
                continue;
            }
            Some((input, event)) = events.recv() => controller.take(input, event),
            (id, object) = controller.writer.finished() => controller.written(&id, object),
            _ = rounds.tick() => controller.begin_round(),
            _ = collected.changed() => {}
            _ = exported.changed() => {}
            _ = probed.changed() => {}
        }
        due.get_or_insert_with(|| Instant::now() + SETTLING_TIME);
    }
    drop(source);
    controller.bindings.stop(SHUTDOWN_PATIENCE).await;
}

struct Controller {
    inputs: Inputs,
    resources: Resources,
    /// `None` until all configuration has been listed.
    plan: Option<Plan>,
    collector: Collector,
    bindings: Bindings,
    probes: Probes,
    writer: Writer,
    /// The resources whose counts and times have yet to be looked at in this round.
    round: BTreeSet<Id>,
}

impl Controller {
    fn take(&mut self, input: Input, event: MirrorEvent) {
        self.inputs.note(&input, &event);
        if let (Input::Resources(kind), MirrorEvent::Changed(object)) = (&input, &event) {
            self.writer.wake(&(*kind, Key::of(object)));
        }
        self.resources.apply(input, event);
    }

    /// Keeps a write from being repeated before the watch reports it.
    fn written(&mut self, id: &Id, object: Option<serde_json::Value>) {
        if let (Some(resource), Some(mut object)) = (self.resources.all.get_mut(id), object)
            && object["metadata"]["uid"] == resource.metadata.uid
        {
            resource.status = object["status"].take();
        }
    }

    fn begin_round(&mut self) {
        self.resources.expire_targets();
        self.writer.retry_failed();
        self.round = self.resources.all.keys().cloned().collect();
    }

    fn reconcile(&mut self) {
        if self.inputs.are_complete() && std::mem::take(&mut self.resources.changed) {
            self.replan();
        }
        let Some(plan) = &self.plan else { return };
        let view = View {
            plan,
            collector: &self.collector,
            bindings: &self.bindings,
            probes: &self.probes,
        };
        for (id, resource) in &self.resources.all {
            if self.writer.is_full() {
                break;
            }
            if !self.writer.takes(id) {
                continue;
            }
            let urgency =
                if self.round.remove(id) { Urgency::Everything } else { Urgency::Conditions };
            let write = lifecycle::due(&view, id, resource)
                .or_else(|| status::due(&view, id, resource, urgency));
            if let Some(write) = write {
                self.writer.start(id, &resource.metadata, write);
            }
        }
    }

    fn replan(&mut self) {
        let config = &mut self.resources.config;
        let secrets = config.wanted_secrets();
        config.secrets.retain(|key, _| secrets.contains(key));
        self.inputs.watch_secrets(&secrets);
        let plan = Plan::of(config);
        self.collector.configure(&plan);
        self.bindings.configure(&plan);
        self.probes.configure(&plan, &self.resources);
        if self.plan.is_none() {
            tracing::info!(
                targets = plan.targets.len(),
                inventories = plan.inventories.len(),
                "running"
            );
        }
        self.plan = Some(plan);
    }
}

//! The operator's loop.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kollect_api::{Kind, Preview};
use kollect_engine::{Backends, Bindings, Config, Key, Settings, Task};
use kollect_runtime::config::Input;
use kollect_runtime::status::Shards;
use kollect_runtime::{Pipeline, PipelineState};
use kollect_source::cluster::{Cluster, Follow, MirrorEvent, collect};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use crate::connection_tests::ConnectionTests;
use crate::crd_age;
use crate::election::{Candidate, Election, Leadership};
use crate::fence::Fenced;
use crate::inputs::{Events, Inputs, Watched};
use crate::lifecycle;
use crate::probes::{Prober, Probes};
use crate::resources::{Id, Resources};
use crate::state::{OperatorState, Published};
use crate::status::{self, Urgency, View};
use crate::writer::Writer;

/// How often counts and times in status are written, at most.
const ROUND: Duration = Duration::from_secs(2);
/// News is gathered for this long, so that a burst of it costs one plan.
const SETTLING_TIME: Duration = Duration::from_millis(20);
/// Well inside the ten seconds that the pod is given to stop.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(5);

/// How the operator fits in with other replicas, and with the servers beside it.
#[derive(Clone, Default)]
pub struct Options {
    /// Without it, this replica acts as the only one.
    pub election: Option<Election>,
    /// Where it shows its state.
    pub state: OperatorState,
}

/// Runs until `shutdown` resolves, then lets the bindings send what is waiting. Fails when the
/// lease is lost.
///
/// Every replica follows the configuration and collects, so that a standby can answer for the rows.
/// Only the leader exports and writes to the cluster.
pub async fn run(
    cluster: Cluster,
    settings: Settings,
    backends: Arc<dyn Backends>,
    Options { election, state }: Options,
    shutdown: impl Future<Output = ()>,
) -> Result<(), String> {
    cluster.report_to(state.metrics.clone());
    let _crd_age = Task::spawn(crd_age::watch(cluster.clone(), Arc::clone(&state.metrics)));
    let prober = Prober { backends: Arc::clone(&backends), metrics: Arc::clone(&state.metrics) };
    let candidate =
        election.map(|timing| Candidate::new(&cluster, &settings.own_namespace, timing));
    let (grant, mut leadership) =
        watch::channel(if candidate.is_some() { Leadership::None } else { Leadership::Unlimited });
    // A task of its own, so that a long plan never delays a renewal.
    let (lose, mut lost) = oneshot::channel();
    let campaign = candidate.clone().map(|candidate| {
        Task::spawn(async move { drop(lose.send(candidate.campaign(grant).await)) })
    });
    let fenced = Arc::new(Fenced { inner: Arc::clone(&backends), leadership: leadership.clone() });
    let (inputs, mut events) = Inputs::start(&cluster, &settings);
    let mut config = Config::new(settings);
    config.source.ca = cluster.source_id().ca;
    let mut pipeline = Pipeline::new(config, state.collector.clone());
    let bindings =
        Bindings::new(state.collector.clone(), fenced).observed_by(state.metrics.clone());
    let mut exported = bindings.news();
    let mut standby = Some(bindings);
    if let Some(bindings) = standby.take_if(|_| candidate.is_none()) {
        pipeline.start_exporting(bindings);
    }
    let mut controller = Controller {
        inputs,
        resources: Resources::default(),
        pipeline,
        is_running: false,
        standby,
        probes: Probes::new(prober.clone()),
        tests: ConnectionTests::new(prober),
        previews: BTreeMap::new(),
        shards: Shards::default(),
        backends,
        writer: Writer::new(&cluster, Arc::clone(&state.metrics)),
        round: BTreeSet::new(),
        next_to_write: None,
        leadership: leadership.clone(),
        state: state.clone(),
        has_news_to_publish: true,
    };
    let source = Task::spawn(collect(cluster.clone(), state.collector.clone(), Follow::Forever));
    let mut collected = state.collector.news();
    let (mut probed, mut tested) = (controller.probes.news(), controller.tests.news());
    let mut rounds = interval(ROUND);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut shutdown = pin!(shutdown);
    let mut due: Option<Instant> = None;
    loop {
        tokio::select! {
            () = &mut shutdown => break,
            cause = &mut lost, if campaign.is_some() => {
                return Err(cause.unwrap_or_else(|_| "leader election has stopped".to_owned()));
            }
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                due = None;
                controller.reconcile();
                continue;
            }
            Ok(()) = leadership.changed(), if controller.standby.is_some() => events = controller.lead(&cluster),
            Some((input, event)) = events.recv() => controller.take(input, event),
            (id, object) = controller.writer.finished() => controller.written(&id, object),
            _ = rounds.tick() => controller.begin_round(),
            _ = collected.changed() => {}
            _ = exported.changed() => {}
            _ = probed.changed() => {}
            _ = tested.changed() => {}
        }
        due.get_or_insert_with(|| Instant::now() + SETTLING_TIME);
    }
    drop((source, controller.writer));
    controller.pipeline.stop_exporting(SHUTDOWN_PATIENCE).await;
    drop(campaign);
    if let Some(candidate) = candidate {
        candidate.resign().await;
    }
    Ok(())
}

struct Controller {
    inputs: Inputs,
    resources: Resources,
    pipeline: Pipeline,
    /// Whether there has been a plan.
    is_running: bool,
    backends: Arc<dyn Backends>,
    /// The bindings, for as long as this replica stands by.
    standby: Option<Bindings>,
    probes: Probes,
    tests: ConnectionTests,
    previews: BTreeMap<Id, Preview>,
    shards: Shards,
    writer: Writer,
    /// The resources whose counts and times have yet to be looked at in this round.
    round: BTreeSet<Id>,
    /// Where the last pass stopped, so that many busy resources cannot starve those after them.
    next_to_write: Option<Id>,
    leadership: watch::Receiver<Leadership>,
    state: OperatorState,
    has_news_to_publish: bool,
}

impl Controller {
    fn take(&mut self, watched: Watched, event: MirrorEvent) {
        self.inputs.note(&watched, &event);
        self.has_news_to_publish = true;
        match watched {
            Watched::Config(Input::Resources(kind, namespace)) => {
                if let MirrorEvent::Changed(object) = &event {
                    self.writer.wake(&(kind, Key::of(object)));
                }
                self.resources.apply(kind, &namespace, event, &mut self.pipeline);
            }
            Watched::Config(input) => self.pipeline.update(|config| input.apply(event, config)),
            Watched::ServiceCidrs => {}
        }
    }

    /// Takes over from the former leader. A standby's watches may have fallen behind unnoticed, so
    /// it reads all configuration again.
    fn lead(&mut self, cluster: &Cluster) -> Events {
        let (inputs, events) = Inputs::start(cluster, self.pipeline.config().settings());
        self.inputs = inputs;
        self.standby.take().into_iter().for_each(|bindings| self.pipeline.take_over(bindings));
        events
    }

    /// Notes the result of a write, so that it is not repeated before the watch reports it.
    fn written(&mut self, id: &Id, object: Option<serde_json::Value>) {
        if let (Some(resource), Some(mut object)) = (self.resources.all.get_mut(id), object)
            && object["metadata"]["uid"] == resource.metadata.uid
        {
            resource.status = Arc::new(object["status"].take());
            let version = object["metadata"]["resourceVersion"].as_str().unwrap_or_default();
            version.clone_into(&mut resource.written_version);
        }
    }

    fn begin_round(&mut self) {
        self.writer.retry_failed();
        self.round = self.resources.all.keys().cloned().collect();
    }

    fn reconcile(&mut self) {
        if !self.inputs.are_complete() {
            return;
        }
        if self.pipeline.is_plan_stale() {
            self.inputs.watch_secrets(Input::secrets(self.pipeline.config_mut()));
        }
        let is_new = self.pipeline.reconcile();
        let pipeline = Arc::clone(self.pipeline.state());
        if is_new {
            self.follow_plan(&pipeline);
        }
        if std::mem::take(&mut self.has_news_to_publish) || is_new {
            self.publish(&pipeline);
        }
        if self.standby.is_none() && self.leadership.borrow().holds() {
            self.tests.advance(&pipeline.plan, &self.resources);
            self.start_writes(&pipeline);
        }
    }

    fn publish(&self, pipeline: &Arc<PipelineState>) {
        let statuses = self.resources.all.iter().map(|(id, resource)| {
            (id.clone(), (resource.metadata.generation, Arc::clone(&resource.status)))
        });
        let (pipeline, leading) = (Arc::clone(pipeline), self.standby.is_none());
        let published = Published { pipeline, leading, statuses: statuses.collect() };
        self.state.published.send_replace(Some(Arc::new(published)));
    }

    fn start_writes(&mut self, pipeline: &PipelineState) {
        let mut view = View {
            pipeline,
            resources: &self.resources,
            endpoint_problems: &self.state.endpoint_problems.borrow().clone(),
            probes: &self.probes,
            tests: &self.tests,
            previews: &self.previews,
            shards: &mut self.shards,
        };
        let first = self.next_to_write.take().unwrap_or((Kind::Profile, Key::new("", "")));
        let all = &self.resources.all;
        for (id, resource) in all.range(&first..).chain(all.range(..&first)) {
            if self.writer.is_full() {
                self.next_to_write = Some(id.clone());
                break;
            }
            if !self.writer.takes(id) {
                continue;
            }
            let urgency =
                if self.round.remove(id) { Urgency::Everything } else { Urgency::Conditions };
            let write = lifecycle::due(&view, id, resource)
                .or_else(|| status::due(&mut view, id, resource, urgency));
            if let Some(write) = write {
                self.writer.start(id, &resource.metadata, write);
            }
        }
    }

    /// Brings the leader's probes, previews and metrics in line with a new plan.
    fn follow_plan(&mut self, PipelineState { plan, .. }: &PipelineState) {
        if self.standby.is_none() {
            self.probes.configure(plan, &self.resources);
            self.shards.keep_to(plan);
            self.state.metrics.drop_removed_bindings(plan);
            let previews = plan.previews.iter().map(|((family, key), spec)| {
                ((family.kind(), key.clone()), self.backends.preview(&key.name, spec))
            });
            self.previews = previews.collect();
        }
        if !std::mem::replace(&mut self.is_running, true) {
            let (targets, inventories) = (plan.targets.len(), plan.inventories.len());
            tracing::info!(targets, inventories, "running");
        }
    }
}

//! The operator's loop.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kollect_api::Kind;
use kollect_engine::{Backends, Bindings, Collector, Config, Key, Settings, Task};
use kollect_runtime::Pipeline;
use kollect_runtime::config::{Input, NamespaceWatch};
use kollect_runtime::status::Shards;
use kollect_source::cluster::{Cluster, Follow, MirrorEvent, collect};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use crate::crd_age;
use crate::election::{Candidate, Election, Leadership};
use crate::fence::Fenced;
use crate::inputs::{Events, Inputs, Watched};
use crate::lifecycle;
use crate::probes::Prober;
use crate::resources::Id;
use crate::state::{OperatorState, Published};
use crate::status::{self, Urgency, View};
use crate::writer::Writer;

/// How often counts and times in status are written, at most.
const ROUND: Duration = Duration::from_secs(2);
/// News is gathered for this long, so that a burst of it costs one plan.
const SETTLING_TIME: Duration = Duration::from_millis(20);
/// Well inside the ten seconds that the pod is given to stop.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(5);

/// Runs until `shutdown` resolves, then lets the bindings send what is waiting. Fails when the
/// lease is lost.
///
/// Every replica follows the configuration and collects, so that a standby can answer for the rows.
/// Only the leader exports and writes to the cluster. Without `election`, it leads from the start.
pub(crate) async fn run(
    cluster: Cluster,
    settings: Settings,
    backends: Arc<dyn Backends>,
    election: Option<Election>,
    state: &OperatorState,
    shutdown: impl Future<Output = ()>,
) -> Result<(), String> {
    cluster.report_to(state.metrics.clone());
    let _crd_age = Task::spawn(crd_age::watch(cluster.clone(), Arc::clone(&state.metrics)));
    let candidate =
        election.map(|timing| Candidate::new(&cluster, &settings.own_namespace, timing));
    let (grant, mut leadership) =
        watch::channel(if candidate.is_some() { Leadership::None } else { Leadership::Unlimited });
    // A task of its own, so that a long plan never delays a renewal.
    let mut campaign = JoinSet::new();
    if let Some(candidate) = candidate.clone() {
        campaign.spawn(candidate.campaign(grant));
    }
    let collector = Collector::default();
    let fenced = Arc::new(Fenced { inner: Arc::clone(&backends), leadership: leadership.clone() });
    let bindings = Bindings::new(collector.clone(), fenced).observed_by(state.metrics.clone());
    let prober = Prober { backends, metrics: Arc::clone(&state.metrics), news: Default::default() };
    let (mut collected, mut exported, mut probed) =
        (collector.news(), bindings.news(), prober.news.subscribe());
    let (inputs, mut events) = Inputs::start(&cluster, &settings);
    let mut config = Config::new(settings.clone());
    config.source.ca = cluster.source_id().ca;
    let mut controller = Controller {
        inputs,
        namespace_watch: NamespaceWatch::default(),
        pipeline: Pipeline::new(config, collector.clone()),
        standby: Some(bindings),
        prober,
        view: View {
            settings,
            endpoint_problems: state.endpoint_problems.clone(),
            ..View::default()
        },
        shards: Shards::default(),
        writer: Writer::new(&cluster, Arc::clone(&state.metrics)),
        round: BTreeSet::new(),
        next_to_write: None,
        leadership: leadership.clone(),
        state: state.clone(),
        has_news_to_publish: true,
    };
    if let Some(bindings) = controller.standby.take_if(|_| candidate.is_none()) {
        controller.pipeline.start_exporting(bindings);
    }
    let source = Task::spawn(collect(cluster.clone(), collector, Follow::Forever));
    let mut rounds = interval(ROUND);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut shutdown = pin!(shutdown);
    let mut due: Option<Instant> = None;
    loop {
        tokio::select! {
            () = &mut shutdown => break,
            Some(cause) = campaign.join_next() => {
                return Err(cause.unwrap_or_else(|_| "leader election has stopped".to_owned()));
            }
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                due = None;
                controller.reconcile();
                continue;
            }
            Ok(()) = leadership.changed(), if controller.standby.is_some() => events = controller.lead(&cluster),
            Some((input, event)) = events.recv() => controller.take(input, event),
            (id, object) = controller.writer.finished() => controller.view.resources.written(&id, object),
            _ = rounds.tick() => controller.begin_round(),
            _ = collected.changed() => {}
            _ = exported.changed() => {}
            _ = probed.changed() => {}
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
    namespace_watch: NamespaceWatch,
    pipeline: Pipeline,
    /// The bindings, for as long as this replica stands by.
    standby: Option<Bindings>,
    prober: Prober,
    view: View,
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
        if watched == Watched::Config(Input::Namespaces) {
            self.namespace_watch.note(&event);
        }
        self.has_news_to_publish = true;
        match watched {
            Watched::Config(Input::Resources(kind, namespace)) => {
                if let MirrorEvent::Changed(object) = &event {
                    self.writer.wake(&(kind, Key::of(object)));
                }
                self.view.resources.apply(kind, &namespace, event, &mut self.pipeline);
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

    fn begin_round(&mut self) {
        self.writer.retry_failed();
        self.round = self.view.resources.all.keys().cloned().collect();
    }

    fn reconcile(&mut self) {
        if !self.inputs.are_complete() {
            return;
        }
        if self.pipeline.is_plan_stale() {
            self.inputs.watch_secrets(Input::secrets(self.pipeline.config_mut()));
        }
        let is_new = self.pipeline.reconcile();
        self.view.pipeline = Arc::clone(self.pipeline.state());
        self.view.pipeline.collector.set_source_error(self.namespace_watch.problem());
        let leading = self.standby.is_none();
        if is_new && leading {
            self.follow_plan();
        }
        if std::mem::take(&mut self.has_news_to_publish) || is_new {
            self.publish(leading);
        }
        if leading && self.leadership.borrow().holds() {
            let View { tests, probes, pipeline, resources, .. } = &mut self.view;
            probes.follow_exports(pipeline);
            tests.advance(&self.prober, &pipeline.plan, resources);
            self.start_writes();
        }
    }

    fn publish(&self, leading: bool) {
        let View { pipeline, resources, .. } = &self.view;
        let statuses = resources.all.iter().map(|(id, resource)| {
            (id.clone(), (resource.metadata.generation, Arc::clone(&resource.status)))
        });
        let published =
            Published { pipeline: Arc::clone(pipeline), leading, statuses: statuses.collect() };
        if self.state.published.send_replace(Some(Arc::new(published))).is_none() {
            let (targets, inventories) = (&pipeline.plan.targets, &pipeline.plan.inventories);
            tracing::info!(targets = targets.len(), inventories = inventories.len(), "running");
        }
    }

    fn start_writes(&mut self) {
        let first = self.next_to_write.take().unwrap_or((Kind::Profile, Key::new("", "")));
        let all = &self.view.resources.all;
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
            let write = lifecycle::due(&self.view, id, resource)
                .or_else(|| status::due(&self.view, &mut self.shards, id, resource, urgency));
            if let Some(write) = write {
                self.writer.start(id, &resource.metadata, write);
            }
        }
    }

    /// Brings the leader's probes, previews and metrics in line with a new plan.
    fn follow_plan(&mut self) {
        let plan = &self.view.pipeline.plan;
        self.view.probes.configure(&self.prober, plan, &self.view.resources);
        self.shards.keep_to(plan);
        self.state.metrics.drop_removed_bindings(plan);
        let previews = plan.previews.iter().map(|((family, key), spec)| {
            ((family.kind(), key.clone()), self.prober.backends.preview(&key.name, spec))
        });
        self.view.previews = previews.collect();
    }
}

//! Drives the engine as `kollect-operator` does.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use kollect_engine::{BindingState, Bindings, Config, Key, Namespace, Plan, Settings, SourceId};

use crate::Sabotage;
use crate::cluster::MAX_ROW_BYTES;
use crate::manifests::{INVENTORIES, Resource, SinkKind};
use crate::model::GRACE;
use crate::replica::Replica;
use crate::sink::Sinks;
use crate::world::{Breach, World};

pub struct Operator {
    shared: Arc<Mutex<World>>,
    config: Config,
    plan: Plan,
    /// Deleted targets that are still in `config`.
    retired: BTreeSet<&'static str>,
    pub leader: Replica,
    pub standby: Option<Replica>,
    /// `None` while no replica is exporting.
    pub bindings: Option<Bindings>,
}

impl Operator {
    pub fn new(shared: &Arc<Mutex<World>>, has_standby: bool) -> Self {
        let mut config =
            Config::new(Settings { max_row_bytes: MAX_ROW_BYTES, ..Settings::default() });
        config.source = SourceId::parse("uid=first");
        Self {
            shared: Arc::clone(shared),
            config,
            plan: Plan::default(),
            retired: BTreeSet::new(),
            leader: Replica::default(),
            standby: has_standby.then(Replica::default),
            bindings: None,
        }
    }

    /// Takes notice of a resource that was made, edited or deleted.
    pub fn read(&mut self, world: &mut World, resource: Resource) {
        let (kind, namespace, name) = world.manifests.identify(resource);
        let key = Key::new(namespace, name);
        let Some((manifest, is_valid)) = world.manifests.manifest(resource) else {
            world.tell(format_args!("delete {kind} {key}"));
            if kind.is_target() {
                self.config.retire_target(&key);
                self.retired.insert(name);
            } else {
                self.config.remove(kind, &key);
            }
            return;
        };
        world.tell(format_args!("apply {kind} {manifest}"));
        self.retired.remove(name);
        let findings = self.config.insert(kind, &manifest);
        let as_meant = findings.errors.is_empty() == is_valid && findings.unknown_fields.is_empty();
        assert!(as_meant, "{manifest}: {findings:?}");
    }

    pub fn read_namespaces(&mut self, world: &mut World) {
        let namespaces = world.cluster.namespaces.clone();
        world.tell(format_args!("the namespaces are {namespaces:?}"));
        let read = namespaces.iter().map(|(name, state)| Namespace::of(&state.json(name)));
        self.config.namespaces = Arc::new(read.collect());
    }

    pub fn replan(&mut self) {
        self.plan = Plan::of(&self.config);
        for replica in self.standby.iter().chain([&self.leader]) {
            replica.collector.configure(&self.plan);
        }
        self.bindings.iter_mut().for_each(|bindings| bindings.configure(&self.plan));
    }

    /// The leader's process is gone. The standby takes over, or else a new process starts.
    pub fn succeed(&mut self, world: &mut World, random: &mut Rng) {
        self.leader = self.standby.as_mut().map(std::mem::take).unwrap_or_default();
        self.leader.leads = true;
        world.change_leader();
        let sinks = Arc::new(Sinks(Arc::clone(&self.shared)));
        let mut bindings = Bindings::new(self.leader.collector.clone(), sinks);
        if self.standby.is_some() {
            if world.sabotage != Some(Sabotage::StandbyTrustsItsRows) {
                self.leader.collector.list_again();
            }
            bindings.take_over();
            self.land_writes_late(world, random);
        } else {
            self.forget_targets(world, |_| true);
        }
        self.bindings = Some(bindings);
        self.replan();
    }

    /// Lets go of deleted targets after their grace, and of inventories that are cleaned up.
    pub fn keep_house(&mut self, world: &mut World) {
        let mut changed = self.forget_targets(world, |since| since >= GRACE);
        for name in INVENTORIES {
            if self.is_cleaned_up(world, name) {
                world.manifests.inventories.remove(name);
                self.read(world, Resource::Inventory(name));
                changed = true;
            }
        }
        if changed {
            self.replan();
        }
    }

    fn forget_targets(&mut self, world: &World, is_due: impl Fn(Duration) -> bool) -> bool {
        let (manifests, count) = (&world.manifests, self.retired.len());
        for name in self.retired.extract_if(.., |name| is_due(manifests.departures[name].elapsed()))
        {
            let (kind, namespace, _) = manifests.identify(Resource::Target(name));
            self.config.remove(kind, &Key::new(namespace, name));
        }
        self.retired.len() < count
    }

    fn is_cleaned_up(&self, world: &mut World, name: &'static str) -> bool {
        let inventory = world.manifests.inventories.get(name);
        let Some(inventory) = inventory.filter(|it| it.deleting) else { return false };
        if inventory.spec.retain {
            return true;
        }
        let (_, namespace, _) = world.manifests.identify(Resource::Inventory(name));
        let planned = &self.plan.inventories[&Key::new(namespace, name)].bindings;
        let is_retracted = planned.iter().all(|binding| {
            let report = self.bindings.as_ref().and_then(|it| it.report(&binding.id));
            report.is_some_and(|report| report.borrow().state == BindingState::Retracted)
        });
        let holds_rows = |sink: &SinkKind| !world.stores[&(name, *sink)].rows.is_empty();
        if is_retracted && inventory.spec.sinks.iter().any(holds_rows) {
            world.fail(Breach::Divergence, format!("{name} is retracted, yet has rows"));
        }
        is_retracted
    }

    /// A leader that lost its lease may have sent a write that has yet to arrive.
    fn land_writes_late(&self, world: &mut World, random: &mut Rng) {
        for (&id, store) in world.stores.iter_mut().filter(|(id, _)| id.1 != SinkKind::Hook) {
            let Some(write) = store.in_flight.take() else { continue };
            let (shared, retractions) = (Arc::clone(&self.shared), store.retractions);
            let delay = Duration::from_millis(random.u64(1..100_000));
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                let mut world = shared.lock().unwrap();
                // Nothing looks at the sink of an inventory that is gone.
                if world.store(id).retractions == retractions {
                    world.tell(format_args!("    {id:?} gets the late write {write:?}"));
                    world.store(id).disturbed = true;
                    world.store(id).apply(write);
                }
            });
        }
    }
}

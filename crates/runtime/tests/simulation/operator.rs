//! A leader and perhaps a standby, each running the operator's `Pipeline`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use kollect_api::Kind;
use kollect_engine::{Bindings, Key, Namespace, Namespaces};
use kollect_runtime::Pipeline;
use serde_json::Value;

use crate::Sabotage;
use crate::manifests::{INVENTORIES, Resource, SinkKind};
use crate::replica::Replica;
use crate::sink::{Sinks, land};
use crate::world::{Breach, World};

pub struct Operator {
    shared: Arc<Mutex<World>>,
    /// What a process that starts now would read.
    resources: BTreeMap<(Kind, Key), Value>,
    namespaces: Namespaces,
    pub leader: Replica,
    pub standby: Option<Replica>,
}

impl Operator {
    pub fn new(shared: &Arc<Mutex<World>>, has_standby: bool) -> Self {
        Self {
            shared: Arc::clone(shared),
            resources: BTreeMap::new(),
            namespaces: Namespaces::default(),
            leader: Replica::new(),
            standby: has_standby.then(Replica::new),
        }
    }

    fn pipelines(&mut self) -> impl Iterator<Item = &mut Pipeline> {
        self.standby.iter_mut().chain([&mut self.leader]).map(|replica| &mut replica.pipeline)
    }

    /// Takes notice of a resource that was made, edited or deleted.
    pub fn read(&mut self, world: &mut World, resource: Resource) {
        let (kind, namespace, name) = world.manifests.identify(resource);
        let key = Key::new(namespace, name);
        let Some((manifest, is_valid)) = world.manifests.manifest(resource) else {
            world.tell(format_args!("delete {kind} {key}"));
            self.pipelines().for_each(|pipeline| pipeline.delete(kind, &key));
            self.resources.remove(&(kind, key));
            return;
        };
        world.tell(format_args!("apply {kind} {manifest}"));
        for pipeline in self.pipelines() {
            let findings = pipeline.apply(kind, &manifest);
            let as_meant =
                findings.errors.is_empty() == is_valid && findings.unknown_fields.is_empty();
            assert!(as_meant, "{manifest}: {findings:?}");
        }
        self.resources.insert((kind, key), manifest);
    }

    pub fn read_namespaces(&mut self, world: &mut World) {
        let namespaces = world.cluster.namespaces.clone();
        world.tell(format_args!("the namespaces are {namespaces:?}"));
        let read = namespaces.iter().map(|(name, state)| Namespace::of(&state.json(name)));
        let read: Namespaces = Arc::new(read.collect());
        self.pipelines().for_each(|it| it.config_mut().namespaces = Arc::clone(&read));
        self.namespaces = read;
    }

    pub fn replan(&mut self) {
        self.pipelines().for_each(|pipeline| _ = pipeline.reconcile());
    }

    /// Ends the leader's process. Nothing exports until it has a successor.
    pub fn kill(&mut self, world: &mut World) {
        world.tell(format_args!("the leader dies"));
        self.leader = Replica::new();
    }

    /// The leader's process is gone. The standby takes over, or else a new process starts.
    pub fn succeed(&mut self, world: &mut World, random: &mut Rng) {
        let mut started = Replica::new();
        started.pipeline.config_mut().namespaces = Arc::clone(&self.namespaces);
        for ((kind, _), manifest) in &self.resources {
            started.pipeline.apply(*kind, manifest);
        }
        self.leader = match &mut self.standby {
            Some(standby) => std::mem::replace(standby, started),
            None => started,
        };
        self.leader.leads = true;
        world.change_leader();
        let pipeline = &mut self.leader.pipeline;
        let sinks = Arc::new(Sinks(Arc::clone(&self.shared)));
        world.collector = pipeline.state().collector.clone();
        let bindings = Bindings::new(world.collector.clone(), sinks);
        if self.standby.is_some() && world.sabotage != Some(Sabotage::StandbyTrustsItsRows) {
            pipeline.take_over(bindings);
            self.land_writes_late(world, random);
        } else {
            pipeline.start_exporting(bindings);
        }
        self.replan();
    }

    /// Removes the inventories that are cleaned up, as their finalizer would, and lets time pass.
    pub fn keep_house(&mut self, world: &mut World) {
        for name in INVENTORIES {
            if self.is_cleaned_up(world, name) {
                world.manifests.inventories.remove(name);
                self.read(world, Resource::Inventory(name));
            }
        }
        self.replan();
    }

    fn is_cleaned_up(&self, world: &mut World, name: &'static str) -> bool {
        let Some(inventory) = world.manifests.inventories.get(name) else { return false };
        let (_, namespace, _) = world.manifests.identify(Resource::Inventory(name));
        let is_cleaned_up = self.leader.pipeline.state().is_cleaned_up(&Key::new(namespace, name));
        let holds_rows = |sink: &SinkKind| !world.stores[&(name, *sink)].rows.is_empty();
        if is_cleaned_up && !inventory.spec.retain && inventory.spec.sinks.iter().any(holds_rows) {
            world.fail(Breach::Divergence, format!("{name} is retracted, yet has rows"));
        }
        is_cleaned_up
    }

    /// A leader that lost its lease may have sent a write that has yet to arrive. A table's holds
    /// a lock, so it lands before the next call or not at all.
    fn land_writes_late(&self, world: &mut World, random: &mut Rng) {
        for (&id, store) in world.stores.iter_mut().filter(|(id, _)| id.1 != SinkKind::Hook) {
            let Some(write) = store.in_flight.take() else { continue };
            let (shared, fence) = (Arc::clone(&self.shared), store.fence);
            let longest = if id.1 == SinkKind::Table { 3_000 } else { 100_000 };
            let delay = Duration::from_millis(random.u64(1..longest));
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                let mut world = shared.lock().unwrap();
                if world.store(id).fence == fence {
                    world.tell(format_args!("    {id:?} gets the late write {:?}", write.rows));
                    world.store(id).disturbed = true;
                    land(&mut world, id, write);
                }
            });
        }
    }
}

//! What can happen next.

use fastrand::Rng;
use tokio::time::Instant;

use crate::cluster::{NAMESPACES, NamespaceState, ObjectKind, Obstacle, State};
use crate::manifests::{
    INVENTORIES, Inventory, InventorySpec, PROFILES, Profile, Resource, SINKS, TARGETS, Target,
    one_in, pick,
};
use crate::operator::Operator;
use crate::stranger::Stranger;
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    CreateObject,
    ChangeObject,
    DeleteObject,
    ChangeNamespace,
    EditProfile,
    EditTarget,
    EditInventory,
    EditSink,
    EditScope,
    Relist,
    Obstruct,
    UpsetSinks,
    Crash,
    /// The bindings get time to send what is waiting.
    ShutDown,
    /// The leader has been dead for a while.
    Outage,
    ExportBy(Stranger),
}

impl Step {
    /// Each run leaves some steps out altogether, which lets the others meet far more often.
    pub fn mix(random: &mut Rng) -> Vec<Self> {
        let optional = [
            (Self::DeleteObject, 2),
            (Self::ChangeNamespace, 2),
            (Self::EditProfile, 2),
            (Self::EditTarget, 3),
            (Self::EditInventory, 2),
            (Self::EditSink, 1),
            (Self::EditScope, 1),
            (Self::Relist, 2),
            (Self::Obstruct, 3),
            (Self::UpsetSinks, 3),
            (Self::Crash, 2),
            (Self::ShutDown, 1),
            (Self::Outage, 1),
            (Self::ExportBy(Stranger::SecondCluster), 1),
            (Self::ExportBy(Stranger::PartialInput), 1),
        ];
        let chosen = optional.into_iter().filter(|_| !one_in(random, 3));
        let weighted = chosen.chain([(Self::CreateObject, 2), (Self::ChangeObject, 4)]);
        weighted.flat_map(|(step, weight)| std::iter::repeat_n(step, weight)).collect()
    }
}

pub struct Stage<'a> {
    pub world: &'a mut World,
    pub operator: &'a mut Operator,
    pub random: &'a mut Rng,
}

impl Stage<'_> {
    pub fn set_up(&mut self) {
        let states = NAMESPACES.map(|name| (name, NamespaceState::random(self.random)));
        self.world.cluster.namespaces.extend(states);
        self.operator.read_namespaces(self.world);
        (0..8).for_each(|_| self.create_object());
        let resources = (PROFILES.map(Resource::Profile).into_iter())
            .chain(TARGETS[..2].iter().copied().map(Resource::Target))
            .chain(SINKS.map(Resource::Sink))
            .chain([Resource::Inventory(INVENTORIES[0])]);
        resources.for_each(|resource| self.apply(resource));
        self.operator.succeed(self.world, self.random);
    }

    pub fn take(&mut self, step: Step) {
        let random = &mut *self.random;
        match step {
            Step::CreateObject => self.create_object(),
            Step::ChangeObject | Step::DeleteObject => {
                let living = Vec::from_iter(self.world.cluster.living().map(|(uid, _)| uid));
                let Some(uid) = random.choice(living) else { return };
                let state = (step == Step::ChangeObject).then(|| State::random(random));
                self.world.cluster.set(uid, state);
                let version = self.world.cluster.version();
                self.world.tell(format_args!("version {version}: object {uid} is {state:?}"));
            }
            Step::ChangeNamespace => self.change_namespace(),
            Step::EditProfile => self.edit(|random| Resource::Profile(pick(random, &PROFILES))),
            Step::EditTarget => self.edit(|random| Resource::Target(pick(random, &TARGETS))),
            Step::EditInventory => {
                self.edit(|random| {
                    Resource::Inventory(INVENTORIES[usize::from(one_in(random, 4))])
                });
            }
            Step::EditSink => self.edit(|random| Resource::Sink(pick(random, &SINKS))),
            Step::EditScope => self.edit(|_| Resource::Scope),
            Step::Relist => {
                self.world.tell(format_args!("streams break"));
                self.operator.leader.break_streams(self.world, random);
            }
            Step::Obstruct => self.obstruct(),
            Step::UpsetSinks => {
                self.world.stores.values_mut().for_each(|store| store.faults = random.u8(..4));
            }
            Step::ExportBy(_) => {}
            Step::Crash | Step::ShutDown | Step::Outage => {
                self.world.tell(format_args!("the leader is replaced"));
                self.operator.succeed(self.world, random);
            }
        }
    }

    fn create_object(&mut self) {
        let (random, cluster) = (&mut *self.random, &mut self.world.cluster);
        let kind =
            if one_in(random, 3) { pick(random, &ObjectKind::REAL) } else { ObjectKind::Pod };
        let namespace = if kind == ObjectKind::Node { "" } else { pick(random, &NAMESPACES) };
        if namespace.is_empty() || cluster.namespaces.contains_key(namespace) {
            let id = (kind, namespace, pick(random, &["w", "x", "y", "z"]));
            let state = State::random(random);
            let (uid, version) = (cluster.create(id, state), cluster.version());
            self.world.tell(format_args!("version {version}: object {uid} is {id:?}, {state:?}"));
        }
    }

    fn change_namespace(&mut self) {
        let (name, cluster) = (pick(self.random, &NAMESPACES), &mut self.world.cluster);
        if one_in(self.random, 6) {
            cluster.delete_where(|object| object.namespace == name);
            cluster.namespaces.remove(name);
        } else {
            cluster.namespaces.insert(name, NamespaceState::random(self.random));
        }
        self.operator.read_namespaces(self.world);
        self.operator.replan();
    }

    fn obstruct(&mut self) {
        let (random, obstacles) = (&mut *self.random, &mut self.world.cluster.obstacles);
        let kind = if random.bool() { ObjectKind::Pod } else { pick(random, &ObjectKind::REAL) };
        match random.u8(..10) {
            0 => drop(obstacles.insert(Obstacle::Unreachable)),
            1 => drop(obstacles.insert(Obstacle::NotServed(kind))),
            2 => drop(obstacles.insert(Obstacle::Forbidden(kind, ""))),
            3 | 4 => drop(obstacles.insert(Obstacle::Forbidden(kind, pick(random, &NAMESPACES)))),
            5 => drop(obstacles.insert(Obstacle::Frozen)),
            _ => obstacles.clear(),
        }
        let obstacles = obstacles.clone();
        self.world.tell(format_args!("the obstacles are {obstacles:?}"));
    }

    fn edit(&mut self, choose: impl Fn(&mut Rng) -> Resource) {
        let resource = choose(self.random);
        let odds = if matches!(resource, Resource::Scope) { 2 } else { 6 };
        if one_in(self.random, odds) {
            self.delete(resource);
        } else {
            self.apply(resource);
        }
        self.operator.replan();
    }

    fn apply(&mut self, resource: Resource) {
        // A target's grace may have ended by itself since the last step.
        if matches!(resource, Resource::Target(name) if self.world.manifests.departures.contains_key(name))
        {
            self.world.note_excuses();
        }
        let (random, manifests) = (&mut *self.random, &mut self.world.manifests);
        match resource {
            Resource::Profile(name) => {
                let profile = Profile::random(random, manifests.profiles.get(name));
                manifests.profiles.insert(name, profile);
            }
            Resource::Target(name) => {
                let target = Target::random(random, manifests.targets.get(name));
                manifests.targets.insert(name, target);
            }
            Resource::Sink(sink) => {
                manifests.sinks.insert(sink, pick(random, &["20ms", "2s", "60s"]));
            }
            Resource::Scope => manifests.denied = Some(pick(random, &NAMESPACES)),
            Resource::Inventory(name) => {
                let fresh = Inventory { uid: random.u32(..), ..Inventory::default() };
                let inventory = manifests.inventories.entry(name).or_insert(fresh);
                if inventory.deleting || inventory.generation > 0 && one_in(random, 4) {
                    inventory.requests += 1;
                } else {
                    let earlier = (inventory.generation > 0).then_some(&inventory.spec);
                    inventory.spec =
                        InventorySpec::random(random, manifests.cluster_kinds, earlier);
                    inventory.generation += 1;
                }
                self.world.has_deduplicated |= inventory.spec.dedupe;
            }
        }
        self.operator.read(self.world, resource);
    }

    fn delete(&mut self, resource: Resource) {
        let manifests = &mut self.world.manifests;
        match resource {
            Resource::Profile(name) => drop(manifests.profiles.remove(name)),
            Resource::Sink(sink) => drop(manifests.sinks.remove(&sink)),
            Resource::Scope => manifests.denied = None,
            Resource::Target(name) => {
                let Some(_) = manifests.targets.remove(name) else { return };
                manifests.departures.insert(name, Instant::now());
            }
            Resource::Inventory(name) => {
                manifests.inventories.entry(name).and_modify(|inventory| inventory.deleting = true);
            }
        }
        self.operator.read(self.world, resource);
    }
}

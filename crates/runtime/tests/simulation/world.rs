//! All that is outside the engine, and the judgement of what the engine does to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fastrand::Rng;
use kollect_engine::Collector;

use crate::Sabotage;
use crate::clock;
use crate::cluster::{Cluster, ObjectKind};
use crate::manifests::{INVENTORIES, Manifests, SINKS, SinkKind, TARGETS};
use crate::model::{Model, RowKey, Verdict};
use crate::store::Store;
use crate::truth::Truth;

/// An inventory's name, and one of its sinks.
pub type StoreId = (&'static str, SinkKind);

/// All that an answer depends on: how many changes there were up to its confirmation and up to
/// its time, how many to the store's rows, its source, and the namespace that it is narrowed to.
pub type Question = ([usize; 3], StoreId, &'static str, Option<&'static str>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breach {
    WrongDelete,
    /// A step described changes that do not fit what the sink holds.
    WrongChanges,
    Divergence,
    /// An answer is called whole, and is not the truth as of its confirmation.
    FalseAnswer,
    /// An answer is called current, and its confirmation is more than three intervals old.
    OldAnswer,
    /// A healthy source is not whole after the calm.
    NeverWhole,
    /// A period or a commit was added while nothing changed.
    IdleWrite,
    Panic,
}

pub struct World {
    pub cluster: Cluster,
    pub manifests: Manifests,
    pub truth: Truth,
    pub stores: BTreeMap<StoreId, Store>,
    /// The leader's. Only a sabotage looks at it.
    pub collector: Collector,
    /// The resource version up to which the leader has been told of a kind in a namespace.
    pub heard: BTreeMap<(ObjectKind, &'static str), usize>,
    /// The resource version at which it began to lead.
    led_from: usize,
    pub has_deduplicated: bool,
    pub sabotage: Option<Sabotage>,
    /// The answers that were judged, so that none is worked out twice.
    pub judged: BTreeSet<Question>,
    /// The first of each sort, in order.
    pub breaches: Vec<(Breach, String)>,
    /// Kept only in a replay.
    pub story: Option<Vec<String>>,
}

impl World {
    pub fn new(random: &mut Rng, sabotage: Option<Sabotage>, tells: bool) -> Self {
        let ids = INVENTORIES.into_iter().flat_map(|name| SINKS.map(|sink| (name, sink)));
        Self {
            cluster: Cluster::default(),
            manifests: Manifests { cluster_kinds: random.bool(), ..Manifests::default() },
            truth: Truth::default(),
            collector: Collector::default(),
            stores: ids
                .map(|id| (id, Store { random: random.fork(), ..Store::default() }))
                .collect(),
            heard: BTreeMap::new(),
            led_from: 0,
            has_deduplicated: false,
            sabotage,
            judged: BTreeSet::new(),
            breaches: Vec::new(),
            story: tells.then(Vec::new),
        }
    }

    pub fn tell(&mut self, line: fmt::Arguments<'_>) {
        if let Some(story) = self.story.as_mut().filter(|_| self.breaches.is_empty()) {
            story.push(format!("{:9.3} {line}", clock::seconds(clock::now())));
        }
    }

    pub fn fail(&mut self, breach: Breach, message: String) {
        if self.breaches.iter().all(|(earlier, _)| *earlier != breach) {
            self.breaches.push((breach, message));
        }
    }

    pub fn store(&mut self, id: StoreId) -> &mut Store {
        self.stores.get_mut(&id).unwrap()
    }

    /// What an earlier leader saw justifies nothing that the new one does.
    pub fn change_leader(&mut self) {
        self.led_from = self.cluster.version();
        self.heard.clear();
        self.stores.values_mut().for_each(|store| store.excused.clear());
        self.note_excuses();
    }

    /// To be called after each change. A sink is always somewhat behind, so a row that was to go
    /// may be deleted although it has come back since.
    pub fn note_excuses(&mut self) {
        for inventory in INVENTORIES {
            let keys = self.keys().filter(|key| self.may_go(inventory, *key));
            let keys: Vec<RowKey> = keys.collect();
            SINKS.into_iter().for_each(|sink| self.store((inventory, sink)).excused.extend(&keys));
        }
    }

    /// The engine has these rows, so no earlier reason for deleting them holds any more.
    pub fn confirm(&mut self, id: StoreId, keys: &BTreeSet<RowKey>) {
        let revived = self.stores[&id].excused.intersection(keys);
        let revived: Vec<RowKey> =
            revived.copied().filter(|key| !self.may_go(id.0, *key)).collect();
        self.store(id).excused.retain(|key| !revived.contains(key));
    }

    /// `exported` are the rows of the snapshot that the deletion is part of.
    pub fn judge_deletion(&mut self, id: StoreId, key: RowKey, exported: &BTreeSet<RowKey>) {
        let passed_on = self.has_deduplicated
            && TARGETS.into_iter().any(|rival| rival > key.0 && exported.contains(&(rival, key.1)));
        if !passed_on && !self.stores[&id].excused.contains(&key) && !self.may_go(id.0, key) {
            self.fail(Breach::WrongDelete, format!("{id:?} deletes the live row {key:?}"));
        }
    }

    /// Compares every sink that is being exported to with the model.
    pub fn judge_convergence(&mut self) {
        let differences = self.stores.iter().filter_map(|(id, store)| {
            let model = self.model_if_exported(*id)?;
            self.keys().find_map(|key| {
                let wanted = match model.in_the_end(key) {
                    Verdict::Row(value) => Some(model.json(key, value)),
                    Verdict::Gone => None,
                    Verdict::Kept | Verdict::Either => return None,
                };
                let stored = store.rows.get(&key).map(|row| row.json());
                (stored != wanted)
                    .then(|| format!("{id:?} holds {stored:?} for {key:?}, not {wanted:?}"))
            })
        });
        if let Some(difference) = differences.min() {
            self.fail(Breach::Divergence, difference);
        }
    }

    /// The model of a store that is being exported to.
    pub fn model_if_exported(&self, (inventory, sink): StoreId) -> Option<Model<'_>> {
        self.model(inventory).filter(|model| {
            model.inventory.sinks.contains(&sink)
                && self.manifests.sinks.contains_key(&sink)
                && !model.inventory.suspended
                && !self.manifests.inventories[inventory].deleting
        })
    }

    /// Whether the configuration lets the row go, for a state that the leader may believe its
    /// object to be in.
    fn may_go(&self, inventory: &str, key: RowKey) -> bool {
        let Some(model) = self.model(inventory) else { return false };
        if self.manifests.inventories[inventory].deleting && !model.inventory.retain {
            return true;
        }
        let object = &self.cluster.objects[key.1];
        let heard = self.heard.get(&(object.kind, object.namespace)).unwrap_or(&self.led_from);
        object.states_since(*heard).any(|state| model.verdict(key, state).may_go())
    }

    fn model(&self, inventory: &str) -> Option<Model<'_>> {
        let inventory = &self.manifests.inventories.get(inventory)?.spec;
        let Self { cluster, manifests, .. } = self;
        Some(Model { cluster, namespaces: &cluster.namespaces, manifests, inventory })
    }

    fn keys(&self) -> impl Iterator<Item = RowKey> + use<> {
        (0..self.cluster.objects.len()).flat_map(|uid| TARGETS.map(|target| (target, uid)))
    }
}

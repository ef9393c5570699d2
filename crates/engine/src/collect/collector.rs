//! The rows of all targets, behind one short-lived lock.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::contact::Contact;
use super::demand::{DemandBuilder, Part};
use super::observed::Outcome;
use super::pace::{Paces, SLOW};
use super::rollup::RolledUp;
use super::target::TargetState;
use super::{Demand, Demands, KindId, ObservedObject, TargetReport, WatchScope};
use crate::select::Feed;
use crate::{
    BindingPlan, Key, Members, Namespaces, ObjectId, Plan, Problem, Snapshot, TargetRows, Unknown,
};

/// Takes objects from a source and gives snapshots to bindings. Clones share everything.
#[derive(Clone, Default)]
pub struct Collector(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    namespaces: Namespaces,
    targets: BTreeMap<Key, TargetState>,
    contacts: BTreeMap<KindId, Contact>,
    demands: watch::Sender<Demands>,
    revision: u64,
    has_tenants: bool,
    paces: Paces,
    /// Rings, per namespace of targets, when their snapshot may have changed.
    bells: HashMap<String, watch::Sender<()>>,
    /// The rows of each cluster inventory, as of when they were last asked for.
    rollups: HashMap<Key, Arc<Mutex<RolledUp>>>,
    /// Rings when a target's health may have changed.
    news: watch::Sender<()>,
}

impl Collector {
    /// Follows a new plan. The rows of a target that is no longer in it are dropped.
    pub fn configure(&self, plan: &Plan) {
        let mut guard = self.lock();
        let state = &mut *guard;
        let namespaces_changed = state.namespaces != plan.namespaces;
        state.namespaces = Arc::clone(&plan.namespaces);
        let cluster_inventories = plan.inventories.keys().filter(|key| key.namespace.is_empty());
        let mut earlier = std::mem::take(&mut state.rollups);
        let kept = |key: &Key| (key.clone(), earlier.remove(key).unwrap_or_default());
        state.rollups = cluster_inventories.map(kept).collect();
        state.targets.retain(|key, target| {
            let stays = plan.targets.contains_key(key);
            if !stays {
                let feeds = std::mem::take(&mut target.feeds);
                target.retire_unused(&feeds);
            }
            stays
        });
        state.paces.keep_to(&plan.targets.keys().map(Key::home).collect());
        state.has_tenants = plan.has_tenants;
        for (key, planned) in &plan.targets {
            let is_new = !state.targets.contains_key(key);
            let target =
                state.targets.entry(key.clone()).or_insert_with(|| TargetState::new(planned));
            target.apart = state.paces.apart(key.home());
            if is_new || namespaces_changed || target.plan != *planned {
                target.configure(planned, &state.namespaces, &state.contacts);
            }
        }
        state.publish_demands();
        state.announce();
    }

    /// Keeps the rows, but concludes nothing from a missing one until new lists have ended.
    ///
    /// A replica needs this before it takes over. Its watches may be behind those of the former
    /// leader, and it would delete the rows of the objects that it has not heard of yet.
    pub fn list_again(&self) {
        let mut guard = self.lock();
        let state = &mut *guard;
        for target in state.targets.values_mut() {
            let feeds = std::mem::take(&mut target.feeds);
            target.retire_unused(&feeds);
            target.configure(&Arc::clone(&target.plan), &state.namespaces, &state.contacts);
        }
        // The break gives each demand a new epoch. A backfill would be as old as its watch.
        state.demands.send_replace(Demands::default());
        state.publish_demands();
        state.announce();
    }

    /// What a source is to list and watch.
    pub fn demands(&self) -> watch::Receiver<Demands> {
        self.lock().demands.subscribe()
    }

    /// Tells what discovery found. Only then does the kind's demand name namespaces: from the
    /// revision that this returns. `None` means that the kind is no longer demanded.
    pub fn discovered(&self, kind: &KindId, namespaced: bool) -> Option<u64> {
        let mut guard = self.lock();
        let state = &mut *guard;
        let earlier = state.contacts.get_mut(kind)?.namespaced.replace(namespaced);
        for target in state.targets.values_mut() {
            if target.feeds.iter().any(|feed| feed.kind == *kind) {
                if earlier == Some(!namespaced) {
                    target.drop_other_scope(kind, namespaced);
                }
                target.configure(&Arc::clone(&target.plan), &state.namespaces, &state.contacts);
            }
        }
        state.publish_demands();
        state.announce();
        state.demands.borrow().get(kind).map(|demand| demand.revision)
    }

    /// Tells why a list or watch fails, or with `None` that it works again. No row is touched.
    pub fn set_trouble(&self, kind: &KindId, scope: &WatchScope, problem: Option<Problem>) {
        let mut state = self.lock();
        if state.contacts.get_mut(kind).is_some_and(|contact| contact.set_trouble(scope, problem)) {
            state.announce();
        }
    }

    /// Tells which streams now serve a kind. Where an earlier one was in trouble, that lasts until
    /// its successor works.
    pub fn set_scopes(&self, kind: &KindId, scopes: &BTreeSet<WatchScope>) {
        let mut state = self.lock();
        if state.contacts.get_mut(kind).is_some_and(|contact| contact.set_scopes(scopes)) {
            state.announce();
        }
    }

    /// Takes an object that a watch saw added or changed.
    pub fn observe(&self, demand: &Demand, observed: &ObservedObject) {
        let parts = demand.routes.get(observed.id.namespace()).map_or(&[][..], Vec::as_slice);
        self.record(&observed.id, self.judge(parts, observed, &mut Vec::new()), true);
    }

    /// Takes an object that a watch saw deleted.
    pub fn forget(&self, demand: &Demand, object: &ObjectId) {
        let parts = demand.routes.get(object.namespace()).into_iter().flatten();
        self.record(object, parts.map(|part| (part, Outcome::Absent)).collect(), true);
    }

    /// The rows of these targets, all from one moment.
    pub fn snapshot(&self, targets: &[Key]) -> Snapshot {
        let state = self.lock();
        let rows_of = |key: &Key| {
            let Some(target) = state.targets.get(key) else {
                let mut unheard_of = TargetRows::default();
                unheard_of.unknown = Unknown::everything();
                unheard_of.awaits_list = true;
                return unheard_of;
            };
            let mut rows = target.rows.clone();
            (rows.state, rows.last_contact) = target.condition(&state.contacts);
            rows.awaits_list = target.awaits_list(&state.contacts);
            if !rows.awaits_list {
                rows.unknown.secrets_only_in.clone_from(&target.opt_in_namespaces);
            }
            rows
        };
        let targets = targets.iter().map(|key| (key.name.clone(), rows_of(key))).collect();
        Snapshot { targets, ..Snapshot::default() }
    }

    /// The rows of an inventory.
    pub fn rows_of(&self, members: &Members) -> Snapshot {
        let Some(rollup) = &members.rollup else { return self.snapshot(&members.targets) };
        let shared = self.lock().rollups.get(&members.inventory).cloned().unwrap_or_default();
        let mut rolled_up = shared.lock().unwrap_or_else(PoisonError::into_inner);
        rolled_up.follow(rollup, self.snapshot(&members.targets))
    }

    /// How a target is doing.
    pub fn report(&self, target: &Key) -> Option<TargetReport> {
        let state = self.lock();
        state.targets.get(target).map(|target| target.report(&state.contacts))
    }

    /// Whether the target's filters and scopes take in this namespace, or cannot tell.
    pub fn may_select(&self, target: &Key, namespace: &str) -> bool {
        self.lock().targets.get(target).is_none_or(|target| {
            target.effective.contains(namespace)
                || target.effective.is_empty() && target.plan.collection.is_err()
        })
    }

    /// Rings when a report may have changed in more than its counts.
    pub fn news(&self) -> watch::Receiver<()> {
        self.lock().news.subscribe()
    }

    /// Waits until the first lists of every target have ended, well or badly.
    pub async fn settled(&self) {
        let mut news = self.news();
        while !self.lock().targets.values().all(|target| target.settled) {
            let _ = news.changed().await;
        }
    }

    /// Rings when the snapshot of a target in this namespace may have changed.
    pub fn changes(&self, namespace: &str) -> watch::Receiver<()> {
        self.lock().bells.entry(namespace.to_owned()).or_default().subscribe()
    }

    /// Runs outside the lock. `parts` are in the order of their targets.
    pub(super) fn judge<'a>(
        &self,
        parts: &'a [Arc<Part>],
        observed: &ObservedObject,
        scratch: &mut Vec<u8>,
    ) -> Vec<(&'a Arc<Part>, Outcome)> {
        let mut outcomes = Vec::with_capacity(parts.len());
        for own in parts.chunk_by(|a, b| a.feed.target.home() == b.feed.target.home()) {
            let began = Instant::now();
            for part in own.iter().filter(|part| !part.is_retired()) {
                outcomes.push((part, observed.judge(part, scratch)));
            }
            let took = began.elapsed();
            if took > SLOW {
                self.lock().charge(&own[0].feed, took);
            }
        }
        outcomes
    }

    /// A list keeps `ring` off, so that its rows go out together when it ends.
    pub(super) fn record(
        &self,
        object: &ObjectId,
        outcomes: Vec<(&Arc<Part>, Outcome)>,
        ring: bool,
    ) {
        if outcomes.is_empty() {
            return;
        }
        let mut guard = self.lock();
        let state = &mut *guard;
        for (part, outcome) in outcomes.into_iter().filter(|(part, _)| !part.is_retired()) {
            let Some(target) = state.targets.get_mut(&part.feed.target) else { continue };
            let was_failing = !target.failures.is_empty();
            if target.record(&part.feed, object, outcome) && ring {
                if let Some(bell) = state.bells.get(part.feed.target.home()) {
                    bell.send_replace(());
                }
                if was_failing == target.failures.is_empty() {
                    state.news.send_replace(());
                }
            }
        }
    }

    pub(super) fn sweep<'a>(
        &self,
        parts: impl Iterator<Item = &'a Arc<Part>>,
        exists: impl Fn(&Arc<Part>, &ObjectId) -> bool,
    ) {
        let mut state = self.lock();
        let mut swept = BTreeSet::new();
        for part in parts.filter(|part| !part.is_retired()) {
            let Some(target) = state.targets.get_mut(&part.feed.target) else { continue };
            let own_kind = part.feed.origin.kind();
            target
                .drop_in(&part.namespace, |kind, object| kind == own_kind && !exists(part, object));
            part.mark_listed();
            swept.insert(&part.feed.target);
        }
        for key in swept {
            if let Some(target) = state.targets.get_mut(key) {
                target.account();
            }
        }
        state.announce();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl BindingPlan {
    /// What the sink is to hold now.
    pub fn snapshot(&self, collector: &Collector) -> Snapshot {
        let (seen, other_targets_unknown) = (self.seen.clone(), self.seen.is_some());
        Snapshot { seen, other_targets_unknown, ..collector.rows_of(&self.members) }
    }
}

impl State {
    fn charge(&mut self, feed: &Feed, took: Duration) {
        let (tenant, gvk) = (feed.target.home(), feed.origin.gvk());
        if !self.has_tenants || !self.paces.charge(tenant, &KindId::of(gvk), took) {
            return;
        }
        tracing::warn!(namespace = tenant, kind = %gvk, "slow expressions get a watch of their own");
        for (_, target) in self.targets.iter_mut().filter(|(key, _)| key.home() == tenant) {
            target.apart = self.paces.apart(tenant);
            target.configure(&Arc::clone(&target.plan), &self.namespaces, &self.contacts);
        }
        self.publish_demands();
        self.announce();
    }

    fn publish_demands(&mut self) {
        let mut builders: BTreeMap<&KindId, DemandBuilder<'_>> = BTreeMap::new();
        for target in self.targets.values() {
            let Ok(collection) = &target.plan.collection else { continue };
            for state in &target.feeds {
                let parts = state.parts.iter().flat_map(BTreeMap::values);
                let builder = builders.entry(&state.kind).or_default();
                builder.add(&state.feed, &collection.filter.included, parts);
                builder.namespace_by_namespace |= target.plan.namespace_by_namespace;
            }
        }
        self.contacts.retain(|kind, _| builders.contains_key(kind));
        let earlier = Arc::clone(&self.demands.borrow());
        let mut demands = BTreeMap::new();
        self.revision += 1;
        for (kind, builder) in builders {
            let epoch = earlier.get(kind).map_or(self.revision, |earlier| earlier.epoch);
            let Some(demand) = builder.build(kind.clone(), self.revision, epoch) else { continue };
            let same = earlier.get(kind).filter(|earlier| earlier.asks_the_same_as(&demand));
            demands.insert(kind.clone(), same.map_or_else(|| Arc::new(demand), Arc::clone));
            self.contacts.entry(kind.clone()).or_default();
        }
        if !demands.values().map(Arc::as_ptr).eq(earlier.values().map(Arc::as_ptr)) {
            self.demands.send_replace(Arc::new(demands));
        }
    }

    fn announce(&mut self) {
        self.targets.values_mut().for_each(|target| target.settle(&self.contacts));
        self.bells.retain(|_, bell| bell.send(()).is_ok());
        self.news.send_replace(());
    }
}

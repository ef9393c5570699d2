//! The rows of all targets, behind one short-lived lock.

mod budget;
mod groups;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch;

use super::demand::Part;
use super::kind_status::KindStatuses;
use super::observed::Outcome;
use super::rollup::RollupRows;
use super::slow_tenants::{SLOW, SlowTenants};
use super::target::TargetState;
use super::{Demand, Demands, GroupDemands, KindId, ObservedObject, TargetReport, WatchScope};
use crate::plan::DEFAULT_INTERVAL;
use crate::select::Feed;
use crate::{
    BindingPlan, Coverage, CoverageState, Key, Members, Namespaces, ObjectId, Plan, Problem,
    RowBudget, Snapshot, TargetRows,
};

/// Takes objects from a source and gives snapshots to bindings. Clones share everything.
#[derive(Clone)]
pub struct Collector {
    state: Arc<Mutex<State>>,
    clock: fn() -> Timestamp,
}

impl Default for Collector {
    fn default() -> Self {
        Self::with_clock(Timestamp::now)
    }
}

#[derive(Default)]
struct State {
    namespaces: Namespaces,
    targets: BTreeMap<Key, TargetState>,
    kinds: KindStatuses,
    /// Why the source as a whole is not followed, and since when.
    source_error: Option<(Problem, Timestamp)>,
    /// What the source holds but could not read, which may be objects of any target.
    unread: Vec<Problem>,
    demands: watch::Sender<Demands>,
    group_demands: watch::Sender<GroupDemands>,
    revision: u64,
    has_tenants: bool,
    slow_tenants: SlowTenants,
    budget: Option<RowBudget>,
    /// By how many bytes the rows can surely grow within the budget.
    room: u64,
    /// By namespace of targets: notified when their snapshot may have changed.
    changes: HashMap<String, watch::Sender<()>>,
    /// The rows of each cluster inventory, as of when they were last asked for.
    rollups: HashMap<Key, Arc<Mutex<RollupRows>>>,
    /// Notified when a target's health may have changed.
    news: watch::Sender<()>,
}

impl Collector {
    /// A collector that reads the time of day from `clock`, as do the bindings that use it.
    pub fn with_clock(clock: fn() -> Timestamp) -> Self {
        Self { state: Arc::default(), clock }
    }

    /// The time of day, in the whole microseconds that databases keep.
    pub fn now(&self) -> Timestamp {
        let now = (self.clock)();
        Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
    }

    /// Applies a new plan. It deletes the rows of targets that are no longer in it, and those that
    /// the others no longer select.
    pub fn configure(&self, plan: &Plan) {
        let mut guard = self.lock();
        let state = &mut *guard;
        let namespaces_changed = state.namespaces != plan.namespaces;
        state.namespaces = Arc::clone(&plan.namespaces);
        let cluster_inventories = plan.inventories.keys().filter(|key| key.namespace.is_empty());
        let mut earlier = std::mem::take(&mut state.rollups);
        let kept = |key: &Key| (key.clone(), earlier.remove(key).unwrap_or_default());
        state.rollups = cluster_inventories.map(kept).collect();
        let gone = state.targets.extract_if(.., |key, _| !plan.targets.contains_key(key));
        gone.for_each(|(_, mut target)| target.retire_parts());
        state.slow_tenants.retain(&plan.targets.keys().map(Key::resource_namespace).collect());
        state.has_tenants = plan.has_tenants;
        (state.budget, state.room) = (plan.budget.clone(), 0);
        let mut intervals: BTreeMap<&Key, Duration> = BTreeMap::new();
        for binding in plan.bindings() {
            for target in binding.members.targets.iter() {
                let shortest = intervals.entry(target).or_insert(DEFAULT_INTERVAL);
                *shortest = binding.confirmation_interval().min(*shortest);
            }
        }
        for (key, planned) in &plan.targets {
            let is_new = !state.targets.contains_key(key);
            let target =
                state.targets.entry(key.clone()).or_insert_with(|| TargetState::new(planned));
            target.own_watches = state.slow_tenants.own_watches(key.resource_namespace());
            target.interval = intervals.get(key).copied().unwrap_or(DEFAULT_INTERVAL);
            if is_new || namespaces_changed || target.given_plan() != planned {
                target.prepare_edit(&state.kinds);
                // An inventory that names the new profile now gets these rows, of the earlier one.
                // And a source error means that they were not whole.
                if target.plan.profile != planned.profile
                    || target.plan.profile_namespace != planned.profile_namespace
                    || state.source_error.is_some()
                {
                    target.whole_before_edit = None;
                }
                target.set_plan(planned);
                target.configure(&state.namespaces, &state.kinds);
            }
        }
        state.publish_demands();
    }

    /// Keeps the rows, but concludes nothing from a missing one until new lists have ended.
    ///
    /// A replica needs this before it takes over. Its watches may be behind those of the former
    /// leader, and it would delete the rows of the objects that it has not heard of yet.
    pub fn list_again(&self) {
        let mut guard = self.lock();
        let state = &mut *guard;
        // The kinds that it has discovered may be behind too.
        state.kinds.groups.clear();
        state.group_demands.send_replace(GroupDemands::new());
        for target in state.targets.values_mut() {
            target.retire_parts();
            target.whole_before_edit = None;
            // The former leader may have had room for it.
            target.start_retry();
            target.configure(&state.namespaces, &state.kinds);
        }
        // Withdrawing the demands gives each a new epoch, and so a full list. A backfill would be
        // only as fresh as its watch.
        state.demands.send_replace(Demands::default());
        state.publish_demands();
    }

    /// What a source is to list and watch.
    pub fn demands(&self) -> watch::Receiver<Demands> {
        self.lock().demands.subscribe()
    }

    /// Records that nothing at all has changed in the source up to `time`.
    pub fn confirm_all(&self, time: Timestamp) {
        let KindStatuses { kinds, groups } = &mut self.lock().kinds;
        kinds.values_mut().for_each(|status| status.confirm(&WatchScope::Cluster, time));
        groups.values_mut().for_each(|status| status.confirmed_at = Some(time));
    }

    /// Records whether a kind is namespaced, which its demand needs in order to name namespaces.
    /// Gives the revision from which it does, or `None` if the kind is no longer demanded.
    pub fn discovered(&self, kind: &KindId, namespaced: bool) -> Option<u64> {
        let mut guard = self.lock();
        let state = &mut *guard;
        let status = state.kinds.get_mut(kind)?;
        status.answered_at = Some(self.now());
        status.namespaced = Some(namespaced);
        let mut is_news = false;
        for target in state.targets.values_mut() {
            let Some(feed) = target.feeds.iter().find(|feed| feed.kind == *kind) else { continue };
            match feed.namespaced {
                Some(earlier) if earlier == namespaced => continue,
                Some(_) => target.delete_other_scope(kind, namespaced),
                None => {}
            }
            target.configure(&state.namespaces, &state.kinds);
            is_news = true;
        }
        if is_news {
            state.publish_demands();
        }
        state.demands.borrow().get(kind).map(|demand| demand.revision)
    }

    /// Records why a list or watch fails, or with `None` that it works again. No row is touched.
    pub fn set_watch_error(&self, kind: &KindId, scope: &WatchScope, problem: Option<Problem>) {
        let mut state = self.lock();
        if state.kinds.get_mut(kind).is_some_and(|status| status.set_error(scope, problem)) {
            state.notify_all();
        }
    }

    /// Records why nothing can be followed, or with `None` that it can again. That is so while the
    /// files cannot be read, or the Namespaces, without which new ones would go unnoticed.
    pub fn set_source_error(&self, problem: Option<Problem>) {
        let mut state = self.lock();
        let since = state.source_error.as_ref().map_or_else(|| self.now(), |(_, since)| *since);
        let error = problem.map(|problem| (problem, since));
        if state.source_error != error {
            state.source_error = error;
            state.notify_all();
        }
    }

    /// Records what the source holds but could not read, such as a damaged file in a folder. While
    /// there is any, no target is more than `partial`.
    pub fn set_unread(&self, problems: Vec<Problem>) {
        let mut state = self.lock();
        if state.unread != problems {
            state.unread = problems;
            state.notify_all();
        }
    }

    /// Records that a watch has delivered every change that was made before `time`.
    pub fn confirm(&self, kind: &KindId, scope: &WatchScope, time: Timestamp) {
        self.lock().kinds.get_mut(kind).into_iter().for_each(|status| status.confirm(scope, time));
    }

    /// Records which watches now serve a kind. The error of an earlier one lasts until its
    /// successor works.
    pub fn set_scopes(&self, kind: &KindId, scopes: &BTreeSet<WatchScope>) {
        let mut state = self.lock();
        if state.kinds.get_mut(kind).is_some_and(|status| status.set_scopes(scopes)) {
            state.notify_all();
        }
    }

    /// Takes an object that a watch saw added or changed.
    pub fn observe(&self, demand: &Demand, observed: &ObservedObject) {
        let parts = demand.routes.get(observed.id.namespace()).map_or(&[][..], Vec::as_slice);
        self.record(&observed.id, self.evaluate(parts, observed, &mut Vec::new()), true);
    }

    /// Deletes the rows of an object that a watch saw deleted.
    pub fn delete(&self, demand: &Demand, object: &ObjectId) {
        let parts = demand.routes.get(object.namespace()).into_iter().flatten();
        self.record(object, parts.map(|part| (part, Outcome::Absent)).collect(), true);
    }

    /// The rows of these targets, all from one moment.
    pub fn snapshot(&self, targets: &[Key]) -> Snapshot {
        let state = self.lock();
        let rows_of = |key: &Key| {
            let Some(target) = state.targets.get(key) else { return TargetRows::unlisted() };
            let mut rows = target.rows_while_over_budget().unwrap_or_else(|| {
                let mut rows = target.rows.clone();
                rows.awaits_list = target.awaits_list(&state.kinds);
                if !rows.awaits_list {
                    rows.unknown.secrets_only_in.clone_from(&target.opt_in_namespaces);
                }
                rows
            });
            rows.coverage = target.coverage(&state.kinds);
            rows.state = target.reason(&state.kinds, &rows.coverage);
            if let Some(problem) = state.source_error_of(target, &mut rows.coverage) {
                rows.state = problem.reason;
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
        let mut rows = shared.lock().unwrap_or_else(PoisonError::into_inner);
        rows.follow(rollup, self.snapshot(&members.targets))
    }

    /// How a target is doing.
    pub fn report(&self, target: &Key) -> Option<TargetReport> {
        let state = self.lock();
        let target = state.targets.get(target)?;
        let mut report = target.report(&state.kinds);
        if let Some(problem) = state.source_error_of(target, &mut report.coverage) {
            report.problem = Some(problem.clone());
        }
        Some(report)
    }

    /// Whether the target's filters and scopes take in this namespace, or cannot tell.
    pub fn may_select(&self, target: &Key, namespace: &str) -> bool {
        self.lock().targets.get(target).is_none_or(|target| {
            target.effective.contains(namespace)
                || target.effective.is_empty() && target.plan.collection.is_err()
        })
    }

    /// A channel that is notified when a report may have changed in more than its counts.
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

    /// A channel that is notified when the snapshot of a target in this namespace may have changed.
    pub fn changes(&self, namespace: &str) -> watch::Receiver<()> {
        self.lock().changes.entry(namespace.to_owned()).or_default().subscribe()
    }

    /// Evaluates an object for each part, outside the lock, and notes the tenants that are slow.
    /// `parts` are in the order of their targets.
    pub(super) fn evaluate<'a>(
        &self,
        parts: &'a [Arc<Part>],
        observed: &ObservedObject,
        scratch: &mut Vec<u8>,
    ) -> Vec<(&'a Arc<Part>, Outcome)> {
        let mut outcomes = Vec::with_capacity(parts.len());
        for own in parts.chunk_by(|a, b| a.tenant() == b.tenant()) {
            let began = Instant::now();
            for part in own.iter().filter(|part| !part.is_retired()) {
                outcomes.push((part, observed.evaluate(part, scratch)));
            }
            let took = began.elapsed();
            if took > SLOW {
                self.lock().note_slow_object(&own[0].feed, took);
            }
        }
        outcomes
    }

    /// Applies the outcomes for one object. A list does not `notify`, so that its rows go out
    /// together when it ends.
    pub(super) fn record(
        &self,
        object: &ObjectId,
        outcomes: Vec<(&Arc<Part>, Outcome)>,
        notify: bool,
    ) {
        if outcomes.is_empty() {
            return;
        }
        let mut guard = self.lock();
        let state = &mut *guard;
        for (part, outcome) in outcomes.into_iter().filter(|(part, _)| !part.is_retired()) {
            let Some(target) = state.targets.get_mut(&part.feed.target) else { continue };
            let (was_failing, bytes) = (!target.failures.is_empty(), target.bytes());
            if target.record(part, object, outcome) && notify {
                if let Some(sender) = state.changes.get(part.tenant()) {
                    sender.send_replace(());
                }
                if was_failing == target.failures.is_empty() {
                    state.news.send_replace(());
                }
            }
            let growth = target.bytes().saturating_sub(bytes);
            state.keep_within_budget(growth);
        }
    }

    /// Ends the list of these parts: deletes the rows of objects that do not exist, and marks the
    /// parts as listed.
    pub(super) fn delete_missing<'a>(
        &self,
        parts: impl Iterator<Item = &'a Arc<Part>>,
        confirms: Option<(KindId, WatchScope, Timestamp)>,
        exists: impl Fn(&Arc<Part>, &ObjectId) -> bool,
    ) {
        let mut guard = self.lock();
        let state = &mut *guard;
        if let Some((kind, scope, time)) = confirms
            && let Some(status) = state.kinds.get_mut(&kind)
        {
            status.confirm(&scope, time);
        }
        let mut listed = BTreeMap::new();
        for part in parts.filter(|part| !part.is_retired()) {
            let Some(target) = state.targets.get_mut(&part.feed.target) else { continue };
            let own = part.feed.origin.kind();
            if part.may_have_rows.load(Ordering::Relaxed) {
                target.delete_in(&part.namespace, |kind, object| {
                    kind == own && !exists(part, object)
                });
            }
            part.mark_listed();
            listed.insert(&part.feed.target, &part.feed);
        }
        for (key, feed) in listed {
            if let Some(target) = state.targets.get_mut(key) {
                target.update_gap(feed);
                target.conclude(&state.kinds);
            }
        }
        state.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl BindingPlan {
    /// What the sink is to hold now.
    pub fn snapshot(&self, collector: &Collector) -> Snapshot {
        let (seen, other_targets_unknown) = (self.seen.clone(), self.seen.is_some());
        let mut snapshot =
            Snapshot { seen, other_targets_unknown, ..collector.rows_of(&self.members) };
        for rows in snapshot.targets.values_mut() {
            rows.coverage.interval_seconds = Some(self.confirmation_interval().as_secs_f64());
        }
        snapshot
    }
}

impl State {
    /// The source's fault, if it is news about this target, whose coverage it then lowers.
    fn source_error_of(&self, target: &TargetState, coverage: &mut Coverage) -> Option<&Problem> {
        if target.plan.collection.is_err() || coverage.state >= CoverageState::Stale {
            return None;
        }
        coverage.gaps.extend(self.unread.iter().map(Into::into));
        let Some((problem, since)) = &self.source_error else {
            // A gap of the target's own stays the one that is reported.
            let was_whole = coverage.state.is_whole();
            let unread = self.unread.first().inspect(|_| coverage.state = CoverageState::Partial);
            return unread.filter(|_| was_whole);
        };
        coverage.state = CoverageState::Stale;
        coverage.confirmed_at = coverage.confirmed_at.min(Some(*since));
        coverage.gaps.insert(0, problem.into());
        Some(problem)
    }

    /// Counts a slow object against its tenant, and gives that a watch of its own if need be.
    fn note_slow_object(&mut self, feed: &Feed, took: Duration) {
        let (tenant, gvk) = (feed.target.resource_namespace(), feed.origin.gvk());
        if !self.has_tenants || !self.slow_tenants.add_delay(tenant, &KindId::of(gvk), took) {
            return;
        }
        tracing::warn!(namespace = tenant, kind = %gvk, "slow expressions get a watch of their own");
        let own = self.targets.iter_mut().filter(|(key, _)| key.resource_namespace() == tenant);
        for (_, target) in own {
            target.own_watches = self.slow_tenants.own_watches(tenant);
            target.prepare_edit(&self.kinds);
            target.configure(&self.namespaces, &self.kinds);
        }
        self.publish_demands();
    }

    /// Tells the source what the targets now want, and then notifies everyone else.
    fn publish_demands(&mut self) {
        let mut feeds: BTreeMap<&KindId, (Vec<_>, Duration)> = BTreeMap::new();
        for target in self.targets.values() {
            for state in &target.feeds {
                let (all, interval) = feeds.entry(&state.kind).or_insert((vec![], target.interval));
                all.push((state, &*target.plan));
                *interval = target.interval.min(*interval);
            }
        }
        self.kinds.kinds.retain(|kind, _| feeds.contains_key(kind));
        let earlier = Arc::clone(&self.demands.borrow());
        let mut demands = BTreeMap::new();
        self.revision += 1;
        for (kind, (feeds, interval)) in feeds {
            let epoch = earlier.get(kind).map_or(self.revision, |earlier| earlier.epoch);
            let Some(demand) = Demand::of(&feeds, interval, self.revision, epoch) else { continue };
            let same = earlier.get(kind).filter(|earlier| earlier.asks_the_same_as(&demand));
            demands.insert(kind.clone(), same.map_or_else(|| Arc::new(demand), Arc::clone));
            self.kinds.kinds.entry(kind.clone()).or_default();
        }
        if !demands.values().map(Arc::as_ptr).eq(earlier.values().map(Arc::as_ptr)) {
            self.demands.send_replace(Arc::new(demands));
        }
        self.publish_group_demands();
        self.notify_all();
    }

    fn notify_all(&mut self) {
        self.targets.values_mut().for_each(|target| target.settle(&self.kinds));
        self.changes.retain(|_, sender| sender.send(()).is_ok());
        self.news.send_replace(());
    }
}

//! One list and watch, as `kollect-source` runs it, cut into moves that others can come between.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use kollect_engine::{Collector, Demand, Listing, ObservedObject, Problem, WatchScope, reason};
use tokio::time::Instant;

use crate::Sabotage;
use crate::cluster::{Cluster, ObjectKind, Obstacle, State};

/// What a move has to hand.
pub struct Scene<'a> {
    pub cluster: &'a Cluster,
    pub collector: &'a Collector,
    pub kind: ObjectKind,
    pub scope: &'a WatchScope,
    /// The newest. A stream goes by an older one until it takes notice.
    pub demand: &'a Arc<Demand>,
    pub sabotage: Option<Sabotage>,
}

/// What a move came to.
#[derive(Debug)]
pub enum Move {
    Nothing,
    BeganList,
    TookPage,
    /// The collector now has everything up to this resource version.
    Reached(usize),
    TookDemand,
    BeganBackfill,
    EndedBackfill,
}

#[derive(Default)]
pub enum Stream {
    #[default]
    Closed,
    Listing(List),
    Watching(Watch),
}

pub struct List {
    listing: Listing,
    demand: Arc<Demand>,
    version: usize,
    /// The UIDs that are still to come.
    rest: Vec<usize>,
}

pub struct Watch {
    demand: Arc<Demand>,
    version: usize,
    backfill: Option<List>,
    /// When its connection was opened, and when the server last ended one as agreed.
    opened_at: Instant,
    confirmed_at: Instant,
    /// Whether its silence has been reported.
    is_reported: bool,
}

/// After how long the server is asked to end a connection.
pub fn lifetime(demand: &Demand) -> Duration {
    Duration::from_secs((demand.interval * 2 / 3).as_secs().max(1))
}

pub fn problem(obstacle: Obstacle) -> Problem {
    let reason = match obstacle {
        Obstacle::Unreachable | Obstacle::Frozen => reason::CLUSTER_UNREACHABLE,
        Obstacle::NotServed(_) => reason::KIND_NOT_SERVED,
        Obstacle::Forbidden(..) => reason::SCOPE_FORBIDDEN,
    };
    Problem::new(reason, "the request fails")
}

pub fn namespace_of(scope: &WatchScope) -> Option<&str> {
    match scope {
        WatchScope::Cluster => None,
        WatchScope::Namespace(namespace) => Some(namespace),
    }
}

impl Scene<'_> {
    /// The object as a request with this demand's label selector finds it.
    fn find(
        &self,
        demand: &Demand,
        scope: &WatchScope,
        uid: usize,
        version: usize,
    ) -> Option<State> {
        let object = &self.cluster.objects[uid];
        let tier = demand.label_selector.strip_prefix("tier=");
        assert!(tier.is_some() || demand.label_selector.is_empty());
        object.at(version).filter(|state| {
            object.kind == self.kind
                && namespace_of(scope).is_none_or(|only| only == object.namespace)
                && tier.is_none_or(|tier| tier == state.tier)
        })
    }

    fn sight(&self, demand: &Demand, uid: usize, state: State) -> ObservedObject {
        ObservedObject::of(demand.fields.project(&self.cluster.objects[uid].json(uid, state)))
    }

    fn list(
        &self,
        listing: Listing,
        demand: &Arc<Demand>,
        scope: &WatchScope,
        version: usize,
    ) -> List {
        let uids = 0..self.cluster.objects.len();
        let rest = uids.filter(|uid| self.find(demand, scope, *uid, version).is_some()).collect();
        List { listing, demand: Arc::clone(demand), version, rest }
    }
}

impl List {
    /// Says whether there was another.
    fn take_page(&mut self, scene: &Scene<'_>) -> bool {
        let page = self.rest.split_off(self.rest.len().saturating_sub(3));
        for &uid in &page {
            let state = scene.cluster.objects[uid].at(self.version).unwrap();
            self.listing.accept(&scene.sight(&self.demand, uid, state));
        }
        !page.is_empty()
    }
}

impl Stream {
    /// After an error the stream is to be broken off.
    pub fn advance(&mut self, scene: &Scene<'_>, random: &mut Rng) -> Result<Move, Obstacle> {
        scene.cluster.admit(scene.kind, namespace_of(scene.scope))?;
        let (next, moved) = match std::mem::take(self) {
            Self::Closed => {
                let listing = Listing::full(scene.collector, scene.demand, scene.scope);
                let list = scene.list(listing, scene.demand, scene.scope, scene.cluster.version());
                (Self::Listing(list), Move::BeganList)
            }
            Self::Listing(mut list) => {
                if list.take_page(scene) {
                    (Self::Listing(list), Move::TookPage)
                } else {
                    let List { listing, demand, version, .. } = list;
                    listing.finish();
                    scene.collector.set_watch_error(&demand.id, scene.scope, None);
                    let now = Instant::now();
                    let watch = Watch {
                        demand,
                        version,
                        backfill: None,
                        opened_at: now,
                        confirmed_at: now,
                        is_reported: false,
                    };
                    (Self::Watching(watch), Move::Reached(version))
                }
            }
            Self::Watching(mut watch) => {
                let mut moves = [Watch::take_event, Watch::take_demand, Watch::backfill];
                random.shuffle(&mut moves);
                let moved = moves.into_iter().find_map(|make| make(&mut watch, scene));
                (Self::Watching(watch), moved.unwrap_or(Move::Nothing))
            }
        };
        *self = next;
        Ok(moved)
    }

    /// Opens a watch's next connection if that is due, and gives the time at which that is to end.
    ///
    /// The end of a connection comes after its events, so it confirms only a watch that has caught
    /// up with a server that answers.
    pub fn renew(&mut self, scene: &Scene<'_>) -> Option<Instant> {
        let Self::Watching(watch) = self else { return None };
        let (now, lifetime) = (Instant::now(), lifetime(scene.demand));
        if now < watch.opened_at + lifetime {
            return Some(watch.opened_at + lifetime);
        }
        watch.opened_at = now;
        let Scene { cluster, collector, scope, demand, .. } = *scene;
        let has_ended = !cluster.is_frozen()
            && cluster.admit(scene.kind, namespace_of(scope)).is_ok()
            && (watch.version..cluster.version()).all(|it| watch.event_after(scene, it).is_none());
        if has_ended || scene.sabotage == Some(Sabotage::StreamConfirmsByTheClock) {
            collector.confirm(&demand.id, scope, collector.now());
            watch.confirmed_at = now;
        }
        let is_silent = now > watch.confirmed_at + lifetime * 2 + Duration::from_secs(5);
        if std::mem::replace(&mut watch.is_reported, is_silent) != is_silent {
            collector.set_watch_error(
                &demand.id,
                scope,
                is_silent.then(|| problem(Obstacle::Frozen)),
            );
        }
        Some(now + lifetime)
    }

    /// The next move begins a new list.
    pub fn break_off(&mut self, cluster: &Cluster, sabotage: Option<Sabotage>) {
        match (std::mem::take(self), sabotage) {
            (Self::Listing(list), Some(Sabotage::BrokenListCountsAsComplete)) => {
                list.listing.finish();
            }
            (Self::Watching(watch), Some(Sabotage::WatchResumesWithoutAList)) => {
                *self = Self::Watching(Watch { version: cluster.version(), ..watch });
            }
            _ => {}
        }
    }
}

impl Watch {
    /// The change that follows a version, if the watch is told of it, and whether the object stays.
    fn event_after(&self, scene: &Scene<'_>, version: usize) -> Option<(usize, State, bool)> {
        let uid = scene.cluster.events[version];
        let [before, after] = [version, version + 1]
            .map(|version| scene.find(&self.demand, scene.scope, uid, version));
        Some((uid, after.or(before)?, after.is_some()))
    }

    fn take_event(&mut self, scene: &Scene<'_>) -> Option<Move> {
        scene.cluster.events.get(self.version)?;
        for version in self.version..scene.cluster.version() {
            self.version += 1;
            let Some((uid, state, stays)) = self.event_after(scene, version) else { continue };
            let observed = scene.sight(&self.demand, uid, state);
            match stays {
                true => scene.collector.observe(&self.demand, &observed),
                false => scene.collector.delete(&self.demand, &observed.id),
            }
            let is_told = scene.sabotage != Some(Sabotage::BackfillIgnoresTheWatch);
            if let Some(backfill) = self.backfill.as_mut().filter(|_| is_told) {
                backfill.listing.touch(&observed.id);
            }
            break;
        }
        Some(Move::Reached(self.version))
    }

    fn take_demand(&mut self, scene: &Scene<'_>) -> Option<Move> {
        let earlier = std::mem::replace(&mut self.demand, Arc::clone(scene.demand));
        (!Arc::ptr_eq(&earlier, &self.demand)).then_some(Move::TookDemand)
    }

    fn backfill(&mut self, scene: &Scene<'_>) -> Option<Move> {
        let Some(list) = &mut self.backfill else {
            let first = self.demand.unlisted(scene.scope).into_iter().next()?;
            let scope =
                if first.is_empty() { WatchScope::Cluster } else { WatchScope::Namespace(first) };
            let listing = Listing::backfill(scene.collector, &self.demand, &scope);
            self.backfill = Some(scene.list(listing, &self.demand, &scope, self.version));
            return Some(Move::BeganBackfill);
        };
        if list.take_page(scene) {
            return Some(Move::TookPage);
        }
        self.backfill.take()?.listing.finish();
        Some(Move::EndedBackfill)
    }
}

//! A pipeline with the streams that feed it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use kollect_engine::{Collector, Config, Demand, KindId, Settings, SourceId, WatchScope};

use kollect_runtime::Pipeline;
use tokio::time::Instant;

use crate::clock;
use crate::cluster::{MAX_ROW_BYTES, NAMESPACES, ObjectKind, Obstacle};
use crate::stream::{Move, Scene, Stream, lifetime, namespace_of, problem};
use crate::world::World;

pub struct Replica {
    pub pipeline: Pipeline,
    pub leads: bool,
    kinds: BTreeMap<KindId, KindState>,
}

struct KindState {
    epoch: u64,
    discovered_at: Instant,
    /// `None` until the kind has been discovered.
    streams: Option<BTreeMap<WatchScope, Stream>>,
}

impl Replica {
    pub fn new() -> Self {
        let mut config =
            Config::new(Settings { max_row_bytes: MAX_ROW_BYTES, ..Settings::default() });
        config.source = SourceId::parse("uid=first");
        Self {
            pipeline: Pipeline::new(config, Collector::with_clock(clock::now)),
            leads: false,
            kinds: BTreeMap::new(),
        }
    }

    /// Gives each stream a move, but for those that `lags` holds back. Says whether any was made.
    pub fn advance(
        &mut self,
        world: &mut World,
        random: &mut Rng,
        lags: impl Fn(&mut Rng) -> bool,
    ) -> bool {
        if world.cluster.is_frozen() {
            return false;
        }
        let collector = &self.pipeline.state().collector;
        let demands = Arc::clone(&collector.demands().borrow());
        self.kinds.retain(|id, kind| demands.get(id).is_some_and(|it| it.epoch == kind.epoch));
        let mut moved = false;
        for (id, demand) in demands.iter() {
            let kind = ObjectKind::named(&demand.gvk.kind);
            let fresh =
                KindState { epoch: demand.epoch, discovered_at: Instant::now(), streams: None };
            let state = self.kinds.entry(id.clone()).or_insert(fresh);
            if let Err(obstacle) = world.cluster.discover(kind) {
                collector.set_watch_error(id, &WatchScope::Cluster, Some(problem(obstacle)));
                for stream in state.streams.iter_mut().flat_map(BTreeMap::values_mut) {
                    stream.break_off(&world.cluster, world.sabotage);
                }
                state.streams.take_if(|_| obstacle != Obstacle::Unreachable);
                continue;
            }
            let Some(streams) = &mut state.streams else {
                if !lags(random) {
                    collector.discovered(id, kind != ObjectKind::Node);
                    (state.streams, moved) = (Some(BTreeMap::new()), true);
                }
                continue;
            };
            let scopes = scopes(demand, kind, world);
            streams.retain(|scope, _| scopes.contains(scope));
            collector.set_scopes(id, &scopes);
            for scope in &scopes {
                let stream = streams.entry(scope.clone()).or_default();
                if lags(random) {
                    continue;
                }
                let (cluster, sabotage) = (&world.cluster, world.sabotage);
                let scene = Scene { cluster, collector, kind, scope, demand, sabotage };
                match stream.advance(&scene, random) {
                    Ok(Move::Nothing) => {}
                    Ok(made) => {
                        moved = true;
                        if self.leads {
                            note(world, kind, scope, &made);
                        }
                    }
                    Err(obstacle) => {
                        stream.break_off(cluster, sabotage);
                        collector.set_watch_error(id, scope, Some(problem(obstacle)));
                    }
                }
            }
        }
        moved
    }

    /// Renews each watch whose connection is due to end, and gives the time at which the next is.
    pub fn renew_watches(&mut self, world: &World) -> Option<Instant> {
        let collector = &self.pipeline.state().collector;
        let demands = Arc::clone(&collector.demands().borrow());
        let (cluster, sabotage, mut due) = (&world.cluster, world.sabotage, Vec::new());
        for (id, state) in &mut self.kinds {
            let demand = demands.get(id).filter(|demand| demand.epoch == state.epoch);
            let (Some(demand), Some(streams)) = (demand, &mut state.streams) else { continue };
            let kind = ObjectKind::named(&demand.gvk.kind);
            // With no stream, only discovery can show that the server is still there.
            if demand.namespaces().len() == 0 {
                if state.discovered_at.elapsed() >= lifetime(demand) {
                    state.discovered_at = Instant::now();
                    if !cluster.is_frozen() && cluster.discover(kind).is_ok() {
                        collector.discovered(id, kind != ObjectKind::Node);
                    }
                }
                due.push(state.discovered_at + lifetime(demand));
            }
            for (scope, stream) in streams {
                due.extend(stream.renew(&Scene {
                    cluster,
                    collector,
                    kind,
                    scope,
                    demand,
                    sabotage,
                }));
            }
        }
        due.into_iter().min()
    }

    /// Breaks about half of its streams, as an expired resource version or a lost connection does.
    pub fn break_streams(&mut self, world: &World, random: &mut Rng) {
        let streams = self.kinds.values_mut().flat_map(|kind| &mut kind.streams).flatten();
        for (_, stream) in streams.filter(|_| random.bool()) {
            stream.break_off(&world.cluster, world.sabotage);
        }
    }
}

fn note(world: &mut World, kind: ObjectKind, scope: &WatchScope, made: &Move) {
    world.tell(format_args!("  {kind:?} in {scope:?}: {made:?}"));
    let Move::Reached(version) = made else { return };
    for namespace in NAMESPACES.into_iter().chain([""]) {
        if namespace_of(scope).is_none_or(|only| only == namespace) {
            world.heard.insert((kind, namespace), *version);
        }
    }
}

fn scopes(demand: &Demand, kind: ObjectKind, world: &World) -> BTreeSet<WatchScope> {
    let narrow = demand.named_namespaces.is_some() || world.cluster.admit(kind, None).is_err();
    if narrow && kind != ObjectKind::Node {
        demand.namespaces().cloned().map(WatchScope::Namespace).collect()
    } else {
        demand.namespaces().take(1).map(|_| WatchScope::Cluster).collect()
    }
}

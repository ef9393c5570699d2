//! Other writers with the same manifests and label: a second cluster, and runs on a few files.
//!
//! What they would write is judged, and then dropped, so that the operator's story goes on.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use fastrand::Rng;
use jiff::Timestamp;
use kollect_engine::{
    Backends, Check, Collector, Comparison, Config, Destination, Export, GroupKind, Holder,
    Listing, Namespace, ObservedObject, Plan, Policy, Receipt, ResolvedSink, Row, RowStatus, Seen,
    Settings, Sink, SinkError, Snapshot, SourceId, WatchScope, Writer, export_once,
};

use crate::Sabotage;
use crate::clock;
use crate::cluster::{MAX_ROW_BYTES, ObjectKind};
use crate::manifests::{INVENTORIES, PROFILES, Resource, SINKS, SinkKind, TARGETS};
use crate::sink::store_id;
use crate::world::{Breach, StoreId, World};

/// Added to a UID, as a manifest's is not the cluster's.
const OTHER_UID: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stranger {
    /// Its operator or the command line, without leave to take over. It may delete nothing.
    SecondCluster,
    /// `--from --take-over` without `--prune`. It may delete only the rows of what it was shown.
    PartialInput,
}

/// An object's kind, namespace and name.
type Name = [String; 3];

impl Stranger {
    pub async fn export(self, shared: &Arc<Mutex<World>>, random: &mut Rng) {
        let collector = Collector::with_clock(clock::now);
        let (plan, mut shown) = self.collect(&mut shared.lock().unwrap(), &collector, random);
        shown.retain(|_| self == Self::PartialInput);
        let judge = Judge { world: Arc::clone(shared), shown, to: None };
        let backends: Arc<dyn Backends> = Arc::new(judge);
        for binding in plan.inventories.values().flat_map(|inventory| &inventory.bindings) {
            let _ = export_once(&backends, &collector, binding).await;
        }
    }

    fn configure(self, world: &World, random: &mut Rng) -> Config {
        let take_over = self == Self::PartialInput;
        let policy = match take_over || random.bool() {
            true => Policy::fixed_resources(Writer::CommandLine { take_over }),
            false => Policy::LIVE_RESOURCES,
        };
        let mut config =
            Config::new(Settings { max_row_bytes: MAX_ROW_BYTES, policy, ..Settings::default() });
        config.source = SourceId::parse(if take_over { "files" } else { "uid=second" });
        let resources = (PROFILES.map(Resource::Profile).into_iter())
            .chain(TARGETS.map(Resource::Target))
            .chain(INVENTORIES.map(Resource::Inventory))
            .chain(SINKS.map(Resource::Sink))
            .chain([Resource::Scope]);
        for resource in resources {
            let Some((mut manifest, _)) = world.manifests.manifest(resource) else { continue };
            manifest["metadata"]["uid"] = "in-the-second-cluster".into();
            config.insert(world.manifests.identify(resource).0, &manifest);
        }
        let namespaces = world.cluster.namespaces.iter();
        config.namespaces =
            Arc::new(namespaces.map(|(name, it)| Namespace::of(&it.json(name))).collect());
        config
    }

    /// Shows the collector about half of the objects.
    fn collect(
        self,
        world: &mut World,
        collector: &Collector,
        random: &mut Rng,
    ) -> (Plan, BTreeSet<Name>) {
        let mut config = self.configure(world, random);
        collector.configure(&Plan::of(&config));
        let demands = || Arc::clone(&collector.demands().borrow());
        for (id, demand) in demands().iter() {
            collector.discovered(id, demand.gvk.kind != ObjectKind::Node.name());
        }
        let (mut seen, mut shown) = (Seen::default(), BTreeSet::new());
        for demand in demands().values() {
            let mut listing = Listing::full(collector, demand, &WatchScope::Cluster);
            for (uid, object) in world.cluster.living() {
                if object.kind.name() == demand.gvk.kind && random.bool() {
                    seen.insert(&GroupKind::of(&demand.gvk), object.namespace, object.name);
                    shown.insert(
                        [object.kind.name(), object.namespace, object.name].map(str::to_owned),
                    );
                    let uid = if random.bool() { uid } else { uid + OTHER_UID };
                    listing.accept(&ObservedObject::of(object.json(uid, object.now().unwrap())));
                }
            }
            listing.finish();
        }
        let is_whole = world.sabotage == Some(Sabotage::FilesCountAsTheWhole);
        config.seen = (self == Self::PartialInput && !is_whole).then_some(seen);
        world.tell(format_args!("{self:?} exports {shown:?}"));
        (Plan::of(&config), shown)
    }
}

/// Both the backends and their sinks.
#[derive(Clone)]
struct Judge {
    world: Arc<Mutex<World>>,
    /// The objects whose rows may go.
    shown: BTreeSet<Name>,
    to: Option<(StoreId, Destination)>,
}

#[async_trait]
impl Backends for Judge {
    fn open(&self, sink: &ResolvedSink, to: Destination) -> Result<Box<dyn Sink>, SinkError> {
        Ok(Box::new(Self { to: Some((store_id(sink, &to), to)), ..self.clone() }))
    }

    async fn probe(&self, _: &ResolvedSink) -> Result<(), SinkError> {
        unreachable!("a single export makes no probe")
    }
}

#[async_trait]
impl Sink for Judge {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        let (world, (id, to)) = (&mut *self.world.lock().unwrap(), self.to.as_ref().unwrap());
        let (snapshot, store) = (export.snapshot, &world.stores[id]);
        if id.1 == SinkKind::Hook {
            if to.source.is_files && snapshot.incomplete_targets().len() < snapshot.targets.len() {
                world.fail(Breach::WrongDelete, format!("{id:?} is sent files as the whole"));
            }
            return Ok(Receipt::default());
        }
        let is_forgotten = world.sabotage == Some(Sabotage::SinkForgetsItsSource);
        let _ = to.admit(
            if is_forgotten { &Holder::Nobody } else { &store.holder },
            false,
            export.now,
        )?;

        let name = |row: &Row| {
            [&row.gvk().kind, row.object().namespace(), row.object().name()].map(str::to_owned)
        };
        let is_replaced = |stored: &Row| {
            snapshot
                .rows()
                .any(|row| row.target_name() == stored.target_name() && name(row) == name(stored))
        };
        let mut comparison = Comparison::new(snapshot);
        let breach =
            store.rows.iter().find_map(|(key, stored)| match comparison.meet(&stored.into()) {
                RowStatus::Gone if !self.shown.contains(&name(stored)) => {
                    Some((Breach::WrongDelete, *key))
                }
                RowStatus::Unknown if snapshot.is_unseen(&stored.into()) && is_replaced(stored) => {
                    Some((Breach::Divergence, *key))
                }
                _ => None,
            });
        if let Some((breach, key)) = breach {
            world.fail(
                breach,
                format!("{id:?}: the export from {} is wrong about {key:?}", to.source),
            );
        }
        Ok(Receipt::default())
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check, SinkError> {
        unreachable!("a single export makes no check")
    }

    async fn retract(&mut self, _: Timestamp) -> Result<Receipt, SinkError> {
        unreachable!("a single export retracts nothing")
    }
}

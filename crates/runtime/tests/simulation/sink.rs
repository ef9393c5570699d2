//! Sinks that fail in every way that the `Sink` trait allows. Each deletion is judged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use jiff::Timestamp;
use kollect_engine::{
    Backends, Change, Check, Comparison, Destination, Export, Holder, Receipt, ResolvedSink, Row,
    RowStatus, Sink, SinkError, Snapshot, Step,
};
use tokio::time::sleep;

use crate::Sabotage;
use crate::manifests::{INVENTORIES, SINKS, SinkKind, TARGETS, one_in, pick};
use crate::model::RowKey;
use crate::world::{Breach, StoreId, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Refuses,
    NeedsAPerson,
    BreaksHalfway,
    LosesTheAcknowledgement,
    Hangs,
    WritesThenHangs,
    IsSlow,
}

impl Fault {
    const ALL: [Self; 7] = [
        Self::Refuses,
        Self::NeedsAPerson,
        Self::BreaksHalfway,
        Self::LosesTheAcknowledgement,
        Self::Hangs,
        Self::WritesThenHangs,
        Self::IsSlow,
    ];
}

/// The rows to store, and with `None` those to delete.
pub type Write = Vec<(RowKey, Option<Row>)>;

/// One inventory's data in one sink.
pub struct Store {
    pub rows: BTreeMap<RowKey, Row>,
    pub holder: Holder,
    /// Rows that the engine has had a reason to delete since it last exported them.
    pub excused: BTreeSet<RowKey>,
    /// So many of the next calls meet a fault.
    pub faults: u8,
    /// A write that was sent and has not landed.
    pub in_flight: Option<Write>,
    /// A former leader's write has landed since the last comparison.
    pub disturbed: bool,
    pub retractions: u32,
    /// Its own, so that the order in which bindings wake decides nothing.
    random: Rng,
}

impl Store {
    pub fn new(random: Rng) -> Self {
        Self {
            rows: BTreeMap::new(),
            holder: Holder::Nobody,
            excused: BTreeSet::new(),
            faults: 0,
            in_flight: None,
            disturbed: false,
            retractions: 0,
            random,
        }
    }

    pub fn apply(&mut self, write: Write) {
        for (key, row) in write {
            match row {
                Some(row) => self.rows.insert(key, row),
                None => self.rows.remove(&key),
            };
        }
    }

    fn next_fault(&mut self) -> Option<Fault> {
        self.faults = self.faults.checked_sub(1)?;
        Some(pick(&mut self.random, &Fault::ALL))
    }
}

pub fn store_id(sink: &ResolvedSink, to: &Destination) -> StoreId {
    let inventory = INVENTORIES.into_iter().find(|name| *name == to.inventory_name).unwrap();
    (inventory, SINKS.into_iter().find(|it| it.name() == sink.name).unwrap())
}

pub struct Sinks(pub Arc<Mutex<World>>);

#[async_trait]
impl Backends for Sinks {
    fn open(&self, sink: &ResolvedSink, to: Destination) -> Result<Box<dyn Sink>, SinkError> {
        let id = store_id(sink, &to);
        let jitter = self.0.lock().unwrap().store(id).random.u64(..);
        Ok(Box::new(Connection { world: Arc::clone(&self.0), id, to, jitter }))
    }

    async fn probe(&self, _: &ResolvedSink) -> Result<(), SinkError> {
        Ok(())
    }
}

struct Connection {
    world: Arc<Mutex<World>>,
    id: StoreId,
    to: Destination,
    jitter: u64,
}

/// The engine drops a sink that failed, and then draws its backoff from the thread's generator.
impl Drop for Connection {
    fn drop(&mut self) {
        fastrand::seed(self.jitter);
    }
}

#[async_trait]
impl Sink for Connection {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        let (write, carried) = {
            let world = &mut *self.world.lock().unwrap();
            let holder = &mut world.store(self.id).holder;
            *holder = Holder::Recorded(self.to.admit(holder, false, export.now)?.owner);
            prepare(world, self.id, export)
        };
        let deleted = write.iter().filter(|(_, row)| row.is_none()).count() as u64;
        let written = write.len() as u64 - deleted;
        self.send(write).await?;
        Ok(Receipt { written, deleted, carried, ..Receipt::default() })
    }

    /// It finds no drift, so that it cannot cover for the engine.
    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check, SinkError> {
        match self.world.lock().unwrap().store(self.id).next_fault() {
            Some(_) => Err(SinkError::transient("the check failed")),
            None if self.id.1 == SinkKind::Hook => Ok(Check::Drifted),
            None => Ok(Check::Intact),
        }
    }

    async fn retract(&mut self, _: Timestamp) -> Result<Receipt, SinkError> {
        let keys = {
            let mut world = self.world.lock().unwrap();
            world.store(self.id).retractions += 1;
            let keys = Vec::from_iter(world.store(self.id).rows.keys().copied());
            keys.iter().for_each(|key| world.judge_deletion(self.id, *key, &BTreeSet::new()));
            keys
        };
        self.send(keys.into_iter().map(|key| (key, None)).collect()).await?;
        Ok(Receipt::default())
    }
}

impl Connection {
    async fn send(&self, write: Write) -> Result<(), SinkError> {
        let (fault, delay, sabotage) = {
            let mut world = self.world.lock().unwrap();
            let fault = world.store(self.id).next_fault();
            world.tell(format_args!("    {:?} is sent {write:?}; fault: {fault:?}", self.id));
            let store = world.store(self.id);
            store.in_flight = Some(write);
            (fault, store.random.u64(..20_000), world.sabotage)
        };
        let land = |whole: bool| {
            let mut world = self.world.lock().unwrap();
            let store = world.store(self.id);
            let mut write = store.in_flight.take().unwrap_or_default();
            write.retain(|_| whole || one_in(&mut store.random, 2));
            store.apply(write);
        };
        match fault {
            Some(Fault::IsSlow) => sleep(Duration::from_millis(delay)).await,
            Some(Fault::Hangs) => std::future::pending().await,
            _ => {}
        }
        match fault {
            Some(Fault::Refuses | Fault::NeedsAPerson) => {
                self.world.lock().unwrap().store(self.id).in_flight = None;
            }
            _ => land(fault != Some(Fault::BreaksHalfway)),
        }
        match fault {
            None | Some(Fault::IsSlow) => Ok(()),
            Some(Fault::BreaksHalfway) if sabotage == Some(Sabotage::SinkHidesAFailure) => Ok(()),
            Some(Fault::WritesThenHangs) => std::future::pending().await,
            Some(Fault::NeedsAPerson) => Err(SinkError::terminal("the password is wrong")),
            Some(_) => Err(SinkError::transient("the connection broke")),
        }
    }
}

fn key_of(row: &Row) -> RowKey {
    let target = TARGETS.into_iter().find(|name| *name == row.target_name()).unwrap();
    (target, row.object().uid().parse().unwrap())
}

/// Gives what the export comes to, and the number of rows that it leaves as unknown.
fn prepare(world: &mut World, id: StoreId, export: &Export<'_>) -> (Write, u64) {
    let snapshot = export.snapshot;
    let exported = snapshot.rows().map(key_of).collect();
    world.confirm(id, &exported);
    let (write, carried) = match export.step {
        _ if id.1 == SinkKind::Hook => (replace(world.store(id), snapshot), 0),
        Step::Changes(changes) => (follow(world, id, changes), 0),
        Step::Compare | Step::Resend => compare(world, id, snapshot),
    };
    // A hook cannot keep rows. It is owed the names of the targets that may lack some.
    let named = if id.1 == SinkKind::Hook { snapshot.incomplete_targets() } else { Vec::new() };
    for (key, _) in write.iter().filter(|(_, row)| row.is_none()) {
        let is_declared = named.iter().any(|name| name == key.0)
            || id.1 == SinkKind::Hook && !world.manifests.targets.contains_key(key.0);
        if !is_declared {
            world.judge_deletion(id, *key, &exported);
        }
    }
    (write, carried)
}

fn replace(store: &Store, snapshot: &Snapshot) -> Write {
    let mut write: BTreeMap<_, _> = store.rows.keys().map(|key| (*key, None)).collect();
    write.extend(snapshot.rows().map(|row| (key_of(row), Some(row.clone()))));
    write.into_iter().collect()
}

fn follow(world: &mut World, id: StoreId, changes: &[Change]) -> Write {
    let mut write = Write::new();
    for change in changes {
        let (before, after) = match change {
            Change::Added(row) => (None, Some(row)),
            Change::Changed { before, after } => (Some(before), Some(after)),
            Change::Removed(row) => (Some(row), None),
        };
        let (key, store) = (key_of(change.row()), &world.stores[&id]);
        let stored = store.rows.get(&key);
        if stored != before && !store.disturbed && world.sabotage.is_none() {
            world.fail(Breach::WrongChanges, format!("{id:?} holds {stored:?}, yet {change:?}"));
        }
        write.push((key, after.cloned()));
    }
    write
}

fn compare(world: &mut World, id: StoreId, snapshot: &Snapshot) -> (Write, u64) {
    let keeps_the_unknown = world.sabotage != Some(Sabotage::SinkDeletesTheUnknown);
    let store = world.store(id);
    store.disturbed = false;
    let (mut comparison, mut write, mut carried) = (Comparison::new(snapshot), Write::new(), 0);
    for (key, stored) in &store.rows {
        match comparison.meet(&stored.into()) {
            RowStatus::Live(row) if row == stored => {}
            RowStatus::Live(row) => write.push((*key, Some(row.clone()))),
            RowStatus::Unknown if keeps_the_unknown => carried += 1,
            RowStatus::Unknown | RowStatus::Gone => write.push((*key, None)),
        }
    }
    write.extend(comparison.missing().map(|row| (key_of(row), Some(row.clone()))));
    (write, carried)
}

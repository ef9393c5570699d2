//! Sinks that fail in every way that the `Sink` trait allows. Each deletion is judged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{
    Backends, Change, Check, Comparison, Destination, Export, Holder, Key, Receipt, ResolvedSink,
    Row, RowStatus, Sink, SinkError, Snapshot, Step,
};
use tokio::time::sleep;

use crate::manifests::{INVENTORIES, Resource, SINKS, SinkKind, TARGETS, one_in, pick};
use crate::model::RowKey;
use crate::store::{Report, RowWrites, Store, Write};
use crate::world::{Breach, StoreId, World};
use crate::{Sabotage, answers};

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

fn next_fault(store: &mut Store) -> Option<Fault> {
    store.faults = store.faults.checked_sub(1)?;
    Some(pick(&mut store.random, &Fault::ALL))
}

/// Carries out a write, and judges what a reader is then told.
pub fn land(world: &mut World, id: StoreId, write: Write) {
    world.store(id).commit(id.1, write);
    answers::judge_present(world, id);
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
        Ok(Box::new(Connection { world: Arc::clone(&self.0), id, to, jitter, reported: None }))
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
    /// When it last wrote coverage, and of which snapshot.
    reported: Option<(Timestamp, Snapshot)>,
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
        let Export { snapshot, now, .. } = *export;
        let (rows, carried) = {
            let world = &mut *self.world.lock().unwrap();
            let holder = &mut world.store(self.id).holder;
            *holder = Holder::Recorded(self.to.admit(holder, false, now)?.owner);
            prepare(world, self.id, export)
        };
        let deleted = rows.iter().filter(|(_, row)| row.is_none()).count() as u64;
        let written = rows.len() as u64 - deleted;
        let was_repaired = self.reported.is_none() && !rows.is_empty();
        let reports = !matches!(export.step, Step::Changes(_)) || self.is_report_due(snapshot, now);
        let report = reports.then(|| Report { was_repaired, ..self.report(snapshot, now) });
        self.send(Write { rows, now, report }).await?;
        Ok(Receipt { written, deleted, carried, ..Receipt::default() })
    }

    /// It finds no drift, so that it cannot cover for the engine.
    async fn check(&mut self, snapshot: &Snapshot, now: Timestamp) -> Result<Check, SinkError> {
        let (shared, id) = (Arc::clone(&self.world), self.id);
        let world = &mut *shared.lock().unwrap();
        if next_fault(world.store(id)).is_some() {
            return Err(SinkError::transient("the check failed"));
        }
        if id.1 == SinkKind::Table {
            let mut report = self.report(snapshot, now);
            if world.sabotage == Some(Sabotage::CheckVouchesForUnwrittenRows) {
                take_newest_confirmations(world, &mut report.snapshot);
            }
            land(world, id, Write { rows: Vec::new(), now, report: Some(report) });
        }
        Ok(if id.1 == SinkKind::Hook { Check::Drifted } else { Check::Intact })
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt, SinkError> {
        let keys = {
            let mut world = self.world.lock().unwrap();
            // Nothing looks at the sink of an inventory that is gone.
            world.store(self.id).fence += 1;
            let keys = Vec::from_iter(world.store(self.id).rows.keys().copied());
            keys.iter().for_each(|key| world.judge_deletion(self.id, *key, &BTreeSet::new()));
            keys
        };
        let rows = keys.into_iter().map(|key| (key, None)).collect();
        let report = Some(self.report(&Snapshot::default(), now));
        self.send(Write { rows, now, report }).await?;
        Ok(Receipt::default())
    }
}

impl Connection {
    /// Whether changes are written with their coverage. A table leaves it out when it may.
    fn is_report_due(&self, snapshot: &Snapshot, now: Timestamp) -> bool {
        let reported = self.reported.as_ref().filter(|_| self.id.1 == SinkKind::Table);
        reported.is_none_or(|(at, reported)| {
            let mut targets = snapshot.targets.values().zip(reported.targets.values());
            now.duration_since(*at).unsigned_abs() >= self.to.check_interval
                || targets.any(|(new, old)| new.coverage.outdates(&old.coverage))
        })
    }

    fn report(&mut self, snapshot: &Snapshot, now: Timestamp) -> Report {
        self.reported = Some((now, snapshot.clone()));
        Report { snapshot: snapshot.clone(), started: self.to.started, was_repaired: false }
    }

    async fn send(&self, write: Write) -> Result<(), SinkError> {
        let is_table = self.id.1 == SinkKind::Table;
        let (fault, delay, sabotage) = {
            let mut world = self.world.lock().unwrap();
            let fault = next_fault(world.store(self.id));
            world.tell(format_args!("    {:?} is sent {write}; fault: {fault:?}", self.id));
            let store = world.store(self.id);
            store.fence += u32::from(is_table);
            store.in_flight = Some(write);
            (fault, store.random.u64(..20_000), world.sabotage)
        };
        let land = |whole: bool| {
            let mut world = self.world.lock().unwrap();
            let store = world.store(self.id);
            // A table's transaction is rolled back.
            let Some(mut write) = store.in_flight.take().filter(|_| whole || !is_table) else {
                return;
            };
            write.rows.retain(|_| whole || one_in(&mut store.random, 2));
            write.report.take_if(|_| !whole);
            land(&mut world, self.id, write);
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

fn take_newest_confirmations(world: &World, snapshot: &mut Snapshot) {
    for name in TARGETS {
        let (_, namespace, _) = world.manifests.identify(Resource::Target(name));
        let newest = world.collector.report(&Key::new(namespace, name));
        if let Some((rows, newest)) = snapshot.targets.get_mut(name).zip(newest) {
            rows.coverage.confirmed_at = newest.coverage.confirmed_at;
        }
    }
}

fn key_of(row: &Row) -> RowKey {
    let target = TARGETS.into_iter().find(|name| *name == row.target_name()).unwrap();
    (target, row.object().uid().parse().unwrap())
}

/// Gives what the export comes to, and the number of rows that it leaves as unknown.
fn prepare(world: &mut World, id: StoreId, export: &Export<'_>) -> (RowWrites, u64) {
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

fn replace(store: &Store, snapshot: &Snapshot) -> RowWrites {
    let mut write: BTreeMap<_, _> = store.rows.keys().map(|key| (*key, None)).collect();
    write.extend(snapshot.rows().map(|row| (key_of(row), Some(row.clone()))));
    write.into_iter().collect()
}

fn follow(world: &mut World, id: StoreId, changes: &[Change]) -> RowWrites {
    let mut write = RowWrites::new();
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

fn compare(world: &mut World, id: StoreId, snapshot: &Snapshot) -> (RowWrites, u64) {
    let keeps_the_unknown = world.sabotage != Some(Sabotage::SinkDeletesTheUnknown);
    let store = world.store(id);
    store.disturbed = false;
    let (mut comparison, mut write, mut carried) = (Comparison::new(snapshot), RowWrites::new(), 0);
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

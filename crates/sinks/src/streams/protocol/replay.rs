//! Reads a change stream from its start, as a consumer would.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use kollect_engine::{Holder, Owner, Row, Snapshot};
use tracing::debug;

use super::cloud_event::{DELETED, Entry, Event, EventSource, Item, SYNCED, Synced, UPSERTED};
use super::{Broker, Record, Retention, Stream};
use crate::coverage::InventoryCoverage;
use crate::reader::LastWriter;
use crate::streams::Result;

/// What a stream says of one cluster and inventory.
#[derive(Default)]
pub(super) struct Replay {
    pub partitions: Vec<Partition>,
    epochs: HashSet<Arc<str>>,
    /// The time and the owner of the newest event. Times are written so that they sort as text.
    newest: Option<(String, Owner)>,
    /// Whether the newest step ended with a `synced` event that leaves no row.
    is_emptied: bool,
    /// Older messages went unread, so there may be more live items than are known.
    pub is_partial: bool,
}

#[derive(Default)]
pub(super) struct Partition {
    /// By key, the rows whose last event is an upsert.
    pub rows: HashMap<String, Upsert>,
    /// The keys whose last record is a delete event, if tombstones should follow those.
    pub missing_tombstones: HashSet<String>,
    /// The epoch of the last `synced` event, and the offset at which that epoch began.
    synced: Option<(Arc<str>, u64)>,
    /// The coverage in that event.
    coverage: InventoryCoverage,
}

pub(super) struct Upsert {
    pub item: Item,
    pub epoch: Arc<str>,
    /// False once a `synced` event has made consumers drop the row.
    pub is_live: bool,
}

impl Replay {
    /// Reads the stream's offsets, or gives `None` if that is not permitted. Items that equal a row
    /// of `known` share its memory.
    pub async fn read(
        broker: &mut dyn Broker,
        stream: &Stream,
        source: &EventSource,
        known: &Snapshot,
        tombstones: bool,
    ) -> Result<Option<Self>> {
        let mut replay = Self::of(stream);
        if stream.offsets.iter().all(|offsets| offsets.is_empty()) {
            return Ok(Some(replay));
        }
        let hasher = RandomState::new();
        let known = known.rows().map(|row| (hasher.hash_one(row.json()), row));
        let known: HashMap<u64, &Row> = known.collect();
        let item = |data: &str| {
            let row = known.get(&hasher.hash_one(data)).filter(|row| row.json() == data);
            row.map(|row| Item::Row(Row::clone(row))).or_else(|| Item::parse(data))
        };
        let mut visit = |record: Record<'_>| match source.decode(&record) {
            Some(Entry::Event(event)) => replay.apply(&record, &event, item, tombstones),
            Some(Entry::Tombstone(key)) => {
                replay.partitions[record.partition].rows.remove(key);
                replay.partitions[record.partition].missing_tombstones.remove(key);
            }
            None => {}
        };
        debug!(offsets = ?stream.offsets, "replaying");
        let is_permitted = broker.read(&stream.offsets, &mut visit).await?;
        debug!(is_permitted, rows = replay.live_items().count(), "replayed");
        Ok(is_permitted.then_some(replay))
    }

    /// Reads what the stream says of each cluster label and inventory, without the items' values.
    /// Gives `None` if that is not permitted.
    pub async fn read_all(
        broker: &mut dyn Broker,
        stream: &Stream,
    ) -> Result<Option<BTreeMap<(String, String), Self>>> {
        let mut replays = BTreeMap::new();
        let mut visit = |record: Record<'_>| {
            if let Ok(event) = serde_json::from_slice::<Event>(record.value.unwrap_or_default())
                && let Some(source) = event.cluster_and_inventory()
            {
                let replay = replays.entry(source).or_insert_with(|| Self::of(stream));
                replay.apply(&record, &event, Item::parse_identity, false);
            }
        };
        let is_empty = stream.offsets.iter().all(|offsets| offsets.is_empty());
        let is_permitted = is_empty || broker.read(&stream.offsets, &mut visit).await?;
        Ok(is_permitted.then_some(replays))
    }

    fn of(stream: &Stream) -> Self {
        let partitions = stream.offsets.iter().map(|_| Partition::default()).collect();
        Self { partitions, ..Self::default() }
    }

    /// The coverage in the last `synced` event. Each partition gets it, after all rows are stored.
    pub fn coverage(&self) -> InventoryCoverage {
        let first = self.partitions.iter().find(|partition| partition.synced.is_some());
        first.map(|partition| partition.coverage.clone()).unwrap_or_default()
    }

    /// Whether the stream has dropped events of the newest epoch.
    pub fn has_lost_events(&self, stream: &Stream) -> bool {
        stream.retention != Retention::Permanent
            && stream.offsets.iter().any(|offsets| offsets.start > 0)
            && self.whole_epoch(stream).is_none()
    }

    /// Whether a partition has rows, and the newest epoch has yet to send its `synced` there.
    pub fn awaits_synced(&self) -> bool {
        let newest = self.epochs.iter().max();
        let is_synced = |it: &Partition| it.synced.as_ref().map(|(epoch, _)| epoch) == newest;
        self.partitions.iter().any(|partition| !partition.rows.is_empty() && !is_synced(partition))
    }

    /// The items that a consumer ends with.
    pub fn live_items(&self) -> impl Iterator<Item = &Item> {
        let rows = self.partitions.iter().flat_map(|partition| partition.rows.values());
        rows.filter(|row| row.is_live).map(|row| &row.item)
    }

    pub fn names_a_writer(&self) -> bool {
        self.newest.is_some()
    }

    /// Who wrote the live items.
    pub fn last_writer(&self) -> LastWriter {
        let may_hide_rows = self.is_partial && !self.is_emptied;
        let has_rows = may_hide_rows || self.live_items().next().is_some();
        let newest = self.newest.as_ref().filter(|_| has_rows);
        let last = newest.map(|(time, owner)| (Holder::Recorded(owner.clone()), time.parse().ok()));
        last.unwrap_or_default()
    }

    /// The newest epoch and where it began in each partition, unless some of its events may be
    /// lost: a consumer that read those could hold rows of which the stream says nothing.
    pub fn whole_epoch(&self, stream: &Stream) -> Option<(Arc<str>, Vec<Option<u64>>)> {
        let epoch = self.epochs.iter().max()?;
        let since = self.partitions.iter().zip(&stream.offsets).map(|(partition, offsets)| {
            let synced = partition.synced.as_ref().filter(|(synced, _)| synced == epoch);
            let since = synced.map_or(0, |(_, since)| *since);
            (offsets.start <= since).then_some(synced.map(|_| since))
        });
        Some((Arc::clone(epoch), since.collect::<Option<_>>()?))
    }

    fn apply(
        &mut self,
        record: &Record<'_>,
        event: &Event<'_>,
        item: impl Fn(&str) -> Option<Item>,
        tombstones: bool,
    ) {
        let epoch = self.epochs.get(&*event.epoch).cloned().unwrap_or_else(|| {
            let epoch = Arc::from(&*event.epoch);
            self.epochs.insert(Arc::clone(&epoch));
            epoch
        });
        let is_newest = self.newest.as_ref().is_none_or(|(time, _)| **time < *event.time);
        if is_newest && !event.writer.is_empty() {
            self.newest = Some((event.time.to_string(), event.owner()));
            self.is_emptied = false;
        }
        let partition = &mut self.partitions[record.partition];
        let (key, data) = (&*event.subject, event.data.get());
        match &*event.type_ {
            UPSERTED => {
                let Some(item) = item(data) else { return };
                partition.missing_tombstones.remove(key);
                partition.rows.insert(key.to_owned(), Upsert { item, epoch, is_live: true });
            }
            DELETED => {
                partition.rows.remove(key);
                partition.missing_tombstones.extend(tombstones.then(|| key.to_owned()));
            }
            SYNCED => {
                let Ok(synced) = serde_json::from_str::<Synced>(data) else { return };
                // The events of one step share their time.
                if self.newest.as_ref().is_some_and(|(time, _)| **time == *event.time) {
                    self.is_emptied = synced.count == 0 && synced.unknown.is_empty();
                }
                if self.epochs.len() > 1 {
                    let others = partition.rows.values_mut().filter(|row| row.epoch != epoch);
                    for row in others.filter(|row| row.is_live) {
                        let stored = row.item.stored();
                        row.is_live = synced.unknown.iter().any(|it| it.matches(&stored));
                    }
                }
                partition.synced = Some((epoch, synced.since.unwrap_or(record.offset)));
                partition.coverage = InventoryCoverage::parse(&synced.coverage);
            }
            _ => {}
        }
    }
}

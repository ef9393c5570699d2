//! What a change stream knows since it last compared, and how it notices that this is outdated.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use kollect_engine::{Owner, Row, RowPattern, Snapshot};

use super::broker::MAX_TAIL_MESSAGES;
use super::cloud_event::{DELETED, Entry, EventSource, Item};
use super::plan::Published;
use super::{Broker, Record, Retention, Stream};
use crate::coverage::InventoryCoverage;
use crate::streams::Result;

#[derive(Default)]
pub(super) struct Session {
    /// The stream at the last check. Every message before its offsets' ends is accounted for.
    pub stream: Stream,
    pub epoch: Arc<str>,
    /// The offset of the epoch's first event in each partition.
    pub since: Vec<Option<u64>>,
    began: Timestamp,
    /// Starts the ID of each event of this session.
    pub run: String,
    /// The number of messages made so far.
    pub serial: u64,
    /// The number of messages stored since the last check.
    pub unread: u64,
    /// What consumers were sent, but for the refused rows.
    pub snapshot: Snapshot,
    pub carried: Vec<Published>,
    /// The rows that were too large to send, by key.
    pub refused: BTreeMap<String, Row>,
    /// What the last `synced` events called unknown.
    pub last_unknown: Option<Vec<RowPattern>>,
    /// The coverage in the epoch's last `synced` events.
    pub coverage: InventoryCoverage,
    pub is_readable: bool,
    /// Some messages went unread, so the next comparison should read the stream back.
    pub has_skipped: bool,
    /// Consumers may hold something else than this session believes.
    pub has_drifted: bool,
}

impl Session {
    /// Continues an epoch, or starts one.
    pub fn new(
        stream: Stream,
        epoch: Option<(Arc<str>, Vec<Option<u64>>)>,
        is_readable: bool,
        now: Timestamp,
    ) -> Self {
        let (epoch, since) = epoch.unwrap_or_else(|| {
            let epoch = format!("{:013}-{:08x}", now.as_millisecond(), fastrand::u32(..));
            (epoch.into(), vec![None; stream.offsets.len()])
        });
        let run = format!("{:016x}", fastrand::u64(..));
        Self { stream, epoch, since, began: now, run, is_readable, ..Self::default() }
    }

    pub fn reads_back(&self) -> bool {
        self.is_readable && self.stream.retention == Retention::Permanent
    }

    /// What this session has sent or carried. With `is_kept`, its epoch goes on.
    pub fn published(&self, source: &EventSource, is_kept: bool) -> Vec<Published> {
        let was_sent = |row: &Row| {
            self.refused.is_empty() || !self.refused.contains_key(&source.key(&row.into()))
        };
        let sent = self.snapshot.rows().map(|row| (Item::Row(row.clone()), was_sent(row)));
        let carried =
            self.carried.iter().map(|published| (published.item.clone(), published.is_current));
        let published = |(item, was_sent)| Published { item, is_current: is_kept && was_sent };
        sent.chain(carried).map(published).collect()
    }

    /// The coverage of what consumers hold once the snapshot is sent, beside the `carried` items.
    pub fn coverage_of(&self, snapshot: &Snapshot, carried: &[Published]) -> InventoryCoverage {
        let carried =
            HashSet::<_>::from_iter(carried.iter().map(|it| it.item.stored().target_name));
        // They may also hold rows that the stream has lost or does not show.
        InventoryCoverage::of(snapshot, |target| !self.reads_back() || carried.contains(target))
            .refusing(self.refused.values().map(Row::target_name))
            .into_samples(snapshot, &self.coverage)
    }

    /// Describes the stream again, sets `has_drifted` if need be, and says who else wrote.
    pub async fn check_for_drift(
        &mut self,
        broker: &mut dyn Broker,
        source: &EventSource,
        now: Timestamp,
    ) -> Result<Option<Owner>> {
        if self.has_drifted {
            return Ok(None);
        }
        let Some(stream) = broker.describe(false).await? else {
            self.has_drifted = true;
            return Ok(None);
        };
        let earlier = std::mem::replace(&mut self.stream, stream);
        let unread = std::mem::take(&mut self.unread);
        let age = now.duration_since(self.began).unsigned_abs();
        match self.stream.retention {
            Retention::Unreadable => return Ok(None),
            Retention::Expiring(Some(max_age)) if age >= max_age / 2 => self.has_drifted = true,
            Retention::Expiring(_) | Retention::Permanent => {}
        }
        let pairs = earlier.offsets.iter().zip(&self.stream.offsets);
        let tail = Vec::from_iter(pairs.map(|(before, now)| before.end..now.end));
        let added: u64 = tail.iter().map(|tail| tail.end.saturating_sub(tail.start)).sum();
        self.has_drifted |= earlier.offsets.len() != self.stream.offsets.len()
            || tail.iter().any(|tail| tail.end < tail.start)
            || added < unread
            || self.has_lost_events(&self.stream);
        if self.has_drifted || added == unread || !self.is_readable {
            Ok(None)
        } else if added > unread + MAX_TAIL_MESSAGES {
            self.has_skipped = true;
            Ok(None)
        } else {
            self.read_tail(broker, source, &tail).await
        }
    }

    /// Whether a consumer that starts now would miss events of the epoch.
    pub fn has_lost_events(&self, stream: &Stream) -> bool {
        let lost = |(since, offsets): (&Option<u64>, &Range<u64>)| {
            since.is_some_and(|since| since < offsets.start)
        };
        self.since.iter().zip(&stream.offsets).any(lost)
    }

    /// Looks for events of this source from anyone else: a person, another cluster with the same
    /// label, or an earlier connection whose write landed late.
    async fn read_tail(
        &mut self,
        broker: &mut dyn Broker,
        source: &EventSource,
        tail: &[Range<u64>],
    ) -> Result<Option<Owner>> {
        let (mut own_keys, mut is_foreign, mut other_writer) = (HashSet::new(), false, None);
        let mut visit = |record: Record<'_>| match source.decode(&record) {
            Some(Entry::Event(event)) if event.id.starts_with(&self.run) => {
                own_keys.extend((event.type_ == DELETED).then(|| event.subject.into_owned()));
            }
            Some(Entry::Event(event)) => {
                is_foreign = true;
                if !event.writer.is_empty() {
                    other_writer = Some(event.owner());
                }
            }
            Some(Entry::Tombstone(key)) => is_foreign |= !own_keys.remove(key),
            None => {}
        };
        self.is_readable = broker.read(tail, &mut visit).await?;
        self.has_drifted = is_foreign;
        Ok(other_writer)
    }
}

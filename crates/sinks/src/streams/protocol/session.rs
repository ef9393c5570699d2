//! What a change stream knows since it last compared, and how it notices that this is outdated.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use kollect_engine::{Owner, Row, RowPattern, SinkError, Snapshot};

use super::broker::LONGEST_TAIL;
use super::cloud_event::{DELETED, Entry, Item, Source};
use super::plan::Held;
use super::{Broker, Keeping, Record, Stream};

pub(super) struct Session {
    /// As of the last look: every message before the offsets' ends is accounted for.
    pub stream: Stream,
    pub epoch: Arc<str>,
    /// The offset of the epoch's first event in each partition.
    pub since: Vec<Option<u64>>,
    began: Timestamp,
    /// Starts the ID of each event of this session.
    pub run: String,
    /// The number of messages made so far.
    pub serial: u64,
    /// The number of messages stored since the last look.
    pub unread: u64,
    /// What consumers were sent, but for the refused rows.
    pub snapshot: Snapshot,
    pub carried: Vec<Held>,
    /// By key.
    pub refused: BTreeMap<String, Row>,
    /// What the last `synced` events called unknown.
    pub announced: Option<Vec<RowPattern>>,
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
        Self {
            stream,
            epoch,
            since,
            began: now,
            run: format!("{:016x}", fastrand::u64(..)),
            serial: 0,
            unread: 0,
            snapshot: Snapshot::default(),
            carried: Vec::new(),
            refused: BTreeMap::new(),
            announced: None,
            is_readable,
            has_skipped: false,
            has_drifted: false,
        }
    }

    pub fn reads_back(&self) -> bool {
        self.is_readable && self.stream.keeping == Keeping::Lasting
    }

    /// What this session has sent or carried. With `is_kept`, its epoch goes on.
    pub fn held(&self, source: &Source, is_kept: bool) -> Vec<Held> {
        let was_sent = |row: &Row| {
            self.refused.is_empty() || !self.refused.contains_key(&source.key(&row.into()))
        };
        let sent = self.snapshot.rows().map(|row| (Item::Row(row.clone()), was_sent(row)));
        let carried = self.carried.iter().map(|held| (held.item.clone(), held.is_settled));
        let held = |(item, was_sent)| Held { item, is_settled: is_kept && was_sent };
        sent.chain(carried).map(held).collect()
    }

    /// Takes another look at the stream, notes whether it has drifted, and says who else wrote.
    pub async fn watch(
        &mut self,
        broker: &mut dyn Broker,
        source: &Source,
        now: Timestamp,
    ) -> Result<Option<Owner>, SinkError> {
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
        match self.stream.keeping {
            #[cfg(feature = "nats")]
            Keeping::Hidden => return Ok(None),
            Keeping::Expiring(Some(max_age)) if age >= max_age / 2 => self.has_drifted = true,
            Keeping::Expiring(_) | Keeping::Lasting => {}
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
        } else if added > unread + LONGEST_TAIL {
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
        source: &Source,
        tail: &[Range<u64>],
    ) -> Result<Option<Owner>, SinkError> {
        let (mut own_keys, mut is_foreign, mut rival) = (HashSet::new(), false, None);
        let mut visit = |record: Record<'_>| match source.decode(&record) {
            Some(Entry::Event(event)) if event.id.starts_with(&self.run) => {
                own_keys.extend((event.type_ == DELETED).then(|| event.subject.into_owned()));
            }
            Some(Entry::Event(event)) => {
                is_foreign = true;
                if !event.writer.is_empty() {
                    rival = Some(event.owner());
                }
            }
            Some(Entry::Tombstone(key)) => is_foreign |= !own_keys.remove(key),
            None => {}
        };
        self.is_readable = broker.read(tail, &mut visit).await?;
        self.has_drifted = is_foreign;
        Ok(rival)
    }
}

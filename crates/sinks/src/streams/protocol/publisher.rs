//! Turns a plan into events, and sends them in batches.

use std::collections::BTreeMap;

use kollect_engine::{Row, RowPattern, SinkError, Snapshot, Values};
use serde_json::{Value, json};

use super::broker::publish;
use super::cloud_event::{CONTENT_TYPE, DELETED, EventSource, Item, SYNCED, Synced, UPSERTED};
use super::plan::Plan;
use super::session::Session;
use super::{Broker, Message, Outcome};
use crate::coverage::InventoryCoverage;
use crate::streams::Result;

const BATCH_MESSAGES: usize = 2048;
const BATCH_BYTES: usize = 4 << 20;
/// The room for the coverage in a `synced` event that was too large at first.
const SHORT_COVERAGE_BYTES: usize = 2048;

/// Sends the events of one step.
pub(super) struct Publisher<'a> {
    pub broker: &'a mut dyn Broker,
    pub source: &'a EventSource,
    pub session: &'a mut Session,
    /// The encoded attributes that all its events have.
    pub shared: String,
}

impl Publisher<'_> {
    /// Sends deletes, tombstones and upserts, and returns the number of rows written. A row that is
    /// too large keeps its earlier value.
    pub async fn send(&mut self, plan: &Plan, tombstones: bool) -> Result<u64> {
        let delete = |it: &mut Self, item: &&Item| it.row_event(DELETED, item, &item.json());
        let too_large = self.send_each(&Vec::from_iter(&plan.deletes), delete).await?;
        let bare = |it: &mut Self, item: &&Item| it.row_event(DELETED, item, &item.bare_json());
        self.send_all(&too_large, bare).await?;
        if tombstones {
            let deleted = plan.deletes.iter().map(|item| self.source.key(&item.stored()));
            let keys = Vec::from_iter(deleted.chain(plan.tombstones.iter().cloned()));
            self.send_all(&keys, |it, key| it.message(key.clone(), None)).await?;
        }

        let upsert =
            |it: &mut Self, row: &Row| it.row_event(UPSERTED, &Item::Row(row.clone()), &row.json());
        let refused = self.send_each(&plan.upserts, upsert).await?;
        let written = plan.upserts.len() - refused.len();
        let key = |row: &Row| self.source.key(&row.into());
        self.session.refused.extend(refused.into_iter().map(|row| (key(&row), row)));
        Ok(written as u64)
    }

    /// Sends `synced` on every partition, unless the last ones said the same. All row events must
    /// have been stored by now, or consumers would drop rows that are still to come.
    pub async fn send_synced(
        &mut self,
        snapshot: &Snapshot,
        coverage: InventoryCoverage,
    ) -> Result<()> {
        let unknown = unknown(snapshot, &self.session.refused);
        if self.session.last_unknown.as_ref() == Some(&unknown)
            && self.session.coverage.has_the_state_of(&coverage)
        {
            return Ok(());
        }
        let synced = |unknown: Vec<RowPattern>, room: usize| {
            let coverage = Some(coverage.fit(room)).filter(|it| !it.is_unrecorded());
            let coverage: Value = json!(coverage);
            move |it: &mut Self, (partition, key): &(usize, String)| {
                let data = Synced {
                    count: snapshot.len(),
                    partition: *partition,
                    partitions: it.session.since.len(),
                    since: it.session.since[*partition],
                    unknown: unknown.clone(),
                    coverage: coverage.clone(),
                };
                let data = serde_json::to_string(&data).unwrap_or_default();
                it.message(key.clone(), Some((SYNCED, &data)))
            }
        };
        let room = self.session.stream.max_message_bytes / 2;
        let too_large = self.send_each(&self.synced_keys(), synced(unknown.clone(), room)).await?;
        let whole_target = |pattern: &RowPattern| RowPattern {
            target_name: pattern.target_name.clone(),
            ..RowPattern::default()
        };
        let mut coarse = Vec::from_iter(unknown.iter().map(whole_target));
        coarse.dedup();
        self.send_all(&too_large, synced(coarse, room.min(SHORT_COVERAGE_BYTES))).await?;
        (self.session.last_unknown, self.session.coverage) = (Some(unknown), coverage);
        Ok(())
    }

    /// A key for each partition, so that even these events go where their key says.
    fn synced_keys(&self) -> Vec<(usize, String)> {
        let (partitions, mut keys) = (self.session.since.len(), BTreeMap::new());
        for key in (0..).map(|number| self.source.synced_key(number)) {
            keys.entry(self.broker.partition_of(&key, partitions)).or_insert(key);
            if keys.len() == partitions {
                break;
            }
        }
        keys.into_iter().collect()
    }

    fn row_event(&mut self, type_: &str, item: &Item, data: &str) -> Message {
        self.message(self.source.key(&item.stored()), Some((type_, data)))
    }

    /// An event with this type and data, or a tombstone.
    fn message(&mut self, key: String, event: Option<(&str, &str)>) -> Message {
        self.session.serial += 1;
        let id = format!("{}-{}", self.session.run, self.session.serial);
        let value =
            event.map(|(type_, data)| self.source.encode(&id, type_, &key, &self.shared, data));
        Message {
            id,
            partition: self.broker.partition_of(&key, self.session.since.len()),
            key,
            content_type: value.is_some().then_some(CONTENT_TYPE),
            value: value.map(Into::into),
        }
    }

    /// Sends a message for each item, and fails if one is too large.
    async fn send_all<T: Clone>(
        &mut self,
        items: &[T],
        encode: impl Fn(&mut Self, &T) -> Message,
    ) -> Result<()> {
        if self.send_each(items, encode).await?.is_empty() {
            return Ok(());
        }
        Err(SinkError::terminal(format!(
            "{} refuses even an event without attributes as too large; raise its size limit",
            self.broker.location()
        )))
    }

    /// Sends a message for each item, in batches. Returns the items whose message is too large.
    async fn send_each<T: Clone>(
        &mut self,
        items: &[T],
        encode: impl Fn(&mut Self, &T) -> Message,
    ) -> Result<Vec<T>> {
        let (mut rest, mut too_large) = (items.iter(), Vec::new());
        loop {
            let (mut batch, mut messages, mut bytes) = (Vec::new(), Vec::new(), 0);
            while messages.len() < BATCH_MESSAGES
                && bytes < BATCH_BYTES
                && let Some(item) = rest.next()
            {
                let message = encode(self, item);
                if message.size() > self.session.stream.max_message_bytes {
                    too_large.push(item.clone());
                } else {
                    bytes += message.size();
                    batch.push((item, message.partition));
                    messages.push(message);
                }
            }
            if messages.is_empty() {
                return Ok(too_large);
            }
            let outcomes = publish(self.broker, &messages).await?;
            for ((item, partition), outcome) in batch.into_iter().zip(outcomes) {
                match outcome {
                    Outcome::TooLarge => too_large.push(item.clone()),
                    Outcome::Stored(offset) => {
                        let since = &mut self.session.since[partition];
                        *since = since.iter().copied().chain(offset).min();
                        self.session.unread += 1;
                    }
                }
            }
        }
    }
}

/// The rows that consumers must keep at `synced`: the unknown, and those that were too large.
fn unknown(snapshot: &Snapshot, refused: &BTreeMap<String, Row>) -> Vec<RowPattern> {
    let mut uids = BTreeMap::<_, Vec<_>>::new();
    for row in refused.values() {
        uids.entry(row.target_name()).or_default().push(row.object().uid().to_owned());
    }
    let pattern =
        |(target, uids)| RowPattern { uid: Some(Values::In(uids)), ..RowPattern::target(target) };
    snapshot.unknown_patterns().into_iter().chain(uids.into_iter().map(pattern)).collect()
}

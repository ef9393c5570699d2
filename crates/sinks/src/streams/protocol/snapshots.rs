//! Mode `Snapshot`: each export is the whole inventory, in as many messages as it needs.

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_api::API_VERSION;
use kollect_engine::{
    Change, Check, Destination, Envelope, Export, Part, Receipt, Row, Sink, SinkError, Snapshot,
    Step,
};

use super::broker::publish;
use super::{Broker, Message, Outcome, Stream, quoted, too_large};
use crate::blocking::blocking;
use crate::coverage::InventoryCoverage;
use crate::parts::{Piece, room_for_coverage, split, widest};
use crate::streams::Result;

/// Room for the text that numbers a part in its key.
const PART_KEY_BYTES: usize = 32;
/// The size below which a refused message is an error, and is not split further.
const SMALLEST_MESSAGE_BYTES: usize = 2048;

pub(super) struct SnapshotStream {
    pub broker: Box<dyn Broker>,
    pub destination: Destination,
    pub base_receipt: Receipt,
}

#[async_trait]
impl Sink for SnapshotStream {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt> {
        let stream = Stream::required(&mut *self.broker).await?;
        // A consumer keeps the rows that it has of a target that is not known in full.
        let coverage = InventoryCoverage::of(export.snapshot, |_| true);
        let refused =
            self.send(stream, export.snapshot, coverage, export.generation, export.now).await?;
        let (written, deleted) = match export.step {
            Step::Changes(changes) => {
                let gone = changes.iter().filter(|it| matches!(it, Change::Removed(_))).count();
                (changes.len() - gone, gone)
            }
            Step::Compare | Step::Resend => (export.snapshot.len() - refused.len(), 0),
        };
        let (written, deleted) = (written as u64, deleted as u64);
        Ok(Receipt { written, deleted, refused, ..self.base_receipt.clone() })
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check> {
        Ok(Check::Drifted)
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt> {
        if let Some(stream) = self.broker.describe(false).await? {
            self.send(stream, &Snapshot::default(), InventoryCoverage::default(), 0, now).await?;
        }
        Ok(self.base_receipt.clone())
    }
}

impl SnapshotStream {
    /// Sends the snapshot, in smaller parts whenever one is refused. Returns the rows that fit in
    /// none.
    async fn send(
        &mut self,
        mut stream: Stream,
        snapshot: &Snapshot,
        coverage: InventoryCoverage,
        generation: i64,
        mut now: Timestamp,
    ) -> Result<Vec<String>> {
        'batch: loop {
            let mut batch = Batch {
                destination: self.destination.clone(),
                incomplete: Vec::new(),
                coverage: coverage.clone(),
                generation,
                now,
            };
            let (rows, limit) = (snapshot.clone(), stream.max_message_bytes);
            let (batch, (pieces, refused)) =
                blocking(move || batch.split(&rows, limit).map(|split| (batch, split))).await?;
            for piece in pieces {
                let key = batch.key(piece.part, stream.is_compacted);
                let message = Message {
                    id: format!("{:032x}", fastrand::u128(..)),
                    partition: self.broker.partition_of(&key, stream.offsets.len()),
                    key,
                    value: Some(batch.value(&piece)?.into()),
                    content_type: None,
                };
                let size = message.size();
                if publish(&mut *self.broker, &[message]).await? == [Outcome::TooLarge] {
                    if size < SMALLEST_MESSAGE_BYTES {
                        return Err(SinkError::terminal(format!(
                            "{} refuses a message of {size} bytes; raise its size limit",
                            self.base_receipt.location
                        )));
                    }
                    // The broker did not tell its limit. A new timestamp keeps the smaller parts
                    // apart from those that were already sent.
                    stream.max_message_bytes = size / 2;
                    now += jiff::SignedDuration::from_micros(1);
                    continue 'batch;
                }
            }
            return Ok(refused);
        }
    }
}

/// What the messages of one export have in common.
struct Batch {
    destination: Destination,
    incomplete: Vec<String>,
    coverage: InventoryCoverage,
    generation: i64,
    now: Timestamp,
}

impl Batch {
    /// Leaves out the rows that fit in no message, and gives their targets a gap.
    fn split(
        &mut self,
        snapshot: &Snapshot,
        max_message_bytes: usize,
    ) -> Result<(Vec<Piece>, Vec<String>)> {
        let around = self.head().len() + 1 + self.key(None, true).len() + PART_KEY_BYTES;
        let room = max_message_bytes.saturating_sub(around) as u64;
        let limit = self.destination.max_part_bytes.map_or(room, |most| most.min(room));

        let targets = Vec::from_iter(snapshot.targets.keys().cloned());
        let all_incomplete = Envelope { incomplete: &targets, ..self.envelope(None) };
        let widest = widest(all_incomplete, snapshot.len() + 1).size(1, 2);
        let (rows, left_out): (Vec<Row>, Vec<Row>) =
            snapshot.rows().cloned().partition(|row| widest + row.json_len() as u64 <= limit);
        let coverage = self.coverage.clone().refusing(left_out.iter().map(Row::target_name));
        self.incomplete = coverage.incomplete();
        self.coverage = coverage.fit(room_for_coverage(self.envelope(None), rows.len(), limit));
        let pieces = split(rows, self.envelope(None), Some(limit))?;
        Ok((pieces, left_out.iter().map(too_large).collect()))
    }

    /// A message's key. On a compacted topic it keeps inventories and parts from erasing each
    /// other.
    fn key(&self, part: Option<Part>, is_compacted: bool) -> String {
        let Destination { cluster, inventory_namespace, inventory_name, .. } = &self.destination;
        let key = format!("{cluster}/{inventory_namespace}");
        match part {
            _ if !is_compacted => key,
            Some(Part { index, .. }) if index > 1 => format!("{key}/{inventory_name}/{index}"),
            _ => format!("{key}/{inventory_name}"),
        }
    }

    fn value(&self, piece: &Piece) -> Result<Vec<u8>> {
        let mut value = self.head().into_bytes();
        let written = self.envelope(piece.part).write(piece.rows.iter(), &mut value);
        written.map_err(|error| SinkError::transient(format!("cannot encode: {error}")))?;
        value.push(b'}');
        Ok(value)
    }

    fn head(&self) -> String {
        let Destination { cluster, inventory_namespace, inventory_name, .. } = &self.destination;
        format!(
            r#"{{"schemaVersion":"{API_VERSION}","timestamp":"{}","cluster":{},"namespace":{},"inventory":{},"payload":"#,
            self.now,
            quoted(cluster),
            quoted(inventory_namespace),
            quoted(inventory_name),
        )
    }

    fn envelope(&self, part: Option<Part>) -> Envelope<'_> {
        Envelope {
            generation: self.generation,
            part,
            exported_at: self.now,
            cluster: &self.destination.cluster,
            incomplete: &self.incomplete,
            coverage: Some(&self.coverage),
        }
    }
}

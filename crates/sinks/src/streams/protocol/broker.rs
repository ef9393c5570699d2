//! What Kafka and NATS each implement, and the messages that go through it.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use kollect_engine::SinkError;
use tracing::debug;

use crate::streams::Result;

/// How many messages are read at most to look for other writers.
pub(super) const MAX_TAIL_MESSAGES: u64 = 10_000;

/// One topic, or one subject of a stream. It connects when it is first used, and dropping it
/// abandons whatever it has not sent yet.
#[async_trait]
pub(crate) trait Broker: Send + Sync {
    /// Where the messages go, for people.
    fn location(&self) -> String;

    /// Whether a missing destination may be created.
    fn may_create(&self) -> bool {
        false
    }

    /// The destination's offsets and limits, or `None` if it does not exist and was not created.
    async fn describe(&mut self, create: bool) -> Result<Option<Stream>>;

    /// The error for a destination that does not exist.
    fn missing(&self) -> SinkError;

    /// Which of so many partitions a key belongs in.
    fn partition_of(&self, key: &str, partitions: usize) -> usize;

    /// Sends the messages together, and returns when each has an outcome. After an error any of
    /// them may have been stored.
    async fn publish(&mut self, messages: &[Message]) -> Result<Vec<Outcome>>;

    /// Visits the records at these offsets of each partition, in the partition's order. Returns
    /// false if reading is not permitted.
    async fn read(&mut self, offsets: &[Range<u64>], visit: Visitor<'_>) -> Result<bool>;
}

/// Calls [`Broker::publish`], and logs it.
pub(super) async fn publish(broker: &mut dyn Broker, messages: &[Message]) -> Result<Vec<Outcome>> {
    debug!(to = broker.location(), messages = messages.len(), "publishing");
    let outcomes = broker.publish(messages).await?;
    debug!(stored = outcomes.iter().filter(|it| **it != Outcome::TooLarge).count(), "acknowledged");
    Ok(outcomes)
}

pub(crate) type Visitor<'a> = &'a mut (dyn FnMut(Record<'_>) + Send);

/// A destination at one moment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stream {
    /// The offsets that each partition holds. The first message ever has 0. Never empty.
    pub offsets: Vec<Range<u64>>,
    pub retention: Retention,
    /// Whether a message erases earlier ones with its key.
    pub is_compacted: bool,
    /// The room for a message's key and value together.
    pub max_message_bytes: usize,
}

/// What becomes of old messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Retention {
    /// The last message of each key stays.
    Permanent,
    /// They expire: at this age, if it is known, or when room runs out.
    Expiring(Option<Duration>),
    /// The offsets say nothing, and the stream must not be read: reading consumes messages, or
    /// the stream may not be looked at.
    #[default]
    Unreadable,
}

/// A message to send.
pub(crate) struct Message {
    /// Unique to this message, whatever its content.
    pub id: String,
    pub key: String,
    pub partition: usize,
    /// `None` is a tombstone.
    pub value: Option<Bytes>,
    pub content_type: Option<&'static str>,
}

impl Message {
    pub fn size(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, Bytes::len)
    }
}

/// What became of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// It is stored, at this offset if the broker said so.
    Stored(Option<u64>),
    TooLarge,
}

/// A message that was read.
pub(crate) struct Record<'a> {
    pub partition: usize,
    pub offset: u64,
    /// Absent where messages have no keys.
    pub key: Option<&'a [u8]>,
    /// `None` is a tombstone.
    pub value: Option<&'a [u8]>,
}

impl Stream {
    /// Describes the destination, creating it if the backend may.
    pub(super) async fn required(broker: &mut dyn Broker) -> Result<Self> {
        broker.describe(broker.may_create()).await?.ok_or_else(|| broker.missing())
    }

    /// The stream without all but its newest messages.
    pub(super) fn tail(&self) -> Self {
        let length = MAX_TAIL_MESSAGES.div_ceil(self.offsets.len() as u64);
        let tail = |all: &Range<u64>| all.start.max(all.end.saturating_sub(length))..all.end;
        Self { offsets: self.offsets.iter().map(tail).collect(), ..*self }
    }
}

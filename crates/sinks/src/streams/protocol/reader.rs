//! What a consumer that starts now would hold.

use async_trait::async_trait;
use kollect_engine::{Destination, Holder, Key, SinkError, Snapshot};

use super::cloud_event::{Item, Source};
use super::replay::Replay;
use super::{Broker, Keeping};
use crate::{Fidelity, Held, Reader, Reading, Visitor};

pub(crate) fn reader(destination: &Destination, broker: Box<dyn Broker>) -> Box<dyn Reader> {
    Box::new(StreamReader { source: Source::of(destination), broker })
}

struct StreamReader {
    source: Source,
    broker: Box<dyn Broker>,
}

#[async_trait]
impl Reader for StreamReader {
    async fn read(
        &mut self,
        expected: &Snapshot,
        mut visit: Visitor,
    ) -> Result<Reading, SinkError> {
        let location = self.broker.location();
        let Some(stream) = self.broker.describe(false).await? else {
            return Ok(Reading { location, ..Reading::default() });
        };
        let unreadable = |cause| SinkError::terminal(format!("{location} {cause}"));
        let is_lasting = match stream.keeping {
            Keeping::Lasting => true,
            Keeping::Expiring(_) => false,
            #[cfg(feature = "nats")]
            Keeping::Hidden => return Err(unreadable("is hidden, or reading it would consume it")),
        };
        let replay =
            Replay::read(&mut *self.broker, &stream, &self.source, expected, false).await?;
        let replay = replay.ok_or_else(|| unreadable("may not be read with these credentials"))?;
        let has_lost_events = stream.offsets.iter().any(|offsets| offsets.start > 0);
        if !is_lasting && has_lost_events && replay.whole_epoch(&stream).is_none() {
            return Err(unreadable("has dropped events that earlier consumers may have read"));
        }
        for item in replay.live_items() {
            visit(match item {
                Item::Row(row) => Held::Row(row.clone(), Fidelity::Exact),
                other => {
                    let key = other.stored();
                    let key = kollect_engine::RowKey { target_name: key.target_name, uid: key.uid };
                    Held::keyed(key, other.json(), Fidelity::Exact)
                }
            });
        }
        Ok(Reading::of(replay.last_writer(), location))
    }

    /// Only the newest messages are read.
    async fn holder(&mut self) -> Result<Holder, SinkError> {
        let Some(stream) = self.broker.describe(false).await? else { return Ok(Holder::Nobody) };
        #[cfg(feature = "nats")]
        if stream.keeping == Keeping::Hidden {
            return Ok(Holder::Nobody);
        }
        let (tail, nothing) = (stream.tail(), Snapshot::default());
        let replay = Replay::read(&mut *self.broker, &tail, &self.source, &nothing, false).await?;
        Ok(replay.map(|replay| replay.last_writer().0).unwrap_or_default())
    }

    /// A stream has no index of them, and a subject may be one inventory's alone.
    async fn inventories(&mut self) -> Result<Vec<Key>, SinkError> {
        Ok(Vec::new())
    }
}

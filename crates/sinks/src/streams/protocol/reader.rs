//! Reads a change stream back as the rows that a consumer starting now would hold.

use async_trait::async_trait;
use kollect_engine::{
    Gap, Holder, Key, RowKey, SinkError, Snapshot, SourceCoverage, StoredRow, reason,
};

use super::cloud_event::{EventSource, Item};
use super::replay::Replay;
use super::{Broker, Retention};
use crate::coverage::Sources;
use crate::streams::Result;
use crate::{Fidelity, Held, Reader, Reading, Visitor};

const HIDDEN: &str = "is hidden, or reading it would consume it";
const FORBIDDEN: &str = "may not be read with these credentials";
const LACKS_EVENTS: &str =
    "the stream has dropped some of its rows, or has yet to get them; a running writer sends them";

pub(super) struct StreamReader {
    pub source: EventSource,
    pub broker: Box<dyn Broker>,
    /// The broker of all clusters and inventories.
    pub shared: Box<dyn Broker>,
}

#[async_trait]
impl Reader for StreamReader {
    async fn read(&mut self, expected: &Snapshot, mut visit: Visitor) -> Result<Reading> {
        let location = self.broker.location();
        let Some(stream) = self.broker.describe(false).await? else {
            return Ok(Reading { location, ..Reading::default() });
        };
        let unreadable = |cause| SinkError::terminal(format!("{location} {cause}"));
        if stream.retention == Retention::Unreadable {
            return Err(unreadable(HIDDEN));
        }
        let replay =
            Replay::read(&mut *self.broker, &stream, &self.source, expected, false).await?;
        let replay = replay.ok_or_else(|| unreadable(FORBIDDEN))?;
        if replay.has_lost_events(&stream) {
            return Err(unreadable("has dropped events that earlier consumers may have read"));
        }
        for item in replay.live_items() {
            visit(match item {
                Item::Row(row) => Held::Row(row.clone(), Fidelity::Exact),
                other => {
                    let StoredRow { target_name, uid, .. } = other.stored();
                    Held::keyed(RowKey { target_name, uid }, &other.json(), Fidelity::Exact)
                }
            });
        }
        Ok(Reading::of(replay.last_writer(), location))
    }

    /// Who wrote last, by the newest messages alone.
    async fn holder(&mut self) -> Result<Holder> {
        let stream = self.broker.describe(false).await?;
        let Some(stream) = stream.filter(|it| it.retention != Retention::Unreadable) else {
            return Ok(Holder::Nobody);
        };
        let (tail, nothing) = (stream.tail(), Snapshot::default());
        let replay = Replay::read(&mut *self.broker, &tail, &self.source, &nothing, false).await?;
        Ok(replay.map(|replay| replay.last_writer().0).unwrap_or_default())
    }

    /// Gives none: a stream has no index of inventories, and a subject may be one inventory's
    /// alone.
    async fn inventories(&mut self) -> Result<Vec<Key>> {
        Ok(Vec::new())
    }

    async fn coverage(&mut self) -> Result<Vec<SourceCoverage>> {
        let Some(stream) = self.shared.describe(false).await? else { return Ok(Vec::new()) };
        let location = self.shared.location();
        let unreadable = |cause| SinkError::terminal(format!("{location} {cause}"));
        if stream.retention == Retention::Unreadable {
            return Err(unreadable(HIDDEN));
        }
        let replays = Replay::read_all(&mut *self.shared, &stream).await?;
        let mut sources = Sources::default();
        for ((cluster, inventory), replay) in replays.ok_or_else(|| unreadable(FORBIDDEN))? {
            let mut coverage = replay.coverage();
            replay.live_items().for_each(|item| coverage.note_target(item.stored().target_name));
            if replay.has_lost_events(&stream) || replay.awaits_synced() {
                let gap = Gap::new(reason::PARTIAL, LACKS_EVENTS);
                coverage.values_mut().for_each(|it| it.add_gap(gap.clone()));
            }
            // With neither rows nor coverage, the inventory was retracted.
            if !coverage.is_unrecorded() {
                sources.add(&cluster, &inventory, &coverage);
            }
        }
        Ok(sources.finish())
    }
}

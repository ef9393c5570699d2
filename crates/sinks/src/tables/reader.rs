//! Reads any database's rows back.

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Holder, Key, SinkError, Snapshot, SourceCoverage};

use super::store::{Found, Purpose, Session, Statements, TableStore};
use super::takeover::Scope;
use crate::reader::{Held, LastWriter, Reader, Reading, Visitor};

/// Makes a [`Reader`] of a store and, if that speaks SQL, a [`Database`](crate::Database).
pub(crate) struct TableReader<S>(pub S);

#[async_trait]
impl<S: TableStore> Reader for TableReader<S> {
    async fn read(&mut self, _: &Snapshot, mut visit: Visitor) -> Result<Reading, SinkError> {
        let running = self.0.run(Purpose::Read, Timestamp::now(), move |session| {
            Box::pin(async move {
                if session.begin().await? == Found::Missing {
                    return Ok((LastWriter::default(), false));
                }
                let mut has_rows = false;
                session
                    .scan(Scope::Own, &mut |item| {
                        has_rows = true;
                        visit(Held::keyed(item.key, item.payload, S::Session::FIDELITY));
                    })
                    .await?;
                Ok((session.last_writer().await?, has_rows))
            })
        });
        let (last_writer, has_rows) = running.await?;
        let mut reading = Reading::of(last_writer, self.0.location());
        reading.is_labelled |= has_rows;
        Ok(reading)
    }

    /// Counts the Go operator's parts as rows, since an export would.
    async fn holder(&mut self) -> Result<Holder, SinkError> {
        let running = self.0.run(Purpose::Read, Timestamp::now(), |session| {
            Box::pin(async {
                let has_table = session.begin().await? != Found::Missing;
                let (holder, _) = session.last_writer().await?;
                let is_unrecorded = holder == Holder::Nobody
                    && has_table
                    && session.has_rows(Scope::WithParts).await? == Some(true);
                Ok(if is_unrecorded { Holder::Unrecorded } else { holder })
            })
        });
        running.await
    }

    async fn coverage(&mut self) -> Result<Vec<SourceCoverage>, SinkError> {
        let running = self.0.run(Purpose::Read, Timestamp::now(), |session| {
            Box::pin(async {
                session.begin().await?;
                session.require_tables()?;
                session.coverage().await
            })
        });
        running.await
    }

    async fn inventories(&mut self) -> Result<Vec<Key>, SinkError> {
        let running = self.0.run(Purpose::Read, Timestamp::now(), |session| {
            Box::pin(async {
                session.begin().await?;
                session.require_tables()?;
                session.inventories().await
            })
        });
        running.await
    }
}

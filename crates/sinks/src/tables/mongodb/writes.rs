//! Carries out a plan with the `update` and `delete` commands.
//!
//! The driver's own bulk write needs MongoDB 8.0.

use jiff::Timestamp;
use kollect_engine::{RowKey, SinkError};
use mongodb::bson::raw::cstr;
use mongodb::bson::{
    DateTime, Document, RawArrayBuf, RawDocumentBuf, rawdoc, serialize_to_raw_document_buf,
};
use mongodb::options::{Acknowledgment, WriteConcern};

use super::error::{by_code, refusal};
use super::payload;
use super::store::MongoSession;
use crate::tables::plan::{Outcome, Plan, Write};
use crate::tables::store::Result;

/// The largest document. A command may be 16 KiB larger, which leaves room for its filter.
const MAX_DOCUMENT_BYTES: usize = (16 << 20) - 64;
const BATCH_BYTES: usize = 8 << 20;
const BATCH_STATEMENTS: usize = 1000;

#[derive(Clone, Copy)]
pub(super) enum Verb {
    Update,
    Delete,
}

/// What one command did.
pub(super) struct Reply {
    affected: u64,
    /// The place of each refused statement, and the cause.
    refused: Vec<(usize, &'static str)>,
}

impl Reply {
    /// The number of documents affected, for a command that must succeed as a whole.
    pub fn complete(self) -> Result<u64, SinkError> {
        match self.refused.first() {
            Some((_, cause)) => Err(SinkError::transient(format!("a write failed: {cause}"))),
            None => Ok(self.affected),
        }
    }
}

impl MongoSession {
    pub async fn write_documents(&self, plan: &Plan<'_>) -> Result<Outcome> {
        let is_delete = |write: &Write<'_>| matches!(write, Write::Delete(_));
        let mut outcome = Outcome::default();
        for writes in plan.writes.chunk_by(|left, right| is_delete(left) == is_delete(right)) {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            for write in writes {
                match self.statement(write) {
                    _ if write.part_name().is_some() && outcome.has_refused(write) => {}
                    Err(cause) => outcome.refuse(write, cause)?,
                    Ok(statement) => {
                        let size = statement.as_bytes().len();
                        if batch.len() == BATCH_STATEMENTS || bytes + size > BATCH_BYTES {
                            self.write_batch(batch, &mut outcome).await?;
                            (batch, bytes) = (Vec::new(), 0);
                        }
                        batch.push((write, statement));
                        bytes += size;
                    }
                }
            }
            self.write_batch(batch, &mut outcome).await?;
        }
        Ok(outcome)
    }

    /// Sends deletes, or updates, as one command.
    async fn write_batch(
        &self,
        batch: Vec<(&Write<'_>, RawDocumentBuf)>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (writes, statements): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let Some(first) = writes.first() else { return Ok(()) };
        let verb = if matches!(first, Write::Delete(_)) { Verb::Delete } else { Verb::Update };
        let reply = self.send(verb, &self.store.settings.tables.items, &statements).await?;
        outcome.count(first, reply.affected);
        for (place, cause) in reply.refused {
            writes.get(place).map_or(Ok(()), |write| outcome.refuse(write, cause))?;
        }
        Ok(())
    }

    /// An entry of a command's `updates` or `deletes`, or why the row cannot be stored.
    fn statement(&self, write: &Write<'_>) -> Result<RawDocumentBuf, &'static str> {
        let (settings, RowKey { target_name, uid }) = (&self.store.settings, write.key());
        let (destination, now) = (&settings.destination, self.now);
        let key = rawdoc! {
            "inventory_namespace": destination.inventory_namespace.as_str(),
            "inventory_name": write.part_name().unwrap_or(&destination.inventory_name),
            "target_name": target_name,
            "source_uid": uid,
            "cluster": destination.cluster.as_str(),
        };
        let row = match write {
            Write::Delete(_) => return Ok(rawdoc! { "q": key, "limit": 0 }),
            Write::Touch(_) => {
                return Ok(rawdoc! { "q": key, "u": { "$set": { "exported_at": date(now) } } });
            }
            Write::Add(row) | Write::Update(row) => row,
        };
        let mut document = key.clone();
        document.append(cstr!("resource_namespace"), settings.resource_namespace(row));
        document.append(cstr!("payload"), payload::encode(row)?);
        document.append(cstr!("exported_at"), date(now));
        if document.as_bytes().len() > MAX_DOCUMENT_BYTES {
            return Err("it is larger than a document's 16 MiB");
        }
        Ok(rawdoc! { "q": key, "u": document, "upsert": true })
    }

    /// Sends a command. It is unordered, so that a refused statement stops no other.
    pub async fn send(
        &self,
        verb: Verb,
        collection: &str,
        statements: &[RawDocumentBuf],
    ) -> Result<Reply> {
        let statements: RawArrayBuf = statements.iter().collect();
        let mut command = match verb {
            Verb::Update => rawdoc! { "update": collection, "updates": statements },
            Verb::Delete => rawdoc! { "delete": collection, "deletes": statements },
        };
        // Before MongoDB 5.0, the default was a write that a failover can undo.
        let mut concern: WriteConcern = self.database.write_concern().cloned().unwrap_or_default();
        concern.w.get_or_insert(Acknowledgment::Majority);
        command.append(cstr!("writeConcern"), serialize_to_raw_document_buf(&concern)?);
        command.append(cstr!("ordered"), false);
        let answer = self.database.run_raw_command(command).await?;

        let failed = |error: &Document| {
            let code = error.get_i32("code").unwrap_or_default();
            by_code("MongoDB", code, error.get_str("codeName").unwrap_or_default())
        };
        if let Ok(error) = answer.get_document("writeConcernError") {
            return Err(failed(error).into());
        }
        let mut refused = Vec::new();
        for error in answer.get_array("writeErrors").into_iter().flatten() {
            let Some(error) = error.as_document() else { continue };
            let cause = refusal(error.get_i32("code")?).ok_or_else(|| failed(error))?;
            refused.push((error.get_i32("index")? as usize, cause));
        }
        let affected = answer.get_i32("n").map(i64::from).or_else(|_| answer.get_i64("n"))?;
        Ok(Reply { affected: affected.unsigned_abs(), refused })
    }
}

pub(super) fn date(time: Timestamp) -> DateTime {
    DateTime::from_millis(time.as_millisecond())
}

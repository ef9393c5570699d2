//! Carries out a plan with the `update` and `delete` commands.
//!
//! The driver's own bulk write needs MongoDB 8.0.

use std::collections::HashSet;

use jiff::Timestamp;
use kollect_engine::SinkError;
use mongodb::bson::raw::cstr;
use mongodb::bson::{
    DateTime, Document, RawArrayBuf, RawDocumentBuf, doc, rawdoc, serialize_to_raw_document_buf,
};
use mongodb::options::{Acknowledgment, WriteConcern};

use super::error::{Failure, by_code, refusal};
use super::payload;
use super::store::Store;
use crate::tables::sql::{Outcome, Plan, Write, resource_namespace};

/// A command may be 16 KiB larger than a document, which leaves room for one document's filter.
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
    pub fn unrefused(self) -> Result<u64, SinkError> {
        match self.refused.first() {
            Some((_, cause)) => Err(SinkError::transient(format!("a write failed: {cause}"))),
            None => Ok(self.affected),
        }
    }
}

/// The keys of refused writes.
type Refused<'p> = HashSet<(&'p str, &'p str)>;

impl Store<'_> {
    pub async fn apply(&self, plan: &Plan<'_>, now: Timestamp) -> Result<Outcome, Failure> {
        let (mut deletes, mut updates, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for write in &plan.writes {
            match write {
                Write::Delete(removal) if removal.part_name.is_some() => parts.push(write),
                Write::Delete(_) => deletes.push(write),
                _ => updates.push(write),
            }
        }
        let mut outcome = Outcome::default();
        self.apply_all(Verb::Delete, &deletes, now, &mut outcome).await?;
        let refused = self.apply_all(Verb::Update, &updates, now, &mut outcome).await?;
        // A part's row goes only once it is stored under the inventory's own name.
        parts.retain(|write| !refused.contains(&write.key()));
        self.apply_all(Verb::Delete, &parts, now, &mut outcome).await?;
        Ok(outcome)
    }

    async fn apply_all<'p>(
        &self,
        verb: Verb,
        writes: &[&'p Write<'_>],
        now: Timestamp,
        outcome: &mut Outcome,
    ) -> Result<Refused<'p>, Failure> {
        let (mut batch, mut statements, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut refused = Refused::new();
        for place in 0..=writes.len() {
            let next = writes.get(place).map(|write| (*write, self.statement(write, now)));
            let is_full = match &next {
                Some((_, Ok(statement))) => {
                    batch.len() == BATCH_STATEMENTS
                        || bytes + statement.as_bytes().len() > BATCH_BYTES
                }
                Some((_, Err(_))) => false,
                None => true,
            };
            let mut refusals: Vec<(&Write<'_>, _)> = Vec::new();
            if is_full && let Some(&first) = batch.first() {
                let reply = self.send(verb, &self.settings.table.tables.items, &statements).await?;
                outcome.count(first, reply.affected);
                let of_batch = |&(at, cause): &(usize, _)| Some((*batch.get(at)?, cause));
                refusals.extend(reply.refused.iter().filter_map(of_batch));
                (batch, statements, bytes) = (Vec::new(), Vec::new(), 0);
            }
            match next {
                Some((write, Ok(statement))) => {
                    bytes += statement.as_bytes().len();
                    batch.push(write);
                    statements.push(statement);
                }
                Some((write, Err(cause))) => refusals.push((write, cause)),
                None => {}
            }
            for (write, cause) in refusals {
                outcome.refuse(write, cause)?;
                refused.insert(write.key());
            }
        }
        Ok(refused)
    }

    /// An entry of a command's `updates` or `deletes`, or why the row cannot be stored.
    fn statement(&self, write: &Write<'_>, now: Timestamp) -> Result<RawDocumentBuf, &'static str> {
        let (destination, (target_name, uid)) = (&self.settings.table.destination, write.key());
        let key = rawdoc! {
            "inventory_namespace": destination.inventory_namespace.as_str(),
            "inventory_name": write.group().1.unwrap_or(&destination.inventory_name),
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
        document.append(cstr!("resource_namespace"), resource_namespace(row, destination));
        document.append(cstr!("payload"), payload::encode(row)?);
        document.append(cstr!("exported_at"), date(now));
        if document.as_bytes().len() > MAX_DOCUMENT_BYTES {
            return Err("it is larger than a document's 16 MiB");
        }
        Ok(rawdoc! { "q": key, "u": document, "upsert": true })
    }

    /// Returns the number of documents deleted.
    pub async fn delete_all(&self, collection: &str, filter: Document) -> Result<u64, Failure> {
        let statement = RawDocumentBuf::try_from(doc! { "q": filter, "limit": 0 })?;
        Ok(self.send(Verb::Delete, collection, &[statement]).await?.unrefused()?)
    }

    /// Unordered, so that a refused statement stops no other.
    pub async fn send(
        &self,
        verb: Verb,
        collection: &str,
        statements: &[RawDocumentBuf],
    ) -> Result<Reply, Failure> {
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

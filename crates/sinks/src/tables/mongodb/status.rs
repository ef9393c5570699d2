//! The status collection: who writes the rows, and how fresh they are.

use jiff::Timestamp;
use kollect_engine::{Holder, Owner, Snapshot};
use mongodb::bson::{DateTime, Document, RawDocumentBuf, doc};

use super::error::{Failure, UNAUTHORIZED};
use super::store::Store;
use super::writes::{Verb, date};
use crate::reader::LastWriter;
use crate::tables::sql::{RowCounts, status_rows};

impl Store<'_> {
    /// Rows without a record matter only to a sink that has not written yet.
    pub async fn last_writer(&self, has_written: bool) -> Result<LastWriter, Failure> {
        let status = self.database.collection::<Document>(&self.settings.table.tables.status);
        let newest = status.find_one(self.scope()).sort(doc! { "checked_at": -1, "writer": 1 });
        if let Some(record) = if_allowed(newest.await.map_err(Failure::from))?.flatten() {
            let [writer, source, process] = ["writer", "source", "process"]
                .map(|field| record.get_str(field).unwrap_or_default().to_owned());
            let seen = record.get_datetime("checked_at").ok();
            let seen = seen.and_then(|at| Timestamp::from_millisecond(at.timestamp_millis()).ok());
            return Ok((Holder::Recorded(Owner { writer, source, process }), seen));
        }
        let has_rows = has_written || self.has_rows().await?;
        Ok((if has_rows { Holder::Unrecorded } else { Holder::Nobody }, None))
    }

    /// Writes a document per target, and says whether the user was allowed to.
    pub async fn report(
        &self,
        owner: &Owner,
        snapshot: &Snapshot,
        counts: &RowCounts,
        now: Timestamp,
    ) -> Result<bool, Failure> {
        let (table, rows) = (&self.settings.table, status_rows(snapshot, counts));
        let writer = &owner.writer;
        let mut updates = Vec::new();
        for row in &rows {
            let mut key = self.scope();
            key.insert("target_name", row.target_name);
            let mut fields = key.clone();
            fields.extend(doc! {
                "writer": writer,
                "source": &owner.source,
                "process": &owner.process,
                "row_count": row.row_count,
                "state": row.state,
                "checked_at": date(now),
                "check_interval_seconds": table.destination.check_interval.as_secs_f64(),
            });
            let update = match row.last_contact {
                Some(time) => {
                    fields.insert("last_contact", date(time));
                    doc! { "$set": fields }
                }
                None => {
                    doc! { "$set": fields, "$setOnInsert": { "last_contact": None::<DateTime> } }
                }
            };
            // With the key as `_id`, the collection needs no index of its own.
            let statement = doc! { "q": { "_id": key }, "u": update, "upsert": true };
            updates.push(RawDocumentBuf::try_from(statement)?);
        }

        let mut stale = self.scope();
        let names: Vec<_> = rows.iter().map(|row| row.target_name).collect();
        stale.insert("target_name", doc! { "$nin": names });
        if snapshot.other_targets_unknown {
            stale.insert(
                "$or",
                vec![doc! { "target_name": "" }, doc! { "writer": { "$ne": writer } }],
            );
        }
        let writing = async {
            self.send(Verb::Update, &table.tables.status, &updates).await?.unrefused()?;
            self.delete_all(&table.tables.status, stale).await
        };
        Ok(if_allowed(writing.await)?.is_some())
    }

    pub async fn clear_status(&self) -> Result<(), Failure> {
        let status = &self.settings.table.tables.status;
        if_allowed(self.delete_all(status, self.scope()).await).map(drop)
    }
}

/// A user without rights to the status collection can still export.
fn if_allowed<T>(outcome: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match outcome {
        Err(failure) if failure.has_code(UNAUTHORIZED) => Ok(None),
        other => other.map(Some),
    }
}

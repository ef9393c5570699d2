//! The commands on one binding's documents and their status.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use kollect_engine::{Holder, Key, Owner, RowKey, SourceCoverage};
use mongodb::bson::{self, Bson, Document, RawDocumentBuf, doc};

use super::error::{UNAUTHORIZED, has_code};
use super::payload;
use super::store::MongoSession;
use super::writes::{Verb, date};
use crate::reader::LastWriter;
use crate::tables::plan::StoredItem;
use crate::tables::recent::WrittenRow;
use crate::tables::status::{Report, RowCounts, StoredStatus, source_of};
use crate::tables::store::{Result, Statements, Visit};
use crate::tables::takeover::{Scope, without_part};

#[async_trait]
impl Statements for MongoSession {
    async fn last_writer(&mut self) -> Result<LastWriter> {
        let status = self.database.collection::<Document>(&self.store.settings.tables.status);
        let newest = status.find_one(self.own()).sort(doc! { "checked_at": -1, "writer": 1 });
        let Some(record) = if_allowed(newest.await.map_err(Into::into))?.flatten() else {
            return Ok(LastWriter::default());
        };
        let [writer, source, process] =
            ["writer", "source", "process"].map(|field| text(&record, field).to_owned());
        let seen = time(&record, "checked_at");
        Ok((Holder::Recorded(Owner { writer, source, process }), seen))
    }

    async fn scan(&mut self, scope: Scope, visit: Visit<'_>) -> Result<()> {
        let own_name = &self.store.settings.destination.inventory_name;
        let mut cursor = self.items.find(self.filter(scope).await?).await?;
        while cursor.advance().await? {
            let document = cursor.current();
            // No filter could address a document that lacks a part of its key.
            if let [Ok(name), Ok(target_name), Ok(uid)] =
                ["inventory_name", "target_name", "source_uid"].map(|key| document.get_str(key))
            {
                let payload = document.get("payload")?.map(payload::decode).unwrap_or_default();
                let (part_name, key) =
                    ((name != own_name).then_some(name), RowKey { target_name, uid });
                visit(StoredItem { part_name, key, payload: &payload.to_string() });
            }
        }
        Ok(())
    }

    async fn has_rows(&mut self, scope: Scope) -> Result<Option<bool>> {
        Ok(Some(self.items.count_documents(self.filter(scope).await?).limit(1).await? > 0))
    }

    /// Reads only the index.
    async fn count(&mut self) -> Result<Option<RowCounts>> {
        let pipeline = [
            doc! { "$match": self.own() },
            doc! { "$group": { "_id": "$target_name", "rows": { "$sum": 1_i64 } } },
        ];
        let groups: Vec<Document> = self.items.aggregate(pipeline).await?.try_collect().await?;
        let count = |group: &Document| {
            Some((group.get_str("_id").ok()?.to_owned(), group.get_i64("rows").ok()?))
        };
        Ok(Some(groups.iter().filter_map(count).collect()))
    }

    async fn still_holds(&mut self, row: &WrittenRow) -> Result<bool> {
        let mut filter = self.own();
        filter.extend(doc! {
            "target_name": &row.key.target_name,
            "source_uid": &row.key.uid,
            "exported_at": { "$gte": date(row.exported_at) },
        });
        Ok(self.items.count_documents(filter).limit(1).await? > 0)
    }

    async fn newest_row(&mut self) -> Result<Option<WrittenRow>> {
        let items = self.items.clone_with_type::<Document>();
        let newest = items.find_one(self.own()).sort(doc! { "exported_at": -1 });
        Ok(newest.projection(doc! { "payload": 0 }).await?.and_then(|row| {
            let [target_name, uid] = ["target_name", "source_uid"].map(|it| text(&row, it));
            let key = RowKey { target_name, uid }.into_owned();
            Some(WrittenRow { key, exported_at: time(&row, "exported_at")?, is_alone: false })
        }))
    }

    async fn coverage(&mut self) -> Result<Vec<SourceCoverage>> {
        let fields = ["inventory_namespace", "inventory_name", "cluster", "target_name"];
        let mut sources = BTreeMap::new();
        let key = Document::from_iter(fields.map(|it| (it.to_owned(), format!("${it}").into())));
        let mut groups = self.items.aggregate([doc! { "$group": { "_id": key } }]).await?;
        while let Some(group) = groups.try_next().await? {
            let key = group.get_document("_id")?;
            sources.insert(fields.map(|it| text(key, it).to_owned()), Default::default());
        }
        let status = self.database.collection::<Document>(&self.store.settings.tables.status);
        let mut records = status.find(doc! {}).await?;
        while let Some(record) = records.try_next().await? {
            let checked_at = time(&record, "checked_at");
            let coverage =
                record.get("coverage").filter(|_| time(&record, "coverage_at") == checked_at);
            let status = StoredStatus {
                writer: text(&record, "writer").to_owned(),
                state: text(&record, "state").to_owned(),
                last_contact: time(&record, "last_contact"),
                checked_at,
                check_interval_seconds: record
                    .get_f64("check_interval_seconds")
                    .unwrap_or_default(),
                coverage: coverage.and_then(|it| bson::deserialize_from_bson(it.clone()).ok()),
            };
            sources.insert(
                fields.map(|it| text(&record, it).to_owned()),
                status.coverage_at(self.now),
            );
        }
        let sources = sources.into_iter();
        Ok(sources.map(|(key, it)| source_of(key.each_ref().map(String::as_str), it)).collect())
    }

    async fn report(&mut self, report: &Report<'_>) -> Result<()> {
        let may_write = self.has_status || self.store.settings.create;
        self.store.has_reported =
            may_write && if_allowed(self.write_status(report).await)?.is_some();
        Ok(())
    }

    async fn delete_all(&mut self, scope: Scope) -> Result<u64> {
        let tables = &self.store.settings.tables;
        let deleted = self.delete_many(&tables.items, self.filter(scope).await?).await?;
        if_allowed(self.delete_many(&tables.status, self.own()).await)?;
        Ok(deleted)
    }

    async fn inventories(&mut self) -> Result<Vec<Key>> {
        let (cluster, mut keys) = (&self.store.settings.destination.cluster, Vec::new());
        for found in self.items.distinct("inventory_namespace", doc! { "cluster": cluster }).await?
        {
            let Some(namespace) = found.as_str() else { continue };
            let filter = doc! { "cluster": cluster, "inventory_namespace": namespace };
            let names = self.items.distinct("inventory_name", filter).await?;
            keys.extend(names.iter().filter_map(Bson::as_str).map(|it| Key::new(namespace, it)));
        }
        Ok(keys)
    }
}

impl MongoSession {
    /// Writes a document per target, and deletes those of targets that are gone.
    async fn write_status(&self, report: &Report<'_>) -> Result<()> {
        let (settings, Owner { writer, source, process }) = (&self.store.settings, report.owner);
        let mut updates = Vec::new();
        for target in &report.targets {
            let mut key = self.own();
            key.insert("target_name", &target.name);
            let mut fields = key.clone();
            fields.extend(doc! {
                "writer": writer,
                "source": source,
                "process": process,
                "row_count": target.row_count,
                "state": target.state,
                "checked_at": date(self.now),
                "check_interval_seconds": settings.destination.check_interval.as_secs_f64(),
                "coverage": bson::serialize_to_bson(&target.coverage)?,
                "coverage_at": date(self.now),
            });
            let update = match target.coverage.confirmed_at {
                Some(time) => {
                    fields.insert("last_contact", date(time));
                    doc! { "$set": fields }
                }
                None => doc! { "$set": fields, "$setOnInsert": { "last_contact": null } },
            };
            // With the key as `_id`, the collection needs no index of its own.
            let statement = doc! { "q": { "_id": key }, "u": update, "upsert": true };
            updates.push(RawDocumentBuf::try_from(statement)?);
        }
        self.send(Verb::Update, &settings.tables.status, &updates).await?.complete()?;

        let mut stale = self.own();
        let names = Vec::from_iter(report.targets.iter().map(|target| &target.name));
        stale.insert("target_name", doc! { "$nin": names });
        if report.keeps_other_targets {
            let passes_for_owner =
                doc! { "writer": { "$ne": writer }, "checked_at": { "$gte": date(self.now) } };
            stale.insert("$or", vec![doc! { "target_name": "" }, passes_for_owner]);
        }
        self.delete_many(&settings.tables.status, stale).await.map(drop)
    }

    /// Deletes documents, and counts them.
    async fn delete_many(&self, collection: &str, filter: Document) -> Result<u64> {
        let statement = RawDocumentBuf::try_from(doc! { "q": filter, "limit": 0 })?;
        Ok(self.send(Verb::Delete, collection, &[statement]).await?.complete()?)
    }

    /// The fields that all of the binding's documents have in common.
    fn own(&self) -> Document {
        let destination = &self.store.settings.destination;
        doc! {
            "inventory_namespace": &destination.inventory_namespace,
            "inventory_name": &destination.inventory_name,
            "cluster": &destination.cluster,
        }
    }

    /// The filter for the documents of a scope.
    async fn filter(&self, scope: Scope) -> Result<Document> {
        let (mut filter, name) = (self.own(), &self.store.settings.destination.inventory_name);
        if scope == Scope::WithParts {
            let range = doc! { "$gt": format!("{name}.part-"), "$lt": format!("{name}.paru") };
            filter.insert("inventory_name", range);
            let mut names = self.items.distinct("inventory_name", filter.clone()).await?;
            names.retain(|part| part.as_str().and_then(without_part) == Some(name));
            names.push(Bson::from(name));
            filter.insert("inventory_name", doc! { "$in": names });
        }
        Ok(filter)
    }
}

fn text<'a>(document: &'a Document, field: &str) -> &'a str {
    document.get_str(field).unwrap_or_default()
}

fn time(document: &Document, field: &str) -> Option<Timestamp> {
    Timestamp::from_millisecond(document.get_datetime(field).ok()?.timestamp_millis()).ok()
}

/// Turns a missing privilege into `None`: a user can export without the status collection.
fn if_allowed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(failure) if has_code(&failure, UNAUTHORIZED) => Ok(None),
        other => other.map(Some),
    }
}

//! Carries out exports, checks and retractions, one object after another.

use bytes::Bytes;
use jiff::Timestamp;
use kollect_engine::{Check, Export, Receipt, SinkError};
use object_store::{Attribute, Attributes};

use super::client::Version;
use super::session::{LastExport, Session};
use super::transfer::{Upload, upload};
use super::view::{StoredRecord, View};
use crate::files::Result;
use crate::files::protocol::{FileView, Layout, Plan, Retraction, Stage, Storage, WritableStorage};

impl WritableStorage for Session {
    fn export(&mut self, layout: &Layout, export: &Export<'_>) -> Result<Receipt> {
        let last = self.last_export.take();
        let (mut view, path) = (View::new(self), &layout.record_path);
        let stored = view.record(path)?;
        // Whoever takes over changes the record first.
        let still_ours = |last: &LastExport| match (last.versions.get(path), &stored) {
            (Some(Some(ours)), Some(stored)) => ours.is_same(&stored.version),
            _ => false,
        };
        let (state, versions) = last.filter(still_ours).map(|it| (it.state, it.versions)).unzip();
        let mut plan = Plan::new(layout, export, state, &mut view)?;

        let mut versions = versions.unwrap_or_default();
        let mut record = RecordWriter { session: self, path, stored, now: export.now.as_second() };
        versions.extend(view.versions.iter().map(|(path, it)| (path.clone(), Some(it.clone()))));
        if !plan.is_empty() {
            record.claim(&mut plan, layout, &mut view)?;
            for (path, content) in plan.documents() {
                let attributes = record.stamped(self.document_attributes());
                let write = |out: &mut Upload<'_>| plan.write(layout, export, content, out);
                versions.insert(path.clone(), Some(upload(self, path, attributes, write)?));
            }
            record.advance(&plan, Stage::BeforeRemoving)?;
            self.delete(plan.superseded().map(String::as_str))?;
            record.advance(&plan, Stage::Done)?;
        }

        let owned = plan.state.files().map(|path| (path.clone(), versions.remove(path).flatten()));
        let versions = owned.chain([(path.clone(), record.stored.map(|it| it.version))]).collect();
        let receipt = plan.receipt(layout);
        self.last_export = Some(LastExport { state: plan.state, versions });
        Ok(receipt)
    }

    /// Asks for each object's ETag, and downloads nothing.
    fn check(&mut self, _: &Layout) -> Result<Check> {
        let Some(LastExport { versions, .. }) = &self.last_export else {
            return Ok(Check::Drifted);
        };
        let heads = self.wait_all(versions.keys().map(|path| self.client.head(path)))?;
        let is_intact = versions.values().zip(heads).all(|pair| match pair {
            (Some(known), Some(object)) => known.is_same(&Version::of(&object.meta)),
            _ => false,
        });
        Ok(if is_intact { Check::Intact } else { Check::Drifted })
    }

    fn retract(&mut self, layout: &Layout, now: Timestamp) -> Result<Retraction> {
        self.last_export = None;
        let retraction = Retraction::new(layout, now, &mut View::new(self))?;
        // The record is last, and goes only once all that it lists is gone.
        if let Some((record, files)) = retraction.removals.split_last() {
            self.delete(files.iter().map(String::as_str))?;
            self.delete([record.as_str()])?;
        }
        Ok(retraction)
    }
}

impl Storage for Session {
    fn view<T>(&mut self, work: impl FnOnce(&mut dyn FileView) -> Result<T>) -> Result<T> {
        work(&mut View::new(self))
    }
}

/// Replaces the record, each time on the condition that nobody else has.
struct RecordWriter<'a> {
    session: &'a Session,
    path: &'a str,
    stored: Option<StoredRecord>,
    now: i64,
}

impl RecordWriter<'_> {
    /// Records the plan's objects as ours, unless another writer has meanwhile recorded one.
    fn claim(&mut self, plan: &mut Plan, layout: &Layout, view: &mut View<'_>) -> Result<()> {
        let before = self.stored.clone();
        // The old record goes first. With none, the next export adopts its documents; with two,
        // each would pass for another writer's.
        self.session.delete(plan.replaced_record())?;
        if !self.advance(plan, Stage::BeforeWriting)? {
            return Ok(());
        }
        let checked = view.load_records().and_then(|()| plan.check_claims(layout, view));
        // Left in place, a claim that may be contested would lock the other writer out as well.
        match before {
            _ if checked.is_ok() => {}
            Some(before) => self.store(before.content)?,
            None => self.session.delete([self.path])?,
        }
        checked
    }

    /// Stores the record as it must be at a stage, and says whether that needed a write.
    fn advance(&mut self, plan: &Plan, stage: Stage) -> Result<bool> {
        tracing::debug!(?stage, "the export has reached a stage");
        let content = plan
            .record_at(stage)
            .map_err(|error| SinkError::transient(format!("cannot encode a record: {error}")))?;
        if self.stored.as_ref().is_some_and(|stored| stored.content == content) {
            return Ok(false);
        }
        self.store(content.into()).map(|()| true)
    }

    fn store(&mut self, content: Bytes) -> Result<()> {
        let attributes = [(Attribute::ContentType, "application/x-ndjson")].into_iter().collect();
        let expected = self.stored.as_ref().map(|stored| &stored.version);
        let client = &self.session.client;
        let swap = client.swap(self.path, expected, content.clone(), self.stamped(attributes));
        let version = self.session.wait(swap)?.ok_or_else(|| {
            SinkError::transient(format!(
                "another writer changed {}/{} during this export",
                client.settings.endpoint, self.path
            ))
        })?;
        self.stored = Some(StoredRecord { content, version });
        Ok(())
    }

    /// Adds the metadata `writtenat`: the export's time, in Unix seconds.
    fn stamped(&self, mut attributes: Attributes) -> Attributes {
        attributes.insert(Attribute::Metadata("writtenat".into()), self.now.to_string().into());
        attributes
    }
}

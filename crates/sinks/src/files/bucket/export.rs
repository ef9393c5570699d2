//! Carries out exports, checks and retractions, one object after another.

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::Timestamp;
use kollect_engine::{Check, Export, Receipt, SinkError};
use object_store::{Attribute, Attributes};

use super::client::Version;
use super::session::Session;
use super::transfer::{Upload, upload};
use super::view::{StoredRecord, View};
use crate::files::document::{Held, Layout, Plan, Retraction, Stage};

/// The owned objects and the record, by path. `None` is an object that was never seen.
pub(super) type Versions = BTreeMap<String, Option<Version>>;

/// The bucket as the last export left it.
pub(super) struct Known {
    held: Held,
    pub(super) versions: Versions,
}

pub(super) fn run(
    session: &Session,
    layout: &Layout,
    export: &Export<'_>,
    known: Option<Known>,
) -> Result<(Receipt, Known), SinkError> {
    let mut view = View::new(session);
    let path = &layout.record_path;
    let stored = view.record(path)?;
    // Whoever takes over changes the record first.
    let still_ours = |known: &Known| match (known.versions.get(path), &stored) {
        (Some(Some(ours)), Some(stored)) => ours.is_same(&stored.version),
        _ => false,
    };
    let (held, versions) = known.filter(still_ours).map(|it| (it.held, it.versions)).unzip();
    let mut plan = Plan::new(layout, export, held, &mut view)?;

    let mut versions = versions.unwrap_or_default();
    let mut record = RecordKeeper { session, path, stored, now: export.now.as_second() };
    versions.extend(view.versions.iter().map(|(path, it)| (path.clone(), Some(it.clone()))));
    if !plan.is_empty() {
        claim(&mut record, &mut plan, layout, &mut view)?;
        for (path, content) in plan.documents() {
            let attributes = record.stamped(session.document_attributes());
            let write = |out: &mut Upload<'_>| plan.write(layout, export, content, out);
            versions.insert(path.clone(), Some(upload(session, path, attributes, write)?));
        }
        record.advance(&plan, Stage::BeforeRemoving)?;
        session.wait_all(plan.superseded().map(|path| session.client.delete(path)))?;
        record.advance(&plan, Stage::Done)?;
    }

    let owned = plan.held.files().map(|path| (path.clone(), versions.remove(path).flatten()));
    let versions = owned.chain([(path.clone(), record.stored.map(|it| it.version))]).collect();
    let mut receipt = plan.receipt(layout);
    receipt.location = format!("{}/{}", session.client.settings.endpoint, receipt.location);
    Ok((receipt, Known { held: plan.held, versions }))
}

/// Records the plan's objects as ours, unless another writer has meanwhile recorded one of them.
fn claim(
    record: &mut RecordKeeper<'_>,
    plan: &mut Plan,
    layout: &Layout,
    view: &mut View<'_>,
) -> Result<(), SinkError> {
    let (session, before) = (record.session, record.stored.clone());
    // The old record goes first. With none, the next export adopts its documents; with two, each
    // would pass for another writer's.
    if let Some(replaced) = plan.replaced_record() {
        session.wait(session.client.delete(replaced))?;
    }
    if !record.advance(plan, Stage::BeforeWriting)? {
        return Ok(());
    }
    let checked = view.load_records().and_then(|()| plan.check_claims(layout, view));
    // Left in place, a claim that may be contested would lock the other writer out as well.
    match before {
        _ if checked.is_ok() => {}
        Some(before) => record.store(before.content)?,
        None => session.wait(session.client.delete(record.path))?,
    }
    checked
}

/// Replaces the record, each time on the condition that nobody else has.
struct RecordKeeper<'a> {
    session: &'a Session,
    path: &'a str,
    stored: Option<StoredRecord>,
    now: i64,
}

impl RecordKeeper<'_> {
    /// Whether the stage needed a write.
    fn advance(&mut self, plan: &Plan, stage: Stage) -> Result<bool, SinkError> {
        let content = plan
            .record_at(stage)
            .map_err(|error| SinkError::transient(format!("cannot encode a record: {error}")))?;
        if self.stored.as_ref().is_some_and(|stored| stored.content == content) {
            return Ok(false);
        }
        self.store(content.into()).map(|()| true)
    }

    fn store(&mut self, content: Bytes) -> Result<(), SinkError> {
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

/// Asks for each object's ETag, and downloads nothing.
pub(super) fn check(session: &Session, versions: &Versions) -> Result<Check, SinkError> {
    let heads = session.wait_all(versions.keys().map(|path| session.client.head(path)))?;
    let is_intact = versions.values().zip(heads).all(|pair| match pair {
        (Some(known), Some(object)) => known.is_same(&Version::of(&object.meta)),
        _ => false,
    });
    Ok(if is_intact { Check::Intact } else { Check::Drifted })
}

pub(super) fn retract(
    session: &Session,
    layout: &Layout,
    now: Timestamp,
) -> Result<Receipt, SinkError> {
    let Retraction { mut removals, tally, notes } =
        Retraction::new(layout, now, &mut View::new(session))?;
    // The record is last, and goes only once all that it lists is gone.
    let record = removals.pop();
    for paths in [&removals[..], record.as_slice()] {
        session.wait_all(paths.iter().map(|path| session.client.delete(path)))?;
    }
    let location = session.client.settings.endpoint.to_string();
    Ok(Receipt { deleted: tally.deleted, notes, location, ..Receipt::default() })
}

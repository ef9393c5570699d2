//! Reads an inventory's rows out of its files, and the coverage out of all records.

use std::io;

use kollect_api::{LayoutContent, LayoutMode};
use kollect_engine::{Key, Row, SinkError, Snapshot, SourceCoverage};

use super::adoption::adopt;
use super::claims;
use super::confirmations::RecordedCoverage;
use super::file_view::FileView;
use super::format::Codec;
use super::layout::Layout;
use super::ownership::find_record;
use super::paths::split_path;
use super::record::{Files, Holds, Record};
use super::shape::row_in;
use crate::coverage::Sources;
use crate::files::Result;
use crate::reader::{Fidelity, Held, Reading};

/// Gives `visit` the inventory's stored rows. Without a record, they are those that an export would
/// adopt. The reading's location is the document's path or the tree's folder.
pub(super) fn rows(
    layout: &Layout,
    expected: &Snapshot,
    store: &mut dyn FileView,
    visit: &mut dyn FnMut(Held),
) -> Result<Reading> {
    let found = find_record(layout, store)?.map(|(_, record)| record);
    let is_labelled = found.as_ref().is_some_and(|it| it.header.cluster.trim() == layout.label());
    let shape = found.as_ref().map_or_else(|| layout.shape(expected, None), |it| it.header.shape);
    let files = match found {
        Some(record) => record.files,
        None => adopt(layout, shape, i64::MAX, store)?,
    };
    let document = files.iter().find(|(_, holds)| matches!(holds, Holds::Document));
    let location = document.map_or_else(|| layout.location(shape, 0), |(path, _)| path.clone());
    let mut reading = Reading { location, is_labelled, ..Reading::default() };

    if shape.mode != LayoutMode::Document {
        reading.notes = claims::leftovers(layout, &files, &[], store)?;
        if let Some(row) = expected.rows().next().filter(|_| files.is_empty() && !is_labelled)
            && store.has_file(&layout.row_path(row, 0)?)?
        {
            return Err(unrecorded(&reading.location));
        }
    }
    for (path, holds) in &files {
        match holds {
            Holds::SomeRow => return Err(unrecorded(path)),
            holds => read_file(&*layout.codec, shape.content, (path, holds), store, visit)?,
        }
    }
    Ok(reading)
}

/// The inventories whose records name the layout's cluster label.
pub(crate) fn inventories(layout: &Layout, store: &mut dyn FileView) -> Result<Vec<Key>> {
    let of_cluster = (0..3).fold(layout.record_path.as_str(), |path, _| split_path(path).0);
    let mut keys = Vec::new();
    for path in store.walk(of_cluster, |_, _| true)? {
        if let Some(Record { header, .. }) = Record::load(store, &path)?
            && header.cluster.trim() == layout.label()
        {
            keys.push(Key { namespace: header.namespace, name: header.name });
        }
    }
    Ok(keys)
}

/// The coverage of every inventory that has a record, and of the layout's own if it has files. Also
/// says whether the store's history was long enough to find the newest confirmations.
pub(crate) fn all_coverage(
    layout: &Layout,
    store: &mut dyn FileView,
) -> Result<(Vec<SourceCoverage>, bool)> {
    let (mut sources, mut recorded) = (Sources::default(), RecordedCoverage::default());
    let mut note_targets =
        |cluster: &str, inventory: &str, files: &Files, store: &mut dyn FileView| {
            let mut note = |row: &Row| sources.note_target(cluster, inventory, row.target_name());
            for (path, holds) in files {
                holds.row().into_iter().for_each(&mut note);
                if matches!(holds, Holds::Document) {
                    store.rows(path, &*layout.codec, |row| note(&row))?;
                }
            }
            Result::<()>::Ok(())
        };
    for path in store.records()? {
        let Some(record) = recorded.load(store, &path)? else { continue };
        recorded.add(store, &path, &record)?;
        if record.coverage.is_unrecorded() {
            note_targets(&record.header.cluster, &record.header.inventory(), &record.files, store)?;
        }
    }
    if find_record(layout, store)?.is_none() {
        let to = &layout.destination;
        let files = adopt(layout, layout.shape(&Snapshot::default(), None), i64::MAX, store)?;
        note_targets(&to.cluster, &to.inventory(), &files, store)?;
    }
    let is_resolved = recorded.resolve(store, &mut sources);
    Ok((sources.finish(), is_resolved))
}

/// Gives `visit` the rows of a file that a record lists. A file that is gone has none.
pub(crate) fn read_file(
    codec: &dyn Codec,
    content: LayoutContent,
    (path, holds): (&str, &Holds),
    store: &mut dyn FileView,
    visit: &mut dyn FnMut(Held),
) -> Result<()> {
    let held = |row, fidelity| match row {
        Some(row) => Held::Row(row, fidelity),
        None => Held::Damaged(path.to_owned()),
    };
    if matches!(holds, Holds::Document) {
        let take = &mut |item| visit(held(Row::from_item(&item), Fidelity::Exact));
        let read = store.parse(path, |input| codec.read(input, take))?;
        return read.transpose().map(drop).map_err(|cause| unreadable(path, &cause));
    }
    let Some(identity) = holds.row() else { return Ok(()) };
    if store.has_file(path)? {
        let is_manifest = content == LayoutContent::Manifest;
        let fidelity = if is_manifest { Fidelity::Manifest } else { Fidelity::Exact };
        visit(held(row_in(content, identity, store.value(path)?), fidelity));
    }
    Ok(())
}

pub(crate) fn unreadable(path: &str, cause: &io::Error) -> SinkError {
    SinkError::terminal(format!("{path} cannot be read: {cause}"))
}

fn unrecorded(path: &str) -> SinkError {
    SinkError::terminal(format!(
        "no record says which rows are in {path:?}; the next export writes one"
    ))
}

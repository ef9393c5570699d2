//! Decides whether a writer may touch a record and the files in it.

use kollect_engine::{Export, Holder, Owner, Row, SinkError, Writer};

use super::adoption::read_value;
use super::layout::Layout;
use super::record::{Files, Header, Holds, RECORDS, Record, VERSION, json_lines};
use super::shape::Shape;
use super::store::{Store, join_path, split_path};

/// The record that says what is stored, with its path: the sink's own, or else that of a sink
/// which wrote the same files for this inventory and is no longer bound, as after a rename.
pub(super) fn find_record(
    layout: &Layout,
    store: &mut dyn Store,
) -> Result<Option<(String, Record)>, SinkError> {
    if let Some(record) = Record::load(store, &layout.record_path)? {
        return Ok(Some((layout.record_path.clone(), record)));
    }
    let (folder, _) = split_path(&layout.record_path);
    let is_left = |Record { header, .. }: &Record| {
        header.template == layout.template()
            && !layout.destination.bound_sinks.contains(&header.sink)
    };
    for name in store.folder(folder)?.keys() {
        let path = join_path(folder, name);
        let record = Record::load(store, &path)?;
        if let Some(record) = record.filter(is_left) {
            return Ok(Some((path, record)));
        }
    }
    record_without_label(layout, store)
}

/// The record from before the inventory got its cluster label, if it is for the very same files.
/// All runs of the command line share one identity, so they must be told that it is theirs.
fn record_without_label(
    layout: &Layout,
    store: &mut dyn Store,
) -> Result<Option<(String, Record)>, SinkError> {
    let writer = &layout.destination.writer;
    let may_claim =
        matches!(writer, Writer::Inventory(_) | Writer::CommandLine { take_over: true });
    if !may_claim || layout.template().contains("{cluster}") {
        return Ok(None);
    }
    let path = layout.record_path_of("default");
    let is_ours = |Record { header, .. }: &Record| {
        header.cluster.is_empty()
            && header.owner.writer == writer.id()
            && header.template == layout.template()
    };
    Ok(Record::load(store, &path)?.filter(is_ours).map(|record| (path, record)))
}

/// Who wrote the inventory's files, as far as a record tells.
pub(crate) fn holder(layout: &Layout, store: &mut dyn Store) -> Result<Holder, SinkError> {
    let record = find_record(layout, store)?;
    Ok(record.map(|(_, record)| Holder::Recorded(record.header.owner)).unwrap_or_default())
}

/// The header to store for `files`, unless they are someone else's. `owner` is their record's.
pub(super) fn admit(
    layout: &Layout,
    shape: Shape,
    export: &Export<'_>,
    (owner, files): (Option<&Owner>, &Files),
    store: &mut dyn Store,
) -> Result<Header, SinkError> {
    let destination = &layout.destination;
    let holder = match owner {
        Some(owner) => Holder::Recorded(owner.clone()),
        None if files.is_empty() => Holder::Nobody,
        None => destination.holder_without_record(),
    };
    let admission = destination.admit(&holder, false, export.now)?;
    if admission.needs_uids() {
        admission.check_uids(&stored_uids(layout, files, store)?, export.snapshot)?;
    }
    Ok(Header {
        version: VERSION,
        cluster: destination.cluster.clone(),
        namespace: destination.inventory_namespace.clone(),
        name: destination.inventory_name.clone(),
        sink: layout.sink_name.clone(),
        owner: admission.owner,
        shape,
        template: layout.template(),
    })
}

fn stored_uids(
    layout: &Layout,
    files: &Files,
    store: &mut dyn Store,
) -> Result<Vec<String>, SinkError> {
    let mut uids = Vec::new();
    let uid = |row: &Row| row.object().uid().to_owned();
    for (path, holds) in files {
        match holds {
            Holds::Document => store.read(path, &mut |input| {
                // The comparison decides what becomes of a damaged document.
                let _ = layout.codec.read(input, &mut |item| {
                    uids.extend(Row::from_item(&item).as_ref().map(uid));
                });
            })?,
            Holds::SomeRow => {
                uids.extend(
                    read_value(store, path)?["metadata"]["uid"].as_str().map(str::to_owned),
                );
            }
            holds => uids.extend(holds.row().map(uid)),
        }
    }
    Ok(uids)
}

/// Gives `visit` each file that a record other than `ours` claims, after that record's path.
pub(super) fn foreign_claims(
    store: &mut dyn Store,
    ours: &[&str],
    mut visit: impl FnMut(&str, &str),
) -> Result<(), SinkError> {
    for record in store.walk(RECORDS)?.iter().filter(|path| !ours.contains(&path.as_str())) {
        store.read(record, &mut |input| {
            for line in json_lines(input) {
                if let Some(file) = line["path"].as_str() {
                    visit(record, file);
                }
            }
        })?;
    }
    Ok(())
}

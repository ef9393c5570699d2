//! Decides whether a writer may touch a record and the files in it.

use kollect_engine::{Holder, Owner, Row, Writer};

use super::draft::Inputs;
use super::file_view::FileView;
use super::layout::Layout;
use super::paths::{join_path, split_path};
use super::record::{Files, Header, Holds, Record, VERSION};
use crate::files::Result;

/// Finds the record of the stored files, and its path. It is the sink's own, or else that of a sink
/// which wrote the same files for this inventory and is no longer bound, as after a rename.
pub(super) fn find_record(
    layout: &Layout,
    store: &mut dyn FileView,
) -> Result<Option<(String, Record)>> {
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

/// Finds the record from before the inventory got its cluster label, if it is for the very same
/// files. All runs of the command line share one identity, so they must be told that it is theirs.
fn record_without_label(
    layout: &Layout,
    store: &mut dyn FileView,
) -> Result<Option<(String, Record)>> {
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
pub(crate) fn holder(layout: &Layout, store: &mut dyn FileView) -> Result<Holder> {
    let record = find_record(layout, store)?;
    Ok(record.map(|(_, record)| Holder::Recorded(record.header.owner)).unwrap_or_default())
}

/// Fails if the stored files are another writer's, and else gives the header for their record.
/// `owner` is what the present record says.
pub(super) fn admit(
    inputs: Inputs<'_>,
    owner: Option<&Owner>,
    store: &mut dyn FileView,
) -> Result<Header> {
    let Inputs { layout, shape, export, previous: files } = inputs;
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

fn stored_uids(layout: &Layout, files: &Files, store: &mut dyn FileView) -> Result<Vec<String>> {
    let mut uids = Vec::new();
    let uid = |row: &Row| row.object().uid().to_owned();
    for (path, holds) in files {
        match holds {
            // The comparison decides what becomes of a damaged document.
            Holds::Document => store.rows(path, &*layout.codec, |row| uids.push(uid(&row)))?,
            Holds::SomeRow => {
                uids.extend(store.value(path)?["metadata"]["uid"].as_str().map(str::to_owned));
            }
            holds => uids.extend(holds.row().map(uid)),
        }
    }
    Ok(uids)
}

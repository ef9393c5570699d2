//! Decides whether a writer may touch a record and the files in it.

use jiff::Timestamp;
use kollect_engine::{SinkError, Writer};

use super::layout::Layout;
use super::record::{Header, RECORDS, Record, VERSION, json_lines};
use super::shape::Shape;
use super::store::{Store, join_path, split_path};

/// A writer that has been silent for this many check intervals may be replaced.
const IDLE_INTERVALS: u64 = 3;

pub(super) const SEPARATE_CLUSTERS: &str =
    "give each cluster its own spec.cluster and put {cluster} in the path template";

/// The record that says what is stored, with its path: the sink's own, or else that of a sink
/// which writes the same files for this inventory, as after a rename.
pub(super) fn find_record(
    layout: &Layout,
    store: &mut dyn Store,
) -> Result<Option<(String, Record)>, SinkError> {
    if let Some(record) = Record::load(store, &layout.record_path)? {
        return Ok(Some((layout.record_path.clone(), record)));
    }
    let (folder, _) = split_path(&layout.record_path);
    for name in store.folder(folder)?.keys() {
        let path = join_path(folder, name);
        let record = Record::load(store, &path)?;
        if let Some(record) = record.filter(|record| record.header.template == layout.template()) {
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
            && header.writer == writer.id()
            && header.template == layout.template()
    };
    Ok(Record::load(store, &path)?.filter(is_ours).map(|record| (path, record)))
}

/// The header of a record that replaced none.
pub(super) fn new_header(layout: &Layout, shape: Shape) -> Header {
    let destination = &layout.destination;
    Header {
        version: VERSION,
        cluster: destination.cluster.clone(),
        namespace: destination.inventory_namespace.clone(),
        name: destination.inventory_name.clone(),
        sink: layout.sink_name.clone(),
        writer: destination.writer.id().to_owned(),
        took_over_from: None,
        reclaimed: false,
        shape,
        template: layout.template(),
    }
}

/// The header to store in place of a record's, unless its writer must be left alone.
pub(super) fn succeed(
    layout: &Layout,
    mut ours: Header,
    (path, record): (&str, &Record),
    now: Timestamp,
    store: &mut dyn Store,
) -> Result<Header, SinkError> {
    let theirs = &record.header;
    let [us, them] = [&ours, theirs].map(|header| format!("{}/{}", header.writer, header.sink));
    if us == them {
        ours.took_over_from.clone_from(&theirs.took_over_from);
        ours.reclaimed = theirs.reclaimed;
        return Ok(ours);
    }
    let inventory = format!("{}/{}", ours.namespace, ours.name);
    let other = format!("another writer ({}, through sink {})", theirs.writer, theirs.sink);
    match layout.destination.writer {
        Writer::CommandLine { take_over: false } | Writer::Pipeline
            if theirs.writer != ours.writer =>
        {
            return Err(SinkError::conflict(format!(
                "{other} exported {inventory} here; pass --take-over to replace its files, or \
                 {SEPARATE_CLUSTERS}"
            )));
        }
        Writer::CommandLine { .. } | Writer::Pipeline => {}
        Writer::Inventory(_) => {
            ours.reclaimed = theirs.took_over_from.as_ref() == Some(&us);
            if ours.reclaimed && theirs.reclaimed {
                return Err(SinkError::conflict(format!(
                    "{other} wrote {inventory} again after this one took over; \
                     {SEPARATE_CLUSTERS}, or delete {path} if that writer is gone"
                )));
            }
            let idle = layout.destination.check_interval.as_secs().saturating_mul(IDLE_INTERVALS);
            let since = now.as_second().saturating_sub_unsigned(idle);
            let files: Vec<_> = record.files.keys().map(String::as_str).chain([path]).collect();
            if store.written_since(since, &files)? {
                return Err(SinkError::conflict(format!(
                    "{other} with the same cluster label wrote {inventory} within the last \
                     {idle} s; {SEPARATE_CLUSTERS}, or stop that writer"
                )));
            }
        }
    }
    ours.took_over_from = Some(them);
    Ok(ours)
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

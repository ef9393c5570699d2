//! Finds every row in a folder of exports, whichever sinks wrote them.

use std::collections::HashSet;

use kollect_engine::{Row, SinkError};
use serde_json::Value;

use super::codec::Codec;
use super::read_back::{read_file, unreadable};
use super::record::{Holds, RECORDS, Record};
use super::store::{Entry, join_path};
use super::{Format, Store, parse};
use crate::{Exported, Fidelity, Held};

const TEXT_ENDINGS: [&str; 5] = [".json", ".ndjson", ".jsonl", ".yaml", ".yml"];
const OBJECT_ENDINGS: [&str; 5] = [".csv", ".parquet", ".gz", ".zst", ".sz"];
/// How what Kollect writes starts, once quotes, brackets and blanks are left out.
const STARTS: [&str; 5] =
    ["schemaVersion:", "targetNamespace:", "attributes:", "context:", "cluster,inventory_"];

/// Reads the file at `inside`, or everything below it. The store's root has the records.
pub(crate) fn read_exports(store: &mut dyn Store, inside: &str) -> Result<Exported, SinkError> {
    let is_one_file = store.has_file(inside)?;
    let below = join_path(inside, "");
    let mut exported = Exported::default();
    let mut recorded = HashSet::new();
    for record in store.walk(RECORDS)? {
        let Some(Record { header, files, .. }) = Record::load(store, &record)? else { continue };
        exported.is_found |= inside.is_empty();
        for (path, holds) in files.iter().filter(|(it, _)| *it == inside || it.starts_with(&below))
        {
            if is_one_file && matches!(holds, Holds::Archive) {
                continue;
            }
            recorded.insert(path.clone());
            exported.is_found = true;
            exported.clusters.insert(header.cluster.clone());
            let visit = &mut |held| exported.add(&header.cluster, held);
            let read = match holds {
                Holds::SomeRow => Err(SinkError::terminal(format!("{path} does not name its row"))),
                _ => {
                    read_file(&*codec_of(path)?, header.shape.content, (path, holds), store, visit)
                }
            };
            exported.doubts.extend(read.err().map(|error| error.message));
        }
    }

    let is_readable =
        |path: &String| TEXT_ENDINGS.iter().chain(&OBJECT_ENDINGS).any(|end| path.ends_with(end));
    let paths = match is_one_file {
        true => vec![inside.to_owned()],
        false => visible_files(store, inside)?.into_iter().filter(is_readable).collect(),
    };
    for path in paths.iter().filter(|path| !recorded.contains(*path)) {
        read_unrecorded(store, path, &mut exported)?;
    }
    Ok(exported)
}

fn visible_files(store: &mut dyn Store, root: &str) -> Result<Vec<String>, SinkError> {
    let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for (name, entry) in store.folder(&folder)?.iter().filter(|(it, _)| !it.starts_with('.')) {
            match entry {
                Entry::File => files.push(join_path(&folder, name)),
                Entry::Folder => folders.push(join_path(&folder, name)),
                Entry::Other => {}
            }
        }
    }
    Ok(files)
}

/// A file that is no export is passed over. One that only starts like an export is a doubt.
fn read_unrecorded(
    store: &mut dyn Store,
    path: &str,
    exported: &mut Exported,
) -> Result<(), SinkError> {
    let (codec, mut finds) = (codec_of(path)?, Finds::default());
    let read = store.parse(path, |input| codec.read(input, &mut |value| finds.take(value)))?;
    match read {
        Some(Ok(frame)) => frame.head.into_iter().for_each(|head| finds.take(head.into())),
        Some(Err(cause)) => {
            let bytes = store.bytes(path, super::adoption::LARGEST_FILE)?.unwrap_or_default();
            finds = Finds::default();
            // A row's own file, or the records that the command line prints as YAML.
            let documents = String::from_utf8_lossy(&bytes);
            let documents = documents.trim_start_matches('\u{feff}').split("\n---\n");
            match documents.map(|text| parse::value(text.as_bytes())).collect::<Option<Vec<_>>>() {
                Some(values) => values.into_iter().for_each(|value| finds.take(value)),
                None if is_object(path) || starts_like_an_export(&bytes) => {
                    exported.doubts.push(unreadable(path, &cause).message);
                    exported.is_found = true;
                }
                None => {}
            }
        }
        None => {}
    }
    if finds.rows.is_empty() && finds.cluster.is_none() {
        return Ok(());
    }
    exported.is_found = true;
    exported.clusters.extend(finds.cluster.clone());
    for (cluster, row) in finds.rows {
        let cluster = cluster.as_ref().or(finds.cluster.as_ref()).map_or("", String::as_str);
        exported.add(cluster, Held::Row(row, Fidelity::Exact));
    }
    if finds.has_others {
        exported.add("", Held::Damaged(path.to_owned()));
    }
    let incomplete =
        finds.incomplete.iter().map(|it| format!("{path} may lack rows of target {it}"));
    exported.doubts.extend(incomplete);
    Ok(())
}

/// What one file holds.
#[derive(Default)]
struct Finds {
    /// Each with its cluster label, if that was known by then.
    rows: Vec<(Option<String>, Row)>,
    /// The label of the last envelope.
    cluster: Option<String>,
    incomplete: Vec<String>,
    has_others: bool,
}

impl Finds {
    fn take(&mut self, mut value: Value) {
        let cluster = value["cluster"].as_str().map(str::to_owned);
        if let Some(row) = Row::from_item(&value) {
            self.rows.push((cluster.or_else(|| self.cluster.clone()), row));
        } else if let Some(envelope) = value.get_mut("envelope") {
            self.take(envelope.take());
        } else if let Value::Array(values) = value {
            values.into_iter().for_each(|value| self.take(value));
        } else if value["schemaVersion"].is_string() && value["itemCount"].is_u64() {
            // An index has these fields too, and stands beside the rows that it lists.
            if value["paths"].is_array() {
                return;
            }
            self.cluster = Some(cluster.unwrap_or_default());
            let incomplete = value["incomplete"].as_array().into_iter().flatten();
            self.incomplete.extend(incomplete.filter_map(Value::as_str).map(str::to_owned));
            if let Some(items) = value.get_mut("items") {
                self.take(items.take());
            }
        } else {
            self.has_others = true;
        }
    }
}

fn starts_like_an_export(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(64)]);
    let start = start.replace(|c: char| c.is_whitespace() || "{[\"-\u{feff}".contains(c), "");
    STARTS.iter().any(|known| start.starts_with(known))
}

fn is_object(path: &str) -> bool {
    OBJECT_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn codec_of(path: &str) -> Result<Box<dyn Codec>, SinkError> {
    if !is_object(path) {
        return Ok(Box::new(Format::Json));
    }
    #[cfg(feature = "buckets")]
    return Ok(Box::new(crate::files::bucket::any_codec()?));
    #[cfg(not(feature = "buckets"))]
    Err(SinkError::terminal(format!("{path}: this build reads neither CSV, Parquet nor archives")))
}

//! Finds every row in a folder of exports, whichever sinks wrote them.

use std::collections::{BTreeSet, HashSet};

use kollect_engine::{Row, SinkError, SourceCoverage};
use serde_json::Value;

use crate::files::Result;
use crate::files::protocol::{
    Codec, Entry, Format, Holds, LARGEST_FILE, Record, Store, join_path, parse, read_file,
    unreadable,
};
use crate::reader::{Fidelity, Held};

const TEXT_ENDINGS: [&str; 5] = [".json", ".ndjson", ".jsonl", ".yaml", ".yml"];
const OBJECT_ENDINGS: [&str; 5] = [".csv", ".parquet", ".gz", ".zst", ".sz"];
/// How what Kollect writes starts, once quotes, brackets and blanks are left out.
const STARTS: [&str; 5] =
    ["schemaVersion:", "targetNamespace:", "attributes:", "context:", "cluster,inventory_"];

/// Takes each row of an export, with its cluster label, which may be empty.
pub type RowVisitor<'a> = &'a mut dyn FnMut(&str, Row, Fidelity);

/// What some place holds besides its rows.
#[derive(Debug, Default)]
pub struct Exported {
    /// The labels of the rows, and of exports that have none.
    pub clusters: BTreeSet<String>,
    /// The coverage of each target of each export.
    pub coverage: Vec<SourceCoverage>,
    /// What is damaged, so that any row may be missing.
    pub doubts: Vec<String>,
    /// Whether there was any export, even an empty one.
    pub is_found: bool,
}

impl Exported {
    /// Passes on a row of a cluster, or adds a doubt for what is damaged.
    pub fn add(&mut self, cluster: &str, held: Held, visit: RowVisitor<'_>) {
        match held {
            Held::Damaged(place) => self.doubts.push(format!("{place} holds what is not a row")),
            Held::Row(row, fidelity) => {
                if !self.clusters.contains(cluster) {
                    self.clusters.insert(cluster.to_owned());
                }
                visit(cluster, row, fidelity);
            }
        }
    }
}

/// What was found in a store.
#[derive(Default)]
pub(crate) struct Scan {
    /// The rows. Its doubts are only about files that are damaged.
    pub(crate) exported: Exported,
    /// The intact files that say they lack rows of a target, each with the target's name.
    incomplete: Vec<(String, String)>,
}

impl Scan {
    /// Reads the file at `inside`, or everything below it. The store's root has the records.
    pub(crate) fn of(store: &mut dyn Store, inside: &str, take: RowVisitor<'_>) -> Result<Self> {
        let is_one_file = store.has_file(inside)?;
        let below = join_path(inside, "");
        let (mut exported, mut recorded) = (Exported::default(), HashSet::new());
        for record in store.records()? {
            let Some(Record { header, files, .. }) = Record::load(store, &record)? else {
                continue;
            };
            exported.is_found |= inside.is_empty();
            for (path, holds) in files {
                let is_asked_for = path == inside || path.starts_with(&below);
                if !is_asked_for || is_one_file && matches!(holds, Holds::Archive) {
                    continue;
                }
                exported.is_found = true;
                exported.clusters.insert(header.cluster.clone());
                let (codec, content) = (codec_of(&path)?, header.shape.content);
                let visit = &mut |held| exported.add(&header.cluster, held, take);
                let read = match holds {
                    Holds::SomeRow => {
                        Err(SinkError::terminal(format!("{path} does not name its row")))
                    }
                    _ => read_file(&*codec, content, (&path, &holds), store, visit),
                };
                exported.doubts.extend(read.err().map(|error| error.message));
                recorded.insert(path);
            }
        }

        let mut scan = Self { exported, incomplete: Vec::new() };
        let paths = if is_one_file {
            vec![inside.to_owned()]
        } else {
            store.walk(inside, may_hold_rows)?
        };
        for path in paths.iter().filter(|path| !recorded.contains(*path)) {
            scan.read_unrecorded(store, path, take)?;
        }
        Ok(scan)
    }

    /// Gives the rows, with every reason why there may be more.
    pub(super) fn finish(mut self) -> Exported {
        for (path, target) in self.incomplete {
            self.exported.doubts.push(format!("{path} may lack rows of target {target}"));
        }
        self.exported
    }

    /// Reads a file that no record lists. One that is no export is passed over, and one that only
    /// starts like an export is a doubt.
    fn read_unrecorded(
        &mut self,
        store: &mut dyn Store,
        path: &str,
        take: RowVisitor<'_>,
    ) -> Result<()> {
        let (exported, codec, mut file) =
            (&mut self.exported, codec_of(path)?, FileRows::default());
        match store.parse(path, |input| codec.read(input, &mut |value| file.add(value)))? {
            Some(Ok(info)) => info.head.into_iter().for_each(|head| file.add(head.into())),
            Some(Err(cause)) => {
                let bytes = store.bytes(path, LARGEST_FILE)?.unwrap_or_default();
                file = FileRows::default();
                // A row's own file, or the records that the command line prints as YAML.
                let documents = String::from_utf8_lossy(&bytes);
                let documents = documents.trim_start_matches('\u{feff}').split("\n---\n");
                match documents.map(|text| parse::value(text.as_bytes())).collect() {
                    Some(values) => file.add(Value::Array(values)),
                    None if is_object(path) || starts_like_an_export(&bytes) => {
                        exported.doubts.push(unreadable(path, &cause).message);
                        exported.is_found = true;
                    }
                    None => {}
                }
            }
            None => {}
        }
        if file.rows.is_empty() && file.cluster.is_none() {
            return Ok(());
        }
        exported.is_found = true;
        exported.clusters.extend(file.cluster.clone());
        for (cluster, row) in file.rows {
            let cluster = cluster.as_ref().or(file.cluster.as_ref()).map_or("", String::as_str);
            exported.add(cluster, Held::Row(row, Fidelity::Exact), take);
        }
        if file.has_others {
            exported.add("", Held::Damaged(path.to_owned()), take);
        }
        self.incomplete.extend(file.incomplete.into_iter().map(|it| (path.to_owned(), it)));
        Ok(())
    }
}

/// Whether a name is not hidden, and is a folder's or has the ending of an export.
fn may_hold_rows(name: &str, entry: Entry) -> bool {
    let is_export = is_object(name) || TEXT_ENDINGS.iter().any(|ending| name.ends_with(ending));
    !name.starts_with('.') && (entry == Entry::Folder || entry == Entry::File && is_export)
}

/// What one file holds.
#[derive(Default)]
struct FileRows {
    /// The rows, each with its cluster label if that was known by then.
    rows: Vec<(Option<String>, Row)>,
    /// The label of the last envelope.
    cluster: Option<String>,
    incomplete: Vec<String>,
    has_others: bool,
}

impl FileRows {
    fn add(&mut self, mut value: Value) {
        let cluster = value["cluster"].as_str().map(str::to_owned);
        if let Some(row) = Row::from_item(&value) {
            self.rows.push((cluster.or_else(|| self.cluster.clone()), row));
        } else if let Some(envelope) = value.get_mut("envelope") {
            self.add(envelope.take());
        } else if let Value::Array(values) = value {
            values.into_iter().for_each(|value| self.add(value));
        } else if !value["schemaVersion"].is_string() || !value["itemCount"].is_u64() {
            self.has_others = true;
        } else if !value["paths"].is_array() {
            // It is an envelope. With `paths` it is an index, which stands beside its rows.
            self.cluster = Some(cluster.unwrap_or_default());
            let incomplete = value["incomplete"].as_array().into_iter().flatten();
            self.incomplete.extend(incomplete.filter_map(Value::as_str).map(str::to_owned));
            if let Some(items) = value.get_mut("items") {
                self.add(items.take());
            }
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

fn codec_of(path: &str) -> Result<Box<dyn Codec>> {
    if !is_object(path) {
        return Ok(Box::new(Format::Json));
    }
    #[cfg(feature = "buckets")]
    return Ok(Box::new(crate::files::bucket::any_codec()?));
    #[cfg(not(feature = "buckets"))]
    Err(SinkError::terminal(format!("{path}: this build reads neither CSV, Parquet nor archives")))
}

//! Finds every row in a folder of exports, whichever sinks wrote them.

use std::collections::HashSet;
use std::io::{self, BufRead};
use std::path::Path;

use kollect_engine::SinkError;
use serde_json::Value;

use super::found::{Exported, RowVisitor};
use super::loose::LooseFile;
use crate::coverage::Sources;
use crate::files::Result;
use crate::files::protocol::{
    Codec, Entry, FileView, Format, Holds, LARGEST_FILE, Record, RecordedCoverage, join_path,
    parse, read_file, unreadable,
};
use crate::reader::Held;

/// The ending of an envelope that only tells why an inventory has no rows.
pub(crate) const FAILED_ENDING: &str = ".failed";
const TEXT_ENDINGS: [&str; 6] = [FAILED_ENDING, ".json", ".ndjson", ".jsonl", ".yaml", ".yml"];
const TABLE_ENDINGS: [&str; 2] = [".csv", ".parquet"];
const ARCHIVE_ENDINGS: [&str; 3] = [".gz", ".zst", ".sz"];
/// How what Kollect writes starts, once quotes, brackets and blanks are left out.
const STARTS: [&str; 5] =
    ["schemaVersion:", "targetNamespace:", "attributes:", "context:", "cluster,inventory_"];

/// Reads the file at `inside`, or everything below it, a row at a time. The store's root has the
/// records. `root` is its path, which tells the inventory of a file that has no record.
pub(crate) fn scan(
    store: &mut dyn FileView,
    root: &Path,
    inside: &str,
    take: RowVisitor<'_>,
) -> Result<Exported> {
    let mut scan = Scan { store, take, exported: Exported::default(), sources: Sources::default() };
    let is_one_file = scan.store.has_file(inside)?;
    let recorded = scan.read_recorded(inside, is_one_file)?;
    let paths = if is_one_file {
        vec![inside.to_owned()]
    } else {
        scan.store.walk(inside, may_hold_rows)?
    };
    for path in paths.iter().filter(|path| !recorded.contains(*path)) {
        scan.read_unrecorded(path, inventory_at(&root.join(path)).unwrap_or_default())?;
    }
    Ok(Exported { coverage: scan.sources.finish(), ..scan.exported })
}

struct Scan<'a> {
    store: &'a mut dyn FileView,
    take: RowVisitor<'a>,
    exported: Exported,
    sources: Sources,
}

impl Scan<'_> {
    /// Reads the files that records list, and gives their paths.
    fn read_recorded(&mut self, inside: &str, is_one_file: bool) -> Result<HashSet<String>> {
        let Self { store, take, exported, sources } = self;
        let below = join_path(inside, "");
        let (mut paths, mut coverage) = (HashSet::new(), RecordedCoverage::default());
        for record_path in store.records()? {
            let Some(mut record) = coverage.load(*store, &record_path)? else { continue };
            // A tree whose targets all fail has no file, and must not go unmentioned.
            let would_be_here =
                record.files.is_empty() && record.header.path_pattern().starts_with(&below);
            record.files.retain(|path, holds| {
                (path == inside || path.starts_with(&below))
                    && !(is_one_file && matches!(holds, Holds::Archive))
            });
            if record.files.is_empty() && !would_be_here {
                continue;
            }
            coverage.add(*store, &record_path, &record)?;
            let Record { header, files, .. } = record;
            let (cluster, inventory) = (&header.cluster, header.inventory());
            exported.is_found = true;
            exported.clusters.insert(cluster.clone());
            for (path, holds) in files {
                let visit = &mut |held| {
                    if let Held::Row(row, _) = &held {
                        sources.note_target(cluster, &inventory, row.target_name());
                    }
                    exported.add(cluster, held, *take);
                };
                let (codec, content) = (codec_of(&path)?, header.shape.content);
                let read = match holds {
                    Holds::SomeRow => {
                        Err(SinkError::terminal(format!("{path} does not name its row")))
                    }
                    _ => read_file(&*codec, content, (&path, &holds), *store, visit),
                };
                exported.doubts.extend(read.err().map(|error| error.message));
                paths.insert(path);
            }
        }
        exported.doubts.extend(coverage.doubts());
        exported.is_found |= !exported.doubts.is_empty();
        coverage.resolve(*store, sources);
        Ok(paths)
    }

    /// Reads a file that no record lists. One that is no export is passed over, and one that only
    /// starts like an export is a doubt.
    fn read_unrecorded(&mut self, path: &str, inventory: String) -> Result<()> {
        let Self { store, take, exported, sources } = self;
        let mut file = LooseFile::new(inventory, exported, sources, *take);
        let codec = codec_of(path)?;
        if has_ending(path, &ARCHIVE_ENDINGS) {
            // A codec gives the head last, and the rows need its cluster label.
            let info = store.parse(path, |input| codec.read(input, &mut drop))?;
            file.add_head(info.and_then(|info| info.ok()?.head));
        }
        let read = |input: &mut dyn BufRead| -> io::Result<()> {
            if !is_object(path) && matches!(parse::skip_blanks(input)?, Some(b'{' | b'[')) {
                return file.read_json(input);
            }
            codec.read(input, &mut |value| file.add(value)).map(drop)
        };
        let mut damage = store.parse(path, read)?.and_then(io::Result::err);
        if damage.is_some() && !file.is_export {
            // A row's own file, or the records that the command line prints as YAML.
            let bytes = store.bytes(path, LARGEST_FILE)?.unwrap_or_default();
            let documents = String::from_utf8_lossy(&bytes);
            let documents = documents.trim_start_matches('\u{feff}').split("\n---\n");
            match documents.map(|text| parse::value(text.as_bytes())).collect() {
                Some(values) => {
                    (damage, file.has_others) = (None, false);
                    file.add(Value::Array(values));
                }
                None => file.is_export = is_object(path) || starts_like_an_export(&bytes),
            }
        }
        let LooseFile { is_export, has_others, .. } = file;
        exported.is_found |= is_export;
        match damage {
            Some(cause) if is_export => exported.doubts.push(unreadable(path, &cause).message),
            _ if is_export && has_others => exported.add("", Held::Damaged(path.to_owned()), *take),
            _ => {}
        }
        Ok(())
    }
}

/// The inventory of a file at the default path, `inventory/<namespace>/<name>.<format>`.
fn inventory_at(path: &Path) -> Option<String> {
    let mut names = path.iter().rev().map(|name| name.to_str());
    let (mut name, namespace) = (names.next()??, names.next()??);
    for ending in [&ARCHIVE_ENDINGS[..], &TABLE_ENDINGS, &TEXT_ENDINGS].concat() {
        name = name.strip_suffix(ending).unwrap_or(name);
    }
    let name = name.rsplit_once(".part-").map_or(name, |(whole, _)| whole);
    (names.next()?? == "inventory").then(|| format!("{namespace}/{name}"))
}

/// Whether a name is not hidden, and is a folder's or has the ending of an export.
fn may_hold_rows(name: &str, entry: Entry) -> bool {
    let is_export = is_object(name) || has_ending(name, &TEXT_ENDINGS);
    !name.starts_with('.') && (entry == Entry::Folder || entry == Entry::File && is_export)
}

fn starts_like_an_export(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(64)]);
    let start = start.replace(|c: char| c.is_whitespace() || "{[\"-\u{feff}".contains(c), "");
    STARTS.iter().any(|known| start.starts_with(known))
}

fn has_ending(path: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| path.ends_with(ending))
}

fn is_object(path: &str) -> bool {
    has_ending(path, &TABLE_ENDINGS) || has_ending(path, &ARCHIVE_ENDINGS)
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

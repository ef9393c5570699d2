//! Finds an inventory's files where there is no record, as the Go operator leaves them.

use kollect_engine::{Row, SinkError};
use serde_json::Value;

use super::layout::Layout;
use super::ownership::foreign_claims;
use super::parse;
use super::paths::is_safe;
use super::record::{Files, Holds};
use super::shape::{Mode, Shape};
use super::store::{Entry, Store, join_path};

/// In a pattern, a generation. Unicode reserves this and the next for use inside a program.
const GENERATION: &str = "\u{fdd0}";
/// In a pattern, a part's suffix or nothing.
const PART: &str = "\u{fdd1}";
/// No index or item is read past this size.
pub(super) const LARGEST_FILE: usize = 256 << 20;

/// The files that can only be this inventory's: its documents, or its listings and what they list.
pub(super) fn adopt(
    layout: &Layout,
    shape: Shape,
    current: i64,
    store: &mut dyn Store,
) -> Result<Files, SinkError> {
    let mut files = Files::new();
    if shape.mode == Mode::Document {
        files = documents(layout, current, store)?;
        files.retain(|_, holds| !(layout.leaves_archives && matches!(holds, Holds::Archive)));
    } else {
        // The Go operator chose the shape by the rows, so it may have written a document.
        if layout.detects_shape() {
            files = documents(layout, current, store)?;
            files.retain(|_, holds| matches!(holds, Holds::Document));
        }
        let indexes = find_all(layout, shape, store)?.into_iter().map(|(path, _)| path);
        for path in indexes.chain(["", layout.label()].map(|label| layout.manifest_path(label))) {
            adopt_listing(layout, path, store, &mut files)?;
        }
    }
    if !files.is_empty() {
        foreign_claims(store, &[&layout.record_path], |_, file| {
            files.remove(file);
        })?;
    }
    Ok(files)
}

fn documents(layout: &Layout, current: i64, store: &mut dyn Store) -> Result<Files, SinkError> {
    let found = find_all(layout, Shape::DOCUMENT, store)?;
    // A generation above the current one is left from an earlier inventory of this name.
    let generations = found.iter().map(|(_, generation)| *generation);
    let newest = generations.max_by_key(|generation| (*generation <= Some(current), *generation));
    // A path without a generation may be newer than any with one.
    let holds = |generation: Option<i64>| match generation {
        Some(_) if Some(generation) != newest => Holds::Archive,
        _ => Holds::Document,
    };
    Ok(found.into_iter().map(|(path, generation)| (path, holds(generation))).collect())
}

/// The documents or indexes of a shape, in every part and generation.
fn find_all(
    layout: &Layout,
    shape: Shape,
    store: &mut dyn Store,
) -> Result<Vec<(String, Option<i64>)>, SinkError> {
    let pattern = layout.pattern(shape, PART, GENERATION);
    let mut found = Vec::new();
    for pattern in pattern.into_iter().chain(layout.former_patterns(PART, GENERATION)) {
        found.extend(find(store, &pattern)?);
    }
    Ok(found)
}

fn adopt_listing(
    layout: &Layout,
    path: String,
    store: &mut dyn Store,
    files: &mut Files,
) -> Result<(), SinkError> {
    let listing = read_value(store, &path)?;
    // Clusters could share one listing, which then names the files of whichever wrote last.
    if listing["cluster"] != layout.cluster_in_paths() {
        return Ok(());
    }
    files.insert(path, Holds::Listing);
    for listed in listing["paths"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        if is_safe(listed) && !files.contains_key(listed) && store.has_file(listed)? {
            let row = Row::from_item(&read_value(store, listed)?);
            files.insert(listed.to_owned(), row.map_or(Holds::SomeRow, Holds::UnreadRow));
        }
    }
    Ok(())
}

/// Null if the file is missing or malformed.
pub(super) fn read_value(store: &mut dyn Store, path: &str) -> Result<Value, SinkError> {
    let bytes = store.bytes(path, LARGEST_FILE)?;
    Ok(bytes.and_then(|bytes| parse::value(&bytes)).unwrap_or_default())
}

/// Whether a path is the inventory's document of a generation other than the current one.
pub(super) fn is_other_generation(layout: &Layout, path: &str, current: i64) -> bool {
    let mut generation = None;
    let pattern = layout.pattern(Shape::DOCUMENT, PART, GENERATION);
    pattern.is_some_and(|pattern| matches(&pattern, path, &mut generation))
        && generation.is_some_and(|generation| generation != current)
}

/// The files that match a pattern, each with the generation in its path.
fn find(store: &mut dyn Store, pattern: &str) -> Result<Vec<(String, Option<i64>)>, SinkError> {
    let mut found = vec![(String::new(), None)];
    let mut names = pattern.split('/').peekable();
    while let Some(name_pattern) = names.next() {
        let wanted = if names.peek().is_some() { Entry::Folder } else { Entry::File };
        for (folder, generation) in std::mem::take(&mut found) {
            // The folders above may be large, and need not be listed.
            if wanted == Entry::Folder && !name_pattern.contains(['\u{fdd0}', '\u{fdd1}']) {
                found.push((join_path(&folder, name_pattern), generation));
                continue;
            }
            for (name, entry) in store.folder(&folder)?.iter() {
                let mut generation = generation;
                if *entry == wanted && matches(name_pattern, name, &mut generation) {
                    found.push((join_path(&folder, name), generation));
                }
            }
        }
    }
    Ok(found)
}

fn matches(pattern: &str, text: &str, generation: &mut Option<i64>) -> bool {
    let literal = pattern.find(['\u{fdd0}', '\u{fdd1}']).unwrap_or(pattern.len());
    let (Some(text), pattern) = (text.strip_prefix(&pattern[..literal]), &pattern[literal..])
    else {
        return false;
    };
    if let Some(pattern) = pattern.strip_prefix(GENERATION) {
        split_number(text).is_some_and(|(number, text)| {
            *generation = Some(number);
            matches(pattern, text, generation)
        })
    } else if let Some(pattern) = pattern.strip_prefix(PART) {
        matches(pattern, after_part_suffix(text).unwrap_or(text), generation)
    } else {
        pattern == text
    }
}

fn after_part_suffix(text: &str) -> Option<&str> {
    let (_, text) = split_number(text.strip_prefix(".part-")?)?;
    Some(split_number(text.strip_prefix("-of-")?)?.1)
}

fn split_number(text: &str) -> Option<(i64, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

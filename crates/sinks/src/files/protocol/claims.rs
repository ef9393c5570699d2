//! Keeps a plan clear of files that are someone else's.

use std::collections::BTreeSet;

use kollect_engine::{SinkError, Writer};

use super::file_view::{Entry, FileView};
use super::format::Codec;
use super::layout::Layout;
use super::paths::{ancestors, join_path, split_path};
use super::record::{Files, foreign_claims};
use crate::files::Result;

const NAMED_LEFTOVERS: usize = 5;

/// Fails if a record other than `ours` claims one of `files`, and spares such files from removal.
pub(super) fn check_all(
    ours: &[&str],
    files: &Files,
    removals: &mut Vec<String>,
    store: &mut dyn FileView,
) -> Result<()> {
    let mut removable: BTreeSet<String> = removals.drain(..).collect();
    let mut conflict = None;
    foreign_claims(store, ours, |record, file| {
        removable.remove(file);
        if conflict.is_none() && files.contains_key(file) {
            conflict = Some(SinkError::conflict(format!(
                "{file} belongs to another cluster, inventory or sink, as {record} records; \
                 give each cluster its own spec.cluster and put {{cluster}} in the path template, \
                 or delete that record if its writer is gone"
            )));
        }
    })?;
    removals.extend(removable);
    conflict.map_or(Ok(()), Err)
}

/// Says whether a file exists at one of the paths that a record gains, and fails if this writer may
/// not adopt it. The operator may; the command line may only with `--take-over`.
pub(super) fn check_new<'a>(
    layout: &Layout,
    paths: impl Iterator<Item = &'a String>,
    store: &mut dyn FileView,
) -> Result<bool> {
    for path in paths {
        if !store.has_file(path)? {
            continue;
        }
        if layout.destination.writer == (Writer::CommandLine { take_over: false }) {
            return Err(SinkError::conflict(format!(
                "{path} exists, and the command line did not write it for this inventory; pass \
                 --take-over to replace it, or change the path template"
            )));
        }
        return Ok(true);
    }
    Ok(false)
}

/// Fails if writing a file would wipe out a folder, or a file where it needs a folder.
/// `removals` is sorted.
pub(super) fn check_room(path: &str, removals: &[String], store: &mut dyn FileView) -> Result<()> {
    if !store.has_folders() {
        return Ok(());
    }
    let is_removed =
        |file: &str| removals.binary_search_by(|removed| (**removed).cmp(file)).is_ok();
    for place in ancestors(path).chain([path]) {
        let in_the_way = match store.entry(place)? {
            None => return Ok(()),
            Some(Entry::File) => place != path && !is_removed(place),
            Some(Entry::Folder) => {
                place == path && !store.walk(path, |_, _| true)?.iter().all(|f| is_removed(f))
            }
            Some(Entry::Other) => true,
        };
        if in_the_way {
            return Err(SinkError::conflict(format!(
                "{path} cannot be written because {place} is in the way; move that, or change the \
                 path template"
            )));
        }
    }
    Ok(())
}

/// Writes a note about files that lie among a tree's and look like them, but that no record claims.
pub(super) fn leftovers(
    layout: &Layout,
    files: &Files,
    removals: &[String],
    store: &mut dyn FileView,
) -> Result<Vec<String>> {
    let folders: BTreeSet<_> = files.keys().map(|path| split_path(path).0).collect();
    let mut strays = BTreeSet::new();
    for folder in folders.into_iter().filter(|folder| !folder.is_empty()) {
        for (name, entry) in store.folder(folder)?.iter() {
            let path = join_path(folder, name);
            let looks_alike = *entry == Entry::File && name.ends_with(layout.format.extension());
            if looks_alike && !files.contains_key(&path) {
                strays.insert(path);
            }
        }
    }
    for path in removals {
        strays.remove(path);
    }
    if !strays.is_empty() {
        foreign_claims(store, &[&layout.record_path], |_, file| {
            strays.remove(file);
        })?;
    }
    if strays.is_empty() {
        return Ok(Vec::new());
    }
    let named: Vec<_> = strays.iter().take(NAMED_LEFTOVERS).map(String::as_str).collect();
    Ok(vec![format!(
        "left {} file(s) that no inventory owns, such as {}; delete them if they are stale",
        strays.len(),
        named.join(", ")
    )])
}

//! Finds an inventory's files where there is no record, as the Go operator leaves them.

use kollect_api::LayoutMode;
use kollect_engine::Row;
use serde_json::Value;

use super::file_view::{Entry, FileView};
use super::layout::Layout;
use super::paths::{ANY_GENERATION, ANY_PART, Pattern, is_safe, join_path};
use super::record::{Files, Holds, foreign_claims};
use super::shape::Shape;
use crate::files::Result;

/// Finds the files that can only be this inventory's: its documents, or its listings and what they
/// list. `current` is the inventory's generation.
pub(super) fn adopt(
    layout: &Layout,
    shape: Shape,
    current: i64,
    store: &mut dyn FileView,
) -> Result<Files> {
    let mut files = Files::new();
    if shape.mode == LayoutMode::Document {
        files = documents(layout, current, store)?;
        files.retain(|_, holds| !(layout.paths.leaves_archives && matches!(holds, Holds::Archive)));
    } else {
        // The Go operator chose the shape by the rows, so it may have written a document.
        if layout.shape.is_none() {
            files = documents(layout, current, store)?;
            files.retain(|_, holds| matches!(holds, Holds::Document));
        }
        let indexes = find_all(layout, shape, store)?.into_iter().map(|(path, _)| path);
        for path in indexes.chain(["", layout.label()].map(|label| layout.manifest_path(label))) {
            adopt_listing(layout, path, store, &mut files)?;
        }
    }
    if !files.is_empty() {
        foreign_claims(store, &[&layout.record_path], |_, file| drop(files.remove(file)))?;
    }
    Ok(files)
}

/// Finds the documents of every generation. All but the newest are archives.
fn documents(layout: &Layout, current: i64, store: &mut dyn FileView) -> Result<Files> {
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

fn adopt_listing(
    layout: &Layout,
    path: String,
    store: &mut dyn FileView,
    files: &mut Files,
) -> Result<()> {
    let listing = store.value(&path)?;
    // Clusters could share one listing, which then names the files of whichever wrote last.
    if listing["cluster"] != layout.cluster_in_paths() {
        return Ok(());
    }
    files.insert(path, Holds::Listing);
    for listed in listing["paths"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        if is_safe(listed) && !files.contains_key(listed) && store.has_file(listed)? {
            let row = Row::from_item(&store.value(listed)?);
            files.insert(listed.to_owned(), row.map_or(Holds::SomeRow, Holds::UnreadRow));
        }
    }
    Ok(())
}

/// A file's path, and the generation in it.
type Found = (String, Option<i64>);

/// Finds the documents or indexes of a shape, in every part and generation.
fn find_all(layout: &Layout, shape: Shape, store: &mut dyn FileView) -> Result<Vec<Found>> {
    let former = layout.paths.former_templates.iter().map(String::as_str);
    let is_document = shape.mode == LayoutMode::Document;
    let current = layout.index_template(shape).or(is_document.then_some(&layout.paths.template));
    let mut found = Vec::new();
    for template in current.into_iter().chain(former) {
        found.extend(find(store, &layout.pattern(template))?);
    }
    Ok(found)
}

fn find(store: &mut dyn FileView, pattern: &str) -> Result<Vec<Found>> {
    let mut found = vec![(String::new(), None)];
    let mut names = pattern.split('/').peekable();
    while let Some(name_pattern) = names.next() {
        let wanted = if names.peek().is_some() { Entry::Folder } else { Entry::File };
        // The folders above may be large, and need not be listed.
        if wanted == Entry::Folder && !name_pattern.contains([ANY_GENERATION, ANY_PART]) {
            found.iter_mut().for_each(|(folder, _)| *folder = join_path(folder, name_pattern));
            continue;
        }
        let name_pattern = Pattern::new(name_pattern)?;
        for (folder, outer) in std::mem::take(&mut found) {
            for (name, _) in store.folder(&folder)?.iter().filter(|(_, entry)| **entry == wanted) {
                let generation = name_pattern.generation_in(name);
                found.extend(generation.map(|inner| (join_path(&folder, name), inner.or(outer))));
            }
        }
    }
    Ok(found)
}

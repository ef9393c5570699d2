//! The `perResource` and `split` layouts: a file per row.

use std::collections::{HashMap, HashSet};

use kollect_engine::{Change, Export, Row, RowKey, RowStatus};
use serde_json::{Map, Value};

use super::diff::RowDiff;
use super::draft::{Content, Draft, Inputs};
use super::file_view::FileView;
use super::format::Codec;
use super::layout::Layout;
use super::paths::{self, ancestors};
use super::record::{Files, Holds};
use super::shape::Shape;
use super::{documents, listing};
use crate::files::Result;

/// Drafts the whole tree. A file is read only if `previous` does not know its value.
pub(super) fn compare(inputs: Inputs<'_>, store: &mut dyn FileView) -> Result<Draft> {
    let Inputs { layout, shape, export, previous } = inputs;
    let mut draft = Draft::default();
    let mut diff = RowDiff::new(export.snapshot, export.step);
    let mut last_paths = HashMap::new();
    for (path, holds) in previous {
        let Some(row) = holds.row() else { continue };
        match diff.status(row) {
            RowStatus::Live(_) => last_paths.extend([(RowKey::of(row), path.as_str())]),
            RowStatus::Gone => draft.tally.removed(row),
            RowStatus::Unknown if store.has_file(path)? => draft.keep_row(path, holds),
            RowStatus::Unknown => {}
        }
    }
    // After a change of layout, the old documents stay for as long as a row in them is unknown.
    if !export.snapshot.is_complete() {
        let documents = documents::read(inputs, &mut diff, store)?;
        let carried = if documents.is_empty() { Vec::new() } else { diff.finish().0 };
        if !carried.is_empty() {
            draft.rows.kept += carried.len() as u64;
            draft.rows.kept_targets.extend(carried.iter().map(|row| row.target_name().to_owned()));
            draft.files.extend(documents.into_keys().map(|path| (path.into(), Holds::Document)));
        }
    }

    let is_foreign = |path: &str, row: &Row| {
        Ok(!previous.contains_key(path)
            && store.has_file(path)?
            && !resembles(&store.value(path)?, &shape.content_of(row, export.snapshot)?))
    };
    for (path, row) in place(inputs, &last_paths, &draft.files, is_foreign)? {
        let last_path = last_paths.get(&RowKey::of(row)).copied();
        let before = match previous.get(&path) {
            Some(Holds::Row(before)) => Some(before),
            _ => None,
        };
        let is_stored = match before {
            Some(before) => renders_alike(shape, export, before, row)?,
            None => {
                store.has_file(&path)?
                    && layout.has_value(store, &path, &shape.content_of(row, export.snapshot)?)?
            }
        };
        // A file that no record explains is adopted, so its row is not new.
        let is_adopted =
            previous.get(&path).and_then(Holds::row).is_none() && store.has_file(&path)?;
        if last_path.is_none() && !is_adopted {
            draft.tally.added(row);
        } else if !is_stored {
            draft.tally.changed(before, row);
        }
        if !is_stored {
            draft.writes.push((path.clone(), Content::Row(row.clone())));
        }
        draft.files.insert(path, Holds::Row(row.clone()));
    }
    for (path, holds) in previous {
        if matches!(holds, Holds::SomeRow) && !draft.files.contains_key(path) {
            if export.snapshot.is_complete() {
                draft.tally.deleted += 1;
            } else {
                draft.keep_row(path, holds);
            }
        }
    }
    listing::add(inputs, store, &mut draft)?;
    Ok(draft)
}

/// Rewrites the files of changed rows, at a cost that follows their number. Gives `None`, with
/// `files` untouched, if the changes reach further than that.
pub(super) fn apply(
    layout: &Layout,
    shape: Shape,
    export: &Export<'_>,
    changes: &[Change],
    files: &mut Files,
) -> Result<Option<Draft>> {
    if layout.has_listings(shape, export)
        || files.contains_key(&layout.manifest_path(layout.label()))
    {
        return Ok(None);
    }
    let mut found = Vec::new();
    for change in changes {
        let Change::Changed { before, after } = change else { return Ok(None) };
        let path = layout.row_path(after, export.generation)?;
        let alternative = paths::alternative(&path, layout.format.extension(), after, 0);
        let is_its_file =
            |path: &String| matches!(files.get(path), Some(Holds::Row(row)) if row == before);
        match [path, alternative].into_iter().find(is_its_file) {
            Some(path) if before.export_order() == after.export_order() => {
                found.push((path, before, after));
            }
            _ => return Ok(None),
        }
    }
    let mut draft = Draft::default();
    for (path, before, after) in found {
        if !renders_alike(shape, export, before, after)? {
            draft.tally.changed(Some(before), after);
            draft.writes.push((path.clone(), Content::Row(after.clone())));
        }
        files.insert(path, Holds::Row(after.clone()));
    }
    Ok(Some(draft))
}

/// Whether a file could be an earlier rendering of a row. Whoever names an object chooses its
/// path, and must not be able to claim a `kustomization.yaml` that way.
fn resembles(stored: &Value, wanted: &str) -> bool {
    let wanted: Map<String, Value> = serde_json::from_str(wanted).unwrap_or_default();
    let Some(stored) = stored.as_object() else { return false };
    let agrees = |key: &str| !stored.contains_key(key) || stored.get(key) == wanted.get(key);
    agrees("kind") && (*stored == wanted || stored.keys().any(|key| wanted.contains_key(key)))
}

/// Gives each row a path of its own. Of rows that want one path, the one that has it keeps it.
fn place<'a>(
    Inputs { layout, export, .. }: Inputs<'a>,
    last_paths: &HashMap<RowKey<&str>, &str>,
    kept: &Files,
    mut is_foreign: impl FnMut(&str, &Row) -> Result<bool>,
) -> Result<Vec<(String, &'a Row)>> {
    let wish = |row| Ok((layout.row_path(row, export.generation)?, row));
    let mut wishes = export.snapshot.rows().map(wish).collect::<Result<Vec<_>>>()?;
    wishes.sort_by_key(|(path, row)| last_paths.get(&RowKey::of(row)) != Some(&path.as_str()));

    let all_paths = || wishes.iter().map(|(path, _)| path).chain(kept.keys());
    let mut taken: HashSet<&str> = all_paths().flat_map(|path| ancestors(path)).collect();
    taken.extend(kept.keys().map(String::as_str));
    for (path, row) in &wishes {
        if is_foreign(path, row)? {
            taken.insert(path);
        }
    }
    let losers: Vec<_> = (0..wishes.len()).filter(|at| !taken.insert(&wishes[*at].0)).collect();

    let mut moved = HashMap::new();
    for at in losers {
        let (wish, row) = &wishes[at];
        let free = (0..)
            .map(|attempt| paths::alternative(wish, layout.format.extension(), row, attempt))
            .find(|path| !taken.contains(path.as_str()) && !moved.contains_key(path));
        moved.extend(free.map(|path| (path, at)));
    }
    for (path, at) in moved {
        wishes[at].0 = path;
    }
    Ok(wishes)
}

/// Whether two versions of a row give the same file.
fn renders_alike(shape: Shape, export: &Export<'_>, before: &Row, after: &Row) -> Result<bool> {
    let content = |row| shape.content_of(row, export.snapshot);
    Ok(before == after || content(before).ok() == Some(content(after)?))
}

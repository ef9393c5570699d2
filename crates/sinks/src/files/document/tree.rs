//! The `perResource` and `split` layouts: a file per row.

use std::collections::{HashMap, HashSet};

use kollect_engine::{Change, Export, Row, RowStatus, SinkError};
use serde_json::{Map, Value};

use super::adoption::read_value;
use super::layout::Layout;
use super::plan::{Content, Draft};
use super::record::{Files, Holds};
use super::shape::Shape;
use super::store::{Store, ancestors};
use super::survey::{Key, Survey, key};
use super::{listing, paths, whole};

/// Drafts the whole tree. A file is read only if `previous` does not know its value.
pub(super) fn compare(
    layout: &Layout,
    shape: Shape,
    export: &Export<'_>,
    previous: &Files,
    store: &mut dyn Store,
) -> Result<Draft, SinkError> {
    let mut draft = Draft::default();
    let mut survey = Survey::of(export);
    let mut last_paths = HashMap::new();
    for (path, holds) in previous {
        let Some(row) = holds.row() else { continue };
        match survey.fate(row) {
            RowStatus::Live(_) => last_paths.extend([(key(row), path.as_str())]),
            RowStatus::Gone => draft.tally.removed(row),
            RowStatus::Unknown if store.has_file(path)? => draft.keep_row(path, holds),
            RowStatus::Unknown => {}
        }
    }
    if !export.snapshot.is_complete() {
        keep_documents(layout, export, previous, survey, store, &mut draft)?;
    }

    let is_a_strangers = |path: &str, row: &Row| {
        Ok(!previous.contains_key(path)
            && store.has_file(path)?
            && !resembles(&read_value(store, path)?, shape.content_of(row, export.snapshot)?))
    };
    for (path, row) in place(layout, export, &last_paths, &draft.files, is_a_strangers)? {
        let last_path = last_paths.get(&key(row)).copied();
        let before = match previous.get(&path) {
            Some(Holds::Row(before)) => Some(before),
            _ => None,
        };
        let is_stored = is_stored(layout, shape, export, (&path, row), before, store)?;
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
    listing::draft(layout, shape, export, previous, store, &mut draft)?;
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
) -> Result<Option<Draft>, SinkError> {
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

/// After a change of layout, the old documents stay for as long as a row in them is unknown.
fn keep_documents(
    layout: &Layout,
    export: &Export<'_>,
    previous: &Files,
    mut survey: Survey<'_>,
    store: &mut dyn Store,
    draft: &mut Draft,
) -> Result<(), SinkError> {
    let documents = whole::read_documents(layout, export, previous, &mut survey, store)?;
    if documents.is_empty() {
        return Ok(());
    }
    let (carried, _) = survey.finish();
    if !carried.is_empty() {
        draft.kept += carried.len() as u64;
        draft.files.extend(documents.into_keys().map(|path| (path.to_owned(), Holds::Document)));
    }
    Ok(())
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
    layout: &Layout,
    export: &Export<'a>,
    last_paths: &HashMap<Key<'_>, &str>,
    kept: &Files,
    mut is_a_strangers: impl FnMut(&str, &Row) -> Result<bool, SinkError>,
) -> Result<Vec<(String, &'a Row)>, SinkError> {
    let wish = |row| Ok((layout.row_path(row, export.generation)?, row));
    let mut wishes = export.snapshot.rows().map(wish).collect::<Result<Vec<_>, SinkError>>()?;
    wishes.sort_by_key(|(path, row)| last_paths.get(&key(row)) != Some(&path.as_str()));

    let all_paths = || wishes.iter().map(|(path, _)| path).chain(kept.keys());
    let mut taken: HashSet<&str> = all_paths().flat_map(|path| ancestors(path)).collect();
    taken.extend(kept.keys().map(String::as_str));
    for (path, row) in &wishes {
        if is_a_strangers(path, row)? {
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

fn is_stored(
    layout: &Layout,
    shape: Shape,
    export: &Export<'_>,
    (path, row): (&str, &Row),
    before: Option<&Row>,
    store: &mut dyn Store,
) -> Result<bool, SinkError> {
    if let Some(before) = before {
        return renders_alike(shape, export, before, row);
    }
    if !store.has_file(path)? {
        return Ok(false);
    }
    let wanted = layout.format.encode(shape.content_of(row, export.snapshot)?);
    // Another YAML writer may need more room for the same value, but not this much.
    let stored = store.bytes(path, wanted.len() * 4 + 4096)?;
    Ok(stored.is_some_and(|stored| layout.format.is_same(&stored, &wanted)))
}

fn renders_alike(
    shape: Shape,
    export: &Export<'_>,
    before: &Row,
    after: &Row,
) -> Result<bool, SinkError> {
    let content = |row| shape.content_of(row, export.snapshot);
    Ok(before == after || content(before).ok() == Some(content(after)?))
}

//! The `document` layout: all rows in one file, or in its parts.

use std::collections::{BTreeMap, HashMap};

use kollect_engine::{Change, Row, RowKey, Step, Writer, checksum};

use super::diff::{RowDiff, StoredDocument, may_hold_unknown_rows};
use super::draft::{Content, Draft, Inputs, StoredRows};
use super::file_view::FileView;
use super::paths::Pattern;
use super::record::Holds;
use crate::coverage::has_only_failures;
use crate::files::Result;
use crate::parts::Piece;

/// Drafts the documents by reading the stored ones. `in_transit` are the rows in the record.
pub(super) fn compare(
    inputs: Inputs<'_>,
    in_transit: &[Row],
    store: &mut dyn FileView,
) -> Result<Draft> {
    let Inputs { layout, export, previous, .. } = inputs;
    let mut diff = RowDiff::new(export.snapshot, export.step);
    in_transit.iter().for_each(|row| diff.carry_if_unknown(row));
    let stored = read(inputs, &mut diff, store)?;
    let mut draft = Draft::default();
    // After a change of layout, a tree's file stays for as long as its row is unknown.
    for (path, holds) in previous.iter().filter(|_| !export.snapshot.is_complete()) {
        let is_unknown =
            holds.row().map_or(matches!(holds, Holds::SomeRow), |row| diff.is_unknown(row));
        if is_unknown && store.has_file(path)? {
            draft.keep_row(path, holds);
        }
    }
    (draft.rows.carried, draft.tally) = diff.finish();
    // The command line stores a failure in the record alone, since a document would look empty.
    let is_operator = matches!(layout.destination.writer, Writer::Inventory(_));
    if !is_operator && previous.is_empty() && has_only_failures(export.snapshot) {
        return Ok(draft);
    }

    let is_resend = layout.rewrites_on_request && matches!(export.step, Step::Resend);
    add_parts(inputs, &mut draft, |path, piece, _| {
        let envelope = layout.envelope(export, piece.part);
        !is_resend && stored.get(path).is_some_and(|file| file.holds(&envelope, &piece.rows))
    })?;
    if !layout.prune && layout.paths.template.contains("{generation}") {
        let pattern = Pattern::new(&layout.pattern(&layout.paths.template))?;
        for (path, holds) in previous {
            let generation = pattern.generation_in(path).flatten();
            if matches!(holds, Holds::Document | Holds::Archive)
                && generation.is_some_and(|generation| generation != export.generation)
            {
                draft.files.entry(path.clone()).or_insert(Holds::Archive);
            }
        }
    }
    Ok(draft)
}

/// Drafts the documents from what the last export left, without reading them.
pub(super) fn apply(inputs: Inputs<'_>, changes: &[Change], last: StoredRows) -> Result<Draft> {
    let mut carried: HashMap<_, _> =
        last.carried.iter().map(|row| (RowKey::of(row), row)).collect();
    let mut draft = Draft { files: inputs.previous.clone(), ..Draft::default() };
    for change in changes {
        match change {
            Change::Added(row) => match carried.remove(&RowKey::of(row)) {
                Some(stored) if stored == row => {}
                Some(stored) => draft.tally.changed(Some(stored), row),
                None => draft.tally.added(row),
            },
            Change::Changed { before, after } => draft.tally.changed(Some(before), after),
            Change::Removed(row) => draft.tally.removed(row),
        }
    }
    draft.rows.carried = carried.into_values().cloned().collect();
    if draft.tally.is_empty() {
        draft.rows.checksums = last.checksums;
        return Ok(draft);
    }
    draft.files.retain(|_, holds| !matches!(holds, Holds::Document));
    add_parts(inputs, &mut draft, |path, _, sum| sum.is_some() && sum == last.checksums.get(path))?;
    Ok(draft)
}

/// Adds a document per part, to be written unless `is_stored` says so of its path, rows and
/// checksum. Only a part that can stay as it is when another changes has a checksum.
fn add_parts(
    inputs: Inputs<'_>,
    draft: &mut Draft,
    is_stored: impl Fn(&str, &Piece, Option<&String>) -> bool,
) -> Result<()> {
    let Inputs { layout, export, .. } = inputs;
    let mut unchanged = Vec::new();
    for piece in inputs.pieces(&draft.rows.carried)? {
        let path = layout.document_path(piece.part, export.generation)?;
        draft.files.insert(path.clone(), Holds::Document);
        if piece.part.is_some() && !layout.codec.shows_envelope() {
            draft.rows.checksums.insert(path.clone(), checksum(piece.rows.iter()));
        }
        let is_stored = is_stored(&path, &piece, draft.rows.checksums.get(&path));
        let list = if is_stored { &mut unchanged } else { &mut draft.writes };
        list.push((path, Content::Document(piece)));
    }
    // The parts of one export carry one time.
    if layout.codec.shows_envelope() && !draft.writes.is_empty() {
        draft.writes.append(&mut unchanged);
    }
    Ok(())
}

/// Reads the owned documents into `diff`. A damaged one is left out if no row is unknown.
pub(super) fn read<'a>(
    Inputs { layout, export, previous, .. }: Inputs<'a>,
    diff: &mut RowDiff<'_>,
    store: &mut dyn FileView,
) -> Result<BTreeMap<&'a str, StoredDocument>> {
    let mut documents = BTreeMap::new();
    for (path, _) in previous.iter().filter(|(_, holds)| matches!(holds, Holds::Document)) {
        match store.parse(path, |input| diff.read(&*layout.codec, input))? {
            Some(Ok(document)) => documents.extend([(path.as_str(), document)]),
            Some(Err(cause)) if !export.snapshot.is_complete() => {
                return Err(may_hold_unknown_rows(path, &cause));
            }
            Some(Err(_)) | None => {}
        }
    }
    Ok(documents)
}

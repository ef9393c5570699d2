//! The `document` layout: all rows in one file, or in its parts.

use std::collections::{BTreeMap, HashMap};

use kollect_engine::{Change, Export, Row, SinkError, Step, checksum};

use super::Tally;
use super::adoption::is_other_generation;
use super::layout::Layout;
use super::plan::{Checksums, Content, Draft};
use super::record::{Files, Holds};
use super::store::Store;
use super::survey::{StoredDocument, Survey, key, merge, unreadable};
use crate::parts::{Piece, split};

/// Drafts the documents from the stored ones.
pub(super) fn compare(
    layout: &Layout,
    export: &Export<'_>,
    (previous, in_transit): (&Files, &[Row]),
    store: &mut dyn Store,
) -> Result<Draft, SinkError> {
    let mut survey = Survey::of(export);
    in_transit.iter().for_each(|row| survey.rescue(row));
    let stored = read_documents(layout, export, previous, &mut survey, store)?;
    let mut draft = Draft::default();
    // After a change of layout, a tree's file stays for as long as its row is unknown.
    for (path, holds) in previous {
        let is_unknown = match holds.row() {
            Some(row) => !export.snapshot.is_complete() && survey.is_unknown(row),
            None => matches!(holds, Holds::SomeRow) && !export.snapshot.is_complete(),
        };
        if is_unknown && store.has_file(path)? {
            draft.keep_row(path, holds);
        }
    }
    (draft.carried, draft.tally) = survey.finish();

    let pieces = pieces(layout, export, &draft.carried)?;
    let is_stored = |(path, piece): &(String, Piece)| {
        let envelope = layout.envelope(export, piece.part);
        stored.get(path.as_str()).is_some_and(|file| file.holds(&envelope, &piece.rows))
    };
    let stored: Vec<bool> = pieces.iter().map(is_stored).collect();
    // The parts of one export carry one time.
    let rewrite_all = layout.codec.shows_envelope() && stored.contains(&false)
        || layout.codec.rewrites_on_request() && matches!(export.step, Step::Resend);
    for ((path, piece), is_stored) in pieces.into_iter().zip(stored) {
        draft.files.insert(path.clone(), Holds::Document);
        draft.checksums.extend(part_checksum(layout, &piece).map(|sum| (path.clone(), sum)));
        if rewrite_all || !is_stored {
            draft.writes.push((path, Content::Document(piece)));
        }
    }
    if !layout.prune {
        for (path, holds) in previous {
            let is_document = matches!(holds, Holds::Document | Holds::Archive);
            if is_document && is_other_generation(layout, path, export.generation) {
                draft.files.entry(path.clone()).or_insert(Holds::Archive);
            }
        }
    }
    Ok(draft)
}

/// Drafts the documents from the last export's, without reading them.
pub(super) fn apply(
    layout: &Layout,
    export: &Export<'_>,
    changes: &[Change],
    (previous, carried, checksums): (&Files, &[Row], &Checksums),
) -> Result<Draft, SinkError> {
    let mut carried: HashMap<_, _> = carried.iter().map(|row| (key(row), row)).collect();
    let mut tally = Tally::default();
    for change in changes {
        match change {
            Change::Added(row) => match carried.remove(&key(row)) {
                Some(stored) if stored == row => {}
                Some(stored) => tally.changed(Some(stored), row),
                None => tally.added(row),
            },
            Change::Changed { before, after } => tally.changed(Some(before), after),
            Change::Removed(row) => tally.removed(row),
        }
    }
    let carried = carried.into_values().cloned().collect();
    let mut draft = Draft { files: previous.clone(), carried, tally, ..Draft::default() };
    if draft.tally.is_empty() {
        return Ok(Draft { checksums: checksums.clone(), ..draft });
    }
    draft.files.retain(|_, holds| !matches!(holds, Holds::Document));
    for (path, piece) in pieces(layout, export, &draft.carried)? {
        draft.files.insert(path.clone(), Holds::Document);
        let sum = part_checksum(layout, &piece);
        let is_stored = sum.is_some() && sum.as_ref() == checksums.get(&path);
        draft.checksums.extend(sum.map(|sum| (path.clone(), sum)));
        if !is_stored {
            draft.writes.push((path, Content::Document(piece)));
        }
    }
    Ok(draft)
}

/// The checksum of a part that can stay as it is when another changes.
fn part_checksum(layout: &Layout, piece: &Piece) -> Option<String> {
    (piece.part.is_some() && !layout.codec.shows_envelope()).then(|| checksum(piece.rows.iter()))
}

/// Feeds the owned documents to a survey.
pub(super) fn read_documents<'p>(
    layout: &Layout,
    export: &Export<'_>,
    previous: &'p Files,
    survey: &mut Survey<'_>,
    store: &mut dyn Store,
) -> Result<BTreeMap<&'p str, StoredDocument>, SinkError> {
    let mut documents = BTreeMap::new();
    for (path, _) in previous.iter().filter(|(_, holds)| matches!(holds, Holds::Document)) {
        match store.parse(path, |input| survey.read(&*layout.codec, input))? {
            Some(Ok(document)) => documents.extend([(path.as_str(), document)]),
            Some(Err(cause)) if !export.snapshot.is_complete() => {
                return Err(unreadable(path, &cause));
            }
            Some(Err(_)) | None => {}
        }
    }
    Ok(documents)
}

fn pieces(
    layout: &Layout,
    export: &Export<'_>,
    carried: &[Row],
) -> Result<Vec<(String, Piece)>, SinkError> {
    let rows = merge(export.snapshot, carried);
    let pieces = split(rows, layout.envelope(export, None), layout.destination.max_part_bytes)?;
    let with_path =
        |piece: Piece| Ok((layout.document_path(piece.part, export.generation)?, piece));
    pieces.into_iter().map(with_path).collect()
}

//! Splits an export whose envelope would be too large.

use kollect_engine::{Envelope, Part, Row, SinkError};

/// The rows of one document.
#[derive(Debug)]
pub(crate) struct Piece {
    /// Which part it is, or `None` when the export is whole.
    pub(crate) part: Option<Part>,
    pub(crate) rows: Vec<Row>,
}

/// Splits rows into parts whose envelopes fit `limit`. Parts are filled in the order of the rows'
/// JSON, as the Go operator does. `rows` and each piece are in export order.
pub(crate) fn split(
    mut rows: Vec<Row>,
    envelope: Envelope<'_>,
    limit: Option<u64>,
) -> Result<Vec<Piece>, SinkError> {
    // A row is followed by a comma or the closing bracket.
    let cost = |row: &Row| row.json_len() as u64 + 1;
    let fits_whole = |limit: &u64| {
        rows.is_empty()
            || envelope.size(rows.len(), 1 + rows.iter().map(cost).sum::<u64>()) <= *limit
    };
    let Some(limit) = limit.filter(|limit| !fits_whole(limit)) else {
        return Ok(vec![Piece { part: None, rows }]);
    };

    // The first part has the coverage, and so may have no room for a row.
    let coverage_bytes = envelope.size(0, 0) - Envelope { coverage: None, ..envelope }.size(0, 0);
    let mut parts: Vec<Vec<Row>> = Vec::from_iter((coverage_bytes > 0).then(Vec::new));
    let widest = widest(envelope, rows.len() + parts.len());
    rows.sort_by_key(Row::identity_json);
    let mut bytes = 1 + coverage_bytes;
    for row in rows {
        bytes += cost(&row);
        match parts.last_mut() {
            Some(part) if widest.size(part.len() + 1, bytes) <= limit => part.push(row),
            _ => {
                bytes = 1 + cost(&row);
                let size = widest.size(1, bytes);
                if size > limit {
                    return Err(SinkError::terminal(format!(
                        "the row of {} needs a part of {size} bytes, over the limit of {limit}; \
                         raise maxExportBytes or collect less",
                        row.object()
                    )));
                }
                parts.push(vec![row]);
            }
        }
    }
    let total = parts.len();
    let pieces = parts.into_iter().zip(1..).map(|(mut rows, index)| {
        rows.sort_by(|a, b| a.export_order().cmp(&b.export_order()));
        Piece { part: Some(Part { index, total }), rows }
    });
    Ok(pieces.collect())
}

/// How long the coverage of an export of so many rows may be, if its parts are to fit `limit`.
pub(crate) fn room_for_coverage(envelope: Envelope<'_>, rows: usize, limit: u64) -> usize {
    let rest = widest(envelope, rows + 1).size(0, 2) + r#","coverage":"#.len() as u64;
    limit.saturating_sub(rest).try_into().unwrap_or(usize::MAX)
}

/// The envelope of the last of so many parts, which has the longest numbers.
pub(crate) fn widest(envelope: Envelope<'_>, total: usize) -> Envelope<'_> {
    Envelope { part: Some(Part { index: total, total }), coverage: None, ..envelope }
}

/// What a part adds to the inventory's name.
pub(crate) fn suffix(part: Option<Part>) -> String {
    part.map_or_else(String::new, |Part { index, total }| format!(".part-{index:04}-of-{total:04}"))
}

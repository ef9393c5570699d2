//! What `jsonb` does to a row's JSON.

use std::borrow::Cow;

use kollect_engine::Row;

use crate::tables::sql::same_json;

const NUL: &str = r"\u0000";

/// The row's JSON with U+FFFD for U+0000, which `jsonb` cannot hold.
pub(super) fn storable(row: &Row) -> Cow<'_, str> {
    let json = row.json();
    if !json.contains(NUL) {
        return json.into();
    }
    // Between escaped backslashes, every backslash starts an escape.
    let pieces: Vec<_> = json.split(r"\\").map(|piece| piece.replace(NUL, "\u{fffd}")).collect();
    pieces.join(r"\\").into()
}

/// Whether `stored` is what Postgres makes of the row. A wrong "no" costs no write, because the
/// upsert compares again on the server.
pub(super) fn holds(stored: &str, row: &Row) -> bool {
    match (serde_json::from_str(stored), serde_json::from_str(&storable(row))) {
        (Ok(stored), Ok(wanted)) => same_json(&stored, &wanted),
        _ => false,
    }
}

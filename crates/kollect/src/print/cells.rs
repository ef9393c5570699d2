//! Rows as cells of text, for tables and CSV.

use std::borrow::Cow;

use kollect_engine::{Change, Row, Snapshot};
use serde_json::Value;

/// The attribute names of these snapshots, each once, in the order of their profiles.
pub(super) fn columns(snapshots: &[Snapshot]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for rows in snapshots.iter().flat_map(|snapshot| snapshot.targets.values()) {
        for name in rows
            .columns
            .iter()
            .map(|column| column.name.as_str())
            .chain(rows.resource_attribute.as_deref())
        {
            if !names.iter().any(|known| known == name) {
                names.push(name.to_owned());
            }
        }
    }
    names
}

/// What happened to the row, the row, and its attributes.
pub(super) fn unpack(change: &Change) -> (&'static str, &Row, Value) {
    let (word, row) = match change {
        Change::Added(row) => ("added", row),
        Change::Changed { after, .. } => ("changed", after),
        Change::Removed(row) => ("removed", row),
    };
    (word, row, serde_json::from_str(row.attributes_json()).unwrap_or_default())
}

/// Spells out the characters that a terminal would act on, or that reorder the text around them.
pub(super) fn printable(text: &str) -> Cow<'_, str> {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let spell = |c: char| if is_active(c) { c.escape_default().to_string() } else { c.to_string() };
    Cow::Owned(text.chars().map(spell).collect())
}

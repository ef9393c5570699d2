//! Rows as cells of text, for tables and CSV.

use kollect_engine::{Change, Key, Row, Snapshot};
use serde_json::Value;

/// One target of one context, with something to print.
pub(super) struct Batch {
    pub context: String,
    pub cluster: String,
    pub target: Key,
    pub snapshot: Snapshot,
    /// What was printed last; empty at first.
    pub earlier: Snapshot,
    /// The context's targets that collected nothing. Printed by themselves, they would look empty.
    pub failed: Vec<Self>,
}

impl Batch {
    pub fn changes(&self) -> Vec<Change> {
        self.snapshot.changes_since(&self.earlier)
    }
}

/// The attribute names of these snapshots, each once, in the order of their profiles.
pub(super) fn columns<'a>(snapshots: impl IntoIterator<Item = &'a Snapshot>) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for rows in snapshots.into_iter().flat_map(|snapshot| snapshot.targets.values()) {
        let attributes = rows.columns.iter().map(|column| column.name.as_str());
        for name in attributes.chain(rows.resource_attribute.as_deref()) {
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

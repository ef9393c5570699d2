//! Decides whether each row that a sink holds is to be kept, rewritten or deleted.

use std::collections::HashMap;

use super::{Row, RowKey, Snapshot, StoredRow};

/// What to do with a stored row.
#[derive(Debug, PartialEq)]
pub enum RowStatus<'a> {
    /// The snapshot has it, with this value: rewrite it only if the stored one differs.
    Live(&'a Row),
    /// Its object is gone or no longer selected: delete it.
    Gone,
    /// The snapshot cannot tell: leave it, and count it as carried.
    Unknown,
}

/// A full comparison, fed with the stored rows one by one and in any order.
pub struct Comparison<'a> {
    snapshot: &'a Snapshot,
    /// The snapshot's rows by target and UID, each with whether the sink has it.
    met: HashMap<RowKey<&'a str>, (&'a Row, bool)>,
}

impl<'a> Comparison<'a> {
    /// Starts with no stored row seen.
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut met = HashMap::with_capacity(snapshot.len());
        met.extend(snapshot.rows().map(|row| (RowKey::of(row), (row, false))));
        Self { snapshot, met }
    }

    /// Says what to do with one stored row, and notes that the sink has it.
    pub fn meet(&mut self, stored: &StoredRow<'_>) -> RowStatus<'a> {
        // The map's keys borrow from the snapshot, so a mutable lookup needs one that does too.
        let shared: &HashMap<RowKey<&str>, (&'a Row, bool)> = &self.met;
        let key = RowKey { target_name: stored.target_name, uid: stored.uid };
        match shared.get(&key).map(|(row, _)| *row) {
            Some(row) => {
                self.met.insert(RowKey::of(row), (row, true));
                RowStatus::Live(row)
            }
            None if self.snapshot.is_unknown(stored) => RowStatus::Unknown,
            None => RowStatus::Gone,
        }
    }

    /// The rows that the sink lacks, in export order.
    pub fn missing(&self) -> impl Iterator<Item = &'a Row> {
        self.snapshot.rows().filter(|row| {
            // Of two rows with one key only one can be stored: the one that `meet` returns.
            self.met.get(&RowKey::of(row)).is_some_and(|(kept, met)| !met && kept == row)
        })
    }
}

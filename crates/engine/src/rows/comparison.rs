//! Decides whether each row that a sink holds is to be kept, rewritten or deleted.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;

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
    /// The snapshot's rows by target and UID, each with whether the sink has it. A `HashMap` would
    /// hold the keys too, and take three times the memory.
    met: HashTable<(&'a Row, bool)>,
    hasher: RandomState,
}

impl<'a> Comparison<'a> {
    /// Starts with no stored row seen.
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let (mut met, hasher) = (HashTable::with_capacity(snapshot.len()), RandomState::new());
        let hash = |(row, _): &(&Row, bool)| hasher.hash_one(RowKey::of(row));
        for entry in snapshot.rows().map(|row| (row, false)) {
            met.entry(hash(&entry), has_key(RowKey::of(entry.0)), hash).insert(entry);
        }
        Self { snapshot, met, hasher }
    }

    /// Says what to do with one stored row, and notes that the sink has it.
    pub fn meet(&mut self, stored: &StoredRow<'_>) -> RowStatus<'a> {
        let key = RowKey { target_name: stored.target_name, uid: stored.uid };
        match self.met.find_mut(self.hasher.hash_one(key), has_key(key)) {
            Some((row, met)) => {
                *met = true;
                RowStatus::Live(row)
            }
            None if self.snapshot.is_unknown(stored) => RowStatus::Unknown,
            None => RowStatus::Gone,
        }
    }

    /// The rows that the sink lacks, in export order.
    pub fn missing(&self) -> impl Iterator<Item = &'a Row> {
        self.snapshot.rows().filter(|row| {
            let key = RowKey::of(row);
            // Of two rows with one key only one can be stored: the one that `meet` returns.
            let found = self.met.find(self.hasher.hash_one(key), has_key(key));
            found.is_some_and(|(kept, met)| !met && kept == row)
        })
    }
}

fn has_key(key: RowKey<&str>) -> impl Fn(&(&Row, bool)) -> bool {
    move |(row, _)| RowKey::of(row) == key
}

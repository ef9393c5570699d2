//! What the status table says.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kollect_engine::{Owner, Snapshot, reason};

/// The number of stored rows, by target.
pub(crate) type RowCounts = BTreeMap<String, i64>;

/// The status of one binding.
pub(crate) struct Report<'a> {
    pub owner: &'a Owner,
    /// An inventory without targets has one with an empty name, so that its writer is on record.
    pub targets: Vec<TargetStatus<'a>>,
    /// Whether this writer's rows about other targets stay, because those may yet appear.
    pub keeps_other_targets: bool,
    /// Versions that closed before this time are deleted.
    pub expiry: Option<Timestamp>,
}

/// One row of the status table.
#[derive(Default)]
pub(crate) struct TargetStatus<'a> {
    pub name: &'a str,
    pub row_count: i64,
    pub state: &'a str,
    pub last_contact: Option<Timestamp>,
}

impl<'a> Report<'a> {
    pub fn new(
        owner: &'a Owner,
        snapshot: &'a Snapshot,
        counts: &RowCounts,
        expiry: Option<Timestamp>,
    ) -> Self {
        let mut targets = Vec::from_iter(snapshot.targets.iter().map(|(name, target)| {
            let row_count = counts.get(name).copied().unwrap_or_default();
            let is_partial = snapshot.seen.is_some() && row_count > target.len() as i64;
            let state = match target.state {
                reason::COLLECTING if is_partial => reason::PARTIAL,
                state => state,
            };
            TargetStatus { name, row_count, state, last_contact: target.coverage.confirmed_at }
        }));
        if targets.is_empty() {
            targets.push(TargetStatus::default());
        }
        Self { owner, targets, keeps_other_targets: snapshot.other_targets_unknown, expiry }
    }
}

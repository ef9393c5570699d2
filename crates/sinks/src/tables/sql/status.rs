//! The rows of the status table.

use jiff::Timestamp;
use kollect_engine::{Snapshot, reason};

use super::RowCounts;

/// What the status table says about one target.
#[derive(Debug, Default)]
pub(crate) struct StatusRow<'a> {
    pub target_name: &'a str,
    pub row_count: i64,
    pub state: &'a str,
    pub last_contact: Option<Timestamp>,
}

/// What selects the owner's source and process from a status table that may lack their columns.
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub(crate) fn source_columns(exist: bool) -> &'static str {
    if exist { "coalesce(source, ''), coalesce(process, '')" } else { "'', ''" }
}

/// One row per target. An inventory without targets gets one with an empty target name, so that
/// its writer is still on record.
pub(crate) fn status_rows<'a>(snapshot: &'a Snapshot, counts: &RowCounts) -> Vec<StatusRow<'a>> {
    if snapshot.targets.is_empty() {
        return vec![StatusRow::default()];
    }
    let rows = snapshot.targets.iter().map(|(name, target)| {
        let row_count = counts.get(name).copied().unwrap_or_default();
        let is_partial = snapshot.seen.is_some() && row_count > target.len() as i64;
        let state = match target.state {
            reason::COLLECTING if is_partial => reason::PARTIAL,
            state => state,
        };
        StatusRow { target_name: name, row_count, state, last_contact: target.last_contact }
    });
    rows.collect()
}

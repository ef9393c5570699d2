//! Notices that a table has gone back in time, as when a backup is restored.
//!
//! Counting cannot tell, since old rows are as many as new ones. But going back to any earlier
//! moment undoes the newest write, so looking up that one row is enough.

use jiff::Timestamp;
use kollect_engine::RowKey;

use super::plan::{Outcome, Plan, Write};

/// How many steps are remembered. An earlier one stands in for a step whose only row was deleted.
const REMEMBERED: usize = 16;

/// A row, and the least `exported_at` that it must have.
#[derive(Clone)]
pub(crate) struct WrittenRow {
    pub key: RowKey,
    pub exported_at: Timestamp,
    /// Whether it is known to be the only row that was written at that time.
    pub is_alone: bool,
}

/// One row of each of the last steps that wrote any, oldest first.
#[derive(Clone, Default)]
pub(crate) struct RecentWrites(Vec<WrittenRow>);

impl RecentWrites {
    pub fn newest(&self) -> Option<&WrittenRow> {
        self.0.last()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn add(&mut self, row: WrittenRow) {
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED - 1));
        self.0.push(row);
    }

    /// Notes a step that has been carried out.
    pub fn note(&mut self, plan: &Plan<'_>, outcome: &Outcome, now: Timestamp) {
        let is_deletion = |write: &&Write<'_>| matches!(write, Write::Delete(_));
        for write in plan.writes.iter().filter(is_deletion) {
            let is_deleted = |row: &WrittenRow| row.key.as_deref() == write.key();
            // The other rows of that step are newer than all earlier ones, and not remembered.
            let lost = self.0.iter().rposition(|row| is_deleted(row) && !row.is_alone);
            self.0.drain(..lost.unwrap_or_default());
            self.0.retain(|row| !is_deleted(row));
        }
        let mut written = plan.writes.iter().filter(|write| !is_deletion(write));
        let is_exact = written.clone().count() as u64 == outcome.written;
        match written.next() {
            // The database refused or skipped a write, and it could be any of them.
            _ if !is_exact => self.clear(),
            Some(write) => {
                self.0.retain(|row| row.exported_at <= now);
                let (key, is_alone) = (write.key().into_owned(), outcome.written == 1);
                self.add(WrittenRow { key, exported_at: now, is_alone });
            }
            None => {}
        }
    }
}

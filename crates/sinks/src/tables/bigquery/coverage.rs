//! Keeps a binding's coverage in the record of its owner, and reads that of all bindings.

use jiff::{SignedDuration, Timestamp};
use kollect_engine::{SinkError, SourceCoverage};
use serde_json::Value;

use super::owner::{Record, unless_refused};
use super::table::Table;
use crate::coverage::{InventoryCoverage, Sources};

/// The least time between two updates of the times alone. BigQuery allows a table five updates of
/// its metadata in ten seconds, and a change of state must find room.
const SHORTEST_PAUSE: SignedDuration = SignedDuration::from_secs(10);

/// Writes the coverage when its state changes, and after rows were written or compared.
#[derive(Default)]
pub(super) struct Recorder {
    /// The record as the present step last read or wrote it.
    pub record: Option<Record>,
    /// Whether rows were written or compared since the coverage was written.
    pub is_behind: bool,
    /// Why the coverage could not be recorded.
    pub note: Option<String>,
    written_at: Option<Timestamp>,
}

impl Recorder {
    pub fn stored(&self) -> InventoryCoverage {
        self.record.as_ref().map(|record| record.coverage.clone()).unwrap_or_default()
    }

    /// Stores a state that is new.
    async fn store_state(
        &mut self,
        table: &Table,
        coverage: &InventoryCoverage,
        now: Timestamp,
    ) -> Result<(), SinkError> {
        let next = self.record.as_ref().map(|it| table.record(&it.owner, &it.created, coverage));
        if let Some(next) = next.filter(|it| !it.coverage.has_the_state_of(&self.stored())) {
            let refusal = unless_refused(self.replace(table, next, now).await)?.err();
            self.note = refusal.map(|it| format!("the coverage was not recorded: {it}"));
        }
        Ok(())
    }

    /// Stores the coverage of rows that are all written.
    pub async fn store(
        &mut self,
        table: &Table,
        coverage: &InventoryCoverage,
        now: Timestamp,
    ) -> Result<(), SinkError> {
        self.store_state(table, coverage, now).await?;
        let has_paused = self.written_at.is_none_or(|at| now.duration_since(at) >= SHORTEST_PAUSE);
        if let Some(stored) = self.record.as_ref().filter(|_| self.is_behind && has_paused) {
            // The older times are still true, and a failed step would cost a billed comparison.
            let next = table.record(&stored.owner, &stored.created, coverage);
            if let Err(error) = self.replace(table, next, now).await {
                tracing::debug!(%error, "the confirmations are left for the next check");
            }
        }
        Ok(())
    }

    /// Replaces the record, unless another writer has claimed it while a statement ran.
    async fn replace(
        &mut self,
        table: &Table,
        next: Record,
        now: Timestamp,
    ) -> Result<(), SinkError> {
        if table.read_record(&next.created).await?.is_some_and(|stored| stored.owner == next.owner)
        {
            table.update_record(&next).await?;
            (self.record, self.written_at, self.is_behind) = (Some(next), Some(now), false);
        }
        Ok(())
    }
}

impl Table {
    /// The coverage of every cluster and inventory. Only a query finds the rows that have no record.
    pub async fn all_coverage(&self, created: &Value) -> Result<Vec<SourceCoverage>, SinkError> {
        let mut sources = Sources::default();
        for record in self.all_records(created).await? {
            sources.add(&record.cluster, &record.inventory, &record.coverage);
        }
        let sql = format!(
            "SELECT DISTINCT cluster, inventory_namespace, inventory_name, target_name FROM {}",
            self.settings.quoted_items()
        );
        let reading = self.each_row(&sql, |cells| {
            if let [Some(cluster), Some(namespace), Some(name), Some(target)] = cells {
                sources.note_target(cluster, &format!("{namespace}/{name}"), target);
            }
        });
        reading.await?;
        Ok(sources.finish())
    }
}

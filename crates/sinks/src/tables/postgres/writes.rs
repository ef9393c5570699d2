//! Carries out a plan, in few statements, and finds the rows that the table refuses.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use super::copy::{copy, storable};
use super::error::refusal;
use super::store::PostgresSession;
use crate::tables::names::COLUMNS;
use crate::tables::plan::{Outcome, Plan, Write, batches};
use crate::tables::sql::connection::{Connection, OWN, Value};
use crate::tables::sql::statements::record_history;
use crate::tables::store::Result;

/// The fewest rows for a `COPY`. Below this, its two extra round trips cost more than it saves.
const MIN_COPY_ROWS: usize = 256;
/// The most rows and bytes in one statement.
const BATCH_LIMITS: (usize, usize) = (5000, 4 << 20);

const BATCH: &str = "AND target_name = $5 AND source_uid = ANY ($6)";

impl PostgresSession {
    pub async fn write_rows(&mut self, plan: &Plan<'_>) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        if self.finds_refused_rows {
            self.client().batch_execute("SET CONSTRAINTS ALL IMMEDIATE").await?;
        }
        let may_copy = !self.finds_refused_rows && self.store.layout.takes_copy();
        for group in plan.groups() {
            if may_copy && group.len() >= MIN_COPY_ROWS && matches!(group[0], Write::Add(_)) {
                let rows = Vec::from_iter(group.iter().filter_map(Write::value));
                let table = &self.store.settings.table;
                outcome.written += copy(self.client(), table, &rows, self.now).await?;
            } else if group[0].part_name().is_some() {
                // Only the few rows that could not be renamed are left in a part.
                for write in group {
                    if !outcome.has_refused(write) {
                        self.write_batch(slice::from_ref(write), &mut outcome).await?;
                    }
                }
            } else {
                let size = |write: &Write<'_>| write.value().map_or(0, |row| row.json_len());
                for batch in batches(group, BATCH_LIMITS, size) {
                    self.write_batch(batch, &mut outcome).await?;
                    self.refuse_taken_keys(batch, &mut outcome).await?;
                }
            }
        }
        outcome.lacked_history = record_history(self, plan).await?;
        Ok(outcome)
    }

    /// Writes a batch. To find refused rows, it halves the batch under savepoints.
    async fn write_batch(&mut self, batch: &[Write<'_>], outcome: &mut Outcome) -> Result<()> {
        if !self.finds_refused_rows {
            outcome.count(&batch[0], self.run_batch(batch).await?);
            return Ok(());
        }
        let mut pending = vec![batch];
        self.client().batch_execute("SAVEPOINT batch").await?;
        while let Some(batch) = pending.pop() {
            let next = match self.run_batch(batch).await {
                Ok(rows) => {
                    outcome.count(&batch[0], rows);
                    "RELEASE batch; SAVEPOINT batch"
                }
                Err(failure) => {
                    let Some(cause) = refusal(&failure) else { return Err(failure) };
                    match batch.split_at(batch.len() / 2) {
                        ([], _) => outcome.refuse(&batch[0], cause)?,
                        (first, second) => pending.extend([second, first]),
                    }
                    "ROLLBACK TO batch"
                }
            };
            self.client().batch_execute(next).await?;
        }
        Ok(self.client().batch_execute("RELEASE batch").await?)
    }

    /// Runs writes of one group as one statement, and counts the rows that it affected.
    async fn run_batch(&mut self, batch: &[Write<'_>]) -> Result<u64> {
        let (items, table) = (self.tables().items, Arc::clone(&self.store.settings.table));
        let uids = Vec::from_iter(batch.iter().map(|write| write.key().uid));
        let rows = || batch.iter().filter_map(Write::value);
        let namespaces = Vec::from_iter(rows().map(|row| table.resource_namespace(row)));
        let payloads = Vec::from_iter(rows().map(storable));
        let payloads = Vec::from_iter(payloads.iter().map(AsRef::as_ref));
        let sql = match batch[0] {
            Write::Delete(_) => format!(
                "DELETE FROM {items}
                 WHERE inventory_namespace = $1 AND inventory_name = $7 AND cluster = $3 {BATCH}"
            ),
            Write::Touch(_) => format!("UPDATE {items} SET exported_at = $4 WHERE {OWN} {BATCH}"),
            Write::Add(_) | Write::Update(_) => format!(
                "INSERT INTO {items} AS stored ({columns})
                 SELECT $1, $2, $5, uid, $3, namespace, payload::jsonb, $4
                 FROM unnest($6, $8, $9) AS item (uid, namespace, payload)
                 ON CONFLICT ({key}) DO UPDATE SET payload = excluded.payload,
                   resource_namespace = excluded.resource_namespace, exported_at = $4
                 WHERE stored.cluster = $3 AND stored.payload IS DISTINCT FROM excluded.payload",
                columns = COLUMNS.join(", "),
                key = self.store.layout.key(),
            ),
        };
        let values = [
            Value::Text(batch[0].key().target_name),
            Value::List(&uids),
            Value::Text(batch[0].part_name().unwrap_or(&table.destination.inventory_name)),
            Value::List(&namespaces),
            Value::List(&payloads),
        ];
        Ok(self.execute(&[&sql], &values).await?[0])
    }

    /// Refuses the rows whose key another cluster has. Under the old key, the upsert skips them.
    async fn refuse_taken_keys(
        &mut self,
        batch: &[Write<'_>],
        outcome: &mut Outcome,
    ) -> Result<()> {
        if !self.store.layout.key_lacks_cluster() || batch[0].value().is_none() {
            return Ok(());
        }
        let sql = format!(
            "SELECT source_uid, cluster FROM {}
             WHERE inventory_namespace = $1 AND inventory_name = $2 AND cluster <> $3 {BATCH}",
            self.tables().items
        );
        let writes: HashMap<_, _> = batch.iter().map(|write| (write.key().uid, write)).collect();
        let uids = Vec::from_iter(writes.keys().copied());
        let keys = [Value::Text(batch[0].key().target_name), Value::List(&uids)];
        for [uid, cluster] in self.rows(&sql, &keys).await? {
            let cause = format!(
                "cluster {cluster:?} has a row with its UID; add cluster to the table's primary key"
            );
            writes.get(uid.as_str()).map_or(Ok(()), |write| outcome.refuse(write, &cause))?;
        }
        Ok(())
    }
}

//! Carries out a plan, in few statements, and finds the rows that the table refuses.

use std::collections::HashMap;

use tokio_postgres::types::Type;

use super::copy::copy;
use super::error::Failure;
use super::jsonb;
use super::store::{Parameter, SCOPE, Store};
use crate::tables::sql::{COLUMNS, Outcome, Plan, Write, resource_namespace};

/// Below this, the two extra round trips of a `COPY` cost more than it saves.
const MIN_COPY_ROWS: usize = 256;
const MAX_BATCH_ROWS: usize = 5000;
const MAX_BATCH_BYTES: usize = 4 << 20;

const BATCH: &str = "AND target_name = $5 AND source_uid = ANY ($6)";

/// How a step deals with a row that the table refuses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Care {
    /// It fails.
    Hopeful,
    /// It halves the batch under savepoints until it has found the row, and stores the others.
    Sifting,
}

impl Store<'_> {
    pub async fn apply(
        &self,
        plan: &Plan<'_>,
        care: Care,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        if care == Care::Sifting {
            self.client.batch_execute("SET CONSTRAINTS ALL IMMEDIATE").await?;
        }
        for group in plan.writes.chunk_by(|left, right| left.group() == right.group()) {
            let may_copy = care == Care::Hopeful && self.layout.takes_copy();
            if may_copy && group.len() >= MIN_COPY_ROWS && matches!(group[0], Write::Add(_)) {
                let rows: Vec<_> = group.iter().filter_map(Write::value).collect();
                outcome.written += copy(self.client, self.settings, &rows, self.now).await?;
            } else {
                for batch in batches(group) {
                    match care {
                        Care::Hopeful => outcome.count(&batch[0], self.write(batch).await?),
                        Care::Sifting => self.sift(batch, outcome).await?,
                    }
                    self.refuse_taken_keys(batch, outcome).await?;
                }
            }
            if !plan.compared {
                let uids: Vec<_> = group.iter().map(|write| write.key().1).collect();
                let keys: [Parameter<'_>; 2] =
                    [(&group[0].key().0, Type::TEXT), (&uids, Type::TEXT_ARRAY)];
                self.record_versions(BATCH, &keys).await?;
            }
        }
        if plan.compared {
            self.record_versions("", &[]).await?;
        }
        Ok(())
    }

    async fn sift(&self, batch: &[Write<'_>], outcome: &mut Outcome) -> Result<(), Failure> {
        let mut pending = vec![batch];
        self.client.batch_execute("SAVEPOINT batch").await?;
        while let Some(batch) = pending.pop() {
            let next = match self.write(batch).await {
                Ok(rows) => {
                    outcome.count(&batch[0], rows);
                    "RELEASE batch; SAVEPOINT batch"
                }
                Err(failure) => {
                    let Some(cause) = failure.refusal() else { return Err(failure) };
                    match batch.split_at(batch.len() / 2) {
                        ([], _) => outcome.refuse(&batch[0], cause)?,
                        (first, second) => pending.extend([second, first]),
                    }
                    "ROLLBACK TO batch"
                }
            };
            self.client.batch_execute(next).await?;
        }
        Ok(self.client.batch_execute("RELEASE batch").await?)
    }

    /// Runs writes of one group as one statement, and counts the rows that it affected.
    async fn write(&self, batch: &[Write<'_>]) -> Result<u64, Failure> {
        let (items, destination) = (&self.settings.items, &self.settings.table.destination);
        let (_, part_name, target_name) = batch[0].group();
        let uids: Vec<_> = batch.iter().map(|write| write.key().1).collect();
        let rows = || batch.iter().filter_map(Write::value);
        let namespaces: Vec<_> = rows().map(|row| resource_namespace(row, destination)).collect();
        let payloads: Vec<_> = rows().map(jsonb::storable).collect();

        let mut values: Vec<Parameter<'_>> =
            vec![(&target_name, Type::TEXT), (&uids, Type::TEXT_ARRAY)];
        let sql = match batch[0] {
            Write::Delete(_) => {
                values.push((&part_name, Type::TEXT));
                format!(
                    "DELETE FROM {items} WHERE inventory_namespace = $1
                     AND inventory_name = coalesce($7, $2) AND cluster = $3 {BATCH}"
                )
            }
            Write::Touch(_) => format!("UPDATE {items} SET exported_at = $4 WHERE {SCOPE} {BATCH}"),
            Write::Add(_) | Write::Update(_) => {
                values.push((&namespaces, Type::TEXT_ARRAY));
                values.push((&payloads, Type::TEXT_ARRAY));
                format!(
                    "INSERT INTO {items} AS stored ({columns})
                     SELECT $1, $2, $5, uid, $3, namespace, payload::jsonb, $4
                     FROM unnest($6, $7, $8) AS item (uid, namespace, payload)
                     ON CONFLICT ({key}) DO UPDATE SET payload = excluded.payload,
                       resource_namespace = excluded.resource_namespace, exported_at = $4
                     WHERE stored.cluster = $3 AND stored.payload IS DISTINCT FROM excluded.payload",
                    columns = COLUMNS.join(", "),
                    key = self.layout.key(),
                )
            }
        };
        Ok(self.execute(&sql, &values).await?)
    }

    /// Under the old key, an upsert leaves another cluster's row alone, and ours is not stored.
    async fn refuse_taken_keys(
        &self,
        batch: &[Write<'_>],
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        if !self.layout.key_lacks_cluster() || batch[0].value().is_none() {
            return Ok(());
        }
        let sql = format!(
            "SELECT source_uid, cluster FROM {}
             WHERE inventory_namespace = $1 AND inventory_name = $2 AND cluster <> $3 {BATCH}",
            self.settings.items
        );
        let writes: HashMap<_, _> = batch.iter().map(|write| (write.key().1, write)).collect();
        let uids: Vec<_> = writes.keys().collect();
        let keys: [Parameter<'_>; 2] = [(&batch[0].key().0, Type::TEXT), (&uids, Type::TEXT_ARRAY)];
        for row in self.query(&sql, &keys).await? {
            let (uid, cluster): (&str, &str) = (row.try_get(0)?, row.try_get(1)?);
            let cause = format!(
                "cluster {cluster:?} has a row with its UID; add cluster to the table's primary key"
            );
            writes.get(uid).map_or(Ok(()), |write| outcome.refuse(write, &cause))?;
        }
        Ok(())
    }
}

/// Splits a group so that no statement needs much memory. No batch is empty.
fn batches<'g, 'a>(mut group: &'g [Write<'a>]) -> Vec<&'g [Write<'a>]> {
    let mut batches = Vec::new();
    while !group.is_empty() {
        let mut bytes = 0;
        let fits = |write: &&Write<'_>| {
            bytes += write.value().map_or(0, |row| row.json().len());
            bytes <= MAX_BATCH_BYTES
        };
        let (batch, rest) =
            group.split_at(group.iter().take(MAX_BATCH_ROWS).take_while(fits).count().max(1));
        batches.push(batch);
        group = rest;
    }
    batches
}

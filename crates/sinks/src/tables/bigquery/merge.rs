//! Carries out a plan as one `MERGE`, whose text holds none of the rows.

use std::collections::HashSet;

use jiff::Timestamp;
use kollect_engine::{RowKey, SinkError};
use serde_json::{Map, Value, json};

use super::jobs::parameter;
use super::partition;
use super::staging::{FIELDS, Record};
use super::table::Table;
use crate::tables::names::COLUMNS;
use crate::tables::plan::{Outcome, Plan, Write, batches};
use crate::tables::settings::TableSettings;

/// The most bytes of parameters in a request, which may have 10 MB.
const MAX_BOUND_BYTES: usize = 9_500_000;
/// The largest row. A table takes larger ones, but a query that returns one fails.
const MAX_READABLE_BYTES: usize = 20_000_000;
/// The names and brackets around the values of one bound record.
const RECORD_OVERHEAD: usize = 192;

const PUT: &str = "put";
const DELETE: &str = "delete";
/// An action that matches no stored row, so that it can replace the copies that a `delete` removes.
const INSERT: &str = "insert";

impl Table {
    pub async fn merge_plan(&self, plan: &Plan<'_>, now: Timestamp) -> Result<Outcome, SinkError> {
        let (table, mut outcome) = (&self.settings.table, Outcome::default());
        let records = records(plan, table);
        for (write, record) in plan.writes.iter().zip(&records) {
            obstacle(record, table.create).map_or(Ok(()), |cause| outcome.refuse(write, cause))?;
        }
        let (mut accepted, mut bytes) = (Vec::new(), 0);
        for (write, record) in plan.writes.iter().zip(records) {
            if !outcome.has_refused(write) {
                outcome.count(write, 1);
                bytes += bound_size(&record);
                accepted.push(record);
            }
        }
        if bytes > MAX_BOUND_BYTES && table.create {
            let staging = self.stage(&accepted).await?;
            let merged =
                self.merge(&self.settings.quoted(&staging), None, accepted.len(), now).await;
            self.drop_staging(&staging).await;
            return merged.map(|()| outcome);
        }
        // Only where no table may be created can this take more than one statement.
        let fields = FIELDS.map(|field| format!("bound.{field}")).join(", ");
        let source = format!("(SELECT {fields} FROM UNNEST(@writes) AS bound)");
        for batch in batches(&accepted, (usize::MAX, MAX_BOUND_BYTES), bound_size) {
            self.merge(&source, Some(bound(batch)), batch.len(), now).await?;
        }
        Ok(outcome)
    }

    async fn merge(
        &self,
        source: &str,
        writes: Option<Value>,
        rows: usize,
        now: Timestamp,
    ) -> Result<(), SinkError> {
        let (table, columns) = (self.settings.quoted_items(), COLUMNS.join(", "));
        // Integers of 64 bits stay exact. The default mode would fail on some floats.
        let payload = "PARSE_JSON(step.payload, wide_number_mode => 'round')";
        let [column, value, assignment] = self.partition.map_or_else(Default::default, |number| {
            let column = partition::COLUMN;
            [format!(", {column}"), format!(", {number}"), format!(", {column} = {number}")]
        });
        let in_cluster = self.in_cluster();
        let sql = format!(
            "MERGE {table} AS existing USING {source} AS step
             ON {in_cluster} AND existing.inventory_namespace = @namespace
               AND STARTS_WITH(existing.inventory_name, @name)
               AND existing.inventory_name = step.inventory_name
               AND existing.target_name = step.target_name
               AND existing.source_uid = step.source_uid AND step.action != '{INSERT}'
             WHEN MATCHED AND step.action = '{DELETE}' THEN DELETE
             WHEN MATCHED THEN UPDATE SET resource_namespace = step.resource_namespace,
               payload = {payload}, exported_at = @now{assignment}
             WHEN NOT MATCHED AND step.action != '{DELETE}' THEN INSERT ({columns}{column})
               VALUES (@namespace, step.inventory_name, step.target_name, step.source_uid, @cluster,
                 step.resource_namespace, {payload}, @now{value})"
        );
        let time = now.strftime("%Y-%m-%d %H:%M:%S%.6f+00:00").to_string();
        let mut parameters = vec![parameter("now", "TIMESTAMP", &time)];
        parameters.extend(writes);
        self.execute(&sql, parameters, rows).await.map(drop)
    }
}

/// A record for each of the plan's writes.
fn records<'a>(plan: &'a Plan<'a>, settings: &'a TableSettings) -> Vec<Record<'a>> {
    let (mut records, mut deleted) = (Vec::new(), HashSet::new());
    for write in &plan.writes {
        let (action, namespace, payload) = match write {
            Write::Delete(_) => {
                deleted.insert(write.key());
                (DELETE, "", None)
            }
            Write::Add(row) | Write::Update(row) | Write::Touch(row) => {
                let action = if deleted.contains(&write.key()) { INSERT } else { PUT };
                (action, settings.resource_namespace(row), Some(*row))
            }
        };
        let name = write.part_name().unwrap_or(&settings.destination.inventory_name);
        let RowKey { target_name, uid } = write.key();
        records.push(Record([action, name, target_name, uid, namespace], payload));
    }
    records
}

/// Why a record cannot be stored, if it cannot.
fn obstacle(record: &Record<'_>, may_stage: bool) -> Option<&'static str> {
    if !may_stage && bound_size(record) > MAX_BOUND_BYTES {
        return Some("it is larger than a request's 10 MB");
    }
    let size: usize = record.values().map(|text| text.len()).sum();
    (size > MAX_READABLE_BYTES).then_some("it is larger than the 20 MB that can be read back")
}

/// At least the bytes that the record takes in a request.
fn bound_size(record: &Record<'_>) -> usize {
    let escaped = |byte| match byte {
        b'"' | b'\\' => 2,
        ..b' ' => 6,
        _ => 1,
    };
    RECORD_OVERHEAD
        + record.values().map(|it| it.bytes().map(escaped).sum::<usize>()).sum::<usize>()
}

/// The parameter `@writes`.
fn bound(records: &[Record<'_>]) -> Value {
    let types = FIELDS.map(|name| json!({ "name": name, "type": { "type": "STRING" } }));
    let values = records.iter().map(|record| {
        let field = |(name, value): (&&str, _)| (name.to_string(), json!({ "value": value }));
        json!({ "structValues": FIELDS.iter().zip(record.values()).map(field).collect::<Map<_, _>>() })
    });
    let mut writes = json!({
        "name": "writes",
        "parameterType": { "type": "ARRAY", "arrayType": { "type": "STRUCT", "structTypes": types } },
    });
    writes["parameterValue"]["arrayValues"] = values.collect();
    writes
}

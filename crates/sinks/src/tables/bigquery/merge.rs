//! Carries out a plan as one `MERGE`, whose text holds none of the rows.

use std::collections::HashSet;

use jiff::Timestamp;
use kollect_engine::{Destination, SinkError};
use serde_json::{Map, Value, json};

use super::store::{Store, parameter};
use crate::tables::sql::{COLUMNS, Outcome, Plan, Write, resource_namespace};

/// A request may have 10 MB, parameters included.
const MAX_BOUND_BYTES: usize = 9_500_000;
/// A table takes larger rows, but a query that returns one fails.
const MAX_READABLE_BYTES: usize = 20_000_000;
/// The names and brackets around the values of one bound record.
const RECORD_OVERHEAD: usize = 192;

pub(super) const FIELDS: [&str; 6] =
    ["action", "inventory_name", "target_name", "source_uid", "resource_namespace", "payload"];

const PUT: &str = "put";
const DELETE: &str = "delete";
/// Matches no stored row, so that it can replace the copies that a `delete` removes.
const INSERT: &str = "insert";

/// One write, as the values of [`FIELDS`].
pub(super) type Record<'a> = [&'a str; 6];

impl Store {
    pub async fn apply(&self, plan: &Plan<'_>, now: Timestamp) -> Result<Outcome, SinkError> {
        let (table, mut outcome) = (&self.settings.table, Outcome::default());
        let (records, mut refused) = (records(plan, &table.destination), HashSet::new());
        for (write, record) in &records {
            if let Some(cause) = obstacle(record, table.create) {
                outcome.refuse(write, cause)?;
                refused.insert(write.key());
            }
        }
        let (mut accepted, mut bytes) = (Vec::new(), 0);
        // The copies that a refused row was to replace stay.
        for (write, record) in records.iter().filter(|(write, _)| !refused.contains(&write.key())) {
            outcome.count(write, 1);
            accepted.push(*record);
            bytes += bound_size(record);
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
        let mut rest = accepted.as_slice();
        while !rest.is_empty() {
            let mut bytes = 0;
            let fitting = rest.iter().take_while(|record| {
                bytes += bound_size(record);
                bytes <= MAX_BOUND_BYTES
            });
            let (batch, later) = rest.split_at(fitting.count().max(1));
            self.merge(&source, Some(bound(batch)), batch.len(), now).await?;
            rest = later;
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
        let (table, columns) = (self.settings.quoted(self.settings.items()), COLUMNS.join(", "));
        // Integers of 64 bits stay exact. The default mode would fail on some floats.
        let payload = "PARSE_JSON(step.payload, wide_number_mode => 'round')";
        let sql = format!(
            "MERGE {table} AS existing USING {source} AS step
             ON existing.inventory_namespace = @namespace AND existing.cluster = @cluster
               AND STARTS_WITH(existing.inventory_name, @name)
               AND existing.inventory_name = step.inventory_name
               AND existing.target_name = step.target_name
               AND existing.source_uid = step.source_uid AND step.action != '{INSERT}'
             WHEN MATCHED AND step.action = '{DELETE}' THEN DELETE
             WHEN MATCHED THEN UPDATE SET resource_namespace = step.resource_namespace,
               payload = {payload}, exported_at = @now
             WHEN NOT MATCHED AND step.action != '{DELETE}' THEN INSERT ({columns})
               VALUES (@namespace, step.inventory_name, step.target_name, step.source_uid, @cluster,
                 step.resource_namespace, {payload}, @now)"
        );
        let mut parameters = self.scope_parameters();
        let time = now.strftime("%Y-%m-%d %H:%M:%S%.6f+00:00").to_string();
        parameters.push(parameter("now", "TIMESTAMP", &time));
        parameters.extend(writes);
        self.execute(&sql, parameters, rows).await.map(drop)
    }
}

/// A part's rows come last, so that they go only once the inventory's own name has them.
fn records<'a>(
    plan: &'a Plan<'a>,
    destination: &'a Destination,
) -> Vec<(&'a Write<'a>, Record<'a>)> {
    let (mut records, mut deleted) = (Vec::new(), HashSet::new());
    for write in &plan.writes {
        let ((target_name, uid), (_, part_name, _)) = (write.key(), write.group());
        let (action, namespace, payload) = match write {
            Write::Delete(_) => {
                deleted.insert((part_name, write.key()));
                (DELETE, "", "null")
            }
            Write::Add(row) | Write::Update(row) | Write::Touch(row) => {
                let action = if deleted.contains(&(None, write.key())) { INSERT } else { PUT };
                (action, resource_namespace(row, destination), row.json())
            }
        };
        let name = part_name.unwrap_or(&destination.inventory_name);
        records.push((write, [action, name, target_name, uid, namespace, payload]));
    }
    records.sort_by_key(|(write, _)| write.group().1.is_some());
    records
}

fn obstacle(record: &Record<'_>, may_stage: bool) -> Option<&'static str> {
    if !may_stage && bound_size(record) > MAX_BOUND_BYTES {
        return Some("it is larger than a request's 10 MB");
    }
    let size: usize = record.iter().map(|text| text.len()).sum();
    (size > MAX_READABLE_BYTES).then_some("it is larger than the 20 MB that can be read back")
}

/// At least the bytes that the record takes in a request.
fn bound_size(record: &Record<'_>) -> usize {
    let escaped = |byte| match byte {
        b'"' | b'\\' => 2,
        ..b' ' => 6,
        _ => 1,
    };
    RECORD_OVERHEAD + record.iter().flat_map(|text| text.bytes()).map(escaped).sum::<usize>()
}

/// The parameter `@writes`.
fn bound(records: &[Record<'_>]) -> Value {
    let types = FIELDS.map(|name| json!({ "name": name, "type": { "type": "STRING" } }));
    let values = records.iter().map(|record| {
        let field = |(name, value): (&&str, _)| (name.to_string(), json!({ "value": value }));
        json!({ "structValues": FIELDS.iter().zip(record).map(field).collect::<Map<_, _>>() })
    });
    let mut writes = json!({
        "name": "writes",
        "parameterType": { "type": "ARRAY", "arrayType": { "type": "STRUCT", "structTypes": types } },
    });
    writes["parameterValue"]["arrayValues"] = values.collect();
    writes
}

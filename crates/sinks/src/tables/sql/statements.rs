//! The statements on one binding's rows, status and history.
//!
//! None joins two tables: Postgres has no statistics for a new cluster's rows, takes them for few,
//! and would compare each with every other. Lookups by key cannot go wrong that way.

use async_trait::async_trait;
use kollect_engine::{Holder, Key, Owner, RowKey};

use super::connection::{Connection, OWN, Value};
use super::schema::Usable;
use crate::reader::LastWriter;
use crate::tables::names::KEY;
use crate::tables::plan::{Plan, StoredItem};
use crate::tables::status::{Report, RowCounts};
use crate::tables::store::{Result, Statements, Visit};
use crate::tables::takeover::Scope;

/// The most status rows in one statement, whose parameters are limited.
const STATUS_BATCH: usize = 200;

#[async_trait]
impl<C: Connection> Statements for C {
    async fn last_writer(&mut self) -> Result<LastWriter> {
        let Usable { status: Some(status), records_source, .. } = self.tables() else {
            return Ok(LastWriter::default());
        };
        let sql = format!(
            "SELECT {}, writer, {} FROM {status} WHERE {OWN} ORDER BY checked_at DESC LIMIT 1",
            C::time_text("checked_at"),
            if records_source { "source, process" } else { "'', ''" }
        );
        let record = self.rows(&sql, &[]).await?.pop().map(|[seen, writer, source, process]| {
            (Holder::Recorded(Owner { writer, source, process }), seen.parse().ok())
        });
        Ok(record.unwrap_or_default())
    }

    async fn scan(&mut self, scope: Scope, visit: Visit<'_>) -> Result<()> {
        let (items, rows) = (self.tables().items, self.condition(scope));
        let sql = format!(
            "SELECT nullif(inventory_name, $2), target_name, source_uid, CAST(payload AS text)
             FROM {items} WHERE {rows}"
        );
        self.each_row(&sql, &[], &mut |[part_name, target_name, uid, payload]| {
            let part_name = Some(part_name).filter(|name| !name.is_empty());
            visit(StoredItem { part_name, key: RowKey { target_name, uid }, payload });
        })
        .await
    }

    async fn has_rows(&mut self, scope: Scope) -> Result<Option<bool>> {
        let (items, rows) = (self.tables().items, self.condition(scope));
        let sql = format!("SELECT '' FROM {items} WHERE {rows} LIMIT 1");
        Ok(Some(!self.rows::<1>(&sql, &[]).await?.is_empty()))
    }

    async fn count(&mut self) -> Result<Option<RowCounts>> {
        let sql = format!(
            "SELECT target_name, CAST(count(*) AS text) FROM {} WHERE {OWN} GROUP BY 1",
            self.tables().items
        );
        let counts = self.rows(&sql, &[]).await?.into_iter();
        counts.map(|[name, count]| Ok(Some((name, count.parse()?)))).collect()
    }

    async fn report(&mut self, report: &Report<'_>) -> Result<()> {
        let Usable { status, history, records_source, check_interval_seconds, .. } = self.tables();
        if let Some((history, expiry)) = history.zip(report.expiry) {
            let sql = format!("DELETE FROM {history} WHERE {OWN} AND valid_to < $5");
            self.execute(&[&sql], &[Value::Time(Some(expiry.into()))]).await?;
        }
        let Some(status) = status else { return Ok(()) };
        let Owner { writer, source, process } = report.owner;
        let names = Vec::from_iter(report.targets.iter().map(|target| target.name));
        let delete_stale = format!(
            "DELETE FROM {status} WHERE {OWN} AND NOT (target_name {})
             AND (NOT {} OR target_name = '' OR writer <> $5)",
            C::one_of("$9"),
            report.keeps_other_targets
        );
        let [columns, sources, updates] = match records_source {
            true => ["source, process,", "$7, $8,", "source = $7, process = $8,"],
            false => [""; 3],
        };
        for targets in report.targets.chunks(STATUS_BATCH) {
            let mut values = vec![Value::Text(writer), Value::Float(check_interval_seconds)];
            values.extend([Value::Text(source), Value::Text(process), Value::List(&names)]);
            let mut rows = Vec::new();
            for target in targets {
                let own = [5, 6, 7, 8].map(|place| format!("${}", values.len() + place)).join(", ");
                rows.push(format!("($1, $2, $3, $4, $5, $6, {sources} {own})"));
                let contact = Value::Time(target.last_contact.map(Into::into));
                values.extend([Value::Text(target.name), Value::Int(target.row_count)]);
                values.extend([Value::Text(target.state), contact]);
            }
            let upsert = format!(
                "INSERT INTO {status} AS stored (inventory_namespace, inventory_name, cluster,
                   checked_at, writer, check_interval_seconds, {columns}
                   target_name, row_count, state, last_contact) VALUES {}
                 ON CONFLICT (inventory_namespace, inventory_name, cluster, target_name) DO UPDATE
                 SET checked_at = $4, writer = $5, check_interval_seconds = $6, {updates}
                   row_count = excluded.row_count, state = excluded.state,
                   last_contact = coalesce(excluded.last_contact, stored.last_contact)",
                rows.join(", ")
            );
            self.execute(&[&delete_stale, &upsert], &values).await?;
        }
        Ok(())
    }

    async fn delete_all(&mut self, scope: Scope) -> Result<u64> {
        let Usable { items, status, .. } = self.tables();
        let sql = format!("DELETE FROM {items} WHERE {}", self.condition(scope));
        let deleted = self.execute(&[&sql], &[]).await?;
        if let Some(status) = status {
            self.execute(&[&format!("DELETE FROM {status} WHERE {OWN}")], &[]).await?;
        }
        update_versions(self, "", &[]).await?;
        Ok(deleted)
    }

    async fn inventories(&mut self) -> Result<Vec<Key>> {
        let Usable { items, has_items, status, .. } = self.tables();
        let mut keys = Vec::new();
        for table in [has_items.then_some(items), status].into_iter().flatten() {
            let sql = format!(
                "SELECT DISTINCT inventory_namespace, inventory_name FROM {table} WHERE cluster = $3"
            );
            let rows = self.rows(&sql, &[]).await?;
            keys.extend(rows.into_iter().map(|[namespace, name]| Key { namespace, name }));
        }
        keys.sort();
        keys.dedup();
        Ok(keys)
    }
}

/// Brings the history up to date with a plan that has been carried out.
pub(crate) async fn record_history<C: Connection>(session: &mut C, plan: &Plan<'_>) -> Result<()> {
    if plan.compared || session.tables().history.is_none() {
        return update_versions(session, "", &[]).await;
    }
    let filter = format!("AND target_name = $5 AND source_uid {}", C::one_of("$6"));
    for group in plan.groups() {
        let uids = Vec::from_iter(group.iter().map(|write| write.key().uid));
        let keys = [Value::Text(group[0].key().target_name), Value::List(&uids)];
        update_versions(session, &filter, &keys).await?;
    }
    Ok(())
}

/// Makes the open versions equal to the rows. A clock that went back makes none overlap.
async fn update_versions<C: Connection>(
    session: &mut C,
    filter: &str,
    values: &[Value<'_>],
) -> Result<()> {
    let Usable { items, history: Some(history), .. } = session.tables() else { return Ok(()) };
    let same_key = Vec::from_iter(KEY.split(", ").map(|it| format!("item.{it} = past.{it}")));
    let (same_key, greatest) = (same_key.join(" AND "), C::GREATEST);
    let close = format!(
        "UPDATE {history} AS past SET valid_to = {greatest}($4, valid_from)
         WHERE {OWN} {filter} AND valid_to IS NULL AND payload IS DISTINCT FROM
           (SELECT item.payload FROM {items} AS item WHERE {same_key})"
    );
    let open = format!(
        "INSERT INTO {history} ({KEY}, resource_namespace, payload, valid_from)
         SELECT {KEY}, resource_namespace, payload, {greatest}($4,
           coalesce((SELECT max(valid_to) FROM {history} AS past WHERE {same_key}), $4))
         FROM {items} AS item WHERE {OWN} {filter} AND (SELECT 1 FROM {history} AS past
           WHERE {same_key} AND valid_to IS NULL LIMIT 1) IS NULL"
    );
    session.execute(&[&close, &open], values).await.map(drop)
}

//! The statements on one binding's rows, status and history.
//!
//! None joins two tables: Postgres has no statistics for a new cluster's rows, takes them for few,
//! and would compare each with every other. Lookups by key cannot go wrong that way.

use async_trait::async_trait;
use kollect_engine::{Holder, Key, Owner, RowKey, SourceCoverage};

use super::catalog::Catalog;
use super::connection::{Connection, OWN, Value};
use super::schema::{SOURCE, Usable, agree_in};
use super::{coverage, periods};
use crate::reader::LastWriter;
use crate::tables::names::KEY;
use crate::tables::plan::{Plan, StoredItem, Write};
use crate::tables::recent::WrittenRow;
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

    async fn still_holds(&mut self, row: &WrittenRow) -> Result<bool> {
        let Usable { items, history, .. } = self.tables();
        let key = format!("{OWN} AND target_name = $5 AND source_uid = $6");
        let mut sql = format!("SELECT '' FROM {items} WHERE {key} AND exported_at >= $7");
        if let Some(history) = history {
            sql +=
                &format!(" AND EXISTS (SELECT 1 FROM {history} WHERE {key} AND valid_to IS NULL)");
        }
        let (RowKey { target_name, uid }, time) = (&row.key, Some(row.exported_at.into()));
        let values = [Value::Text(target_name), Value::Text(uid), Value::Time(time)];
        Ok(!self.rows::<1>(&sql, &values).await?.is_empty())
    }

    async fn newest_row(&mut self) -> Result<Option<WrittenRow>> {
        let sql = format!(
            "SELECT target_name, source_uid, {} FROM (SELECT target_name, source_uid, exported_at
             FROM {} WHERE {OWN} ORDER BY exported_at DESC LIMIT 1) AS newest",
            C::time_text("exported_at"),
            self.tables().items
        );
        Ok(self.rows(&sql, &[]).await?.pop().and_then(|[target_name, uid, time]| {
            let key = RowKey { target_name, uid };
            Some(WrittenRow { key, exported_at: time.parse().ok()?, is_alone: false })
        }))
    }

    async fn coverage(&mut self) -> Result<Vec<SourceCoverage>> {
        let catalog = Catalog { settings: &self.settings(), entries: self.catalog().await? };
        catalog.known()?;
        Ok(coverage::read(self, &catalog, None).await?.sources)
    }

    async fn report(&mut self, report: &Report<'_>) -> Result<()> {
        let Usable {
            status,
            history,
            records_source,
            records_coverage,
            check_interval_seconds,
            ..
        } = self.tables();
        if let Some((history, expiry)) = history.zip(report.expiry) {
            let sql = format!("DELETE FROM {history} WHERE {OWN} AND valid_to < $5");
            self.execute(&[&sql], &[Value::Time(Some(expiry.into()))]).await?;
            periods::record_missing(self, expiry, "history.retention has removed that time")
                .await?;
        }
        periods::record(self, Some(report)).await?;
        let Some(status) = status else { return Ok(()) };
        let Owner { writer, source, process } = report.owner;
        let names = Vec::from_iter(report.targets.iter().map(|target| target.name.as_str()));
        // An earlier writer's row still tells of the rows that stay, unless it would pass for the
        // newest and so for the owner's.
        let delete_stale = format!(
            "DELETE FROM {status} WHERE {OWN} AND NOT (target_name {})
             AND (NOT {} OR target_name = '' OR writer <> $5 AND checked_at >= $4)",
            C::one_of("$9"),
            report.keeps_other_targets
        );
        let mut renewed =
            vec!["checked_at", "writer", "check_interval_seconds", "row_count", "state"];
        renewed.extend(["source", "process"].iter().filter(|_| records_source));
        renewed.extend(["coverage_at", "coverage"].iter().filter(|_| records_coverage));
        let updates = Vec::from_iter(renewed.iter().map(|it| format!("{it} = excluded.{it}")));
        for targets in report.targets.chunks(STATUS_BATCH) {
            let coverage = targets.iter().map(|target| serde_json::to_string(&target.coverage));
            let coverage = coverage.collect::<Result<Vec<_>, _>>()?;
            let mut values = vec![Value::Text(writer), Value::Float(check_interval_seconds)];
            values.extend([Value::Text(source), Value::Text(process), Value::List(&names)]);
            let mut rows = Vec::new();
            for (target, coverage) in targets.iter().zip(&coverage) {
                let [name, contact, count, state, json] =
                    [5, 6, 7, 8, 9].map(|place| format!("${}", values.len() + place));
                let sources = if records_source { ", $7, $8" } else { "" };
                let json = records_coverage.then(|| format!(", $4, {}", C::json(&json)));
                rows.push(format!(
                    "($1, $2, $3, {name}, {contact}, $4, $5, $6, {count}, {state}{sources}{})",
                    json.unwrap_or_default()
                ));
                let contact = Value::Time(target.coverage.confirmed_at.map(Into::into));
                values.extend([Value::Text(&target.name), contact, Value::Int(target.row_count)]);
                values.extend([Value::Text(target.state), Value::Text(coverage)]);
            }
            let upsert = format!(
                "INSERT INTO {status} AS stored ({SOURCE}, last_contact, {}) VALUES {}
                 ON CONFLICT ({SOURCE}) DO UPDATE SET {},
                   last_contact = coalesce(excluded.last_contact, stored.last_contact)",
                renewed.join(", "),
                rows.join(", "),
                updates.join(", ")
            );
            self.execute(&[&delete_stale, &upsert], &values).await?;
        }
        Ok(())
    }

    async fn delete_all(&mut self, scope: Scope) -> Result<u64> {
        let Usable { items, status, .. } = self.tables();
        let sql = format!("DELETE FROM {items} WHERE {}", self.condition(scope));
        let [deleted] = self.execute(&[&sql], &[]).await?;
        if let Some(status) = status {
            self.execute(&[&format!("DELETE FROM {status} WHERE {OWN}")], &[]).await?;
        }
        update_versions(self, "", &[]).await?;
        periods::record(self, None).await?;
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

/// Brings the history up to date with a plan that has been carried out. Says whether it lacked
/// rows that were stored before, which only a comparison finds out.
pub(crate) async fn record_history<C: Connection>(
    session: &mut C,
    plan: &Plan<'_>,
) -> Result<bool> {
    if plan.compared || session.tables().history.is_none() {
        let was_emptied = periods::have_lost_versions(session).await?;
        let [closed, opened] = update_versions(session, "", &[]).await?;
        let added = plan.writes.iter().filter(|write| matches!(write, Write::Add(_))).count();
        let lacked_rows = was_emptied || opened > closed + added as u64;
        if lacked_rows {
            let cause = "the history of that time was lost, or was not kept";
            periods::record_missing(session, session.now(), cause).await?;
        }
        return Ok(lacked_rows);
    }
    let filter = format!("AND target_name = $5 AND source_uid {}", C::one_of("$6"));
    for group in plan.groups() {
        let uids = Vec::from_iter(group.iter().map(|write| write.key().uid));
        let keys = [Value::Text(group[0].key().target_name), Value::List(&uids)];
        update_versions(session, &filter, &keys).await?;
    }
    Ok(false)
}

/// Makes the open versions equal to the rows, and counts those that it closed and opened. A clock
/// that went back makes none overlap.
async fn update_versions<C: Connection>(
    session: &mut C,
    filter: &str,
    values: &[Value<'_>],
) -> Result<[u64; 2]> {
    let Usable { items, history: Some(history), .. } = session.tables() else { return Ok([0; 2]) };
    let (same_key, greatest) = (agree_in(KEY, "item", "past"), C::GREATEST);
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
    session.execute(&[&close, &open], values).await
}

//! The statements on one binding's rows, inside a transaction.
//!
//! None joins two tables: the planner has no statistics for a new cluster's rows, takes them for
//! few, and would compare each with every other. Lookups by key cannot go wrong that way.

use std::pin::pin;
use std::time::SystemTime;

use futures::TryStreamExt;
use jiff::Timestamp;
use kollect_engine::{Holder, Owner, Snapshot};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row};

use super::jsonb;
use super::schema::Layout;
use super::settings::Settings;
use crate::reader::LastWriter;
use crate::tables::sql::{
    Outcome, Plan, Planner, RowCounts, Stored, VERSION_COLUMNS, same_key, source_columns,
    status_rows,
};

/// Every statement gets these three parameters, and the time as `$4`.
pub(super) const SCOPE: &str = "inventory_namespace = $1 AND inventory_name = $2 AND cluster = $3";

pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(super) struct Store<'a> {
    pub client: &'a Client,
    pub settings: &'a Settings,
    pub layout: &'a Layout,
    pub now: Timestamp,
    time: SystemTime,
}

impl<'a> Store<'a> {
    pub fn new(
        client: &'a Client,
        settings: &'a Settings,
        layout: &'a Layout,
        now: Timestamp,
    ) -> Self {
        Self { client, settings, layout, now, time: now.into() }
    }

    /// Rows without a record matter only to a sink that has not written yet.
    pub async fn last_writer(&self, has_written: bool) -> Result<LastWriter, Error> {
        let Settings { items, status, .. } = self.settings;
        if self.layout.has_status() {
            let sql = format!(
                "SELECT checked_at, writer, {} FROM {status} WHERE {SCOPE}
                 ORDER BY checked_at DESC LIMIT 1",
                source_columns(self.layout.records_source())
            );
            if let Some(row) = self.query(&sql, &[]).await?.first() {
                let (writer, source, process) = (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
                let seen = row.try_get::<_, SystemTime>(0)?.try_into().ok();
                return Ok((Holder::Recorded(Owner { writer, source, process }), seen));
            }
        }
        let sql = format!("SELECT FROM {items} WHERE {} LIMIT 1", self.scope_with_parts());
        let has_rows = has_written || self.execute(&sql, &[]).await? > 0;
        Ok((if has_rows { Holder::Unrecorded } else { Holder::Nobody }, None))
    }

    pub async fn uids(&self) -> Result<Vec<String>, Error> {
        let (items, scope) = (&self.settings.items, self.scope_with_parts());
        let rows =
            self.query(&format!("SELECT source_uid FROM {items} WHERE {scope}"), &[]).await?;
        rows.iter().map(|row| row.try_get(0)).collect()
    }

    /// Gives the inventory's own name to rows that the Go operator stored under
    /// `<name>.part-0001-of-0002`, and deletes the duplicates among them.
    pub async fn adopt_parts(&self) -> Result<Outcome, Error> {
        let (items, parts) = (&self.settings.items, self.parts());
        let mut outcome = Outcome::default();
        let list = format!(
            "SELECT inventory_name FROM {items} WHERE {parts} GROUP BY 1
             ORDER BY max(exported_at) DESC, 1"
        );
        let part =
            "part.inventory_namespace = $1 AND part.inventory_name = $5 AND part.cluster = $3";
        let whole = format!(
            "SELECT true FROM {items} WHERE inventory_namespace = $1 AND inventory_name = $2
             AND target_name = part.target_name AND source_uid = part.source_uid"
        );
        let delete =
            format!("DELETE FROM {items} AS part WHERE {part} AND ({whole} AND cluster = $3)");
        // Under the old key, another cluster's row may be in the way. Then ours keeps its name.
        let in_the_way = if self.layout.key_lacks_cluster() { "" } else { "AND cluster = $3" };
        let rename = format!(
            "UPDATE {items} AS part SET inventory_name = $2
             WHERE {part} AND ({whole} {in_the_way}) IS NULL"
        );
        for row in self.query(&list, &[]).await? {
            let name: &str = row.try_get(0)?;
            outcome.deleted += self.execute(&delete, &[(&name, Type::TEXT)]).await?;
            outcome.written += self.execute(&rename, &[(&name, Type::TEXT)]).await?;
        }
        Ok(outcome)
    }

    pub async fn compare<'s>(
        &self,
        snapshot: &'s Snapshot,
        touch: bool,
    ) -> Result<Plan<'s>, Error> {
        let sql = format!(
            "SELECT nullif(inventory_name, $2), target_name, source_uid, coalesce(payload::text, '')
             FROM {} WHERE {}",
            self.settings.items,
            self.scope_with_parts()
        );
        let mut rows = pin!(self.client.query_typed_raw(&sql, self.parameters(&[])).await?);
        let mut planner = Planner::new(snapshot, touch);
        while let Some(row) = rows.try_next().await? {
            let stored = Stored {
                part_name: row.try_get(0)?,
                target_name: row.try_get(1)?,
                uid: row.try_get(2)?,
                payload: row.try_get(3)?,
            };
            planner.meet(&stored, jsonb::holds);
        }
        Ok(planner.finish())
    }

    pub async fn count(&self) -> Result<RowCounts, Error> {
        let (items, scope) = (&self.settings.items, self.scope_with_parts());
        let sql = format!("SELECT target_name, count(*) FROM {items} WHERE {scope} GROUP BY 1");
        let rows = self.query(&sql, &[]).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    /// Writes the status table, and removes versions that closed before `expiry`.
    pub async fn report(
        &self,
        owner: &Owner,
        snapshot: &Snapshot,
        counts: &RowCounts,
        expiry: Option<Timestamp>,
    ) -> Result<(), Error> {
        let Settings { status, history, table, .. } = self.settings;
        if let Some(expiry) = expiry.map(SystemTime::from) {
            let sql = format!("DELETE FROM {history} WHERE {SCOPE} AND valid_to < $5");
            self.execute(&sql, &[(&expiry, Type::TIMESTAMPTZ)]).await?;
        }
        if !self.layout.has_status() {
            return Ok(());
        }
        let [columns, values, updates] = match self.layout.records_source() {
            true => ["source, process,", "$12, $13,", "source = $12, process = $13,"],
            false => [""; 3],
        };
        let sql = format!(
            "WITH stale AS (DELETE FROM {status} WHERE {SCOPE} AND target_name <> ALL ($8)
               AND (NOT $7 OR target_name = '' OR writer <> $5))
             INSERT INTO {status} AS stored (inventory_namespace, inventory_name, cluster, checked_at,
               writer, check_interval_seconds, {columns} target_name, row_count, state, last_contact)
             SELECT $1, $2, $3, $4, $5, $6, {values} * FROM unnest($8, $9, $10, $11)
             ON CONFLICT (inventory_namespace, inventory_name, cluster, target_name) DO UPDATE SET
               checked_at = $4, writer = $5, check_interval_seconds = $6, {updates}
               row_count = excluded.row_count, state = excluded.state,
               last_contact = coalesce(excluded.last_contact, stored.last_contact)"
        );
        let rows = status_rows(snapshot, counts);
        let names: Vec<_> = rows.iter().map(|row| row.target_name).collect();
        let row_counts: Vec<_> = rows.iter().map(|row| row.row_count).collect();
        let states: Vec<_> = rows.iter().map(|row| row.state).collect();
        let contacts: Vec<_> =
            rows.iter().map(|row| row.last_contact.map(SystemTime::from)).collect();
        let values: [Parameter<'_>; 9] = [
            (&owner.writer, Type::TEXT),
            (&table.destination.check_interval.as_secs_f64(), Type::FLOAT8),
            (&snapshot.other_targets_unknown, Type::BOOL),
            (&names, Type::TEXT_ARRAY),
            (&row_counts, Type::INT8_ARRAY),
            (&states, Type::TEXT_ARRAY),
            (&contacts, Type::TIMESTAMPTZ_ARRAY),
            (&owner.source, Type::TEXT),
            (&owner.process, Type::TEXT),
        ];
        self.execute(&sql, &values).await.map(drop)
    }

    /// Deletes the rows and their status, closes their versions, and counts the rows.
    pub async fn clear(&self) -> Result<u64, Error> {
        let Settings { items, status, .. } = self.settings;
        let sql = format!("DELETE FROM {items} WHERE {}", self.scope_with_parts());
        let deleted = self.execute(&sql, &[]).await?;
        if self.layout.has_status() {
            self.execute(&format!("DELETE FROM {status} WHERE {SCOPE}"), &[]).await?;
        }
        self.record_versions("", &[]).await?;
        Ok(deleted)
    }

    /// Makes the open versions equal to the rows. A clock that went back makes none overlap.
    pub async fn record_versions(
        &self,
        filter: &str,
        values: &[Parameter<'_>],
    ) -> Result<(), Error> {
        if !self.layout.has_history(self.settings) {
            return Ok(());
        }
        let (Settings { items, history, .. }, same_key) = (self.settings, same_key("item", "past"));
        let close = format!(
            "UPDATE {history} AS past SET valid_to = greatest($4, valid_from)
             WHERE {SCOPE} {filter} AND valid_to IS NULL AND payload IS DISTINCT FROM
               (SELECT item.payload FROM {items} AS item WHERE {same_key})"
        );
        let open = format!(
            "INSERT INTO {history} ({VERSION_COLUMNS}, valid_from)
             SELECT {VERSION_COLUMNS},
               greatest($4, (SELECT max(valid_to) FROM {history} AS past WHERE {same_key}))
             FROM {items} AS item WHERE {SCOPE} {filter} AND (SELECT true FROM {history} AS past
               WHERE {same_key} AND valid_to IS NULL LIMIT 1) IS NULL"
        );
        let (closed, opened) =
            futures::join!(self.execute(&close, values), self.execute(&open, values));
        closed.and(opened).map(drop)
    }

    /// `values` start at `$5`.
    pub async fn execute(&self, sql: &str, values: &[Parameter<'_>]) -> Result<u64, Error> {
        self.client.execute_typed(sql, &self.parameters(values)).await
    }

    pub async fn query(&self, sql: &str, values: &[Parameter<'_>]) -> Result<Vec<Row>, Error> {
        self.client.query_typed(sql, &self.parameters(values)).await
    }

    pub fn parameters<'p>(&'p self, values: &[Parameter<'p>]) -> Vec<Parameter<'p>> {
        let destination = &self.settings.table.destination;
        let common: [Parameter<'p>; 4] = [
            (&destination.inventory_namespace, Type::TEXT),
            (&destination.inventory_name, Type::TEXT),
            (&destination.cluster, Type::TEXT),
            (&self.time, Type::TIMESTAMPTZ),
        ];
        [&common, values].concat()
    }

    /// Rows keep a part suffix only where the old key left them no choice, or before the first step.
    pub fn scope_with_parts(&self) -> String {
        format!("({SCOPE} OR {})", self.parts())
    }

    /// The bounds let the index find the parts. They hold in collations that skip punctuation too.
    fn parts(&self) -> String {
        let mut parts = "inventory_namespace = $1 AND cluster = $3
             AND inventory_name > $2 || '.part' AND inventory_name < $2 || '.paru'
             AND left(inventory_name, length($2)) = $2
             AND substr(inventory_name, length($2) + 1) ~ '^[.]part-[0-9]{4,}-of-[0-9]{4,}$'"
            .to_owned();
        if self.layout.has_status() {
            // An inventory may really have such a name.
            parts += &format!(
                " AND inventory_name NOT IN (SELECT inventory_name FROM {}
                    WHERE inventory_namespace = $1 AND cluster = $3)",
                self.settings.status
            );
        }
        parts
    }
}

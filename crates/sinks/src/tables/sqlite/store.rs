//! The statements on one binding's rows, inside a transaction.

use jiff::Timestamp;
use kollect_engine::{Admission, Holder, Owner, SinkError, Snapshot};
use rusqlite::{Connection, OptionalExtension, ToSql};

use super::error::{Failure, is_refusal};
use super::schema::Layout;
use crate::reader::LastWriter;
use crate::tables::sql::{
    COLUMNS, KEY, Outcome, Plan, Planner, RowCounts, Stored, TableSettings, VERSION_COLUMNS, Write,
    quote, resource_namespace, same_key, source_columns, status_rows,
};

/// The first three parameters of every statement.
pub(super) const SCOPE: &str = "inventory_namespace = ?1 AND inventory_name = ?2 AND cluster = ?3";
const ONE_ROW: &str = "AND target_name = ?5 AND source_uid = ?6";

pub(super) struct Store<'a> {
    connection: &'a Connection,
    settings: &'a TableSettings,
    layout: &'a Layout,
    items: String,
    status: String,
    history: String,
    /// The fourth parameter of every statement that has more than three.
    now: String,
}

impl<'a> Store<'a> {
    pub fn new(
        connection: &'a Connection,
        settings: &'a TableSettings,
        layout: &'a Layout,
        now: Timestamp,
    ) -> Self {
        let tables = &settings.tables;
        let [items, status, history] =
            [&tables.items, &tables.status, &tables.history].map(|name| quote(name));
        Self { connection, settings, layout, items, status, history, now: time(now) }
    }

    pub fn last_writer(&self) -> rusqlite::Result<LastWriter> {
        let Self { items, status, .. } = self;
        if self.layout.status {
            let sql = format!(
                "SELECT checked_at, writer, {} FROM {status} WHERE {SCOPE} ORDER BY checked_at DESC",
                source_columns(self.layout.records_source)
            );
            let record = self.connection.prepare_cached(&sql)?.query_row(self.scope(), |row| {
                let owner =
                    Owner { writer: row.get(1)?, source: row.get(2)?, process: row.get(3)? };
                Ok((Holder::Recorded(owner), row.get::<_, String>(0)?.parse().ok()))
            });
            if let Some(record) = record.optional()? {
                return Ok(record);
            }
        }
        let sql = format!("SELECT 1 FROM {items} WHERE {SCOPE}");
        let has_rows = self.connection.prepare_cached(&sql)?.exists(self.scope())?;
        Ok((if has_rows { Holder::Unrecorded } else { Holder::Nobody }, None))
    }

    /// Fails if the rows are someone else's.
    pub fn admit(
        &self,
        snapshot: &Snapshot,
        has_written: bool,
        now: Timestamp,
    ) -> Result<Admission, Failure> {
        let admission =
            self.settings.destination.admit(&self.last_writer()?.0, has_written, now)?;
        if admission.needs_uids() {
            let sql = format!("SELECT CAST(source_uid AS TEXT) FROM {} WHERE {SCOPE}", self.items);
            let mut statement = self.connection.prepare(&sql)?;
            let uids = statement.query_map(self.scope(), |row| row.get(0))?;
            admission.check_uids(&uids.collect::<Result<Vec<_>, _>>()?, snapshot)?;
        }
        Ok(admission)
    }

    pub fn compare<'s>(&self, snapshot: &'s Snapshot, touch: bool) -> rusqlite::Result<Plan<'s>> {
        let sql =
            format!("SELECT target_name, source_uid, payload FROM {} WHERE {SCOPE}", self.items);
        let mut statement = self.connection.prepare_cached(&sql)?;
        let mut rows = statement.query(self.scope())?;
        let mut planner = Planner::new(snapshot, touch);
        while let Some(row) = rows.next()? {
            // SQLite lets anyone store a value of any type.
            let text = |index| row.get_ref(index).map(|value| value.as_str().unwrap_or_default());
            let stored =
                Stored { part_name: None, target_name: text(0)?, uid: text(1)?, payload: text(2)? };
            planner.meet(&stored, |payload, row| payload == row.json());
        }
        Ok(planner.finish())
    }

    pub fn apply(&self, plan: &Plan<'_>) -> Result<Outcome, Failure> {
        let (items, columns) = (&self.items, COLUMNS.join(", "));
        let delete = format!("DELETE FROM {items} WHERE {SCOPE} {ONE_ROW}");
        let touch = format!("UPDATE {items} SET exported_at = ?4 WHERE {SCOPE} {ONE_ROW}");
        let upsert = format!(
            "INSERT INTO {items} ({columns}) VALUES (?1, ?2, ?5, ?6, ?3, ?7, ?8, ?4)
             ON CONFLICT ({KEY}) DO UPDATE SET resource_namespace = ?7, payload = ?8, exported_at = ?4
             WHERE payload IS NOT ?8"
        );
        let mut outcome = Outcome::default();
        for write in &plan.writes {
            let (target_name, uid) = write.key();
            let result = match write {
                Write::Delete(_) => self.execute(&delete, &[&target_name, &uid]),
                Write::Touch(_) => self.execute(&touch, &[&target_name, &uid]),
                Write::Add(row) | Write::Update(row) => {
                    let namespace = resource_namespace(row, &self.settings.destination);
                    self.execute(&upsert, &[&target_name, &uid, &namespace, &row.json()])
                }
            };
            match result {
                Ok(rows) => outcome.count(write, rows),
                // A trigger may also roll the whole transaction back.
                Err(error) if is_refusal(&error) && !self.connection.is_autocommit() => {
                    outcome.refuse(write, &error.to_string())?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        if plan.compared {
            self.record_versions("", &[])?;
        } else {
            for (target_name, uid) in plan.writes.iter().map(Write::key) {
                self.record_versions(ONE_ROW, &[&target_name, &uid])?;
            }
        }
        Ok(outcome)
    }

    pub fn count(&self) -> rusqlite::Result<RowCounts> {
        let sql =
            format!("SELECT target_name, count(*) FROM {} WHERE {SCOPE} GROUP BY 1", self.items);
        let mut statement = self.connection.prepare_cached(&sql)?;
        statement.query_map(self.scope(), |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
    }

    /// Writes the status table, and removes versions that closed before `expiry`.
    pub fn report(
        &self,
        owner: &Owner,
        snapshot: &Snapshot,
        counts: &RowCounts,
        expiry: Option<Timestamp>,
    ) -> Result<(), Failure> {
        let Self { status, history, .. } = self;
        if let Some(expiry) = expiry {
            let sql = format!("DELETE FROM {history} WHERE {SCOPE} AND valid_to < ?5");
            self.execute(&sql, &[&time(expiry)])?;
        }
        if !self.layout.status {
            return Ok(());
        }
        let (writer, interval) =
            (&owner.writer, self.settings.destination.check_interval.as_secs_f64());
        let rows = status_rows(snapshot, counts);
        let names: Vec<_> = rows.iter().map(|row| row.target_name).collect();
        let names =
            serde_json::to_string(&names).map_err(|e| SinkError::terminal(e.to_string()))?;
        let prune = format!(
            "DELETE FROM {status} WHERE {SCOPE} AND (NOT ?6 OR target_name = '' OR writer <> ?7)
             AND target_name NOT IN (SELECT value FROM json_each(?5))"
        );
        self.execute(&prune, &[&names, &snapshot.other_targets_unknown, &writer])?;
        let upsert = format!(
            "INSERT INTO {status} (inventory_namespace, inventory_name, cluster, checked_at,
               target_name, writer, row_count, state, last_contact, check_interval_seconds)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
             ON CONFLICT DO UPDATE SET checked_at = ?4, writer = ?6, row_count = ?7, state = ?8,
               last_contact = coalesce(?9, last_contact), check_interval_seconds = ?10"
        );
        for row in rows {
            let contact = row.last_contact.map(time);
            let values: [&dyn ToSql; 6] =
                [&row.target_name, &writer, &row.row_count, &row.state, &contact, &interval];
            self.execute(&upsert, &values)?;
        }
        if self.layout.records_source {
            let sql = format!("UPDATE {status} SET source = ?5, process = ?6 WHERE {SCOPE}");
            self.execute(&sql, &[&owner.source, &owner.process])?;
        }
        Ok(())
    }

    /// Deletes the rows and their status, closes their versions, and counts the rows.
    pub fn clear(&self) -> rusqlite::Result<u64> {
        let delete = |table| format!("DELETE FROM {table} WHERE {SCOPE}");
        let deleted = self.connection.execute(&delete(&self.items), self.scope())?;
        if self.layout.status {
            self.connection.execute(&delete(&self.status), self.scope())?;
        }
        self.record_versions("", &[])?;
        Ok(deleted as u64)
    }

    /// Makes the open versions equal to the rows. A clock that went back makes none overlap.
    fn record_versions(&self, filter: &str, values: &[&dyn ToSql]) -> rusqlite::Result<()> {
        if !self.layout.history {
            return Ok(());
        }
        let (Self { items, history, .. }, same_key) = (self, same_key("item", "version"));
        let close = format!(
            "UPDATE {history} AS version SET valid_to = max(?4, valid_from)
             WHERE {SCOPE} {filter} AND valid_to IS NULL
               AND payload IS NOT (SELECT item.payload FROM {items} AS item WHERE {same_key})"
        );
        let open = format!(
            "INSERT INTO {history} ({VERSION_COLUMNS}, valid_from)
             SELECT {VERSION_COLUMNS}, max(?4, coalesce(
               (SELECT max(valid_to) FROM {history} AS version WHERE {same_key}), ''))
             FROM {items} AS item WHERE {SCOPE} {filter} AND NOT EXISTS
               (SELECT 1 FROM {history} AS version WHERE {same_key} AND valid_to IS NULL)"
        );
        self.execute(&close, values)?;
        self.execute(&open, values).map(drop)
    }

    /// Binds the scope, the time, and `values` from `?5` on.
    fn execute(&self, sql: &str, values: &[&dyn ToSql]) -> rusqlite::Result<u64> {
        let [namespace, name, cluster] = self.scope();
        let parameters =
            [namespace, name, cluster, &self.now].into_iter().chain(values.iter().copied());
        let mut statement = self.connection.prepare_cached(sql)?;
        statement.execute(rusqlite::params_from_iter(parameters)).map(|rows| rows as u64)
    }

    pub fn scope(&self) -> [&dyn ToSql; 3] {
        let destination = &self.settings.destination;
        [&destination.inventory_namespace, &destination.inventory_name, &destination.cluster]
    }
}

/// Of fixed width, so that times sort as text.
fn time(time: Timestamp) -> String {
    format!("{time:.6}")
}

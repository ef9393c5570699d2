//! One binding's tables, and a transaction on them.
//!
//! SQLite blocks, so a whole session runs on a thread of its own.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Destination, ResolvedSink, Row, SinkError, Snapshot};
use rusqlite::{CachedStatement, Connection as Sqlite, params_from_iter};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tracing::debug;

use super::file::{self, File};
use super::path::DatabasePath;
use super::schema::Layout;
use super::{error, query, schema, views};
use crate::backend::Access;
use crate::blocking::blocking;
use crate::shared::Shared;
use crate::tables::names::{COLUMNS, KEY};
use crate::tables::plan::{Outcome, Plan, Write};
use crate::tables::reader::TableReader;
use crate::tables::settings::TableSettings;
use crate::tables::sql::catalog::CatalogEntry;
use crate::tables::sql::connection::{Alias, Connection, EachRow, OWN, Query, Scan, Value};
use crate::tables::sql::schema::{Usable, upgrade_note};
use crate::tables::sql::select::Dialect;
use crate::tables::sql::statements::record_history;
use crate::tables::store::{Found, Purpose, Result, Session, TableStore, Work};
use crate::tables::takeover::Scope;
use crate::{CONTAINERS, Database, Fidelity, POD, Search};

const DEFAULT_TABLE: &str = "inventory_items";

#[derive(Clone)]
pub(super) struct SqliteStore {
    file: Arc<Mutex<File>>,
    path: DatabasePath,
    settings: Arc<TableSettings>,
    /// The generation of the file that the last export wrote to.
    generation: u64,
}

pub(super) struct SqliteSession {
    store: SqliteStore,
    /// To an empty database in memory, if there is no file.
    connection: Sqlite,
    has_file: bool,
    generation: u64,
    purpose: Purpose,
    now: Timestamp,
    /// `now` as it is stored.
    now_text: String,
    layout: Layout,
    view_notes: Vec<String>,
}

#[async_trait]
impl TableStore for SqliteStore {
    /// The open files. A file's bindings take turns with it, instead of polling SQLite's lock.
    type Shared = Shared<Mutex<File>, DatabasePath>;
    type Session = SqliteSession;

    fn new(
        files: &Self::Shared,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Self, SinkError> {
        let block = sink.spec.sqlite.clone().unwrap_or_default();
        let table = if block.table.trim().is_empty() { DEFAULT_TABLE } else { &block.table };
        let settings = Arc::new(TableSettings::new(&sink.spec, "main", table, to)?);
        settings.refuse_options("remove it")?;
        let path = DatabasePath::new(&block.path, &sink.namespace, &access.local_files)?;
        let file = files.get(path.clone(), Mutex::new(File::new(path.clone())), |_, _| true);
        Ok(Self { file, path, settings, generation: 0 })
    }

    fn into_database(self) -> Option<Box<dyn Database>> {
        Some(Box::new(TableReader(self)))
    }

    fn settings(&self) -> &Arc<TableSettings> {
        &self.settings
    }

    fn location(&self) -> String {
        format!("{}, table {}", self.path, self.settings.tables.items)
    }

    async fn run<T: Send + 'static>(
        &mut self,
        purpose: Purpose,
        now: Timestamp,
        work: impl Work<SqliteSession, T>,
    ) -> Result<T, SinkError> {
        let (store, path) = (self.clone(), self.path.clone());
        let run = move |connection: Option<Sqlite>, generation| {
            let mut session = SqliteSession {
                store,
                has_file: connection.is_some(),
                connection: connection.map_or_else(Sqlite::open_in_memory, Ok)?,
                generation,
                purpose,
                now,
                now_text: time(now),
                layout: Layout::default(),
                view_notes: Vec::new(),
            };
            let value = Handle::current().block_on(work(&mut session))?;
            Ok(((value, session.store), session.connection))
        };
        let value;
        (value, *self) = if purpose == Purpose::Read {
            // It is dropped with this future, which the thread outlives.
            let caller = Arc::new(());
            let waiting = Arc::downgrade(&caller);
            let read = move |mut connection: Option<Sqlite>| {
                if let Some(connection) = &mut connection {
                    query::confine(connection, move || waiting.strong_count() == 0)?;
                }
                run(connection, 0)
            };
            blocking(move || file::read(&path, read)).await?
        } else {
            debug!(%path, "waiting for the file's other bindings");
            // Work that was cancelled keeps this lock until it ends, so it cannot land on top of a
            // later step.
            let mut file = Arc::clone(&self.file).lock_owned().await;
            let create = purpose.is_export() && self.settings.create;
            blocking(move || file.write(create, run)).await?
        };
        Ok(value)
    }
}

#[async_trait]
impl Session for SqliteSession {
    const FIDELITY: Fidelity = Fidelity::Exact;

    fn holds(payload: &str, row: &Row) -> bool {
        payload == row.json()
    }

    async fn probe(&mut self) -> Result<()> {
        let settings = &self.store.settings;
        self.store.path.check_writable()?;
        self.require_file()?;
        if self.has_file && !settings.is_templated {
            Layout::read(&self.connection, settings)?.check_usable(settings)?;
        }
        Ok(())
    }

    async fn begin(&mut self) -> Result<Found> {
        let (connection, settings) = (&self.connection, &self.store.settings);
        if self.purpose.is_export() {
            self.require_file()?;
            file::use_write_ahead_log(connection)?;
        }
        debug!("waiting for SQLite's lock");
        let mode = if self.purpose == Purpose::Read { "DEFERRED" } else { "IMMEDIATE" };
        connection.execute_batch(&format!("BEGIN {mode}"))?;
        self.layout = Layout::read(connection, settings)?;
        let (is_replaced, is_complete) =
            (self.store.generation != self.generation, self.layout.is_complete(settings));
        if self.purpose.is_export() {
            self.store.generation = self.generation;
            self.layout.check_usable(settings)?;
            if !is_complete {
                self.layout = Layout::create(connection, settings)?;
            }
        }
        Ok(match self.layout.has_items() {
            false => Found::Missing,
            true if is_replaced => Found::Replaced,
            true if is_complete => Found::Unchanged,
            true => Found::Changed,
        })
    }

    async fn write(&mut self, plan: &Plan<'_>) -> Result<Outcome> {
        let (items, columns) = (self.tables().items, COLUMNS.join(", "));
        let row = format!("{OWN} AND target_name = $5 AND source_uid = $6").replace('$', "?");
        let delete = format!("DELETE FROM {items} WHERE {row}");
        let touch = format!("UPDATE {items} SET exported_at = ?4 WHERE {row}");
        let upsert = format!(
            "INSERT INTO {items} ({columns}) VALUES (?1, ?2, ?5, ?6, ?3, ?7, ?8, ?4)
             ON CONFLICT ({KEY}) DO UPDATE SET resource_namespace = ?7, payload = ?8, exported_at = ?4
             WHERE payload IS NOT ?8"
        );
        let mut outcome = Outcome::default();
        for write in &plan.writes {
            let sql = match write {
                Write::Delete(_) => &delete,
                Write::Touch(_) => &touch,
                Write::Add(_) | Write::Update(_) => &upsert,
            };
            let key = [write.key().target_name, write.key().uid];
            let json = write.value().map(Row::json).unwrap_or_default();
            let value = write.value().map(|it| [self.store.settings.resource_namespace(it), &json]);
            let values =
                self.common_values().into_iter().chain(key).chain(value.into_iter().flatten());
            match self.connection.prepare_cached(sql)?.execute(params_from_iter(values)) {
                Ok(rows) => outcome.count(write, rows as u64),
                // A trigger may also roll the whole transaction back.
                Err(error) if error::is_refusal(&error) && !self.connection.is_autocommit() => {
                    outcome.refuse(write, &error.to_string())?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        outcome.lacked_history = record_history(self, plan).await?;
        Ok(outcome)
    }

    async fn commit(&mut self, snapshot: &Snapshot) -> Result<()> {
        if self.store.settings.views {
            self.view_notes = views::update(&self.connection, &self.store.settings, snapshot)?;
        }
        Ok(self.connection.execute_batch("COMMIT")?)
    }

    fn records_owner(&self) -> bool {
        self.layout.existing.records_source()
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.store.settings.notes(self.records_owner(), &self.view_notes);
        notes.extend(upgrade_note(&self.layout.upgrade(&self.store.settings)));
        notes
    }

    fn require_tables(&self) -> Result<(), SinkError> {
        let (file, table) = (&self.store.path, &self.store.settings.tables.items);
        if !self.has_file {
            Err(SinkError::terminal(format!("there is no file {file}")))
        } else if !self.layout.has_items() && self.layout.existing.status_columns.is_empty() {
            Err(SinkError::terminal(format!("{file} has no table {table}")))
        } else {
            Ok(())
        }
    }
}

#[async_trait]
impl Connection for SqliteSession {
    const GREATEST: &str = "max";

    const JSON_ARRAY: &str = "json_array";

    // For `>` on several columns, SQLite seeks to the first equal row and reads through them all.
    const PAST_EQUAL: &str = " || char(0)";

    const BYTE_ORDER: &str = "COLLATE BINARY";

    const DIALECT: Dialect = views::DIALECT;

    fn member(name: &str) -> String {
        format!("CASE WHEN json_valid(payload) THEN CAST(payload ->> '$.{name}' AS text) END")
    }

    fn attribute(parameter: &str) -> [String; 2] {
        let path = format!("('$.attributes.' || json_quote({parameter}))");
        let type_ = format!("CASE WHEN json_valid(payload) THEN json_type(payload, {path}) END");
        let text = format!(
            "CASE WHEN {type_} = 'text' THEN payload ->> {path}
             WHEN {type_} IN ('integer', 'real', 'true', 'false') THEN payload -> {path} END"
        );
        [text, format!("{type_} IN ('integer', 'real')")]
    }

    fn attribute_text(name: &str) -> String {
        Self::member(&format!("attributes.{name}"))
    }

    fn images() -> String {
        Self::attribute_text(CONTAINERS)
    }

    /// Looks for text in the payload where it can, which spares parsing it.
    fn search(search: &Search, parameter: &str) -> String {
        let has = |text: &str| format!("instr(payload, {text}) > 0");
        let or_null =
            |field| format!("({} OR {})", has(parameter), has(&format!(r#"'"{field}":null'"#)));
        match search {
            Search::All => "true".to_owned(),
            Search::Segment(_) => or_null("repository"),
            Search::Names(_) => {
                let [kind, name] = ["kind", "name"].map(Self::member);
                format!("{name} {} AND {kind} <> '{POD}'", Self::one_of(parameter))
            }
            Search::Image(_) => has(parameter),
            Search::Digest(_) => or_null("digest"),
        }
    }

    fn indexed_time(time: &str) -> String {
        schema::indexed_time(time)
    }

    fn json(parameter: &str) -> String {
        parameter.to_owned()
    }

    fn one_of(parameter: &str) -> String {
        format!("IN (SELECT value FROM json_each({parameter}))")
    }

    fn time_text(time: &str) -> String {
        time.to_owned()
    }

    fn tables(&self) -> Usable {
        self.layout.existing.usable(&self.store.settings)
    }

    fn now(&self) -> Timestamp {
        self.now
    }

    fn settings(&self) -> Arc<TableSettings> {
        Arc::clone(&self.store.settings)
    }

    /// Ignores parts: the Go operator had no SQLite sink.
    fn condition(&self, _: Scope) -> String {
        OWN.to_owned()
    }

    async fn execute<const N: usize>(
        &mut self,
        statements: &[&str; N],
        values: &[Value<'_>],
    ) -> Result<[u64; N]> {
        let mut counts = [0; N];
        for (count, sql) in counts.iter_mut().zip(statements) {
            *count = self.bind(sql, values)?.raw_execute()? as u64;
        }
        Ok(counts)
    }

    async fn each_row<const N: usize>(
        &mut self,
        sql: &str,
        values: &[Value<'_>],
        visit: EachRow<'_, N>,
    ) -> Result<()> {
        let mut statement = self.bind(sql, values)?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            // SQLite lets anyone store a value of any type.
            let text = |place| row.get_ref(place).ok()?.as_str().ok();
            visit(std::array::from_fn(|place| text(place).unwrap_or_default()));
        }
        Ok(())
    }

    async fn catalog(&mut self) -> Result<Vec<CatalogEntry>> {
        if !self.has_file {
            return Err(SinkError::terminal(format!("{} does not exist", self.store.path)).into());
        }
        Ok(query::catalog(&self.connection)?)
    }

    async fn scans(&mut self, sql: &str, aliases: &[Alias]) -> Result<Option<Vec<Scan>>> {
        Ok(query::scans(&self.connection, sql, aliases)?)
    }

    async fn select(&mut self, query: Query) -> Result<()> {
        query::select(&self.connection, query)
    }
}

impl SqliteSession {
    fn require_file(&self) -> Result<(), SinkError> {
        if self.has_file || self.store.settings.create {
            return Ok(());
        }
        Err(SinkError::terminal(format!(
            "{} does not exist, and provisioning.mode is existing; create it, or set the mode to \
             ensure",
            self.store.path
        )))
    }

    /// The first four parameters of every statement.
    fn common_values(&self) -> [&str; 4] {
        let to = &self.store.settings.destination;
        [&to.inventory_namespace, &to.inventory_name, &to.cluster, &self.now_text]
    }

    /// Prepares a statement with its parameters. To SQLite, `$1` is a name and not a position.
    fn bind(&self, sql: &str, values: &[Value<'_>]) -> rusqlite::Result<CachedStatement<'_>> {
        let common = self.common_values().map(Value::Text);
        let mut statement = self.connection.prepare_cached(sql)?;
        for place in 1..=statement.parameter_count() {
            let number = statement.parameter_name(place).and_then(|name| name[1..].parse().ok());
            let index = number.and_then(|number: usize| number.checked_sub(1));
            match index.and_then(|index| common.iter().chain(values).nth(index)) {
                Some(Value::Text(text)) => statement.raw_bind_parameter(place, text),
                Some(Value::Int(number)) => statement.raw_bind_parameter(place, number),
                Some(Value::Float(number)) => statement.raw_bind_parameter(place, number),
                Some(Value::Time(at)) => statement
                    .raw_bind_parameter(place, at.and_then(|at| at.try_into().ok()).map(time)),
                Some(Value::List(texts)) => {
                    statement.raw_bind_parameter(place, serde_json::json!(texts).to_string())
                }
                None => Err(rusqlite::Error::InvalidQuery),
            }?;
        }
        Ok(statement)
    }
}

/// Writes a time with a fixed width, so that times sort as text.
fn time(time: Timestamp) -> String {
    format!("{time:.6}")
}

//! Runs a person's SQL on a database file.

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{RowVersion, SinkError};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::Value;

use super::SqliteReader;
use super::error::Failure;
use super::schema::Layout;
use super::store::SCOPE;
use crate::tables::sql::{
    Catalog, CatalogEntry, MOST_VERSIONS, NO_HISTORY, TableSettings, quote, row_version,
};
use crate::{Answer, Database, Listener, Relation};

const ONLY_SELECT: &str = "only one statement is run, and only one that reads, such as SELECT";

#[async_trait]
impl Database for SqliteReader {
    fn table(&self) -> String {
        quote(&self.settings.tables.items)
    }

    async fn relations(&self) -> Result<Vec<Relation>, SinkError> {
        let listed =
            self.run(|connection, settings| Ok(catalog(connection, settings)?.relations()?));
        listed.await?.ok_or_else(|| self.missing())
    }

    async fn select(
        &self,
        sql: &str,
        at: Option<Timestamp>,
        listener: Listener,
    ) -> Result<(), SinkError> {
        let sql = sql.to_owned();
        let ran = self.run(move |connection, settings| {
            let catalog = catalog(connection, settings)?;
            let relations = catalog.relations()?;
            if let Some(at) = at {
                catalog.check_reaches(at, start_of_history(connection, &catalog)?)?;
            }
            // Temporary views are found before the file's own.
            for (name, select) in catalog.stand_ins(&sql, at, |it| format!("main.{}", quote(it)))? {
                connection.execute_batch(&format!("CREATE TEMP VIEW {name} AS {select}"))?;
            }
            connection.pragma_update(None, "query_only", true)?;
            answer(connection, &sql, &relations, listener).map_err(|error| {
                SinkError::terminal(match error {
                    rusqlite::Error::MultipleStatement | rusqlite::Error::InvalidQuery => {
                        ONLY_SELECT.to_owned()
                    }
                    rusqlite::Error::SqlInputError { msg, .. } => format!("SQLite: {msg}"),
                    other => format!("SQLite: {other}"),
                })
                .into()
            })
        });
        ran.await?.ok_or_else(|| self.missing())
    }

    async fn versions(&self, target_name: &str, uid: &str) -> Result<Vec<RowVersion>, SinkError> {
        let (target_name, uid) = (target_name.to_owned(), uid.to_owned());
        let read = self.run(move |connection, settings| {
            let mut versions = Vec::new();
            if !Layout::read(connection, settings)?.history {
                return Ok(versions);
            }
            let mut statement = connection.prepare(&format!(
                "SELECT payload, valid_from, valid_to FROM {} WHERE {SCOPE} AND target_name = ?4
                 AND source_uid = ?5 ORDER BY version_id DESC LIMIT {MOST_VERSIONS}",
                quote(&settings.tables.history)
            ))?;
            let to = &settings.destination;
            let key =
                [&to.inventory_namespace, &to.inventory_name, &to.cluster, &target_name, &uid];
            let mut rows = statement.query(key)?;
            while let Some(row) = rows.next()? {
                let text = |at| row.get_ref(at).map(|value| value.as_str().unwrap_or_default());
                let (from, until) = (text(1)?.parse().unwrap_or_default(), text(2)?.parse().ok());
                versions.extend(row_version(text(0)?, from, until));
            }
            Ok(versions)
        });
        Ok(read.await?.unwrap_or_default())
    }
}

impl SqliteReader {
    fn missing(&self) -> SinkError {
        SinkError::terminal(format!("{} does not exist", self.path.file().display()))
    }
}

fn catalog<'a>(
    connection: &Connection,
    settings: &'a TableSettings,
) -> rusqlite::Result<Catalog<'a>> {
    let mut columns_of = connection.prepare(
        "SELECT name, CASE type WHEN '' THEN 'text' ELSE type END FROM pragma_table_info(?1)",
    )?;
    let mut statement = connection
        .prepare("SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view')")?;
    let entries = statement.query_map([], |row| {
        let name: String = row.get(0)?;
        let columns = columns_of.query_map([&name], |row| Ok((row.get(0)?, row.get(1)?)));
        // Someone's own view may be broken.
        let columns = columns.and_then(Iterator::collect).unwrap_or_default();
        Ok(CatalogEntry { name, columns, comment: row.get(1)? })
    })?;
    Ok(Catalog { settings, entries: entries.collect::<Result<_, _>>()? })
}

fn start_of_history(
    connection: &Connection,
    catalog: &Catalog<'_>,
) -> Result<Option<Timestamp>, Failure> {
    if !catalog.has_history() {
        return Err(SinkError::terminal(NO_HISTORY).into());
    }
    let sql = format!("SELECT min(valid_from) FROM {}", quote(&catalog.settings.tables.history));
    let start: Option<String> = connection.query_row(&sql, [], |row| row.get(0))?;
    Ok(start.and_then(|start| start.parse().ok()))
}

fn answer(
    connection: &Connection,
    sql: &str,
    relations: &[Relation],
    mut listener: Listener,
) -> rusqlite::Result<()> {
    let mut statement = connection.prepare(sql)?;
    if statement.column_count() == 0 || !statement.readonly() {
        return Err(rusqlite::Error::InvalidQuery);
    }
    let names = Vec::from_iter(statement.column_names().map(str::to_owned));
    // SQLite has no type for JSON, so a column that holds some is known by its name.
    let holds_json = Vec::from_iter(names.iter().map(|name| {
        let mut columns = relations.iter().flat_map(|relation| &relation.columns);
        name == "payload"
            || columns.any(|(known, type_)| known == name && ["list", "map"].contains(&&**type_))
    }));
    let mut rows = statement.query([])?;
    let mut flow = listener(Answer::Columns(names));
    while flow.is_continue()
        && let Some(row) = rows.next()?
    {
        let cells = holds_json.iter().enumerate().map(|(at, is)| Ok(cell(row.get_ref(at)?, *is)));
        flow = listener(Answer::Row(cells.collect::<rusqlite::Result<_>>()?));
    }
    Ok(())
}

fn cell(value: ValueRef<'_>, holds_json: bool) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Blob(bytes) => hex::encode(bytes).into(),
        ValueRef::Text(text) => {
            let is_json = holds_json && matches!(text.first(), Some(b'[' | b'{'));
            let parsed = is_json.then(|| serde_json::from_slice(text).ok()).flatten();
            parsed.unwrap_or_else(|| String::from_utf8_lossy(text).into())
        }
    }
}

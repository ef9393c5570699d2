//! Runs a person's SQL on a database file.

use kollect_engine::SinkError;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, OptionalExtension};
use serde_json::Value;

use crate::Answer;
use crate::tables::names::quote;
use crate::tables::sql::catalog::CatalogEntry;
use crate::tables::sql::connection::{Alias, Query, Scan};
use crate::tables::store::Result;

const ONLY_SELECT: &str = "only one statement is run, and only one that reads, such as SELECT";

/// The pragmas that change every connection of the process, already when they are prepared.
const OF_THE_PROCESS: [&str; 4] =
    ["data_store_directory", "hard_heap_limit", "soft_heap_limit", "temp_store_directory"];

/// Keeps a reader's statements from outlasting their caller: by running on, or by a setting.
pub(super) fn confine(
    connection: &mut Connection,
    has_gone: impl FnMut() -> bool + Send + 'static,
) -> rusqlite::Result<()> {
    connection.progress_handler(10_000, Some(has_gone))?;
    connection.authorizer(Some(|context: AuthContext<'_>| match context.action {
        AuthAction::Pragma { pragma_name, .. }
            if OF_THE_PROCESS.iter().any(|it| it.eq_ignore_ascii_case(pragma_name)) =>
        {
            Authorization::Deny
        }
        _ => Authorization::Allow,
    }))
}

pub(super) fn catalog(connection: &Connection) -> rusqlite::Result<Vec<CatalogEntry>> {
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
    entries.collect()
}

/// What a statement would scan, by the tables and indexes that its program opens.
pub(super) fn scans(
    connection: &Connection,
    sql: &str,
    aliases: &[Alias],
) -> rusqlite::Result<Option<Vec<Scan>>> {
    let plan = || -> rusqlite::Result<Vec<Scan>> {
        for Alias { name, select } in aliases {
            connection.execute_batch(&format!("CREATE TEMP TABLE {name} AS {select} LIMIT 0"))?;
        }
        let mut explained = connection.prepare(&format!("EXPLAIN {sql}"))?;
        let (mut program, mut scans) = (explained.query([])?, Vec::new());
        while let Some(step) = program.next()? {
            if !["OpenRead", "ReopenIdx"].contains(&step.get::<_, String>("opcode")?.as_str()) {
                continue;
            }
            let (page, is_temporary) = (step.get::<_, i64>("p2")?, step.get::<_, i64>("p3")? == 1);
            let schema = if is_temporary { "temp" } else { "main" };
            let lookup = format!("SELECT tbl_name FROM {schema}.sqlite_master WHERE rootpage = ?1");
            let table = connection.query_row(&lookup, [page], |row| row.get(0)).optional()?;
            let table: String = table.unwrap_or_else(|| "sqlite_master".to_owned());
            let alias = aliases.iter().position(|it| is_temporary && it.name == quote(&table));
            scans.push(alias.map_or(Scan::Table(table), Scan::Alias));
        }
        Ok(scans)
    };
    connection.execute_batch("SAVEPOINT plan")?;
    let scans = plan().ok();
    connection.execute_batch("ROLLBACK TO plan")?;
    Ok(scans)
}

pub(super) fn select(connection: &Connection, query: Query) -> Result<()> {
    // Temporary views are found before the file's own.
    for Alias { name, select } in &query.aliases {
        connection.execute_batch(&format!("CREATE TEMP VIEW {name} AS {select}"))?;
    }
    connection.pragma_update(None, "query_only", true)?;
    let message = match answer(connection, query) {
        Ok(()) => return Ok(()),
        Err(Error::MultipleStatement | Error::InvalidQuery) => ONLY_SELECT.to_owned(),
        Err(Error::SqlInputError { msg, .. }) => format!("SQLite: {msg}"),
        Err(other) => format!("SQLite: {other}"),
    };
    Err(SinkError::terminal(message).into())
}

fn answer(connection: &Connection, query: Query) -> rusqlite::Result<()> {
    let Query { sql, relations, mut listener, .. } = query;
    let mut statement = connection.prepare(&sql)?;
    if statement.column_count() == 0 || !statement.readonly() {
        return Err(Error::InvalidQuery);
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

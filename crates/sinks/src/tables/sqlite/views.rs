//! Defines the views. They use only functions that older `sqlite3` programs have too.

use kollect_engine::Snapshot;
use rusqlite::{Connection, OptionalExtension};

use crate::tables::names::quote;
use crate::tables::settings::TableSettings;
use crate::tables::sql::description::{Description, ValueType};
use crate::tables::sql::select::Dialect;
use crate::tables::sql::views::{View, views_of};

/// The element if it is a map. Any other value may be text that is no JSON.
const ELEMENT: &str = "CASE element.type WHEN 'object' THEN element.value END";

pub(super) const DIALECT: Dialect = Dialect {
    name: crate::SqlDialect::Sqlite,
    before_select: None,
    literal,
    member: |name| format!("json_extract(payload, '$.{name}')"),
    attribute: |key, value_type| expression("payload", "$.attributes", key, value_type),
    elements: |list| format!("json_each({list}) AS element"),
    position: "element.key + 1",
    field: |key, value_type| expression(ELEMENT, "$", key, value_type),
    owners,
};

/// Creates and widens views, and gives a note for each one that it cannot.
pub(super) fn update(
    connection: &Connection,
    settings: &TableSettings,
    snapshot: &Snapshot,
) -> rusqlite::Result<Vec<String>> {
    let mut notes = Vec::new();
    let mut lookup = connection
        .prepare_cached("SELECT sql FROM sqlite_master WHERE name = ?1 COLLATE NOCASE")?;
    for view in views_of(snapshot, settings) {
        let existing: Option<String> =
            lookup.query_row([&view.name], |row| row.get(0)).optional()?;
        match view.wanted(existing.as_deref()) {
            Ok(None) => {}
            Ok(Some(wanted)) => connection.execute_batch(&definition(&view, &wanted))?,
            Err(note) => notes.push(note),
        }
    }
    Ok(notes)
}

fn definition(view: &View<'_>, description: &Description) -> String {
    let select = DIALECT.select(description, &quote(view.table), view.times, &[]);
    let (name, comment) = (quote(&view.name), description.comment());
    format!("DROP VIEW IF EXISTS {name};\nCREATE VIEW {name} AS /* {comment} */\n{select}")
}

/// Looks a key up in an automatic index. `DISTINCT` makes SQLite keep the rows, and it indexes them
/// because it expects `json_each` to give many.
fn owners(rows: &str, key: &str) -> String {
    format!(
        "json_each('[0]') CROSS JOIN (SELECT DISTINCT object_key, owner, owner AS sort_key, since, until
      FROM ({rows})) AS owners ON object_key = {key}"
    )
}

/// Reads a key of the map at a `path` in `json` as its type.
fn expression(json: &str, path: &str, key: &str, value_type: ValueType) -> String {
    if !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c)) {
        let arguments = format!(r#"({json}, '{path}."{key}"')"#);
        let [json_type, value] = ["json_type", "json_extract"].map(|it| format!("{it}{arguments}"));
        return typed(value_type, &json_type, &value);
    }
    // A JSON path cannot spell every key.
    let (value, key) = (typed(value_type, "type", "value"), literal(key));
    format!("(SELECT {value} FROM json_each({json}, '{path}') WHERE key = {key})")
}

fn typed(value_type: ValueType, json_type: &str, value: &str) -> String {
    let (fits, result) = match value_type {
        ValueType::Any => return value.to_owned(),
        ValueType::String => ("= 'text'".to_owned(), value.to_owned()),
        // An integer past 64 bits is read as a real.
        ValueType::Int => {
            (format!("= 'integer' AND typeof({value}) = 'integer'"), value.to_owned())
        }
        ValueType::Float => ("IN ('integer', 'real')".to_owned(), format!("CAST({value} AS REAL)")),
        ValueType::Bool => ("IN ('true', 'false')".to_owned(), value.to_owned()),
        ValueType::List => ("= 'array'".to_owned(), value.to_owned()),
        ValueType::Map => ("= 'object'".to_owned(), value.to_owned()),
        ValueType::Timestamp => (
            // The date functions also take `now`, day numbers and the 30th of February.
            format!(
                "= 'text' AND date(substr({value}, 1, 10), '+0 days') || 'T' = substr({value}, 1, 11)"
            ),
            format!("strftime('%Y-%m-%dT%H:%M:%f000Z', {value})"),
        ),
    };
    format!("CASE WHEN {json_type} {fits} THEN {result} END")
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''").replace('\0', "' || char(0) || '"))
}

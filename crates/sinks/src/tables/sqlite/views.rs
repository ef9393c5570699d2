//! Defines the views. They use only functions that older `sqlite3` programs have too.

use kollect_engine::Snapshot;
use rusqlite::{Connection, OptionalExtension};

use crate::tables::names::quote;
use crate::tables::settings::TableSettings;
use crate::tables::sql::views::{ValueType, View, ViewColumn, views_of};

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
        match view.wanted_columns(existing.as_deref()) {
            Ok(None) => {}
            Ok(Some(columns)) => connection.execute_batch(&definition(&view, &columns))?,
            Err(note) => notes.push(note),
        }
    }
    Ok(notes)
}

fn definition(view: &View<'_>, columns: &[ViewColumn]) -> String {
    let field = |name: &str| format!("json_extract(payload, '$.{name}')");
    let select = view.select(&quote(view.table), columns, field, expression, literal);
    let (name, comment) = (quote(&view.name), view.comment(columns));
    format!("DROP VIEW IF EXISTS {name};\nCREATE VIEW {name} AS /* {comment} */\n{select}")
}

fn expression(column: &ViewColumn) -> String {
    let attribute = &column.attribute;
    if !attribute.is_empty() && attribute.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
    {
        let arguments = format!(r#"(payload, '$.attributes."{attribute}"')"#);
        return typed(
            column,
            &format!("json_type{arguments}"),
            &format!("json_extract{arguments}"),
        );
    }
    // A JSON path cannot spell every key.
    format!(
        "(SELECT {} FROM json_each(payload, '$.attributes') WHERE key = {})",
        typed(column, "type", "value"),
        literal(attribute)
    )
}

fn typed(column: &ViewColumn, json_type: &str, value: &str) -> String {
    let (fits, result) = match column.value_type {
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

pub(super) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''").replace('\0', "' || char(0) || '"))
}

//! Keeps the views. They use only functions that older `sqlite3` programs have too.

use kollect_engine::Snapshot;
use rusqlite::{Connection, OptionalExtension};

use crate::tables::sql::{TableSettings, ValueType, View, ViewColumn, quote, views_of};

/// Creates and widens views, and gives a note for each one that it cannot.
pub(super) fn keep(
    connection: &Connection,
    settings: &TableSettings,
    snapshot: &Snapshot,
) -> rusqlite::Result<Vec<String>> {
    let mut notes = Vec::new();
    if !settings.views {
        return Ok(notes);
    }
    let mut lookup = connection
        .prepare_cached("SELECT sql FROM sqlite_master WHERE name = ?1 COLLATE NOCASE")?;
    for view in views_of(snapshot, &settings.tables, settings.history) {
        let existing: Option<String> =
            lookup.query_row([&view.name], |row| row.get(0)).optional()?;
        match view.grown(existing.as_deref()) {
            Ok(None) => {}
            Ok(Some(columns)) => connection.execute_batch(&definition(&view, &columns))?,
            Err(note) => notes.push(note),
        }
    }
    Ok(notes)
}

fn definition(view: &View<'_>, columns: &[ViewColumn]) -> String {
    let attributes: String = columns
        .iter()
        .map(|column| format!(",\n  {} AS {}", expression(column), quote(&column.name)))
        .collect();
    format!(
        "DROP VIEW IF EXISTS {name};
CREATE VIEW {name} AS /* {comment} */
SELECT cluster, inventory_namespace, inventory_name,
  coalesce(json_extract(payload, '$.group'), '') AS api_group,
  json_extract(payload, '$.kind') AS kind,
  json_extract(payload, '$.namespace') AS namespace,
  json_extract(payload, '$.name') AS name,
  source_uid AS uid, {times}{attributes}
FROM {table} WHERE target_name = {target}",
        name = quote(&view.name),
        comment = view.comment(columns),
        times = view.times,
        table = quote(view.table),
        target = literal(view.target_name),
    )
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

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''").replace('\0', "' || char(0) || '"))
}

//! Defines the views, each in a transaction of its own.

use std::collections::HashMap;

use kollect_engine::Snapshot;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error};

use super::settings::Settings;
use super::transaction::{self, Lock};
use crate::tables::settings::TableSettings;
use crate::tables::sql::views::{ValueType, View, ViewColumn, views_of};
use crate::tables::store::Failure;

/// RFC 3339, within what `timestamptz` takes. Only the length of the month is left to test.
const TIME_PATTERN: &str = "^(?!0000)[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])\
    T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,9})?(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$";

/// Whatever has a view's name.
struct Existing {
    comment: String,
    /// Such as `security_invoker=true`, which replacing the view would reset.
    options: Option<String>,
}

/// Creates and widens views, and gives a note for each one that it cannot.
pub(super) async fn update(
    client: &Client,
    settings: &Settings,
    snapshot: &Snapshot,
) -> Result<Vec<String>, Failure> {
    let views = views_of(snapshot, &settings.table);
    let existing = look_up(client, &settings.table, &views).await?;
    let mut notes = Vec::new();
    for view in &views {
        let comment = existing.get(&view.name).map(|it| it.comment.as_str());
        if matches!(view.wanted_columns(comment), Ok(None)) {
            continue;
        }
        transaction::begin(client, settings, Some(Lock::Definitions)).await?;
        match define(client, &settings.table, view).await {
            Ok(note) => {
                notes.extend(note);
                client.batch_execute("COMMIT").await?;
            }
            Err(error) => {
                let Some(cause) = error.as_db_error() else { return Err(error.into()) };
                notes.push(view.note(cause.message()));
                client.batch_execute("ROLLBACK").await?;
            }
        }
    }
    Ok(notes)
}

/// Defines a view, or gives a note. It looks the view up again, since another cluster may have
/// added columns before we got the lock.
async fn define(
    client: &Client,
    settings: &TableSettings,
    view: &View<'_>,
) -> Result<Option<String>, Error> {
    let existing = look_up(client, settings, std::slice::from_ref(view)).await?.remove(&view.name);
    let columns = match view.wanted_columns(existing.as_ref().map(|it| it.comment.as_str())) {
        Ok(Some(columns)) => columns,
        Ok(None) => return Ok(None),
        Err(note) => return Ok(Some(note)),
    };
    let options = existing.and_then(|existing| existing.options);
    let field = |name: &str| format!("payload ->> '{name}'");
    let sql = format!(
        "SET LOCAL lock_timeout = '1s';
         CREATE OR REPLACE VIEW {name} {options} AS {select};
         COMMENT ON VIEW {name} IS {comment}",
        name = settings.qualified(&view.name),
        options = options.map(|options| format!("WITH ({options})")).unwrap_or_default(),
        select = view.select(&settings.qualified(view.table), &columns, field, expression, literal),
        comment = literal(&view.comment(&columns)),
    );
    client.batch_execute(&sql).await.map(|()| None)
}

async fn look_up(
    client: &Client,
    settings: &TableSettings,
    views: &[View<'_>],
) -> Result<HashMap<String, Existing>, Error> {
    let sql = "SELECT relname::text, coalesce(obj_description(c.oid, 'pg_class'), ''),
                 array_to_string(reloptions, ', ')
               FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE nspname = $1::name AND relname = ANY ($2::name[])";
    let names: Vec<_> = views.iter().map(|view| &view.name).collect();
    let rows = client
        .query_typed(sql, &[(&settings.schema, Type::TEXT), (&names, Type::TEXT_ARRAY)])
        .await?;
    rows.iter()
        .map(|row| {
            Ok((row.try_get(0)?, Existing { comment: row.try_get(1)?, options: row.try_get(2)? }))
        })
        .collect()
}

/// Reads an attribute as its type. Only nested `CASE`s make a test run before its cast.
fn expression(column: &ViewColumn) -> String {
    let key = literal(&column.attribute);
    let json = format!("(payload -> 'attributes' -> {key})");
    let text = format!("(payload -> 'attributes' ->> {key})");
    let number = format!("{text}::numeric");
    let when = |test: String, then: String| format!("CASE WHEN {test} THEN {then} END");
    let (json_type, value) = match column.value_type {
        ValueType::Any => return text,
        ValueType::String => ("string", text),
        ValueType::Bool => ("boolean", format!("{text}::boolean")),
        ValueType::List => ("array", json.clone()),
        ValueType::Map => ("object", json.clone()),
        ValueType::Int => {
            let range = format!("BETWEEN {} AND {}", i64::MIN, i64::MAX);
            let fits = format!("{number} = trunc({number}) AND {number} {range}");
            ("number", when(fits, format!("{number}::bigint")))
        }
        ValueType::Float => {
            let fits = format!("{number} = 0 OR abs({number}) BETWEEN 5e-324 AND {:e}", f64::MAX);
            ("number", when(fits, format!("{text}::double precision")))
        }
        ValueType::Timestamp => {
            let month_end = format!("(left({text}, 8) || '01')::date + interval '1 month -1 day'");
            let in_month = format!("substr({text}, 9, 2)::int <= extract(day FROM {month_end})");
            let time = when(in_month, format!("{text}::timestamptz"));
            ("string", when(format!("{text} ~ '{TIME_PATTERN}'"), time))
        }
    };
    when(format!("jsonb_typeof({json}) = '{json_type}'"), value)
}

/// Quotes text, so that it means the same whatever `standard_conforming_strings` says.
pub(super) fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('\0', "\u{fffd}"))
}

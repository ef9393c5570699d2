//! Defines the views, each in a transaction of its own.

use std::collections::HashMap;

use kollect_engine::Snapshot;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error};

use super::settings::Settings;
use super::transaction::{self, Lock};
use crate::tables::settings::TableSettings;
use crate::tables::sql::description::ValueType;
use crate::tables::sql::select::Dialect;
use crate::tables::sql::views::{View, views_of};
use crate::tables::store::Failure;

/// RFC 3339, within what `timestamptz` takes. Only the length of the month is left to test.
const TIME_PATTERN: &str = "^(?!0000)[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])\
    T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,9})?(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$";

pub(super) const DIALECT: Dialect = Dialect {
    name: crate::SqlDialect::Postgres,
    // A view's columns have neither indexes nor statistics, so Postgres takes their rows for few,
    // and would join two views by comparing each row with every other.
    before_select: Some("SELECT set_config('enable_nestloop', 'off', true)"),
    literal,
    member: |name| format!("payload ->> '{name}'"),
    attribute: |key, value_type| typed("payload -> 'attributes'", key, value_type),
    elements: |list| format!("jsonb_array_elements({list}) WITH ORDINALITY AS element (value, n)"),
    position: "element.n",
    field: |key, value_type| typed("element.value", key, value_type),
    owners,
};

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
        if matches!(view.wanted(comment), Ok(None)) {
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
    let description = match view.wanted(existing.as_ref().map(|it| it.comment.as_str())) {
        Ok(Some(description)) => description,
        Ok(None) => return Ok(None),
        Err(note) => return Ok(Some(note)),
    };
    let options = existing.and_then(|existing| existing.options);
    let sql = format!(
        "SET LOCAL lock_timeout = '1s';
         CREATE OR REPLACE VIEW {name} {options} AS {select};
         COMMENT ON VIEW {name} IS {comment}",
        name = settings.qualified(&view.name),
        options = options.map(|options| format!("WITH ({options})")).unwrap_or_default(),
        select = DIALECT.select(&description, &settings.qualified(view.table), view.times, &[]),
        comment = literal(&description.comment()),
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

/// Reads a key of a map as its type. Only nested `CASE`s make a test run before its cast.
fn typed(map: &str, key: &str, value_type: ValueType) -> String {
    let key = literal(key);
    let (json, text) = (format!("({map} -> {key})"), format!("({map} ->> {key})"));
    let number = format!("{text}::numeric");
    let when = |test: String, then: String| format!("CASE WHEN {test} THEN {then} END");
    let (json_type, value) = match value_type {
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

/// Looks a key up in one JSON object, of the rows that own others. A join would compare each row
/// with every other while Postgres has no statistics for them, and takes them for few.
fn owners(rows: &str, key: &str) -> String {
    format!(
        r#"(SELECT version ->> 0 AS owner, (version ->> 0) COLLATE "C" AS sort_key,
        (version ->> 1)::timestamptz AS since, (version ->> 2)::timestamptz AS until
      FROM jsonb_array_elements((SELECT jsonb_object_agg(key, versions) FROM (
        SELECT key COLLATE "C", jsonb_agg(version) FILTER (WHERE version IS NOT NULL) AS versions
        FROM ({rows}) AS owned, LATERAL (VALUES
          (object_key, jsonb_build_array(owner, since, until)), (owner_key, NULL)) AS named (key, version)
        WHERE key IS NOT NULL GROUP BY 1 HAVING count(version) BETWEEN 1 AND count(*) - 1
      ) AS owning) -> {key}) AS found (version)) AS owners"#
    )
}

/// Quotes text, so that it means the same whatever `standard_conforming_strings` says.
fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('\0', "\u{fffd}"))
}

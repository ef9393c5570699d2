//! Runs a person's SQL. A read-only transaction can make no temporary view, so the statement
//! becomes a subquery under a `WITH`.

use std::pin::pin;

use futures::TryStreamExt;
use tokio_postgres::types::{FromSql, Type};
use tokio_postgres::{Client, Error};

use crate::Answer;
use crate::tables::names::quote;
use crate::tables::sql::catalog::CatalogEntry;
use crate::tables::sql::connection::{Alias, Query, Scan};
use crate::tables::store::Result;

const CATALOG: &str = "
SELECT relname::text, coalesce(obj_description(c.oid, 'pg_class'), ''),
  array_agg(attname::text ORDER BY attnum), array_agg(atttypid::regtype::text ORDER BY attnum)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE nspname = $1::name AND relkind IN ('r', 'p', 'v', 'm', 'f') GROUP BY c.oid, relname";

/// Allows scans, which may serve a person's statement best, and searches the sink's schema first.
const PREPARE: &str = "SELECT set_config('enable_seqscan', 'on', true),
  set_config('search_path', concat_ws(', ', $1, nullif(current_setting('search_path'), '')), true)";

/// Has the server stop a statement whose client has gone. Before version 14, and on some systems,
/// it cannot.
const STOP_WHEN_LEFT: &str = "DO $$ BEGIN SET LOCAL client_connection_check_interval = '1s';
  EXCEPTION WHEN undefined_object OR invalid_parameter_value THEN END $$";

/// How the names start that take the place of aliases while a statement is planned.
const STAND_IN: &str = "kollect alias ";

/// Lists the tables and views, and prepares the transaction for a person's statement.
pub(super) async fn catalog(client: &Client, schema: &str) -> Result<Vec<CatalogEntry>> {
    client.execute_typed(PREPARE, &[(&quote(schema), Type::TEXT)]).await?;
    let mut entries = Vec::new();
    for row in client.query_typed(CATALOG, &[(&schema, Type::TEXT)]).await? {
        let (names, types): (Vec<String>, Vec<String>) = (row.try_get(2)?, row.try_get(3)?);
        let columns = names.into_iter().zip(types).collect();
        entries.push(CatalogEntry { name: row.try_get(0)?, comment: row.try_get(1)?, columns });
    }
    Ok(entries)
}

/// What a statement would scan, by the nodes of its plan.
pub(super) async fn scans(
    client: &Client,
    sql: &str,
    aliases: &[Alias],
) -> Result<Option<Vec<Scan>>, Error> {
    // The plan names a materialized expression, and leaves out the scan that `false` makes needless.
    let stand_in = |(place, Alias { name, select }): (usize, &Alias)| {
        format!(
            "\"{STAND_IN}{place}\" AS MATERIALIZED ({select} WHERE false),
             {name} AS NOT MATERIALIZED (SELECT * FROM \"{STAND_IN}{place}\")"
        )
    };
    let with = with(aliases.iter().enumerate().map(stand_in));
    let explain = format!("EXPLAIN (FORMAT JSON) {with} SELECT * {}", from(sql));
    client.batch_execute("SAVEPOINT plan").await?;
    let rows = client.query_typed(&explain, &[]).await;
    client.batch_execute("ROLLBACK TO plan").await?;
    let Some(Plan(plan)) = rows.ok().and_then(|rows| rows.first()?.try_get(0).ok()) else {
        return Ok(None);
    };
    let (mut nodes, mut scans) = (vec![&plan[0]["Plan"]], Vec::new());
    while let Some(node) = nodes.pop() {
        // What a view's subqueries read is still planned there.
        if node["Subplan Name"].as_str().is_some_and(|name| name.contains(STAND_IN)) {
            continue;
        }
        nodes.extend(node["Plans"].as_array().into_iter().flatten());
        let place = node["CTE Name"].as_str().and_then(|name| name.strip_prefix(STAND_IN));
        scans.extend(place.and_then(|place| place.parse().ok()).map(Scan::Alias));
        scans.extend(node["Relation Name"].as_str().map(|name| Scan::Table(name.to_owned())));
    }
    Ok(Some(scans))
}

/// The result of `EXPLAIN`, which cannot be cast to text.
struct Plan(serde_json::Value);

impl FromSql<'_> for Plan {
    fn from_sql(_: &Type, json: &[u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(serde_json::from_slice(json)?))
    }

    fn accepts(type_: &Type) -> bool {
        *type_ == Type::JSON
    }
}

fn with(expressions: impl Iterator<Item = String>) -> String {
    let list = Vec::from_iter(expressions).join(", ");
    if list.is_empty() { list } else { format!("WITH {list}") }
}

fn from(sql: &str) -> String {
    // The line break ends a comment on the last line.
    format!("FROM ({}\n) AS answer", sql.trim().trim_end_matches(';'))
}

pub(super) async fn select(client: &Client, query: Query) -> Result<(), Error> {
    let Query { sql, aliases, mut listener, .. } = query;
    let expression = |it: &Alias| format!("{} AS NOT MATERIALIZED ({})", it.name, it.select);
    let (with, from) = (with(aliases.iter().map(expression)), from(&sql));
    client.batch_execute(STOP_WHEN_LEFT).await?;
    let described = client.prepare(&format!("{with} SELECT * {from}")).await?;
    let names = Vec::from_iter(described.columns().iter().map(|it| it.name().to_owned()));
    // As JSON every type can be read, also one that the driver does not know.
    let places = Vec::from_iter((0..names.len()).map(|at| format!("c{at}")));
    let cells = Vec::from_iter(places.iter().map(|place| format!("to_json({place})::text")));
    let sql = format!("{with} SELECT {} {from} ({})", cells.join(", "), places.join(", "));
    let mut rows = pin!(client.query_typed_raw(&sql, Vec::<(i32, Type)>::new()).await?);
    let mut flow = listener(Answer::Columns(names));
    while flow.is_continue()
        && let Some(row) = rows.try_next().await?
    {
        let cell = |at| {
            let json = row.try_get::<_, Option<&str>>(at)?.unwrap_or("null");
            Ok(serde_json::from_str(json).unwrap_or_else(|_| json.into()))
        };
        flow = listener(Answer::Row((0..row.len()).map(cell).collect::<Result<_, Error>>()?));
    }
    Ok(())
}

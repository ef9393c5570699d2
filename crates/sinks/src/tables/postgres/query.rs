//! Runs a person's SQL. A read-only transaction can make no temporary view, so the statement
//! becomes a subquery under a `WITH`.

use std::pin::pin;
use std::time::SystemTime;

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use kollect_engine::{RowVersion, SinkError};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error};

use super::PostgresReader;
use super::error::Failure;
use super::reader::end;
use super::settings::Settings;
use super::store::{Parameter, SCOPE, Store};
use crate::tables::sql::{Catalog, CatalogEntry, MOST_VERSIONS, NO_HISTORY, quote, row_version};
use crate::{Answer, Database, Listener, Relation};

const CATALOG: &str = "
SELECT relname::text, coalesce(obj_description(c.oid, 'pg_class'), ''),
  array_agg(attname::text ORDER BY attnum), array_agg(atttypid::regtype::text ORDER BY attnum)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE nspname = $1::name AND relkind IN ('r', 'p', 'v', 'm', 'f') GROUP BY c.oid, relname";

/// A sink's own statements go by key; a person's may be served best by a scan.
const PREPARE: &str = "SELECT set_config('enable_seqscan', 'on', true),
  set_config('search_path', concat_ws(', ', $1, nullif(current_setting('search_path'), '')), true)";

#[async_trait]
impl Database for PostgresReader {
    fn table(&self) -> String {
        quote(&self.settings.table.tables.items)
    }

    async fn relations(&self) -> Result<Vec<Relation>, SinkError> {
        let (lease, _) = self.begin().await?;
        let catalog = catalog(&lease.connection, &self.settings).await;
        end(lease, catalog).await?.relations()
    }

    async fn select(
        &self,
        sql: &str,
        at: Option<Timestamp>,
        listener: Listener,
    ) -> Result<(), SinkError> {
        let (lease, _) = self.begin().await?;
        let with = with_clause(&lease.connection, &self.settings, sql, at).await?;
        // The connection is not used again: the statement may have changed its session.
        answer(&lease.connection, &with, sql, listener).await.map_err(|error| {
            let Some(cause) = error.as_db_error() else { return Failure::from(error).into() };
            let remedy = match *cause.code() {
                SqlState::SYNTAX_ERROR => Some("only one SELECT is run"),
                _ => cause.hint(),
            };
            let remedy = remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
            SinkError::terminal(format!("Postgres: {}{remedy}", cause.message()))
        })
    }

    async fn versions(&self, target_name: &str, uid: &str) -> Result<Vec<RowVersion>, SinkError> {
        let (lease, layout) = self.begin().await?;
        let store = Store::new(&lease.connection, &self.settings, &layout, Timestamp::now());
        let versions = versions(&store, target_name, uid).await;
        end(lease, versions).await
    }
}

async fn catalog<'a>(client: &Client, settings: &'a Settings) -> Result<Catalog<'a>, Failure> {
    let mut entries = Vec::new();
    for row in client.query_typed(CATALOG, &[(&settings.schema, Type::TEXT)]).await? {
        let (names, types): (Vec<String>, Vec<String>) = (row.try_get(2)?, row.try_get(3)?);
        let columns = names.into_iter().zip(types).collect();
        entries.push(CatalogEntry { name: row.try_get(0)?, comment: row.try_get(1)?, columns });
    }
    Ok(Catalog { settings: &settings.table, entries })
}

async fn with_clause(
    client: &Client,
    settings: &Settings,
    sql: &str,
    at: Option<Timestamp>,
) -> Result<String, Failure> {
    client.execute_typed(PREPARE, &[(&quote(&settings.schema), Type::TEXT)]).await?;
    let catalog = catalog(client, settings).await?;
    catalog.relations()?;
    if let Some(at) = at {
        if !catalog.has_history() {
            return Err(SinkError::terminal(NO_HISTORY).into());
        }
        let first = format!("SELECT min(valid_from) FROM {}", settings.history);
        let start: Option<SystemTime> = client.query_typed_one(&first, &[]).await?.try_get(0)?;
        catalog.check_reaches(at, start.and_then(|start| start.try_into().ok()))?;
    }
    let stand_ins = catalog.stand_ins(sql, at, |name| settings.qualified(name))?;
    let mut clause = String::new();
    for (name, select) in stand_ins {
        let start = if clause.is_empty() { "WITH" } else { "," };
        clause += &format!("{start} {name} AS NOT MATERIALIZED ({select})");
    }
    Ok(clause)
}

async fn answer(
    client: &Client,
    with: &str,
    sql: &str,
    mut listener: Listener,
) -> Result<(), Error> {
    // The line break ends a comment on the last line.
    let from = format!("FROM ({}\n) AS answer", sql.trim().trim_end_matches(';'));
    let described = client.prepare(&format!("{with} SELECT * {from}")).await?;
    let names = Vec::from_iter(described.columns().iter().map(|it| it.name().to_owned()));
    // As JSON every type can be read, also one that the driver does not know.
    let places = Vec::from_iter((0..names.len()).map(|at| format!("c{at}")));
    let cells = Vec::from_iter(places.iter().map(|place| format!("to_json({place})::text")));
    let sql = format!("{with} SELECT {} {from} ({})", cells.join(", "), places.join(", "));
    let mut rows = pin!(client.query_typed_raw(&sql, Vec::<Parameter<'_>>::new()).await?);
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

async fn versions(
    store: &Store<'_>,
    target_name: &str,
    uid: &str,
) -> Result<Vec<RowVersion>, Failure> {
    let mut versions = Vec::new();
    if !store.layout.has_history(store.settings) {
        return Ok(versions);
    }
    let sql = format!(
        "SELECT payload::text, valid_from, valid_to FROM {} WHERE {SCOPE} AND target_name = $5
         AND source_uid = $6 ORDER BY valid_from DESC, version_id DESC LIMIT {MOST_VERSIONS}",
        store.settings.history
    );
    let time = |time: SystemTime| Timestamp::try_from(time).unwrap_or_default();
    for row in store.query(&sql, &[(&target_name, Type::TEXT), (&uid, Type::TEXT)]).await? {
        let until = row.try_get::<_, Option<SystemTime>>(2)?.map(time);
        versions.extend(row_version(row.try_get(0)?, time(row.try_get(1)?), until));
    }
    Ok(versions)
}

//! Answers a person's SQL, and questions about a row's history.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Row, RowKey, RowVersion, SinkError, format_time};

use super::catalog::Catalog;
use super::connection::{Connection, OWN, Query, Value};
use super::coverage;
use super::periods::EVERY_TARGET;
use crate::tables::names::quote;
use crate::tables::reader::TableReader;
use crate::tables::store::{Purpose, Result, Session, Store};
use crate::{Database, Listener, Relation, StoredCoverage};

/// How many versions of one row are read.
const MOST_VERSIONS: usize = 200;

#[async_trait]
impl<S: Store<Session: Connection> + Clone> Database for TableReader<S> {
    fn table(&self) -> String {
        quote(&self.0.settings().tables.items)
    }

    async fn relations(&self) -> Result<Vec<Relation>, SinkError> {
        let mut store = self.0.clone();
        let running = store.run(Purpose::Read, Timestamp::now(), |session| {
            Box::pin(async {
                session.begin().await?;
                session.catalog().await
            })
        });
        Catalog { entries: running.await?, settings: self.0.settings() }.relations()
    }

    async fn select(
        &self,
        sql: &str,
        at: Option<Timestamp>,
        listener: Listener,
    ) -> Result<(), SinkError> {
        let (mut store, settings) = (self.0.clone(), Arc::clone(self.0.settings()));
        let sql = sql.to_owned();
        let running = store.run(Purpose::Read, Timestamp::now(), move |session| {
            Box::pin(async move {
                session.begin().await?;
                let catalog = Catalog { settings: &settings, entries: session.catalog().await? };
                let relations = catalog.relations()?;
                if let Some(at) = at {
                    check_history_covers(session, &catalog, at).await?;
                }
                let aliases = catalog.aliases(&sql, at)?;
                session.select(Query { sql, aliases, relations, listener }).await
            })
        });
        running.await
    }

    async fn coverage(&self, at: Option<Timestamp>) -> Result<StoredCoverage, SinkError> {
        let (mut store, settings) = (self.0.clone(), Arc::clone(self.0.settings()));
        let running = store.run(Purpose::Read, Timestamp::now(), move |session| {
            Box::pin(async move {
                session.begin().await?;
                let catalog = Catalog { settings: &settings, entries: session.catalog().await? };
                catalog.relations()?;
                if let Some(at) = at {
                    check_history_covers(session, &catalog, at).await?;
                }
                coverage::read(session, &catalog, at).await
            })
        });
        running.await
    }

    async fn versions(&self, key: &RowKey) -> Result<Vec<RowVersion>, SinkError> {
        let (mut store, key) = (self.0.clone(), key.clone());
        store.run(Purpose::Read, Timestamp::now(), |session| Box::pin(versions(session, key))).await
    }
}

/// Refuses a time before the history, of which an empty answer would not mean that nothing ran.
async fn check_history_covers<C: Connection>(
    session: &mut C,
    catalog: &Catalog<'_>,
    at: Timestamp,
) -> Result<()> {
    if !catalog.has(&catalog.settings.tables.history) {
        let message = "the database keeps no history; set history.enabled on its sink, and it \
                       starts from then";
        return Err(SinkError::terminal(message).into());
    }
    let (settings, mut first) = (catalog.settings, None::<Timestamp>);
    // The periods are few, and usually spare the search of all versions.
    for table in [&settings.tables.coverage_history, &settings.tables.history] {
        if catalog.has(table) && first.is_none_or(|first| first > at) {
            let (start, table) = (C::time_text("min(valid_from)"), settings.qualified(table));
            let sql = format!("SELECT {start} FROM {table} WHERE target_name <> '{EVERY_TARGET}'");
            let start = session.rows(&sql, &[]).await?.pop().and_then(|[time]| time.parse().ok());
            first = first.into_iter().chain(start).min();
        }
    }
    let kept = catalog.settings.retention.and_then(|kept| Timestamp::now().checked_sub(kept).ok());
    let cause = match first.map(|first: Timestamp| first.max(kept.unwrap_or(first))) {
        Some(start) if start <= at => return Ok(()),
        Some(start) => format!("starts at {start:.6}"),
        None => "is empty".to_owned(),
    };
    let message = format!("nothing is known of {}: the history {cause}", format_time(at));
    Err(SinkError::terminal(message).into())
}

/// Reads a row's newest versions, leaving out those whose payload someone has broken.
async fn versions<C: Connection + Session>(
    session: &mut C,
    key: RowKey,
) -> Result<Vec<RowVersion>> {
    session.begin().await?;
    let Some(history) = session.tables().history else { return Ok(Vec::new()) };
    let [from, to] = ["valid_from", "valid_to"].map(C::time_text);
    let sql = format!(
        "SELECT CAST(payload AS text), {from}, {to} FROM {history} WHERE {OWN} AND target_name = $5
         AND source_uid = $6 ORDER BY valid_from DESC, version_id DESC LIMIT {MOST_VERSIONS}"
    );
    let rows = session.rows(&sql, &[Value::Text(&key.target_name), Value::Text(&key.uid)]).await?;
    let version = |[payload, from, to]: [String; 3]| {
        let row = Row::from_item(&serde_json::from_str(&payload).ok()?)?;
        let (valid_from, valid_to) = (from.parse().unwrap_or_default(), to.parse().ok());
        Some(RowVersion { row, valid_from, valid_to })
    };
    Ok(rows.into_iter().filter_map(version).collect())
}

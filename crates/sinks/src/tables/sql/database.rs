//! Answers a person's SQL, and the questions of a reader, each in one read-only transaction.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Change, Period, RowVersion, SinkError, format_time};

use super::catalog::Catalog;
use super::connection::{Connection, Query};
use super::periods::EVERY_TARGET;
use super::{aliases, containers, coverage, differences, rows};
use crate::tables::reader::TableReader;
use crate::tables::store::{Pending, Purpose, Result, Session, TableStore};
use crate::{
    ContainerQuery, ContainerVisitor, Cursor, Database, Entry, EntryVisitor, Field, Filter, Held,
    Listener, Order, Page, PastGap, Reads, Relation, Remainder, Side, StoredCoverage, When, Window,
};

#[async_trait]
impl<S: TableStore<Session: Connection> + Clone> Database for TableReader<S> {
    fn dialect(&self) -> crate::SqlDialect {
        S::Session::DIALECT.name
    }

    async fn relations(&self, stand_ins: &crate::StandIns) -> Result<Vec<Relation>, SinkError> {
        let stand_ins = stand_ins.clone();
        let running = read(&self.0, None, move |_, catalog| {
            Box::pin(async move { Ok(catalog.with_stand_ins(&stand_ins, "").relations()?) })
        });
        running.await
    }

    async fn select(
        &self,
        sql: &str,
        filter: &Filter,
        at: Option<Timestamp>,
        stand_ins: &crate::StandIns,
        listener: Listener,
    ) -> Result<Reads, SinkError> {
        let (sql, filter, stand_ins) = (sql.to_owned(), filter.clone(), stand_ins.clone());
        let running = read(&self.0, at, move |session, catalog| {
            Box::pin(async move {
                let catalog = &catalog.with_stand_ins(&stand_ins, &sql);
                if let Some(setup) = S::Session::DIALECT.before_select {
                    session.rows::<1>(setup, &[]).await?;
                }
                let reads = aliases::reads(session, catalog, &sql, &filter).await?;
                let aliases = aliases::of::<S::Session>(catalog, &sql, &filter, at)?;
                let relations = catalog.relations()?;
                session.select(Query { sql, aliases, relations, listener }).await?;
                Ok(reads)
            })
        });
        running.await
    }

    async fn past_gaps(&self) -> Result<Vec<PastGap>, SinkError> {
        read(&self.0, None, |session, catalog| Box::pin(coverage::past_gaps(session, catalog)))
            .await
    }
}

#[async_trait]
impl<S: TableStore<Session: Connection> + Clone> crate::Store for TableReader<S> {
    async fn coverage(&self, at: Option<Timestamp>) -> Result<StoredCoverage, SinkError> {
        read(&self.0, at, move |session, catalog| Box::pin(coverage::read(session, catalog, at)))
            .await
    }

    async fn rows(
        &self,
        filter: &Filter,
        at: Option<Timestamp>,
        order: &Order,
        page: &Page,
        visit: EntryVisitor<Held>,
    ) -> Result<Option<Cursor>, SinkError> {
        let (filter, order, page) = (filter.clone(), order.clone(), page.clone());
        let running = read(&self.0, at, move |session, _| {
            Box::pin(async move { rows::page(session, &filter, at, &order, &page, visit).await })
        });
        running.await
    }

    async fn count_by(
        &self,
        filter: &Filter,
        at: Option<Timestamp>,
        field: &Field,
    ) -> Result<BTreeMap<String, u64>, SinkError> {
        let (filter, field) = (filter.clone(), field.clone());
        let running = read(&self.0, at, move |session, _| {
            Box::pin(async move { rows::count_by(session, &filter, at, &field).await })
        });
        running.await
    }

    async fn versions(
        &self,
        filter: &Filter,
        page: &Page,
    ) -> Result<(Vec<Entry<RowVersion>>, Option<Cursor>), SinkError> {
        let (filter, page) = (filter.clone(), page.clone());
        let running = read(&self.0, None, move |session, catalog| {
            Box::pin(async move {
                check_has_history(catalog)?;
                rows::versions(session, &filter, &page).await
            })
        });
        running.await
    }

    async fn changes(
        &self,
        filter: &Filter,
        window: Window,
        visit: EntryVisitor<(Timestamp, Change)>,
    ) -> Result<u64, SinkError> {
        let filter = filter.clone();
        let running = read(&self.0, None, move |session, catalog| {
            Box::pin(async move {
                check_has_history(catalog)?;
                rows::changes(session, &filter, window, visit).await
            })
        });
        running.await
    }

    async fn differences(
        &self,
        filter: &Filter,
        earlier: Timestamp,
        later: Option<Timestamp>,
        visit: EntryVisitor<(Side, Held)>,
    ) -> Result<Option<Remainder>, SinkError> {
        let filter = filter.clone();
        let running = read(&self.0, Some(earlier), move |session, catalog| {
            Box::pin(async move {
                differences::read(session, catalog, &filter, (earlier, later), visit).await
            })
        });
        running.await
    }

    async fn periods(&self, window: Window) -> Result<Vec<Entry<(String, Period)>>, SinkError> {
        read(&self.0, None, move |session, catalog| {
            Box::pin(coverage::periods(session, catalog, window))
        })
        .await
    }

    async fn containers(
        &self,
        query: ContainerQuery,
        visit: ContainerVisitor,
    ) -> Result<(), SinkError> {
        let at = if let When::At(time) = query.when { Some(time) } else { None };
        let running = read(&self.0, at, move |session, catalog| {
            Box::pin(async move {
                match query.when {
                    When::Until(_) if check_has_history(catalog).is_err() => Ok(()),
                    _ => containers::read(session, &query, visit).await,
                }
            })
        });
        running.await
    }

    async fn clusters_with_pods(
        &self,
        at: Option<Timestamp>,
    ) -> Result<BTreeSet<String>, SinkError> {
        read(&self.0, at, move |session, _| Box::pin(containers::clusters_with_pods(session, at)))
            .await
    }
}

/// Runs `work` in a transaction, once it is clear that the table exists and knows of `at`.
async fn read<S: TableStore<Session: Connection> + Clone, T: Send + 'static>(
    store: &S,
    at: Option<Timestamp>,
    work: impl for<'a> FnOnce(&'a mut S::Session, &'a Catalog<'a>) -> Pending<'a, T> + Send + 'static,
) -> Result<T, SinkError> {
    let (mut store, settings) = (store.clone(), Arc::clone(store.settings()));
    let running = store.run(Purpose::Read, Timestamp::now(), move |session| {
        Box::pin(async move {
            session.begin().await?;
            let catalog = Catalog { settings: &settings, entries: session.catalog().await? };
            catalog.known()?;
            if let Some(at) = at {
                check_history_covers(session, &catalog, at).await?;
            }
            work(session, &catalog).await
        })
    });
    running.await
}

fn check_has_history(catalog: &Catalog<'_>) -> Result<(), SinkError> {
    let message =
        "the database keeps no history; set history.enabled on its sink, and it starts from then";
    let has_history = catalog.has(&catalog.settings.tables.history);
    if has_history { Ok(()) } else { Err(SinkError::terminal(message)) }
}

/// Refuses a time before the history, of which an empty answer would not mean that nothing ran.
async fn check_history_covers<C: Connection>(
    session: &mut C,
    catalog: &Catalog<'_>,
    at: Timestamp,
) -> Result<()> {
    check_has_history(catalog)?;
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

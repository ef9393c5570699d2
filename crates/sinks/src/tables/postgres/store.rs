//! One binding's tables, and a transaction on them.

use std::pin::pin;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use futures::TryStreamExt;
use futures::future::join_all;
use jiff::Timestamp;
use kollect_api::{PostgresPreview, Preview};
use kollect_engine::{Column, Destination, ResolvedSink, Row, SinkError, Snapshot};
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use super::pool::{Lease, Pool, Pools, Use};
use super::schema::{Layout, TYPES};
use super::server::Server;
use super::settings::{self, Settings};
use super::transaction::{self, Lock};
use super::{copy, error, indexes, query, takeover, views};
use crate::backend::Access;
use crate::preview::Sample;
use crate::tables::json::has_value;
use crate::tables::plan::{Outcome, Plan};
use crate::tables::reader::TableReader;
use crate::tables::settings::TableSettings;
use crate::tables::sql::catalog::CatalogEntry;
use crate::tables::sql::connection::{
    Alias, Connection, EachRow, Indexed, OWN, Query, Scan, Value,
};
use crate::tables::sql::schema::Usable;
use crate::tables::sql::select::Dialect;
use crate::tables::store::{Failure, Found, Purpose, Result, Session, TableStore, Work};
use crate::tables::takeover::Scope;
use crate::{Database, Field, Filter, Search};

#[derive(Clone)]
pub(super) struct PostgresStore {
    pool: Arc<Pool>,
    is_probe: bool,
    pub settings: Arc<Settings>,
    /// As of the last comparison.
    pub layout: Arc<Layout>,
    /// What the views were last updated for.
    viewed: Vec<Shape>,
    view_notes: Vec<String>,
}

/// A target's name, attributes and resource attribute.
type Shape = (String, Arc<[Column]>, Option<Arc<str>>);

pub(super) struct PostgresSession {
    pub store: PostgresStore,
    pub now: Timestamp,
    /// Whether to look for the rows that the table refuses, after an attempt that failed on one.
    pub finds_refused_rows: bool,
    lease: Lease,
    purpose: Purpose,
    time: SystemTime,
    transaction: Transaction,
}

/// How far a session's transaction has come.
#[derive(PartialEq)]
enum Transaction {
    None,
    /// It begins with the query for the owner, which saves a round trip.
    Due,
    Open,
    /// A person's statement may have changed the session, so the connection is not used again.
    Tainted,
}

#[async_trait]
impl TableStore for PostgresStore {
    type Shared = Pools;
    type Session = PostgresSession;

    fn new(
        pools: &Self::Shared,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Self, SinkError> {
        let server = Server::of(sink, &access.guard)?;
        let settings = Arc::new(Settings::new(sink, &server, to)?);
        let (pool, layout) = (pools.of(sink, server, &access.guard), Arc::default());
        Ok(Self { pool, is_probe: false, settings, layout, viewed: vec![], view_notes: vec![] })
    }

    fn for_probe(
        pools: &Self::Shared,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Self, SinkError> {
        Ok(Self { is_probe: true, ..Self::new(pools, sink, to, access)? })
    }

    fn preview(sample: &Sample, preview: &mut Preview) -> Result<(), SinkError> {
        let table = settings::table(&sample.sink, sample.destination.clone())?;
        let [expected_ddl, ..] = TYPES.definitions(&table);
        preview.postgres = Some(PostgresPreview { expected_ddl });
        Ok(())
    }

    fn into_database(self) -> Option<Box<dyn Database>> {
        Some(Box::new(TableReader(self)))
    }

    fn settings(&self) -> &Arc<TableSettings> {
        &self.settings.table
    }

    async fn run<T: Send + 'static>(
        &mut self,
        purpose: Purpose,
        now: Timestamp,
        work: impl Work<PostgresSession, T>,
    ) -> Result<T, SinkError> {
        let use_ = match purpose {
            _ if self.is_probe => Use::Test,
            Purpose::Read => Use::Read,
            _ => Use::Write,
        };
        let mut session = PostgresSession {
            store: self.clone(),
            now,
            finds_refused_rows: false,
            lease: self.pool.lease(use_).await?,
            purpose,
            time: now.into(),
            transaction: Transaction::None,
        };
        let explain = if purpose == Purpose::Read { error::explain_read } else { error::explain };
        let value = work(&mut session).await.map_err(explain)?;
        let is_reusable = match session.transaction {
            Transaction::None | Transaction::Due => true,
            Transaction::Open => session.client().batch_execute("ROLLBACK").await.is_ok(),
            Transaction::Tainted => false,
        };
        if is_reusable {
            session.lease.give_back();
        } else {
            drop(session.lease);
        }
        *self = session.store;
        if purpose == Purpose::Compare {
            self.add_indexes().await;
        }
        Ok(value)
    }
}

#[async_trait]
impl Session for PostgresSession {
    /// Compares by value. A wrong "no" costs no write: the upsert compares again on the server.
    fn holds(payload: &str, row: &Row) -> bool {
        has_value(payload, serde_json::from_str(&copy::storable(row)).ok())
    }

    async fn probe(&mut self) -> Result<()> {
        let layout = Layout::read(self.client(), &self.store.settings).await?;
        match &*self.store.settings.table {
            table if table.is_templated => Ok(layout.check_server(table)?),
            table => Ok(layout.check_usable(table)?),
        }
    }

    async fn begin(&mut self) -> Result<Found> {
        let (client, settings) = (&self.lease.connection.client, &self.store.settings);
        let layout = match self.purpose {
            Purpose::Update => Arc::clone(&self.store.layout),
            Purpose::Compare => Layout::ensure(client, settings).await?.into(),
            Purpose::Check => {
                Layout::read(client, settings).await?.upgrade(client, settings).await?.into()
            }
            _ => Layout::read(client, settings).await?.into(),
        };
        if self.purpose == Purpose::Check && layout != self.store.layout {
            return Ok(Found::Changed);
        }
        self.transaction = Transaction::Open;
        if self.purpose == Purpose::Read {
            transaction::begin(client, settings, None).await?;
            client.batch_execute("SET TRANSACTION READ ONLY").await?;
        } else if layout.has_status() {
            self.transaction = Transaction::Due;
        } else {
            transaction::begin(client, settings, Some(Lock::Rows)).await?;
        }
        self.store.layout = layout;
        Ok(if self.tables().has_items { Found::Unchanged } else { Found::Missing })
    }

    async fn write(&mut self, plan: &Plan<'_>) -> Result<Outcome> {
        self.write_rows(plan).await
    }

    /// Commits, and only then updates the views: a reader of one can hold up its replacement.
    async fn commit(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (client, store) = (&self.lease.connection.client, &mut self.store);
        client.batch_execute("COMMIT").await?;
        self.transaction = Transaction::None;
        if !store.settings.table.views {
            return Ok(());
        }
        let shapes = Vec::from_iter(snapshot.targets.iter().map(|(name, rows)| {
            (name.clone(), rows.columns.clone(), rows.resource_attribute.clone())
        }));
        if self.purpose != Purpose::Update || store.viewed != shapes {
            store.view_notes = views::update(client, &store.settings, snapshot).await?;
            store.viewed = shapes;
        }
        Ok(())
    }

    fn records_owner(&self) -> bool {
        self.store.layout.existing().records_source()
    }

    fn notes(&self) -> Vec<String> {
        let table = &self.store.settings.table;
        let mut notes = table.notes(self.records_owner(), &self.store.view_notes);
        notes.extend(self.store.layout.upgrade_note(table));
        notes
    }

    async fn rename_parts(&mut self) -> Result<Outcome> {
        let key_lacks_cluster = self.store.layout.key_lacks_cluster();
        takeover::rename_parts(self, key_lacks_cluster).await
    }

    async fn recover(&mut self, failure: &Failure) -> Result<bool> {
        self.finds_refused_rows = error::refusal(failure).is_some();
        if self.finds_refused_rows {
            // After a failed `COPY` the driver can be out of step with the server.
            self.lease.reconnect().await?;
        }
        Ok(self.finds_refused_rows)
    }
}

#[async_trait]
impl Connection for PostgresSession {
    const GREATEST: &str = "greatest";

    const JSON_ARRAY: &str = "json_build_array";

    const BYTE_ORDER: &str = "COLLATE \"C\"";

    const ONLY_LEARNS: &str =
        "target_name = 'containers' AND payload @> jsonb_strip_nulls(previous)
        AND jsonb_path_query_array(payload, '$.attributes.containers.size()')
          = jsonb_path_query_array(previous, '$.attributes.containers.size()')";

    const DIALECT: Dialect = views::DIALECT;

    fn member(name: &str) -> String {
        format!("(payload ->> '{name}')")
    }

    fn attribute(parameter: &str) -> [String; 2] {
        let type_ = format!("jsonb_typeof(payload -> 'attributes' -> {parameter})");
        let text = format!(
            "CASE WHEN {type_} IN ('string', 'number', 'boolean')
             THEN payload -> 'attributes' ->> {parameter} END"
        );
        [text, format!("{type_} = 'number'")]
    }

    fn attribute_text(name: &str) -> String {
        format!("(payload #>> '{{attributes,{name}}}')")
    }

    fn images() -> String {
        indexes::each("image")
    }

    fn search(search: &Search, parameter: &str) -> String {
        indexes::search(search, parameter)
    }

    fn index_for(field: &Field, filter: &Filter) -> Option<Indexed> {
        indexes::for_field(field, filter)
    }

    fn indexed_time(time: &str) -> String {
        indexes::time(time)
    }

    fn json(parameter: &str) -> String {
        format!("{parameter}::jsonb")
    }

    fn one_of(parameter: &str) -> String {
        format!("= ANY ({parameter})")
    }

    fn time_text(time: &str) -> String {
        format!("to_json({time}) #>> '{{}}'")
    }

    fn tables(&self) -> Usable {
        self.store.layout.existing().usable(&self.store.settings.table)
    }

    fn now(&self) -> Timestamp {
        self.now
    }

    fn settings(&self) -> Arc<TableSettings> {
        Arc::clone(&self.store.settings.table)
    }

    fn condition(&self, scope: Scope) -> String {
        match scope {
            Scope::Own => OWN.to_owned(),
            Scope::WithParts => format!("({OWN} OR {})", takeover::parts(&self.tables())),
        }
    }

    /// Sends the statements together, without waiting for answers.
    async fn execute<const N: usize>(
        &mut self,
        statements: &[&str; N],
        values: &[Value<'_>],
    ) -> Result<[u64; N]> {
        let (client, parameters) = (self.client(), self.parameters(values));
        let running = statements.map(|sql| client.execute_typed(sql, &parameters));
        let mut counts = [0; N];
        for (count, outcome) in counts.iter_mut().zip(join_all(running).await) {
            *count = outcome?;
        }
        Ok(counts)
    }

    async fn each_row<const N: usize>(
        &mut self,
        sql: &str,
        values: &[Value<'_>],
        visit: EachRow<'_, N>,
    ) -> Result<()> {
        let is_due = self.transaction == Transaction::Due;
        self.transaction = Transaction::Open;
        let (client, settings) = (self.client(), &self.store.settings);
        let beginning = async {
            if is_due {
                transaction::begin(client, settings, Some(Lock::Rows)).await
            } else {
                Ok(())
            }
        };
        let (begun, rows) =
            futures::join!(beginning, client.query_typed_raw(sql, self.parameters(values)));
        begun?;
        let mut rows = pin!(rows?);
        while let Some(row) = rows.try_next().await? {
            let mut cells = [""; N];
            for (place, cell) in cells.iter_mut().enumerate() {
                *cell = row.try_get::<_, Option<&str>>(place)?.unwrap_or_default();
            }
            visit(cells);
        }
        Ok(())
    }

    /// Postgres has no statistics for a partial index on an expression. The memory holds a
    /// fleet's changes of a few hours.
    async fn prefer_indexes(&mut self) -> Result<()> {
        let sql = "SET LOCAL enable_seqscan = off; SET LOCAL max_parallel_workers_per_gather = 0;
                   SET LOCAL work_mem = '32MB'";
        if self.store.layout.has_indexes(&self.store.settings.table) {
            self.client().batch_execute(sql).await?;
        }
        Ok(())
    }

    async fn catalog(&mut self) -> Result<Vec<CatalogEntry>> {
        query::catalog(self.client(), &self.store.settings.table.schema).await
    }

    async fn scans(&mut self, sql: &str, aliases: &[Alias]) -> Result<Option<Vec<Scan>>> {
        Ok(query::scans(self.client(), sql, aliases).await?)
    }

    async fn select(&mut self, query: Query) -> Result<()> {
        self.transaction = Transaction::Tainted;
        query::select(self.client(), query).await.map_err(error::explain_query)
    }
}

impl PostgresStore {
    /// Starts to add the indexes that the tables lack, in the background. Only a single
    /// run waits, since it would end before them. After a failure the next comparison tries again.
    async fn add_indexes(&self) {
        let (pool, table) = (Arc::clone(&self.pool), Arc::clone(&self.settings.table));
        let missing = self.layout.indexes_to_add(&table);
        if missing.is_empty() {
            return;
        }
        let adding = tokio::spawn(async move {
            let added = async {
                let lease = pool.lease(Use::BuildIndexes).await?;
                let added = indexes::add(&lease.connection.client, &table, &missing).await;
                added.map(|()| lease.give_back()).map_err(|it| error::explain(it.into()))
            };
            if let Err(error) = added.await {
                tracing::warn!(%error, "an index for answers cannot be created, so they are slower");
            }
        });
        if self.settings.table.destination.started.is_none() {
            let _ = tokio::time::timeout(indexes::PATIENCE, adding).await;
        }
    }
}

impl PostgresSession {
    pub fn client(&self) -> &Client {
        &self.lease.connection.client
    }

    fn parameters<'a>(&'a self, values: &'a [Value<'a>]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
        let to = &self.store.settings.table.destination;
        let names = [&to.inventory_namespace, &to.inventory_name, &to.cluster];
        let mut parameters = Vec::from(names.map(|name| (name as &(dyn ToSql + Sync), Type::TEXT)));
        parameters.push((&self.time, Type::TIMESTAMPTZ));
        for value in values {
            parameters.push(match value {
                Value::Text(text) => (text, Type::TEXT),
                Value::Int(number) => (number, Type::INT8),
                Value::Float(number) => (number, Type::FLOAT8),
                Value::Time(time) => (time, Type::TIMESTAMPTZ),
                Value::List(texts) => (texts, Type::TEXT_ARRAY),
            });
        }
        parameters
    }
}

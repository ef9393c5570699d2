//! Reads a table in a read-only transaction. `SELECT` on it is the only right that this needs.

use std::pin::pin;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use kollect_engine::{Destination, Holder, Key, ResolvedSink, SinkError, Snapshot};
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::Pools;
use super::error::Failure;
use super::pool::{Lease, Pool};
use super::schema::Layout;
use super::server::Server;
use super::settings::Settings;
use super::store::Store;
use super::transaction::Transaction;
use crate::reader::LastWriter;
use crate::{Fidelity, Guard, Held, Reader, Reading, Visitor};

pub(crate) struct PostgresReader {
    pool: Arc<Pool>,
    pub(super) settings: Settings,
}

impl PostgresReader {
    pub(crate) fn new(
        sink: &ResolvedSink,
        destination: Destination,
        guard: &Guard,
        pools: &Pools,
    ) -> Result<Self, SinkError> {
        let server = Server::of(sink, guard)?;
        let settings = Settings::new(sink, &server, destination)?;
        Ok(Self { pool: pools.get(sink, server, guard), settings })
    }

    /// A connection inside a transaction that cannot write. [`end`] gives it back.
    pub(super) async fn begin(&self) -> Result<(Lease<'_>, Layout), SinkError> {
        let lease = self.pool.lease().await?;
        let layout = Layout::read(&lease.connection, &self.settings).await?;
        let transaction = Transaction::begin(&lease.connection, &self.settings, None).await?;
        transaction.batch_execute("SET TRANSACTION READ ONLY").await.map_err(Failure::from)?;
        Ok((lease, layout))
    }

    fn store<'a>(&'a self, client: &'a Client, layout: &'a Layout) -> Store<'a> {
        Store::new(client, &self.settings, layout, Timestamp::now())
    }
}

/// Ends what [`PostgresReader::begin`] began.
pub(super) async fn end<T>(lease: Lease<'_>, outcome: Result<T, Failure>) -> Result<T, SinkError> {
    let value = outcome.map_err(|failure| match &failure {
        // A sink's own remedy asks for the right to write.
        Failure::Driver(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            let cause = error.as_db_error().map_or("", |error| error.message());
            SinkError::terminal(format!("Postgres: {cause}; the role needs SELECT on it"))
        }
        _ => failure.into(),
    })?;
    if lease.connection.batch_execute("ROLLBACK").await.is_ok() {
        lease.give_back();
    }
    Ok(value)
}

#[async_trait]
impl Reader for PostgresReader {
    async fn read(&mut self, _: &Snapshot, visit: Visitor) -> Result<Reading, SinkError> {
        let (lease, layout) = self.begin().await?;
        let outcome = read_rows(&self.store(&lease.connection, &layout), visit).await;
        let Settings { schema, table, .. } = &self.settings;
        let location = format!("table {schema}.{}", table.tables.items);
        Ok(Reading::of(end(lease, outcome).await?, location))
    }

    async fn holder(&mut self) -> Result<Holder, SinkError> {
        let (lease, layout) = self.begin().await?;
        let outcome = match layout.has_items() {
            true => self.store(&lease.connection, &layout).last_writer(false).await,
            false => Ok(LastWriter::default()),
        };
        Ok(end(lease, outcome.map_err(Failure::from)).await?.0)
    }

    async fn inventories(&mut self) -> Result<Vec<Key>, SinkError> {
        let (lease, layout) = self.begin().await?;
        let outcome = list_inventories(&self.store(&lease.connection, &layout)).await;
        end(lease, outcome).await
    }
}

async fn read_rows(store: &Store<'_>, mut visit: Visitor) -> Result<LastWriter, Failure> {
    if !store.layout.has_items() {
        return Ok(LastWriter::default());
    }
    let last_writer = store.last_writer(false).await?;
    let sql = format!(
        "SELECT target_name, source_uid, coalesce(payload::text, '') FROM {} WHERE {}",
        store.settings.items,
        store.scope_with_parts()
    );
    let mut rows = pin!(store.client.query_typed_raw(&sql, store.parameters(&[])).await?);
    while let Some(row) = rows.try_next().await? {
        visit(Held::keyed(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?, Fidelity::Json));
    }
    Ok(last_writer)
}

async fn list_inventories(store: &Store<'_>) -> Result<Vec<Key>, Failure> {
    let Settings { items, status, .. } = store.settings;
    if !store.layout.has_items() {
        return Ok(Vec::new());
    }
    let mut sql = format!(
        "SELECT DISTINCT inventory_namespace::text,
           regexp_replace(inventory_name, '[.]part-[0-9]{{4,}}-of-[0-9]{{4,}}$', '')
         FROM {items} WHERE cluster = $3"
    );
    if store.layout.has_status() {
        sql += &format!(
            " UNION SELECT inventory_namespace, inventory_name FROM {status} WHERE cluster = $3"
        );
    }
    let rows = store.query(&sql, &[]).await?;
    rows.iter().map(|row| Ok(Key { namespace: row.try_get(0)?, name: row.try_get(1)? })).collect()
}

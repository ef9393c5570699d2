//! Rows in a Postgres table.
//!
//! Nothing outlives a transaction on the server (no session setting, lock or statement), so a
//! pooler may hand each transaction to another server connection.

mod connect;
mod copy;
mod dsn;
mod error;
mod pool;
mod query;
mod schema;
mod server;
mod settings;
mod store;
mod takeover;
mod transaction;
mod views;
mod writes;

use std::sync::Arc;

use kollect_api::{PostgresPreview, Preview};
use kollect_engine::{Destination, Key, ResolvedSink, Sink, SinkError};

use super::connections::Shared;
use super::reader::TableReader;
use super::settings::TableSettings;
use crate::backend::{Access, Backend};
use crate::preview::Sample;
use crate::{Database, Reader};
use pool::Pool;
use schema::Layout;
use server::Server;
use settings::Settings;
use store::PostgresStore;

type Result<T> = std::result::Result<T, SinkError>;

#[derive(Default)]
pub(crate) struct PostgresBackend(Shared<Pool>);

impl PostgresBackend {
    fn store(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<PostgresStore> {
        let server = Server::of(sink, &access.guard)?;
        let settings = Arc::new(Settings::new(sink, &server, to)?);
        let (key, fresh) =
            (Key::new(&sink.namespace, &sink.name), Pool::new(server, &access.guard));
        Ok(PostgresStore::new(self.0.get(key, fresh, |a, b| a.server == b.server), settings))
    }
}

#[async_trait::async_trait]
impl Backend for PostgresBackend {
    fn open(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<Box<dyn Sink>> {
        self.store(sink, to, access).map(super::sink::open)
    }

    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<()> {
        let server = Server::of(sink, &access.guard)?;
        let settings = Settings::new(sink, &server, TableSettings::probed(&sink.spec))?;
        let connection = connect::connect(&server, &access.guard).await?;
        let layout = Layout::read(&connection, &settings).await.map_err(error::explain)?;
        layout.check_server(&settings.table)?;
        if settings.table.is_templated { Ok(()) } else { layout.check_usable(&settings.table) }
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Reader>> {
        Ok(Box::new(TableReader(self.store(sink, to, access)?)))
    }

    fn database(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Database>> {
        Ok(Box::new(TableReader(self.store(sink, to, access)?)))
    }

    fn preview(&self, sample: &Sample, preview: &mut Preview) -> Result<()> {
        let table = settings::table(&sample.sink, sample.destination.clone())?;
        let [expected_ddl, ..] = schema::TYPES.definitions(&table);
        preview.postgres = Some(PostgresPreview { expected_ddl });
        Ok(())
    }
}

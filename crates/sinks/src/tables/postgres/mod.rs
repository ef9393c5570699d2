//! Rows in a Postgres table.
//!
//! Nothing outlives a transaction on the server (no session setting, lock or statement), so a
//! pooler may hand each transaction to another server connection.

mod connect;
mod copy;
mod dsn;
mod error;
mod jsonb;
mod pool;
mod query;
mod reader;
mod schema;
mod server;
mod settings;
mod sink;
mod store;
mod transaction;
mod views;
mod writes;

use kollect_engine::{Destination, ResolvedSink, Sink, SinkError};

pub(crate) use pool::Pools;
pub(crate) use reader::PostgresReader;

use crate::Guard;
use crate::backend::{Access, Backend};
use crate::preview::Sample;
use schema::Layout;
use server::Server;
use settings::Settings;
use sink::PostgresSink;

pub(crate) fn open(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    pools: &Pools,
) -> Result<Box<dyn Sink>, SinkError> {
    let server = Server::of(sink, guard)?;
    let settings = Settings::new(sink, &server, destination)?;
    Ok(Box::new(PostgresSink::new(pools.get(sink, server, guard), settings)))
}

/// The statement that creates the made-up inventory's table.
pub(crate) fn preview_definition(sample: &Sample) -> Result<String, SinkError> {
    Ok(schema::items_definition(&settings::items_table(&sample.sink, sample.destination.clone())?))
}

pub(crate) async fn probe(sink: &ResolvedSink, guard: &Guard) -> Result<(), SinkError> {
    let server = Server::of(sink, guard)?;
    let (settings, names_tables) = Settings::for_probe(sink, &server)?;
    let connection = connect::connect(&server, guard).await?;
    let layout = Layout::read(&connection, &settings).await?;
    layout.check_server(&settings)?;
    if names_tables { layout.check_usable(&settings) } else { Ok(()) }
}

/// The registration of this backend.
#[derive(Default)]
pub(crate) struct PostgresBackend(Pools);

#[async_trait::async_trait]
impl Backend for PostgresBackend {
    fn open(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Sink>, SinkError> {
        open(sink, to, &access.guard, &self.0)
    }

    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<(), SinkError> {
        probe(sink, &access.guard).await
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn crate::reader::Reader>, SinkError> {
        Ok(Box::new(PostgresReader::new(sink, to, &access.guard, &self.0)?))
    }

    fn database(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn crate::database::Database>, SinkError> {
        Ok(Box::new(PostgresReader::new(sink, to, &access.guard, &self.0)?))
    }

    fn preview(
        &self,
        sample: &crate::preview::Sample,
        preview: &mut kollect_api::Preview,
    ) -> Result<(), SinkError> {
        let expected_ddl = preview_definition(sample)?;
        preview.postgres = Some(kollect_api::PostgresPreview { expected_ddl });
        Ok(())
    }
}

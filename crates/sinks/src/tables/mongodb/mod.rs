//! Rows as documents in a MongoDB collection.
//!
//! A step is a few bulk writes and no transaction, so that a lone server works too.

mod connect;
mod error;
mod payload;
mod pool;
mod reader;
mod server;
mod settings;
mod sink;
mod status;
mod store;
mod tls;
mod writes;

use kollect_api::{MongodbPreview, Preview};
use kollect_engine::{Destination, ResolvedSink, Sink, SinkError};

pub(crate) use pool::Clients;
pub(crate) use reader::reader;

use crate::Guard;
use crate::backend::{Access, Backend};
use crate::preview::Sample;
use crate::tables::sql::KEY;
use server::Server;
use settings::Settings;
use sink::MongoSink;
use store::Store;

pub(crate) fn open(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    clients: &Clients,
) -> Result<Box<dyn Sink>, SinkError> {
    let settings = Settings::new(sink, destination)?;
    let server = Server::of(sink, guard)?;
    Ok(Box::new(MongoSink::new(clients.get(sink, server, guard), settings)))
}

pub(crate) async fn probe(sink: &ResolvedSink, guard: &Guard) -> Result<(), SinkError> {
    let (settings, names_collection) = Settings::for_probe(sink)?;
    let connection = connect::connect(&Server::of(sink, guard)?, guard).await?;
    let store = Store::new(&connection, &settings);
    let probing = async {
        let layout = store.layout().await?;
        if names_collection {
            store.require(layout)?;
            store.has_rows().await?;
        }
        Ok(())
    };
    connection.run(probing).await
}

pub(crate) fn preview(sample: &Sample, preview: &mut Preview) -> Result<(), SinkError> {
    let settings = Settings::new(&sample.sink, sample.destination.clone())?;
    let expected_index_keys = KEY.split(", ").map(str::to_owned).collect();
    preview.mongodb = Some(MongodbPreview { expected_index_keys });
    preview.warnings.push(format!("documents go to {}", settings.namespace()));
    Ok(())
}

/// The registration of this backend.
#[derive(Default)]
pub(crate) struct MongodbBackend(Clients);

#[async_trait::async_trait]
impl Backend for MongodbBackend {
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
        reader(sink, to, &access.guard, &self.0)
    }

    fn preview(
        &self,
        sample: &crate::preview::Sample,
        preview: &mut kollect_api::Preview,
    ) -> Result<(), SinkError> {
        self::preview(sample, preview)
    }
}

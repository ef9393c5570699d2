//! Rows as documents in a MongoDB collection.
//!
//! A step is a few bulk writes and no transaction, so that a lone server works too.

mod connect;
mod error;
mod payload;
mod pool;
mod server;
mod settings;
mod statements;
mod store;
mod tls;
mod writes;

use std::sync::Arc;

use jiff::Timestamp;
use kollect_api::{MongodbPreview, Preview};
use kollect_engine::{Destination, Key, ResolvedSink, Sink, SinkError};

use super::connections::Shared;
use super::names::KEY;
use super::reader::TableReader;
use super::settings::TableSettings;
use super::store::{Purpose, Store};
use crate::Reader;
use crate::backend::{Access, Backend};
use crate::preview::Sample;
use pool::Pool;
use server::Server;
use store::MongoStore;

type Result<T> = std::result::Result<T, SinkError>;

#[derive(Default)]
pub(crate) struct MongodbBackend(Shared<Pool>);

impl MongodbBackend {
    fn store(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<MongoStore> {
        let settings = Arc::new(settings::of(sink, to)?);
        let fresh = Pool::new(Server::of(sink, &access.guard)?, &access.guard);
        let key = Key::new(&sink.namespace, &sink.name);
        Ok(MongoStore::new(self.0.get(key, fresh, |a, b| a.server == b.server), settings))
    }
}

#[async_trait::async_trait]
impl Backend for MongodbBackend {
    fn open(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<Box<dyn Sink>> {
        self.store(sink, to, access).map(super::sink::open)
    }

    /// Opens a connection of its own, so that it tests the login too.
    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<()> {
        let mut store = Self::default().store(sink, TableSettings::probed(&sink.spec), access)?;
        store.run(Purpose::Read, Timestamp::now(), |session| Box::pin(session.probe())).await
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Reader>> {
        Ok(Box::new(TableReader(self.store(sink, to, access)?)))
    }

    fn preview(&self, sample: &Sample, preview: &mut Preview) -> Result<()> {
        let settings = settings::of(&sample.sink, sample.destination.clone())?;
        let expected_index_keys = KEY.split(", ").map(str::to_owned).collect();
        preview.mongodb = Some(MongodbPreview { expected_index_keys });
        let collection = settings.full_name(&settings.tables.items);
        preview.warnings.push(format!("documents go to {collection}"));
        Ok(())
    }
}

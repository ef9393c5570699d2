//! Rows in a SQLite file.

mod error;
mod file;
mod path;
mod query;
mod schema;
mod store;
mod views;

use std::future::ready;
use std::sync::Arc;

use jiff::Timestamp;
use kollect_api::Tls;
use kollect_engine::{Destination, ResolvedSink, Sink, SinkError};
use tokio::sync::Mutex;

use super::connections::Shared;
use super::reader::TableReader;
use super::settings::TableSettings;
use super::store::{Purpose, Store};
use crate::backend::{Access, Backend};
use crate::{Database, Reader};
use file::File;
use path::DatabasePath;
use store::SqliteStore;

const DEFAULT_TABLE: &str = "inventory_items";

type Result<T> = std::result::Result<T, SinkError>;

/// Holds the open files. A file's bindings take turns with it, instead of polling SQLite's lock.
#[derive(Default)]
pub(crate) struct SqliteBackend(Shared<Mutex<File>, DatabasePath>);

impl SqliteBackend {
    fn store(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<SqliteStore> {
        if sink.spec.tls.as_ref().is_some_and(|tls| *tls != Tls::default()) {
            return Err(SinkError::terminal(
                "spec.tls: does not apply to a sqlite sink; remove it",
            ));
        }
        let missing = || SinkError::terminal("spec.sqlite: is required, with the path of the file");
        let block = sink.spec.sqlite.as_ref().ok_or_else(missing)?;
        let table = if block.table.trim().is_empty() { DEFAULT_TABLE } else { &block.table };
        let settings = TableSettings::new(&sink.spec, "main", table, to)?;
        settings.refuse_options("remove it")?;
        let path = DatabasePath::new(&block.path, &sink.namespace, &access.local_files)?;
        let file = self.0.get(path.clone(), Mutex::new(File::new(path.clone())), |_, _| true);
        Ok(SqliteStore::new(file, path, Arc::new(settings)))
    }
}

#[async_trait::async_trait]
impl Backend for SqliteBackend {
    fn open(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<Box<dyn Sink>> {
        self.store(sink, to, access).map(super::sink::open)
    }

    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<()> {
        let mut store = self.store(sink, TableSettings::probed(&sink.spec), access)?;
        store.run(Purpose::Check, Timestamp::now(), |it| Box::pin(ready(it.probe()))).await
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
}

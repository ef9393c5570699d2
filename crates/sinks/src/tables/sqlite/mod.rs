//! Rows in a SQLite file.

mod error;
mod file;
mod path;
mod query;
mod reader;
mod schema;
mod sink;
mod store;
mod views;

use kollect_api::{Sqlite, Tls};
use kollect_engine::{Destination, ResolvedSink, Sink, SinkError};

pub(crate) use file::Files;
pub(crate) use reader::SqliteReader;

use crate::LocalFiles;
use crate::backend::{Access, Backend};
use crate::tables::sql::TableSettings;
use path::DatabasePath;
use sink::SqliteSink;

const DEFAULT_TABLE: &str = "inventory_items";

pub(crate) fn open(
    sink: &ResolvedSink,
    destination: Destination,
    local_files: &LocalFiles,
    files: &Files,
) -> Result<Box<dyn Sink>, SinkError> {
    let block = block(sink)?;
    let settings = TableSettings::new(&sink.spec, table(block), destination)?;
    refuse_options(&settings)?;
    let path = DatabasePath::new(&block.path, &sink.namespace, local_files)?;
    Ok(Box::new(SqliteSink::new(files.get(path), settings)))
}

pub(crate) async fn probe(
    sink: &ResolvedSink,
    local_files: &LocalFiles,
    files: &Files,
) -> Result<(), SinkError> {
    let block = block(sink)?;
    let (settings, names_tables) = TableSettings::for_probe(&sink.spec, table(block))?;
    refuse_options(&settings)?;
    let path = DatabasePath::new(&block.path, &sink.namespace, local_files)?;
    let work = move |file: &mut file::File| {
        file.path().check_writable()?;
        match file.connect_if_present()? {
            Some(connection) if names_tables => schema::Layout::read(connection, &settings)?
                .check_usable(&settings)
                .map_err(Into::into),
            None if !settings.create => Err(file.missing().into()),
            _ => Ok(()),
        }
    };
    files.get(path).run(work).await
}

fn block(sink: &ResolvedSink) -> Result<&Sqlite, SinkError> {
    if sink.spec.tls.as_ref().is_some_and(|tls| *tls != Tls::default()) {
        return Err(SinkError::terminal("spec.tls: does not apply to a sqlite sink; remove it"));
    }
    let missing = || SinkError::terminal("spec.sqlite: is required, with the path of the file");
    sink.spec.sqlite.as_ref().ok_or_else(missing)
}

fn table(block: &Sqlite) -> &str {
    if block.table.trim().is_empty() { DEFAULT_TABLE } else { &block.table }
}

fn refuse_options(settings: &TableSettings) -> Result<(), SinkError> {
    match settings.options.keys().next() {
        Some(name) => Err(SinkError::terminal(format!(
            "spec.options.{name}: a sqlite sink takes only touchUnchanged"
        ))),
        None => Ok(()),
    }
}

/// The registration of this backend.
#[derive(Default)]
pub(crate) struct SqliteBackend(Files);

#[async_trait::async_trait]
impl Backend for SqliteBackend {
    fn open(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Sink>, SinkError> {
        open(sink, to, &access.local_files, &self.0)
    }

    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<(), SinkError> {
        probe(sink, &access.local_files, &self.0).await
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn crate::reader::Reader>, SinkError> {
        Ok(Box::new(SqliteReader::new(sink, to, &access.local_files)?))
    }

    fn database(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn crate::database::Database>, SinkError> {
        Ok(Box::new(SqliteReader::new(sink, to, &access.local_files)?))
    }
}

//! One binding's database and collections.

use kollect_api::Mongodb;
use kollect_engine::{Destination, ResolvedSink, SinkError};

use crate::tables::sql::{TableSettings, refuse_part_name};

const MAX_DATABASE_BYTES: usize = 63;
/// Of `<database>.<collection>`.
const MAX_NAMESPACE_BYTES: usize = 255;

pub(super) struct Settings {
    pub database: String,
    pub table: TableSettings,
}

impl Settings {
    pub fn new(sink: &ResolvedSink, destination: Destination) -> Result<Self, SinkError> {
        let block = block(sink)?;
        refuse_part_name(&destination)?;
        Self::with(block, TableSettings::new(&sink.spec, &block.collection, destination)?)
    }

    /// See [`TableSettings::for_probe`].
    pub fn for_probe(sink: &ResolvedSink) -> Result<(Self, bool), SinkError> {
        let block = block(sink)?;
        let (table, names_collection) = TableSettings::for_probe(&sink.spec, &block.collection)?;
        Ok((Self::with(block, table)?, names_collection))
    }

    /// `<database>.<collection>`.
    pub fn namespace(&self) -> String {
        format!("{}.{}", self.database, self.table.tables.items)
    }

    fn with(block: &Mongodb, table: TableSettings) -> Result<Self, SinkError> {
        table.refuse_options("put the driver's options in the URI")?;
        let database = block.database.trim();
        if !(1..=MAX_DATABASE_BYTES).contains(&database.len())
            || database.contains(['/', '\\', '.', ' ', '"', '$', '\0'])
        {
            return Err(SinkError::terminal(format!(
                "spec.mongodb.database: give a name of at most {MAX_DATABASE_BYTES} bytes, without \
                 a space or any of / \\ . \" $"
            )));
        }
        let collection = &table.tables.items;
        if collection.contains('$')
            || collection.starts_with('.')
            || collection.starts_with("system.")
            || database.len() + 1 + table.tables.status.len() > MAX_NAMESPACE_BYTES
        {
            return Err(SinkError::terminal(format!(
                "spec.mongodb.collection: {collection:?} must not contain `$` or start with `.` or \
                 `system.`, and <database>.<collection>_status must fit {MAX_NAMESPACE_BYTES} bytes"
            )));
        }
        Ok(Self { database: database.to_owned(), table })
    }
}

fn block(sink: &ResolvedSink) -> Result<&Mongodb, SinkError> {
    sink.spec.mongodb.as_ref().ok_or_else(|| {
        SinkError::terminal("spec.mongodb: is required, with databaseRef, database and collection")
    })
}

//! One binding's database and collections.

use kollect_engine::{Destination, ResolvedSink, SinkError};

use crate::tables::settings::TableSettings;

const MAX_DATABASE_BYTES: usize = 63;
/// The longest `<database>.<collection>`.
const MAX_NAMESPACE_BYTES: usize = 255;

pub(super) fn of(sink: &ResolvedSink, to: Destination) -> Result<TableSettings, SinkError> {
    let block = sink.spec.mongodb.clone().unwrap_or_default();
    let database = block.database.trim();
    let settings = TableSettings::new(&sink.spec, database, &block.collection, to)?;
    settings.refuse_options("put the driver's options in the URI")?;
    if !(1..=MAX_DATABASE_BYTES).contains(&database.len())
        || database.contains(['/', '\\', '.', ' ', '"', '$', '\0'])
    {
        return Err(SinkError::terminal(format!(
            "spec.mongodb.database: give a name of at most {MAX_DATABASE_BYTES} bytes, without a \
             space or any of / \\ . \" $"
        )));
    }
    let collection = &settings.tables.items;
    if collection.contains('$')
        || collection.starts_with('.')
        || collection.starts_with("system.")
        || settings.full_name(&settings.tables.status).len() > MAX_NAMESPACE_BYTES
    {
        return Err(SinkError::terminal(format!(
            "spec.mongodb.collection: {collection:?} must not contain `$` or start with `.` or \
             `system.`, and <database>.<collection>_status must fit {MAX_NAMESPACE_BYTES} bytes"
        )));
    }
    Ok(settings)
}

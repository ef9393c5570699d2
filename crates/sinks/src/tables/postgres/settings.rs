//! One binding's tables, and the server settings of its transactions.

use std::collections::BTreeMap;

use kollect_api::Postgres;
use kollect_engine::{Destination, ResolvedSink, SinkError};

use super::server::Server;
use crate::tables::sql::{TableSettings, quote};

/// The connection string and `options` override these.
const DEFAULTS: [(&str, &str); 3] = [
    // A writer that vanishes must not keep its locks, nor a cancelled one queue for ever.
    ("idle_in_transaction_session_timeout", "60s"),
    ("lock_timeout", "30s"),
    // Compiling takes longer than any of our statements.
    ("jit", "off"),
];

pub(super) struct Settings {
    pub table: TableSettings,
    pub schema: String,
    /// The tables' names, quoted and with their schema.
    pub items: String,
    pub status: String,
    pub history: String,
    /// The defaults, and the settings in the connection string.
    pub server_settings: BTreeMap<String, String>,
}

impl Settings {
    pub fn new(
        sink: &ResolvedSink,
        server: &Server,
        destination: Destination,
    ) -> Result<Self, SinkError> {
        let block = block(sink)?;
        Self::with(block, server, TableSettings::new(&sink.spec, &block.table, destination)?)
    }

    /// See [`TableSettings::for_probe`].
    pub fn for_probe(sink: &ResolvedSink, server: &Server) -> Result<(Self, bool), SinkError> {
        let block = block(sink)?;
        let (table, names_tables) = TableSettings::for_probe(&sink.spec, &block.table)?;
        Ok((Self::with(block, server, table)?, names_tables))
    }

    /// Quotes a table or view of the schema.
    pub fn qualified(&self, name: &str) -> String {
        qualified(&self.schema, name)
    }

    fn with(block: &Postgres, server: &Server, table: TableSettings) -> Result<Self, SinkError> {
        if table.options.keys().any(|name| name.eq_ignore_ascii_case("client_encoding")) {
            return Err(SinkError::terminal(
                "spec.options.client_encoding: is always UTF8; remove it",
            ));
        }
        let schema = schema(block);
        let mut server_settings: BTreeMap<_, _> =
            DEFAULTS.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        if table.history {
            // Statistics from when a table was small would have it scanned once per row.
            server_settings.insert("enable_seqscan".to_owned(), "off".to_owned());
        }
        server_settings.extend(server.server_settings.clone());
        Ok(Self {
            items: qualified(schema, &table.tables.items),
            status: qualified(schema, &table.tables.status),
            history: qualified(schema, &table.tables.history),
            schema: schema.to_owned(),
            table,
            server_settings,
        })
    }
}

/// The table that a destination has, quoted and with its schema.
pub(super) fn items_table(
    sink: &ResolvedSink,
    destination: Destination,
) -> Result<String, SinkError> {
    let block = block(sink)?;
    let table = TableSettings::new(&sink.spec, &block.table, destination)?;
    Ok(qualified(schema(block), &table.tables.items))
}

fn schema(block: &Postgres) -> &str {
    Some(block.schema.trim()).filter(|name| !name.is_empty()).unwrap_or("public")
}

fn block(sink: &ResolvedSink) -> Result<&Postgres, SinkError> {
    let missing = || SinkError::terminal("spec.postgres: is required, with databaseRef and table");
    sink.spec.postgres.as_ref().ok_or_else(missing)
}

fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", quote(schema), quote(name))
}

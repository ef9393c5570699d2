//! One binding's tables, and the server settings of its transactions.

use std::collections::BTreeMap;
use std::sync::Arc;

use kollect_engine::{Destination, ResolvedSink, SinkError};

use super::server::Server;
use crate::tables::settings::TableSettings;

/// Kollect's own server settings. The connection string and `options` override them.
const DEFAULTS: [(&str, &str); 3] = [
    // A writer that vanishes must not keep its locks, nor a cancelled one queue for ever.
    ("idle_in_transaction_session_timeout", "60s"),
    ("lock_timeout", "30s"),
    // Compiling takes longer than any of our statements.
    ("jit", "off"),
];

pub(super) struct Settings {
    pub table: Arc<TableSettings>,
    /// The defaults, and the settings in the connection string.
    pub server_settings: BTreeMap<String, String>,
}

impl Settings {
    pub fn new(sink: &ResolvedSink, server: &Server, to: Destination) -> Result<Self, SinkError> {
        let table = Arc::new(table(sink, to)?);
        if table.options.keys().any(|name| name.eq_ignore_ascii_case("client_encoding")) {
            let message = "spec.options.client_encoding: is always UTF8; remove it";
            return Err(SinkError::terminal(message));
        }
        let mut server_settings =
            BTreeMap::from(DEFAULTS.map(|(name, value)| (name.to_owned(), value.to_owned())));
        if table.history {
            // Statistics from when a table was small would have it scanned once per row.
            server_settings.insert("enable_seqscan".to_owned(), "off".to_owned());
        }
        server_settings.extend(server.server_settings.clone());
        Ok(Self { table, server_settings })
    }
}

/// The settings that need no Secret.
pub(super) fn table(sink: &ResolvedSink, to: Destination) -> Result<TableSettings, SinkError> {
    let block = sink.spec.postgres.clone().unwrap_or_default();
    let schema = Some(block.schema.trim()).filter(|name| !name.is_empty()).unwrap_or("public");
    TableSettings::new(&sink.spec, schema, &block.table, to)
}

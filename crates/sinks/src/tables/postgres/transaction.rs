//! Begins a transaction with its settings and its lock, in one round trip.

use std::collections::BTreeMap;

use kollect_engine::SinkError;
use sha2::{Digest, Sha256};
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::settings::Settings;
use crate::tables::settings::TableSettings;
use crate::tables::store::Failure;

/// An error that leaves the parameter's name out: it may be the tail of an unquoted password.
const UNKNOWN_PARAMETER: &str = "the connection string has a parameter that neither Kollect nor \
    the server accepts; check its spelling, and the quoting of the password";

/// What a transaction excludes others from. Every version of Kollect must derive the same keys.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lock {
    /// Creating the tables and views.
    Definitions,
    /// The rows of one cluster label and inventory.
    Rows,
}

/// Begins a transaction. One that is neither committed nor rolled back ends with its connection.
pub(super) async fn begin(
    client: &Client,
    settings: &Settings,
    lock: Option<Lock>,
) -> Result<(), Failure> {
    if let Some(lock) = lock {
        tracing::debug!(?lock, "waiting for an advisory lock");
    }
    let lock = lock.map(|lock| lock.statement(&settings.table));
    // The driver sends each statement when it is first polled, without waiting for answers.
    // `try_join!` could report a later statement, which only failed because an earlier one had.
    let (begun, configured, tuned, locked) = futures::join!(
        // What follows the lock must see what its last holder committed.
        client.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED"),
        set(client, &settings.server_settings),
        set(client, &settings.table.options),
        client.batch_execute(lock.as_deref().unwrap_or_default()),
    );
    begun?;
    configured.map_err(|error| refused(error, |_| UNKNOWN_PARAMETER.to_owned()))?;
    tuned.map_err(|error| refused(error, |cause| format!("spec.options: {cause}")))?;
    Ok(locked?)
}

impl Lock {
    /// The statement that waits for it, and holds it until the transaction ends.
    pub fn statement(self, table: &TableSettings) -> String {
        let (items, to) = (table.qualified(&table.tables.items), &table.destination);
        let mut parts = vec!["kollect", &items];
        if let Self::Rows = self {
            let scope = [&to.inventory_namespace, &to.inventory_name, &to.cluster];
            parts.extend(scope.map(String::as_str));
        }
        let digest = Sha256::digest(parts.join("\0"));
        let key = digest[..7].iter().fold(0, |key, byte| key << 8 | i64::from(*byte));
        format!("SELECT pg_advisory_xact_lock({key})")
    }
}

async fn set(
    client: &Client,
    values: &BTreeMap<String, String>,
) -> Result<(), tokio_postgres::Error> {
    if values.is_empty() {
        return Ok(());
    }
    let (names, values): (Vec<_>, Vec<_>) = values.iter().unzip();
    let sql = "SELECT set_config(name, value, true) FROM unnest($1, $2) AS setting (name, value)";
    client.execute_typed(sql, &[(&names, Type::TEXT_ARRAY), (&values, Type::TEXT_ARRAY)]).await?;
    Ok(())
}

fn refused(error: tokio_postgres::Error, explain: impl FnOnce(&str) -> String) -> Failure {
    // A bad value, a setting that is unknown or needs a privilege, or one that cannot change now.
    let is_about_a_setting = |code: &str| {
        code.starts_with("22") || code.starts_with("42") || ["55P02", "25001"].contains(&code)
    };
    match error.as_db_error() {
        Some(cause) if is_about_a_setting(cause.code().code()) => {
            SinkError::terminal(explain(cause.message())).into()
        }
        _ => error.into(),
    }
}

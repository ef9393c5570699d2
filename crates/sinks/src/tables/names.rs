//! The names of tables, columns and views. Users' queries depend on them, so they never change.

use sha2::{Digest, Sha256};

/// The columns of the main table, in their stored order.
pub(crate) const COLUMNS: [&str; 8] = [
    "inventory_namespace",
    "inventory_name",
    "target_name",
    "source_uid",
    "cluster",
    "resource_namespace",
    "payload",
    "exported_at",
];

/// The key of the main table. It starts with what one binding's rows have in common.
pub(crate) const KEY: &str =
    "inventory_namespace, inventory_name, cluster, target_name, source_uid";

/// The longest name in Postgres. SQLite keeps to it too, so that one query fits both.
const MAX_NAME_BYTES: usize = 63;

/// A table and its companions, unquoted.
#[derive(Clone, Debug)]
pub(crate) struct Tables {
    pub items: String,
    pub status: String,
    pub history: String,
    /// The view of the present coverage.
    pub coverage: String,
    pub coverage_history: String,
}

impl Tables {
    /// Cuts an over-long name as Postgres would, which finds a table created under it.
    pub fn new(table: &str) -> Self {
        Self::named(&table[..table.floor_char_boundary(MAX_NAME_BYTES)], fit)
    }

    /// Keeps the names whole, for a database that takes longer ones than Postgres.
    pub fn uncut(items: String) -> Self {
        Self::named(&items, |name| name)
    }

    fn named(items: &str, shorten: fn(String) -> String) -> Self {
        let [status, history, coverage, coverage_history] =
            ["status", "history", "coverage", "coverage_history"]
                .map(|suffix| shorten(format!("{items}_{suffix}")));
        Self { items: items.to_owned(), status, history, coverage, coverage_history }
    }
}

/// Makes a name safe inside a statement.
pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Puts `_` for `-`, which spares users from quoting. Kubernetes names have no `_`, so distinct
/// names stay distinct.
pub(crate) fn word(kubernetes_name: &str) -> String {
    kubernetes_name.replace('-', "_")
}

/// Shortens a name that is too long, keeping it distinct.
pub(crate) fn fit(name: String) -> String {
    if name.len() <= MAX_NAME_BYTES { name } else { with_hash(&name, &name) }
}

/// Ends a name with eight hex digits that stand for `identity`.
pub(crate) fn with_hash(name: &str, identity: &str) -> String {
    let hash = hex::encode(&Sha256::digest(identity)[..4]);
    format!("{}_{hash}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - hash.len() - 1)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_companions_of_a_long_table_fit_and_differ() {
        let tables = Tables::new(&"é".repeat(40));
        assert_eq!(tables.items, "é".repeat(31));
        assert!(tables.status.len() <= 63 && tables.history.len() <= 63);
        assert_ne!(tables.status, tables.history);
    }
}

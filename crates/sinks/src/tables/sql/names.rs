//! The names of tables and views. Users' queries depend on them, so they never change.

use sha2::{Digest, Sha256};

/// Postgres cuts longer names. SQLite keeps to the same limit, so that one query fits both.
const MAX_NAME_BYTES: usize = 63;

/// A table and its companions, unquoted.
#[derive(Clone, Debug)]
pub(crate) struct Tables {
    pub items: String,
    pub status: String,
    pub history: String,
}

impl Tables {
    /// An over-long name is cut as Postgres would, which finds a table created under it.
    pub fn new(table: &str) -> Self {
        let items = &table[..table.floor_char_boundary(MAX_NAME_BYTES)];
        Self {
            items: items.to_owned(),
            status: fit(format!("{items}_status")),
            history: fit(format!("{items}_history")),
        }
    }

    /// For a database whose names may be longer than Postgres's.
    pub fn uncut(items: String) -> Self {
        Self { status: format!("{items}_status"), history: format!("{items}_history"), items }
    }
}

/// Makes a name safe inside a statement.
pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Spares users from quoting. Kubernetes names have no `_`, so distinct names stay distinct.
pub(super) fn word(kubernetes_name: &str) -> String {
    kubernetes_name.replace('-', "_")
}

/// Shortens a name that is too long, keeping it distinct.
pub(super) fn fit(name: String) -> String {
    if name.len() <= MAX_NAME_BYTES { name } else { with_hash(&name, &name) }
}

/// Ends a name with eight hex digits that stand for `identity`.
pub(super) fn with_hash(name: &str, identity: &str) -> String {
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

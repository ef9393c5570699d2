//! The key of a row within an inventory.

use std::fmt;

use super::Row;

/// Names one row among those of an inventory and a cluster label.
///
/// `RowKey<&str>` borrows its parts, for code that handles every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowKey<Text = String> {
    /// The target that collects the object.
    pub target_name: Text,
    /// The object's `metadata.uid`.
    pub uid: Text,
}

impl RowKey {
    /// Copies both parts.
    pub fn new(target_name: &str, uid: &str) -> Self {
        Self { target_name: target_name.to_owned(), uid: uid.to_owned() }
    }

    /// Borrows both parts.
    pub fn as_deref(&self) -> RowKey<&str> {
        RowKey { target_name: &self.target_name, uid: &self.uid }
    }
}

impl<'a> RowKey<&'a str> {
    /// The key under which a row is stored.
    pub fn of(row: &'a Row) -> Self {
        Self { target_name: row.target_name(), uid: row.object().uid() }
    }

    /// Copies both parts.
    pub fn into_owned(self) -> RowKey {
        RowKey::new(self.target_name, self.uid)
    }
}

impl<Text: fmt::Display> fmt::Display for RowKey<Text> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "target {}, UID {}", self.target_name, self.uid)
    }
}

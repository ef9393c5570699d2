//! The key of a row within an inventory.

/// Names one row among those of an inventory and a cluster label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowKey {
    /// The target that collects the object.
    pub target_name: String,
    /// The object's `metadata.uid`.
    pub uid: String,
}

impl RowKey {
    /// Copies both parts.
    pub fn new(target_name: &str, uid: &str) -> Self {
        Self { target_name: target_name.to_owned(), uid: uid.to_owned() }
    }
}

//! The objects that a partial input has shown.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::StoredRow;
use crate::GroupKind;

/// Every object that a run has read from files so far, by group, kind, namespace and name.
///
/// Files need not hold a whole cluster, so only these objects' stored rows may be deleted. UIDs
/// play no part: a manifest often has none. Clones are cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    objects: Arc<HashSet<u64>>,
    /// Namespaces that the input mentions but does not hold, so that their labels are unknown.
    pub undefined_namespaces: Arc<HashSet<String>>,
}

impl Seen {
    /// Adds an object.
    pub fn insert(&mut self, kind: &GroupKind, namespace: &str, name: &str) {
        let hash = hash(kind, namespace, name);
        if !self.objects.contains(&hash) {
            Arc::make_mut(&mut self.objects).insert(hash);
        }
    }

    pub(super) fn contains(&self, row: &StoredRow<'_>) -> bool {
        self.objects.contains(&hash(&GroupKind::new(row.group, row.kind), row.namespace, row.name))
    }
}

fn hash(kind: &GroupKind, namespace: &str, name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (kind, namespace, name).hash(&mut hasher);
    hasher.finish()
}

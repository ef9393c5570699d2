//! The objects that are kept: one spool for all kinds, and where each kind's objects are in it.

use std::collections::BTreeMap;

use kollect_api::Gvk;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::scopes::GroupKind;
use crate::files::spool::Spool;
use crate::files::{FileError, Place};

pub(super) struct Store {
    pub(super) spool: Spool<Key>,
    pub(super) kinds: BTreeMap<GroupKind, StoredKind>,
}

impl Store {
    pub(super) fn new() -> Self {
        Self { spool: Spool::new(), kinds: BTreeMap::new() }
    }

    pub(super) fn push(&mut self, gvk: Gvk, key: &Key, object: &Value) -> Result<(), FileError> {
        let offset = self.spool.push(key, object)?;
        let kind = self.kinds.entry(GroupKind::new(&gvk.group, &gvk.kind));
        let new = || StoredKind { gvk, offsets: Vec::new(), default_namespace: None };
        kind.or_insert_with(new).offsets.push(offset);
        Ok(())
    }

    /// Drops the objects that were pushed since the spool had this length.
    pub(super) fn forget_from(&mut self, length: u64) {
        self.kinds.retain(|_, kind| {
            kind.offsets.truncate(kind.offsets.partition_point(|offset| *offset < length));
            !kind.offsets.is_empty()
        });
    }
}

pub(super) struct StoredKind {
    /// As its first object names it.
    pub(super) gvk: Gvk,
    /// Its objects, in the order of the input.
    pub(super) offsets: Vec<u64>,
    /// `None` for a cluster-scoped kind.
    pub(super) default_namespace: Option<String>,
}

impl StoredKind {
    /// Hands over the offset, key and JSON text of each object, in the namespace that it ends up in.
    pub(super) fn replay(
        &self,
        spool: &mut Spool<Key>,
        mut on_object: impl FnMut(u64, Key, &[u8]) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        spool.replay(&self.offsets, |offset, key, json| on_object(offset, self.scoped(key), json))
    }

    pub(super) fn key_at(&self, spool: &mut Spool<Key>, offset: u64) -> Result<Key, FileError> {
        Ok(self.scoped(spool.key_at(offset)?))
    }

    fn scoped(&self, mut key: Key) -> Key {
        let own = key.namespace.take();
        key.namespace = self.default_namespace.as_ref().map(|it| own.unwrap_or_else(|| it.clone()));
        key
    }
}

/// Which object a record holds, and where it came from.
#[derive(Serialize, Deserialize)]
pub(super) struct Key {
    pub(super) namespace: Option<String>,
    pub(super) name: String,
    pub(super) uid: Option<String>,
    pub(super) file: String,
    pub(super) line: u64,
}

impl Key {
    pub(super) fn place(&self) -> Place {
        Place { file: self.file.as_str().into(), line: self.line }
    }
}

//! The target and the kind that a row belongs to.

use std::sync::Arc;

use kollect_api::Gvk;
use kollect_extract::write_canonical_str;

use crate::GroupKind;

/// What all rows of one target and kind have in common.
#[derive(Debug, PartialEq, Eq)]
pub struct Origin {
    target_namespace: String,
    target_name: String,
    gvk: Gvk,
    kind: GroupKind,
}

impl Origin {
    /// Describes a target and a kind. Each row of a cluster target takes its object's namespace as
    /// `targetNamespace`.
    pub fn new(target_namespace: &str, target_name: &str, gvk: Gvk) -> Arc<Self> {
        Arc::new(Self {
            target_namespace: target_namespace.to_owned(),
            target_name: target_name.to_owned(),
            kind: GroupKind::of(&gvk),
            gvk,
        })
    }

    pub(super) fn target_name(&self) -> &str {
        &self.target_name
    }

    /// The target's namespace, or `None` for a cluster target.
    pub(super) fn target_namespace(&self) -> Option<&str> {
        (!self.target_namespace.is_empty()).then_some(&self.target_namespace)
    }

    /// Appends the members of an item that precede its attributes.
    pub(super) fn write_identity(&self, [namespace, name, uid]: [&str; 3], out: &mut Vec<u8>) {
        let members = [
            (r#""targetNamespace":"#, self.target_namespace().unwrap_or(namespace)),
            (r#","targetName":"#, &self.target_name),
            (r#","namespace":"#, namespace),
            (r#","name":"#, name),
            (r#","group":"#, &self.gvk.group),
            (r#","version":"#, &self.gvk.version),
            (r#","kind":"#, &self.gvk.kind),
            (r#","uid":"#, uid),
        ];
        for (key, value) in members {
            if !(value.is_empty() && key == r#","group":"#) {
                out.extend_from_slice(key.as_bytes());
                write_canonical_str(out, value);
            }
        }
    }

    pub(crate) fn gvk(&self) -> &Gvk {
        &self.gvk
    }

    pub(crate) fn kind(&self) -> &GroupKind {
        &self.kind
    }
}

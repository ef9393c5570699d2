//! Names a kind without its version.

use std::sync::Arc;

use kollect_api::Gvk;

/// A kind whatever its version and spelling: one object keeps its UID across both.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKind(Arc<str>);

impl GroupKind {
    /// `core` is another name for the empty group.
    pub fn new(group: &str, kind: &str) -> Self {
        let group = if group.eq_ignore_ascii_case("core") { "" } else { group };
        Self(format!("{kind}.{group}").to_ascii_lowercase().into())
    }

    /// Drops the version.
    pub fn of(gvk: &Gvk) -> Self {
        Self::new(&gvk.group, &gvk.kind)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// The group in lower case.
    pub(crate) fn group(&self) -> &str {
        self.0.split_once('.').map_or("", |(_, group)| group)
    }

    /// Whether a pattern matches it at some version.
    pub(crate) fn is_matched_by(&self, pattern: &Gvk) -> bool {
        self.0.split_once('.').is_some_and(|(kind, group)| pattern.matches_kind(group, kind))
    }

    pub(crate) fn is_namespace(&self) -> bool {
        &*self.0 == "namespace."
    }

    pub(crate) fn is_secret(&self) -> bool {
        &*self.0 == "secret."
    }
}

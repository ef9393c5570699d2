//! The namespaces that a target leaves out by design.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::summarize;

/// The rules that limit a target's namespaces.
///
/// It holds the rules and not the namespaces that they leave out. So it stays the same while
/// namespaces come and go, and tells a tenant nothing of the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NamespaceLimits {
    /// The only namespaces that are collected, if a list names them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub included_namespaces: Option<BTreeSet<String>>,
    /// Namespaces that a list, a scope or a watch marker leaves out.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub excluded_namespaces: BTreeSet<String>,
    /// Label selectors that a namespace must match. One that it must not match starts with `not `.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub namespace_selectors: BTreeSet<String>,
}

impl NamespaceLimits {
    /// Whether nothing is left out.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the lists leave this namespace out. A selector may do so too.
    pub fn leaves_out(&self, namespace: &str) -> bool {
        self.excluded_namespaces.contains(namespace)
            || self.included_namespaces.as_ref().is_some_and(|only| !only.contains(namespace))
    }

    /// Adds the limits of `other`.
    pub(crate) fn extend(&mut self, other: &Self) {
        self.included_namespaces =
            match (self.included_namespaces.take(), &other.included_namespaces) {
                (Some(ours), Some(theirs)) => Some(&ours & theirs),
                (ours, theirs) => ours.or_else(|| theirs.clone()),
            };
        self.excluded_namespaces.extend(other.excluded_namespaces.iter().cloned());
        self.namespace_selectors.extend(other.namespace_selectors.iter().cloned());
    }
}

impl fmt::Display for NamespaceLimits {
    /// What is left out, as it would follow the words "leaves out".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts =
            Vec::from_iter(self.included_namespaces.iter().map(|only| match only.len() {
                0 => "every namespace".to_owned(),
                _ => format!("every namespace but {}", summarize(only, ", ")),
            }));
        if !self.excluded_namespaces.is_empty() {
            parts.push(format!("namespace {}", summarize(&self.excluded_namespaces, ", ")));
        }
        parts.extend(self.namespace_selectors.iter().map(|it| match it.strip_prefix("not ") {
            Some(selector) => format!("namespaces that match {selector}"),
            None => format!("namespaces that do not match {it}"),
        }));
        f.write_str(&parts.join(", and "))
    }
}

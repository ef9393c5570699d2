//! How resources are named.

use std::collections::BTreeMap;
use std::fmt;

use kollect_api::{Kind, SecretRef, SinkRef};
use serde_json::Value;

/// The namespace and name of a resource.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// Empty for a cluster-scoped resource.
    pub namespace: String,
    /// The resource's name.
    pub name: String,
}

impl Key {
    /// Copies both parts.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// The key of a Kubernetes object.
    pub fn of(object: &Value) -> Self {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
        Self::new(text("namespace"), text("name"))
    }

    /// The key of a cluster target whose profile an inventory replaces. No resource has such a key,
    /// since no namespace has a `/` in its name.
    pub(crate) fn with_profile(&self, profile: &Self) -> Self {
        Self {
            namespace: format!("{}/{}", profile.namespace, profile.name),
            name: self.name.clone(),
        }
    }

    /// The key of the resource behind a target's key. They differ only if its profile is replaced.
    pub fn resource(&self) -> Self {
        Self::new(self.resource_namespace(), &self.name)
    }

    /// The namespace of that resource.
    pub(crate) fn resource_namespace(&self) -> &str {
        if self.namespace.contains('/') { "" } else { &self.namespace }
    }

    /// Whether a person means it by this text: its name, with or without its namespace.
    pub fn is_called(&self, text: &str) -> bool {
        text == self.name || text.split_once('/') == Some((&self.namespace, &self.name))
    }

    /// The kind of the target with this key, or of the targets of the inventory with it.
    pub fn target_kind(&self) -> Kind {
        if self.resource_namespace().is_empty() { Kind::ClusterTarget } else { Kind::Target }
    }

    /// The kind of the inventory with this key.
    pub fn inventory_kind(&self) -> Kind {
        if self.namespace.is_empty() { Kind::ClusterInventory } else { Kind::Inventory }
    }

    /// The namespace that stored rows and paths give an inventory, or a target exported by itself.
    pub fn stored_namespace(&self) -> &str {
        if self.namespace.is_empty() { "cluster" } else { &self.namespace }
    }

    /// The sink that an inventory refers to. Only a cluster inventory can name another namespace.
    pub(crate) fn of_sink(reference: &SinkRef, inventory: &Self) -> Self {
        let own = &inventory.namespace;
        Self::new(if own.is_empty() { &reference.namespace } else { own }, &reference.name)
    }

    pub(crate) fn of_secret(reference: &SecretRef, sink_namespace: &str) -> Self {
        let own = reference.namespace.is_empty();
        Self::new(if own { sink_namespace } else { &reference.namespace }, &reference.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

pub(crate) fn in_namespace<'a, T>(
    entries: &'a BTreeMap<Key, T>,
    namespace: &'a str,
) -> impl Iterator<Item = (&'a Key, &'a T)> {
    entries.range(Key::new(namespace, "")..).take_while(move |(key, _)| key.namespace == namespace)
}

//! The set of fields that expressions read.

use serde_json::Value;

/// The most keys in a path. All below is read whole, which bounds the recursion over the tree.
pub(crate) const MAX_DEPTH: usize = 64;
/// The most paths that an analysis follows at once. Past that, it reads them whole.
pub(crate) const MAX_PLACES: usize = 64;

/// Which parts of an object are read.
///
/// This is a tree of map keys. Lists are transparent: a node describes each of their elements.
/// A node always keeps its value's shape (a scalar, a list's length, that a map is a map), so
/// an expression meets the same types in a pruned object as in the whole one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    extent: Extent,
    /// Sorted by key. There are few, and a scan of them beats hashing.
    children: Vec<(Box<str>, Fields)>,
}

/// How much of the value at some path is read. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Extent {
    /// Its presence and type; a scalar's value; a list's length.
    #[default]
    Shape,
    /// If it is a map, all its keys. Those that nothing else reads get null for a value.
    Keys,
    /// If it is a list, also the keys of the maps in it.
    ElementKeys,
    Whole,
}

impl Fields {
    /// The whole object.
    pub fn everything() -> Self {
        Self { extent: Extent::Whole, children: Vec::new() }
    }

    /// Adds everything at and below `path`.
    pub fn add(&mut self, path: &[&str]) {
        self.read(path, Extent::Whole);
    }

    /// Adds everything that `other` reads.
    pub fn merge(&mut self, other: &Fields) {
        self.widen(other.extent);
        if !self.is_whole() {
            for (key, child) in &other.children {
                self.child_mut(key).merge(child);
            }
        }
    }

    /// Whether nothing outside `apiVersion`, `kind` and `metadata` is read.
    pub fn is_metadata_only(&self) -> bool {
        self.extent == Extent::Shape
            && self.named_keys().all(|key| matches!(key, "apiVersion" | "kind" | "metadata"))
    }

    /// Copies the parts of `value` that are read: what [`Fields::decode`] gives for its JSON.
    pub fn project(&self, value: &Value) -> Value {
        self.project_at(value, false)
    }

    fn project_at(&self, value: &Value, in_list: bool) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.project_at(item, true)).collect(),
            Value::Object(map) if !self.is_whole() => map
                .iter()
                .filter_map(|(key, value)| match self.child(key) {
                    Some(child) => Some((key.clone(), child.project(value))),
                    None => self.keeps_all_keys(in_list).then(|| (key.clone(), Value::Null)),
                })
                .collect(),
            _ => value.clone(),
        }
    }

    pub(crate) fn read(&mut self, path: &[&str], extent: Extent) {
        let mut node = self;
        for key in path.iter().take(MAX_DEPTH) {
            if node.is_whole() {
                return;
            }
            node = node.child_mut(key);
        }
        node.widen(if path.len() > MAX_DEPTH { Extent::Whole } else { extent });
    }

    /// Wherever `key` is read, also reads the shape of `sibling` in the same map.
    pub(crate) fn read_beside(&mut self, key: &str, sibling: &str) {
        if self.named_keys().any(|name| name == key) {
            self.child_mut(sibling);
        }
        self.children.iter_mut().for_each(|(_, child)| child.read_beside(key, sibling));
    }

    /// Whether the top-level entry `key`, in any letter case, can affect a reader.
    pub(crate) fn can_see(&self, key: &str) -> bool {
        self.keeps_all_keys(false) || self.named_keys().any(|name| name.eq_ignore_ascii_case(key))
    }

    /// The top-level keys that are read by name.
    pub(crate) fn named_keys(&self) -> impl Iterator<Item = &str> {
        self.children.iter().map(|(key, _)| &**key)
    }

    #[inline]
    pub(crate) fn child(&self, key: &str) -> Option<&Fields> {
        if self.is_whole() {
            return Some(self);
        }
        self.children.iter().find(|(name, _)| **name == *key).map(|(_, child)| child)
    }

    pub(crate) fn keeps_all_keys(&self, in_list: bool) -> bool {
        self.extent >= if in_list { Extent::ElementKeys } else { Extent::Keys }
    }

    fn is_whole(&self) -> bool {
        self.extent == Extent::Whole
    }

    fn widen(&mut self, extent: Extent) {
        self.extent = self.extent.max(extent);
        if self.is_whole() {
            self.children.clear();
        }
    }

    fn child_mut(&mut self, key: &str) -> &mut Fields {
        let found = self.children.binary_search_by(|(name, _)| (**name).cmp(key));
        let index = found.unwrap_or_else(|index| {
            self.children.insert(index, (key.into(), Fields::default()));
            index
        });
        &mut self.children[index].1
    }
}

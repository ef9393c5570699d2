//! The set of fields that expressions read.

use serde_json::Value;

/// Which parts of an object are read.
///
/// This is a tree of map keys. Lists are transparent: a node describes each of their elements.
/// A node always keeps its value's shape (a scalar, a list's length, that a map is a map), so
/// an expression meets the same types in a pruned object as in the whole one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    whole: bool,
    /// Keys without a child are kept too, with null for their value.
    all_keys: bool,
    /// Sorted by key. There are few, and a scan of them beats hashing.
    children: Vec<(Box<str>, Fields)>,
}

/// How much of the value at some path is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// Its presence and type; a scalar's value; a list's length.
    Shape,
    /// The shape, and a map's keys.
    Keys,
    Whole,
}

impl Fields {
    /// The whole object.
    pub fn everything() -> Self {
        Self { whole: true, ..Self::default() }
    }

    /// Adds everything at and below `path`.
    pub fn add(&mut self, path: &[&str]) {
        self.read(path, Extent::Whole);
    }

    /// Adds everything that `other` reads.
    pub fn merge(&mut self, other: &Fields) {
        if other.whole {
            *self = Self::everything();
        } else if !self.whole {
            self.all_keys |= other.all_keys;
            for (key, child) in &other.children {
                self.child_mut(key).merge(child);
            }
        }
    }

    /// Whether nothing outside `apiVersion`, `kind` and `metadata` is read.
    pub fn is_metadata_only(&self) -> bool {
        let is_metadata = |key: &str| matches!(key, "apiVersion" | "kind" | "metadata");
        !self.whole && !self.all_keys && self.children.iter().all(|(key, _)| is_metadata(key))
    }

    /// Copies the parts of `value` that are read: what [`Fields::decode`] gives for its JSON.
    pub fn project(&self, value: &Value) -> Value {
        match value {
            Value::Array(items) if !self.whole => items.iter().map(|v| self.project(v)).collect(),
            Value::Object(map) if !self.whole => map
                .iter()
                .filter_map(|(key, value)| match self.child(key) {
                    Some(child) => Some((key.clone(), child.project(value))),
                    None => self.all_keys.then(|| (key.clone(), Value::Null)),
                })
                .collect(),
            _ => value.clone(),
        }
    }

    pub(crate) fn read(&mut self, path: &[&str], extent: Extent) {
        // Reading deeper paths whole keeps the tree shallow enough to recurse over.
        const DEPTH: usize = 64;
        let extent = if path.len() > DEPTH { Extent::Whole } else { extent };
        let mut node = self;
        for key in path.iter().take(DEPTH) {
            if node.whole {
                return;
            }
            node = node.child_mut(key);
        }
        match extent {
            Extent::Shape => {}
            Extent::Keys => node.all_keys = !node.whole,
            Extent::Whole => *node = Self::everything(),
        }
    }

    /// Whether an entry at `path`, in any letter case, can affect a reader.
    pub(crate) fn can_see(&self, path: &[&str]) -> bool {
        let Some((first, rest)) = path.split_first() else { return true };
        self.whole
            || (self.all_keys && rest.is_empty())
            || self.named(first).any(|c| c.can_see(rest))
    }

    fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Fields> {
        self.children.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, c)| c)
    }

    #[inline]
    pub(crate) fn child(&self, key: &str) -> Option<&Fields> {
        if self.whole {
            return Some(self);
        }
        self.children.iter().find(|(name, _)| **name == *key).map(|(_, child)| child)
    }

    pub(crate) fn keeps_all_keys(&self) -> bool {
        self.all_keys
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

//! Which object a row is about.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use triomphe::ThinArc;

use super::Origin;

/// Joins the parts of an id. It sorts first, so the joined text orders like the parts.
const SEPARATOR: char = '\0';

/// The namespace, name and UID of an object, ordered as exports are.
///
/// The id of a [`Row`](super::Row) has the rest of that row behind it. So a row and its key are one
/// allocation, and each is one pointer.
#[derive(Clone)]
pub struct ObjectId(pub(super) ThinArc<Header, u8>);

/// What precedes the text of an id.
pub(super) struct Header {
    /// How much of the text is the id. The rest is a row's attributes.
    pub id_bytes: u32,
    /// How much longer a row's JSON is than its attributes.
    pub identity_bytes: u32,
    /// Set for a row.
    pub origin: Option<Arc<Origin>>,
}

impl ObjectId {
    /// Joins the three parts. The namespace is empty for a cluster-scoped object.
    pub fn new(namespace: &str, name: &str, uid: &str) -> Self {
        let mut joined = String::with_capacity(namespace.len() + name.len() + uid.len() + 2);
        for part in [namespace, name, uid] {
            if part.contains(SEPARATOR) {
                joined.push_str(&part.replace(SEPARATOR, "\u{fffd}"));
            } else {
                joined.push_str(part);
            }
            joined.push(SEPARATOR);
        }
        joined.pop();
        Self::of(joined.as_bytes())
    }

    /// An id that keeps no row in memory.
    pub(super) fn of(joined: &[u8]) -> Self {
        let header = Header { id_bytes: joined.len() as u32, identity_bytes: 0, origin: None };
        Self(ThinArc::from_header_and_slice(header, joined))
    }

    /// Bounds every id of one namespace.
    pub(crate) fn namespace_range(namespace: &str) -> Range<Self> {
        let bound = |end: char| Self::of(format!("{namespace}{end}").as_bytes());
        bound(SEPARATOR)..bound('\u{1}')
    }

    /// Bounds every id of one name in one namespace.
    pub(super) fn name_range(namespace: &str, name: &str) -> Range<Self> {
        Self::namespace_range(&format!("{namespace}{SEPARATOR}{name}"))
    }

    /// The object's namespace, which is empty if it is cluster-scoped.
    pub fn namespace(&self) -> &str {
        self.part(0)
    }

    /// The object's `metadata.name`.
    pub fn name(&self) -> &str {
        self.part(1)
    }

    /// The object's `metadata.uid`.
    pub fn uid(&self) -> &str {
        self.part(2)
    }

    /// The namespace, the name and the UID.
    pub(super) fn parts(&self) -> [&str; 3] {
        [self.namespace(), self.name(), self.uid()]
    }

    fn part(&self, index: usize) -> &str {
        let part = self.joined().splitn(3, |byte| *byte == SEPARATOR as u8).nth(index);
        str::from_utf8(part.unwrap_or_default()).unwrap_or_default()
    }

    pub(super) fn header(&self) -> &Header {
        &self.0.header.header
    }

    pub(super) fn joined(&self) -> &[u8] {
        &self.0.slice[..self.header().id_bytes as usize]
    }
}

impl Ord for ObjectId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.joined().cmp(other.joined())
    }
}

impl PartialOrd for ObjectId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ObjectId {
    fn eq(&self, other: &Self) -> bool {
        self.joined() == other.joined()
    }
}

impl Eq for ObjectId {}

impl Hash for ObjectId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.joined().hash(state);
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            "" => f.write_str(self.name()),
            namespace => write!(f, "{namespace}/{}", self.name()),
        }
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.uid())
    }
}

//! One row: which object it is about, and its canonical JSON.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use kollect_api::Gvk;
use kollect_extract::{write_canonical, write_canonical_str};
use serde_json::Value;

use crate::GroupKind;

/// Joins the parts of an id. It sorts first, so the joined text orders like the parts.
const SEPARATOR: char = '\0';

/// The namespace, name and UID of an object, ordered as exports are.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(Arc<str>);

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
        Self(joined.into())
    }

    /// Bounds every id of one namespace.
    pub(crate) fn namespace_range(namespace: &str) -> Range<Self> {
        Self(format!("{namespace}\0").into())..Self(format!("{namespace}\u{1}").into())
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

    fn part(&self, index: usize) -> &str {
        self.0.split(SEPARATOR).nth(index).unwrap_or_default()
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

    fn target_namespace<'a>(&'a self, object: &'a ObjectId) -> &'a str {
        if self.target_namespace.is_empty() { object.namespace() } else { &self.target_namespace }
    }

    pub(crate) fn gvk(&self) -> &Gvk {
        &self.gvk
    }

    pub(crate) fn kind(&self) -> &GroupKind {
        &self.kind
    }
}

/// An immutable row, encoded once and cheap to clone. Rows are equal when their JSON is.
#[derive(Clone)]
pub struct Row(Arc<RowData>);

struct RowData {
    origin: Arc<Origin>,
    object: ObjectId,
    json: Box<str>,
    attributes_at: usize,
}

impl Row {
    /// Encodes a row from finished attributes.
    pub fn new(origin: &Arc<Origin>, object: ObjectId, attributes: &Value) -> Self {
        let Ok(row) = Self::build(origin, object, &mut Vec::new(), |out| {
            write_canonical(out, attributes);
            Ok::<(), std::convert::Infallible>(())
        });
        row
    }

    /// Reads back an item from its JSON text, or `None` if the text is not one.
    pub fn from_json(item: &str) -> Option<Self> {
        Self::from_item(&serde_json::from_str(item).ok()?)
    }

    /// Reads back an item that a sink stored, or `None` if the value is not one.
    pub fn from_item(item: &Value) -> Option<Self> {
        let text = |field: &str| item.get(field).and_then(Value::as_str);
        let gvk = Gvk {
            group: text("group").unwrap_or_default().to_owned(),
            version: text("version")?.to_owned(),
            kind: text("kind")?.to_owned(),
        };
        let origin = Origin::new(text("targetNamespace")?, text("targetName")?, gvk);
        let object = ObjectId::new(text("namespace")?, text("name")?, text("uid")?);
        Some(Self::new(&origin, object, item.get("attributes")?))
    }

    /// Encodes a row. `write_attributes` appends canonical JSON; `scratch` is reused between rows.
    pub(crate) fn build<E>(
        origin: &Arc<Origin>,
        object: ObjectId,
        scratch: &mut Vec<u8>,
        write_attributes: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<Self, E> {
        scratch.clear();
        let members = [
            (r#"{"targetNamespace":"#, origin.target_namespace(&object)),
            (r#","targetName":"#, &origin.target_name),
            (r#","namespace":"#, object.namespace()),
            (r#","name":"#, object.name()),
            (r#","group":"#, &origin.gvk.group),
            (r#","version":"#, &origin.gvk.version),
            (r#","kind":"#, &origin.gvk.kind),
            (r#","uid":"#, object.uid()),
        ];
        for (key, value) in members {
            if !(value.is_empty() && key == r#","group":"#) {
                scratch.extend_from_slice(key.as_bytes());
                write_canonical_str(scratch, value);
            }
        }
        scratch.extend_from_slice(br#","attributes":"#);
        let attributes_at = scratch.len();
        write_attributes(scratch)?;
        scratch.push(b'}');
        let json = String::from_utf8_lossy(scratch).into();
        Ok(Self(Arc::new(RowData { origin: Arc::clone(origin), object, json, attributes_at })))
    }

    /// The whole item as canonical JSON.
    pub fn json(&self) -> &str {
        &self.0.json
    }

    /// The `attributes` member as canonical JSON.
    pub fn attributes_json(&self) -> &str {
        &self.0.json[self.0.attributes_at..self.0.json.len() - 1]
    }

    /// The object that the row describes.
    pub fn object(&self) -> &ObjectId {
        &self.0.object
    }

    /// The item's `targetNamespace`.
    pub fn target_namespace(&self) -> &str {
        self.0.origin.target_namespace(&self.0.object)
    }

    /// The item's `targetName`.
    pub fn target_name(&self) -> &str {
        &self.0.origin.target_name
    }

    /// The item's group, version and kind.
    pub fn gvk(&self) -> &Gvk {
        &self.0.origin.gvk
    }

    /// Sorting by this key gives the order of an export.
    pub fn export_order(&self) -> (&str, &str, &ObjectId, &Gvk) {
        (self.target_namespace(), self.target_name(), self.object(), self.gvk())
    }

    pub(crate) fn kind(&self) -> &GroupKind {
        &self.0.origin.kind
    }
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.json == other.0.json
    }
}

impl Eq for Row {}

impl fmt::Debug for Row {
    /// Attributes are left out: with the opt-in they may hold a Secret's values.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Row({}: {:?})", self.target_name(), self.object())
    }
}

/// The identity of a row as a sink holds it. Fields that cannot be read back are empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct StoredRow<'a> {
    /// The item's `targetName`.
    pub target_name: &'a str,
    /// The item's `uid`.
    pub uid: &'a str,
    /// The item's `group`.
    pub group: &'a str,
    /// The item's `kind`.
    pub kind: &'a str,
    /// The item's `namespace`: empty, not the inventory's, for a cluster-scoped object.
    pub namespace: &'a str,
    /// The item's `name`.
    pub name: &'a str,
}

impl<'a> From<&'a Row> for StoredRow<'a> {
    fn from(row: &'a Row) -> Self {
        Self {
            target_name: row.target_name(),
            uid: row.object().uid(),
            group: &row.gvk().group,
            kind: &row.gvk().kind,
            namespace: row.object().namespace(),
            name: row.object().name(),
        }
    }
}

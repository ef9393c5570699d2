//! One row: an object's attributes, and the target and kind that it belongs to.

use std::fmt;
use std::sync::{Arc, LazyLock};

use kollect_api::Gvk;
use kollect_extract::write_canonical;
use serde_json::Value;
use triomphe::ThinArc;

use super::object_id::Header;
use super::{ObjectId, Origin};
use crate::GroupKind;

const ATTRIBUTES: &str = r#","attributes":"#;
/// The most bytes of attributes that a row's key may keep in memory.
const SHARED_WITH_KEY: usize = 1024;

/// An immutable row, cheap to clone. Rows are equal when their JSON is.
///
/// It holds only the object's id and attributes. The rest of its JSON is written when asked for,
/// from an [`Origin`] that it shares.
#[derive(Clone)]
pub struct Row(ObjectId);

impl Row {
    /// Encodes a row from finished attributes.
    pub fn new(origin: &Arc<Origin>, object: ObjectId, attributes: &Value) -> Self {
        let Ok(row) = Self::build(origin, &object, &mut Vec::new(), |out| {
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
        object: &ObjectId,
        scratch: &mut Vec<u8>,
        write_attributes: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<Self, E> {
        scratch.clear();
        origin.write_identity(object.parts(), scratch);
        let identity_bytes = (scratch.len() + ATTRIBUTES.len() + "{}".len()) as u32;
        scratch.clear();
        scratch.extend_from_slice(object.joined());
        write_attributes(scratch)?;
        let (id_bytes, origin) = (object.header().id_bytes, Some(Arc::clone(origin)));
        let header = Header { id_bytes, identity_bytes, origin };
        Ok(Self(ObjectId(ThinArc::from_header_and_slice(header, scratch))))
    }

    /// The same row, with the [`Origin`] of `other` if that is equal. Each row that is read back has
    /// one of its own, which is larger than most rows.
    pub fn sharing_with(self, other: &Self) -> Self {
        if self.origin() != other.origin() {
            return self;
        }
        let header = Header { origin: other.0.header().origin.clone(), ..*self.0.header() };
        Self(ObjectId(ThinArc::from_header_and_slice(header, &self.0.0.slice)))
    }

    /// The whole item as canonical JSON.
    pub fn json(&self) -> String {
        let mut json = Vec::with_capacity(self.json_len());
        self.write_json(&mut json);
        String::from_utf8(json).unwrap_or_default()
    }

    /// Appends [`json`](Self::json).
    pub fn write_json(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        self.origin().write_identity(self.0.parts(), out);
        out.extend_from_slice(ATTRIBUTES.as_bytes());
        out.extend_from_slice(self.attributes());
        out.push(b'}');
    }

    /// The length of [`json`](Self::json), which is also about the memory that the row takes.
    pub fn json_len(&self) -> usize {
        self.0.header().identity_bytes as usize + self.attributes().len()
    }

    /// The members of [`json`](Self::json) before `attributes`, without braces.
    pub fn identity_json(&self) -> String {
        let mut json = Vec::with_capacity(self.0.header().identity_bytes as usize);
        self.origin().write_identity(self.0.parts(), &mut json);
        String::from_utf8(json).unwrap_or_default()
    }

    /// The `attributes` member as canonical JSON.
    pub fn attributes_json(&self) -> &str {
        str::from_utf8(self.attributes()).unwrap_or_default()
    }

    /// The object that the row describes. A clone of it keeps the row in memory.
    pub fn object(&self) -> &ObjectId {
        &self.0
    }

    /// The object as the key of a map. A key can outlive its row, so that of a large row is a copy.
    pub(crate) fn to_key(&self) -> ObjectId {
        let is_small = self.attributes().len() <= SHARED_WITH_KEY;
        if is_small { self.0.clone() } else { ObjectId::of(self.0.joined()) }
    }

    /// The item's `targetNamespace`.
    pub fn target_namespace(&self) -> &str {
        self.origin().target_namespace().unwrap_or_else(|| self.0.namespace())
    }

    /// The item's `targetName`.
    pub fn target_name(&self) -> &str {
        self.origin().target_name()
    }

    /// The item's group, version and kind.
    pub fn gvk(&self) -> &Gvk {
        self.origin().gvk()
    }

    /// Sorting by this key gives the order of an export.
    pub fn export_order(&self) -> (&str, &str, &ObjectId, &Gvk) {
        (self.target_namespace(), self.target_name(), self.object(), self.gvk())
    }

    pub(crate) fn kind(&self) -> &GroupKind {
        self.origin().kind()
    }

    fn attributes(&self) -> &[u8] {
        &self.0.0.slice[self.0.header().id_bytes as usize..]
    }

    fn origin(&self) -> &Origin {
        static NONE: LazyLock<Arc<Origin>> = LazyLock::new(|| Origin::new("", "", Gvk::default()));
        self.0.header().origin.as_ref().unwrap_or_else(|| &NONE)
    }
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.0.0.heap_ptr() == other.0.0.heap_ptr()
            || self.export_order() == other.export_order()
                && self.attributes() == other.attributes()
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

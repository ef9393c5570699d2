//! The cluster's namespaces.

use std::collections::BTreeMap;
use std::sync::Arc;

use kollect_api::LabelSelector;
use kollect_extract::Fields;
use serde_json::{Value, json};

use crate::metadata::{label, name};

/// Every namespace there is, by name.
pub type Namespaces = Arc<BTreeMap<Arc<str>, Arc<Namespace>>>;

/// What selection and expressions can see of a Namespace.
#[derive(Debug, PartialEq)]
pub struct Namespace {
    /// CEL's `namespaceObject`.
    pub(crate) object: Value,
    pub(crate) uid: String,
    pub(crate) terminating: bool,
    /// Whether only its name is known, since RBAC refuses to read it.
    pub(crate) is_unread: bool,
}

impl Namespace {
    /// The fields that [`of`](Self::of) reads.
    pub fn fields() -> Fields {
        let mut fields = Fields::default();
        for field in ["name", "uid", "labels", "annotations", "deletionTimestamp"] {
            fields.add(&["metadata", field]);
        }
        fields
    }

    /// Reads a `v1` Namespace, and gives it as an entry of [`Namespaces`].
    pub fn of(object: &Value) -> (Arc<str>, Arc<Self>) {
        let metadata = &object["metadata"];
        let map = |field: &str| metadata[field].as_object().cloned().unwrap_or_default();
        let namespace = Self {
            object: json!({"metadata": {
                "name": name(object),
                "labels": map("labels"),
                "annotations": map("annotations"),
            }}),
            uid: metadata["uid"].as_str().unwrap_or_default().to_owned(),
            terminating: !metadata["deletionTimestamp"].is_null(),
            is_unread: false,
        };
        (name(object).into(), Arc::new(namespace))
    }

    /// The entry of [`Namespaces`] for one that may not be read. It has no labels.
    pub fn unread(name: &str) -> (Arc<str>, Arc<Self>) {
        let object = json!({"metadata": {"name": name, "labels": {}, "annotations": {}}});
        let namespace = Self { object, uid: String::new(), terminating: false, is_unread: true };
        (name.into(), Arc::new(namespace))
    }

    pub(crate) fn has_labels(&self, selector: &LabelSelector) -> bool {
        selector.matches(|key| label(&self.object, key))
    }
}

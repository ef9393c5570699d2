//! Reads the metadata of any Kubernetes object.

use kollect_api::keys;
use kollect_extract::Fields;
use serde_json::Value;

/// The fields that tell objects and their versions apart.
pub fn identity_fields() -> Fields {
    let mut fields = Fields::default();
    for field in ["name", "namespace", "uid", "resourceVersion"] {
        fields.add(&["metadata", field]);
    }
    fields
}

pub(crate) fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub(crate) fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// The path of the annotation by which an object is shared.
pub(crate) const SHARED_WITH: [&str; 3] = ["metadata", "annotations", keys::ALLOWED_NAMESPACES];

/// The namespaces that an object's annotation shares it with.
#[derive(Clone, Debug, PartialEq)]
pub struct SharedWith(String);

impl SharedWith {
    pub(crate) fn of(object: &Value) -> Self {
        let list = SHARED_WITH.iter().fold(object, |value, key| &value[key]).as_str();
        Self(list.unwrap_or_default().to_owned())
    }

    /// Whether it lists this namespace, or `*`.
    pub(crate) fn includes(&self, namespace: &str) -> bool {
        !self.0.is_empty()
            && self.0.split(',').map(str::trim).any(|it| it == "*" || it == namespace)
    }
}

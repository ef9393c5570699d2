//! The URLs of lists and watches.

use form_urlencoded::Serializer;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::client::JSON;

/// A set of objects on the server.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// `/api/v1` or `/apis/<group>/<version>`.
    prefix: String,
    pub(super) plural: String,
    pub(super) namespace: Option<String>,
    /// In the API server's syntax; empty for all objects.
    pub label_selector: String,
    field_selector: String,
    /// Whether the server is to send only metadata.
    pub metadata_only: bool,
}

impl Query {
    /// All objects of a resource. The core group is the empty one.
    pub fn new(group: &str, version: &str, plural: &str) -> Self {
        Self { prefix: version_path(group, version), plural: segment(plural), ..Self::default() }
    }

    /// Only those in one namespace.
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(segment(namespace)), ..self }
    }

    /// Only those with one name. RBAC rules with `resourceNames` permit such a list.
    pub fn named(self, name: &str) -> Self {
        let escaped = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        Self { field_selector: format!("metadata.name={escaped}"), ..self }
    }

    /// The path of the collection.
    pub fn path(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{}/namespaces/{namespace}/{}", self.prefix, self.plural),
            None => format!("{}/{}", self.prefix, self.plural),
        }
    }

    /// The path of one object in it.
    pub fn object_path(&self, name: &str) -> String {
        format!("{}/{}", self.path(), segment(name))
    }

    /// The URL of a list or watch. Empty parameters are left out.
    pub fn url(&self, parameters: &[(&str, &str)]) -> String {
        let selectors =
            [("labelSelector", &*self.label_selector), ("fieldSelector", &*self.field_selector)];
        let given = selectors.iter().chain(parameters).filter(|(_, value)| !value.is_empty());
        format!("{}?{}", self.path(), Serializer::new(String::new()).extend_pairs(given).finish())
    }

    /// The `Accept` header. Aggregated servers may not offer metadata alone, hence the second
    /// choice.
    pub(super) fn accept(&self, watch: bool) -> &'static str {
        match (self.metadata_only, watch) {
            (false, _) => JSON,
            (true, false) => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
            }
            (true, true) => {
                "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
            }
        }
    }
}

pub(super) fn group_path(group: &str) -> String {
    if group.is_empty() { "/api".to_owned() } else { format!("/apis/{}", segment(group)) }
}

pub(super) fn version_path(group: &str, version: &str) -> String {
    format!("{}/{}", group_path(group), segment(version))
}

/// Escapes one segment of a path, so that a name that a user chose cannot lead to another path.
fn segment(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    match text {
        "" | "." | ".." => "-".to_owned(),
        _ => utf8_percent_encode(text, ESCAPED).to_string(),
    }
}

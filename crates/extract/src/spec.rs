//! What a profile asks for, free of the Kubernetes resource types.

/// The part of a profile that decides a row's attributes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExtractorSpec {
    /// The named values, in the profile's order.
    pub attributes: Vec<AttributeSpec>,
    /// Set when a copy of the object is embedded too.
    pub resource: Option<ResourceExport>,
    /// Keys to redact, besides the built-in ones.
    pub scrub_keys: Vec<String>,
    /// The labels or annotations that CEL's `team` reads, in order.
    pub team_keys: Vec<String>,
    /// The Secret opt-in. On any kind, a path that ends at one value then exports it unscrubbed.
    pub allows_secrets: bool,
}

/// One named value.
#[derive(Clone, Debug, PartialEq)]
pub struct AttributeSpec {
    /// The key in the row.
    pub name: String,
    /// JSONPath, `cel:<expression>` or `helm:release.<field>`.
    pub path: String,
    /// Omit the key when there is no value or evaluation fails.
    pub optional: bool,
    /// Wrap a lone value that is not a list.
    pub as_list: bool,
}

/// How to embed a copy of the object.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceExport {
    /// The attribute that holds the copy.
    pub key: String,
    /// The top-level sections to keep.
    pub include: Include,
    /// Drop the name, namespace and UID, which the row carries already.
    pub dedupe_identity: bool,
    /// Drop `managedFields` and other bookkeeping.
    pub prune_defaults: bool,
    /// RFC 6901 pointers to drop.
    pub json_pointers: Vec<String>,
    /// JSONPaths to drop.
    pub json_paths: Vec<String>,
    /// Predicates over each map entry; true drops it.
    pub cel: Vec<String>,
}

/// The sections of an embedded copy. `apiVersion` and `kind` are always kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Include {
    /// The whole object.
    All,
    /// `spec` and `status`.
    SpecAndStatus,
    /// `metadata`.
    MetadataOnly,
    /// `spec`.
    SpecOnly,
    /// `status`.
    StatusOnly,
}

//! KollectProfile: what to read from one kind of object.

use crate::{Condition, Gvk};

objects! {
    /// The kind to collect, and the values to read from each object.
    pub struct ProfileSpec {
        /// The kind of object that the profile reads.
        #[serde(rename = "targetGVK")]
        target_gvk: Gvk,
        /// The values to read from each object. They form the `attributes` of its row.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
        attributes?: Vec<Attribute>,
        /// Adds a pruned copy of the whole object to each row.
        export?: Option<Export>,
        /// Prometheus series to compute from the attributes.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
        metrics?: Vec<Metric>,
    }

    /// One value to read from each object.
    pub struct Attribute {
        /// Key of the value in the row. Unique within the profile.
        name: String,
        /// Where the value comes from: a JSONPath such as `{.spec.replicas}`, a CEL expression such
        /// as `cel:object.spec.replicas > 1`, or a field of a Helm release such as
        /// `helm:release.chartVersion`.
        path: String,
        /// `string`, `int`, `float`, `bool`, `timestamp`, `list` or `map`. It types the attribute's
        /// column in database views. `list` also wraps a lone value in a list; the others convert
        /// nothing.
        #[serde(rename = "type")]
        type_?: String,
        /// For a `list` of maps: the keys of its elements. The attribute then has a database view
        /// with a row per element, and tables print a line per element.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
        fields?: Vec<ElementField>,
        /// Leaves the attribute out of the row when it has no value or cannot be evaluated, instead
        /// of counting the object as failed.
        optional?: bool,
    }

    /// One key of the maps in a list attribute.
    pub struct ElementField {
        /// The key. Unique within the attribute.
        name: String,
        /// As an attribute's `type`: it types the column, and converts nothing.
        #[serde(rename = "type")]
        type_?: String,
    }

    /// How a copy of the object is put in its row.
    pub struct Export {
        /// `Attributes` exports only the attributes. `Resource` adds the copy; on Secrets it needs
        /// the annotation `kollect.dev/allow-full-resource-export: "true"`.
        #[serde(default)]
        mode: ExportMode,
        /// Key of the copy among the row's attributes.
        #[serde(rename = "as", default = "default_copy_key")]
        as_: String = default_copy_key(),
        /// The sections to copy besides `apiVersion` and `kind`. Kinds with no `spec`, such as
        /// ConfigMap and Role, need `All`.
        #[serde(default)]
        include: ExportInclude,
        /// Removes the name, namespace and UID from the copy, since the row has them. Default: true.
        dedupe_identity?: Option<bool>,
        /// What to remove from the copy. Attributes still read the whole object.
        prune?: Option<Prune>,
    }

    /// What to remove from the copy of an object.
    pub struct Prune {
        /// Removes fields that change without meaning: `managedFields`, `resourceVersion`,
        /// `generation`, and kubectl's and Argo CD's bookkeeping annotations. Default: true.
        defaults?: Option<bool>,
        /// JSON pointers (RFC 6901) to remove, such as `/status/conditions`.
        json_pointers?: Vec<String>,
        /// JSONPaths to remove, such as `$.spec.containers[*].env`.
        json_paths?: Vec<String>,
        /// Further keys whose values are redacted, on top of the operator's own list.
        scrub_keys?: Vec<String>,
        /// CEL predicates run on each map entry with the variables `path` (a JSON pointer), `key`,
        /// `value` and `object`. An entry is removed when one of them is true.
        cel?: Vec<String>,
    }

    /// A Prometheus series computed from the rows.
    pub struct Metric {
        /// Name of the series. Unique within the profile.
        name: String,
        /// Name of the attribute that gives the value.
        path: String,
        /// Names of up to 5 attributes whose values split the series.
        #[schemars(extend("x-kubernetes-list-type" = "set"))]
        labels?: Vec<String>,
    }

    /// What the operator has observed of the profile.
    pub struct ProfileStatus {
        /// The profile's state. A fault in a profile also shows on each target that uses it.
        conditions?: Vec<Condition>,
    }
}

choices! {
    /// Whether rows carry a copy of the object.
    #[derive(Default)]
    pub enum ExportMode {
        /// Attributes only.
        #[default]
        Attributes = "Attributes",
        /// Attributes and a pruned copy.
        Resource = "Resource",
    }

    /// The sections of an object that its copy keeps, besides `apiVersion` and `kind`.
    #[derive(Default)]
    pub enum ExportInclude {
        /// `metadata`.
        MetadataOnly = "MetadataOnly",
        /// `spec`.
        SpecOnly = "SpecOnly",
        /// `status`.
        StatusOnly = "StatusOnly",
        /// `spec` and `status`.
        #[default]
        SpecAndStatus = "SpecAndStatus",
        /// Every section.
        All = "All",
    }
}

pub(crate) fn default_copy_key() -> String {
    "resource".to_owned()
}

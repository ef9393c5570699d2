//! The choices made so far, and the manifests that they give.

use kollect_api::{API_VERSION, Kind, LabelSelector, keys};
use kollect_engine::{Config, Settings};
use kollect_extract::Path;
use serde_json::{Value, json};

use super::suggest::Suggestion;
use crate::config::OPERATOR_NAMESPACE;
use crate::kinds::NamedKind;

/// The choices for a profile and its target. An empty list or map narrows nothing.
#[derive(Clone, Default)]
pub struct Draft {
    /// What to collect.
    pub kind: NamedKind,
    /// The name of both resources.
    pub name: String,
    /// Only these namespaces.
    pub namespaces: Vec<String>,
    /// Only namespaces with these labels.
    pub namespace_labels: LabelSelector,
    /// Only objects with these labels.
    pub labels: LabelSelector,
    /// Only objects with these names.
    pub names: Vec<String>,
    /// What to extract.
    pub attributes: Vec<Suggestion>,
}

impl Draft {
    /// Takes every object of a kind, and no attribute.
    pub fn new(kind: NamedKind) -> Self {
        Self { name: kind.gvk.kind.to_lowercase(), kind, ..Self::default() }
    }

    /// Whether an attribute reads a Secret's values.
    pub fn reads_secret_data(&self) -> bool {
        let reads =
            |it: &Suggestion| Path::compile(&it.path).is_ok_and(|path| path.names_secret_data());
        self.kind.gvk.is_secret() && self.attributes.iter().any(reads)
    }

    /// The names and texts of the two files. It fails unless both would be admitted.
    pub fn files(&self) -> anyhow::Result<Vec<(&'static str, String)>> {
        let (mut config, mut files) = (Config::new(Settings::default()), Vec::new());
        for (file, kind, object) in [
            ("profile.yaml", Kind::Profile, self.profile()),
            ("target.yaml", Kind::Target, self.target()),
        ] {
            let findings = config.insert(kind, &object);
            if let Some(error) = findings.errors.first() {
                anyhow::bail!("{kind} {}: {error}", self.name);
            }
            findings.warnings.iter().for_each(|warning| tracing::warn!("{file}: {warning}"));
            files.push((file, serde_saphyr::to_string(&object)?));
        }
        Ok(files)
    }

    fn profile(&self) -> Value {
        let attribute = |Suggestion { name, path, type_, .. }: &Suggestion| {
            without_empty(json!({"name": name, "path": path, "type": type_}))
        };
        let attributes = Vec::from_iter(self.attributes.iter().map(attribute));
        let gvk = &self.kind.gvk;
        let gvk = json!({"group": gvk.group, "version": gvk.version, "kind": gvk.kind});
        let spec = json!({"targetGVK": gvk, "attributes": attributes});
        let mut profile = self.resource(Kind::Profile, spec);
        if self.reads_secret_data() {
            profile["metadata"]["annotations"] = json!({keys::ALLOW_SECRET_EXTRACTION: "true"});
        }
        profile
    }

    fn target(&self) -> Value {
        let selector = |labels: &LabelSelector| (!labels.is_empty()).then(|| json!(labels));
        let spec = json!({
            "profileRef": self.name,
            "includedNamespaces": self.namespaces,
            "namespaceSelector": selector(&self.namespace_labels),
            "labelSelector": selector(&self.labels),
            "names": self.names,
        });
        self.resource(Kind::Target, without_empty(spec))
    }

    fn resource(&self, kind: Kind, spec: Value) -> Value {
        let metadata = json!({"name": self.name, "namespace": OPERATOR_NAMESPACE});
        json!({"apiVersion": API_VERSION, "kind": kind.name(), "metadata": metadata, "spec": spec})
    }
}

fn without_empty(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != "" && *value != json!([]));
    }
    object
}

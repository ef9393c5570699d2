//! Files in place of a cluster: their objects as an API server would hold them.

mod duplicates;
mod scopes;
mod store;

use std::collections::{BTreeMap, HashSet};

use kollect_api::Gvk;
use kollect_extract::Fields;
use serde_json::{Value, json};

use super::decode::decode;
use super::spool;
use super::warnings::Warnings;
use super::{Document, FileError, Input, Place, Problem, read_input, text_of, with_paths};
use crate::uid::stable_uid;
use scopes::{GroupKind, Scopes};
use store::{Key, Store};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The objects of some kinds, read once and kept outside memory.
pub struct Manifests {
    wanted: Vec<Gvk>,
    store: Store,
    scopes: Scopes,
    namespaces: BTreeMap<String, Value>,
    undefined_namespaces: HashSet<String>,
    warnings: Vec<String>,
}

impl Manifests {
    /// Reads `inputs` and keeps the objects of the `wanted` kinds, which may be patterns, in any
    /// version, reduced to `fields`. Namespaced objects without a namespace are put in
    /// `default_namespace`.
    pub fn read(
        inputs: &[Input],
        wanted: &[Gvk],
        fields: &Fields,
        default_namespace: &str,
    ) -> Result<Self, FileError> {
        let identity = ["metadata.name", "metadata.namespace", "metadata.uid"];
        let fields = with_paths(fields.clone(), &identity);
        let mut manifests = Self::wanting(wanted);
        let mut warnings = Warnings::default();
        for input in inputs {
            let summary = read_input(input, &fields, &mut |document, json| {
                manifests.add(document, json, &mut warnings)
            })?;
            if summary.documents + summary.lists == 0 {
                return Err(FileError::NoDocument(input.clone()));
            }
            manifests.warnings.extend(summary.warnings);
        }

        for name in manifests.scopes.mentioned_namespaces(default_namespace) {
            manifests.namespaces.entry(name.to_owned()).or_insert_with(|| {
                manifests.undefined_namespaces.insert(name.to_owned());
                namespace_object(name, &Value::Null)
            });
        }
        for (name, kind) in &mut manifests.store.kinds {
            let is_namespaced = manifests.scopes.is_namespaced(name);
            kind.default_namespace = is_namespaced.then(|| default_namespace.to_owned());
            duplicates::supersede_repeats(kind, &mut manifests.store.spool, &mut warnings)?;
        }
        duplicates::refuse_shared_uids(&mut manifests.store)?;
        manifests.warnings.extend(warnings.into_lines());
        Ok(manifests)
    }

    /// A Namespace with name, labels and annotations for each one that is defined or mentioned.
    pub fn namespaces(&self) -> impl Iterator<Item = &Value> {
        self.namespaces.values()
    }

    /// The namespaces that are only mentioned.
    pub fn undefined_namespaces(&self) -> &HashSet<String> {
        &self.undefined_namespaces
    }

    /// Each wanted kind that has an object, as its first object names it.
    pub fn kinds(&self) -> Vec<Gvk> {
        self.store.kinds.values().map(|kind| kind.gvk.clone()).collect()
    }

    /// Hands over each object of a wanted kind, with its name, UID and, if it has one, namespace.
    pub fn for_each(&mut self, gvk: &Gvk, f: &mut dyn FnMut(Value)) -> Result<(), FileError> {
        if !self.wants(gvk) {
            return Err(FileError::KindNotRead(gvk.kind.clone()));
        }
        let name = GroupKind::new(&gvk.group, &gvk.kind);
        let Some(kind) = self.store.kinds.get(&name) else { return Ok(()) };
        kind.replay(&mut self.store.spool, |_, key, json| {
            let mut object = spool::parse(json)?;
            complete(&mut object, key, &name);
            f(object);
            Ok(())
        })
    }

    /// Whether objects of a kind live in namespaces: by what Kubernetes defines, else by a CRD in
    /// the input, else by whether any of them has a namespace.
    pub fn is_namespaced(&self, gvk: &Gvk) -> bool {
        self.scopes.is_namespaced(&GroupKind::new(&gvk.group, &gvk.kind))
    }

    /// What was passed over or replaced.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn wanting(wanted: &[Gvk]) -> Self {
        Self {
            wanted: wanted.to_vec(),
            store: Store::new(),
            scopes: Scopes::default(),
            namespaces: BTreeMap::new(),
            undefined_namespaces: HashSet::new(),
            warnings: Vec::new(),
        }
    }

    fn wants(&self, gvk: &Gvk) -> bool {
        self.wanted.iter().any(|wanted| wanted.matches_kind(&gvk.group, &gvk.kind))
    }

    fn add(
        &mut self,
        Document { value, place }: Document,
        json: &[u8],
        warnings: &mut Warnings,
    ) -> Result<(), FileError> {
        let gvk = gvk_of(&value);
        let name = GroupKind::new(&gvk.group, &gvk.kind);
        let decode = |paths: &[&str]| decode(&with_paths(Fields::default(), paths), json, &place);
        if name.is_crd() {
            self.scopes.define(&decode(&["spec.group", "spec.names.kind", "spec.scope"])?);
        } else if name.is_namespace()
            && let Some(namespace) = metadata_text(&value, "name", &place)?
        {
            let defined = decode(&["metadata.labels", "metadata.annotations"])?;
            let object = namespace_object(&namespace, &defined["metadata"]);
            self.namespaces.insert(namespace, object);
        }
        self.scopes.observe(&name, text_of(&value["metadata"]["namespace"]));

        if !self.wants(&gvk) {
            return Ok(());
        }
        let Some(name) = metadata_text(&value, "name", &place)? else {
            warnings.push(format!("{place}: passed over, as the object has no name"));
            return Ok(());
        };
        let namespace = metadata_text(&value, "namespace", &place)?;
        let uid = metadata_text(&value, "uid", &place)?;
        let key = Key { namespace, name, uid, file: place.file.to_string(), line: place.line };
        self.store.push(gvk, &key, &value)
    }
}

fn gvk_of(object: &Value) -> Gvk {
    let text = |member| object[member].as_str().unwrap_or_default();
    let (group, version) = text("apiVersion").split_once('/').unwrap_or(("", text("apiVersion")));
    Gvk { group: group.to_owned(), version: version.to_owned(), kind: text("kind").to_owned() }
}

/// Adds what an API server would have added.
fn complete(object: &mut Value, key: Key, kind: &GroupKind) {
    let uid = key.uid.unwrap_or_else(|| {
        let own_kind = object["kind"].as_str().unwrap_or_default();
        let namespace = key.namespace.as_deref().unwrap_or_default();
        stable_uid(&kind.group, own_kind, namespace, &key.name)
    });
    let Some(metadata) = object["metadata"].as_object_mut() else { return };
    metadata.insert("uid".to_owned(), uid.into());
    match key.namespace {
        Some(namespace) => metadata.insert("namespace".to_owned(), namespace.into()),
        None => metadata.remove("namespace"),
    };
    if kind.is_namespace() {
        let labels = labels_of_namespace(&key.name, metadata.get("labels"));
        metadata.insert("labels".to_owned(), labels);
    }
}

fn namespace_object(name: &str, metadata: &Value) -> Value {
    let labels = labels_of_namespace(name, metadata.get("labels"));
    let annotations = metadata["annotations"].as_object().cloned().unwrap_or_default();
    json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
    })
}

fn labels_of_namespace(name: &str, own: Option<&Value>) -> Value {
    let mut labels = own.and_then(Value::as_object).cloned().unwrap_or_default();
    labels.insert(NAME_LABEL.to_owned(), name.into());
    labels.into()
}

fn metadata_text(
    object: &Value,
    member: &'static str,
    place: &Place,
) -> Result<Option<String>, FileError> {
    match &object["metadata"][member] {
        value @ (Value::Null | Value::String(_)) => Ok(text_of(value).map(str::to_owned)),
        _ => Err(Problem::NotAString(member).at(place.clone())),
    }
}

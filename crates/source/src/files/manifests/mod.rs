//! Files in place of a cluster: their objects as an API server would hold them.

mod duplicates;
mod reading;
mod scopes;
mod store;

use std::collections::{BTreeMap, HashSet};

use kollect_api::Gvk;
use kollect_extract::Fields;
use serde_json::{Value, json};

use super::spool;
use super::warnings::Warnings;
use super::{FileError, Input, Unread, with_paths};
use crate::moved::in_present_group;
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
    unread: Vec<Unread>,
    may_read_more_later: bool,
}

impl Manifests {
    /// Reads `inputs` and keeps the objects of the `wanted` kinds, which may be patterns, in any
    /// version, reduced to `fields`. Namespaced objects without a namespace are put in
    /// `default_namespace`.
    ///
    /// What cannot be read in a folder is [`unread`](Self::unread), and no error unless it is all.
    pub fn read(
        inputs: &[Input],
        wanted: &[Gvk],
        fields: &Fields,
        default_namespace: &str,
    ) -> Result<Self, FileError> {
        Self::read_after(None, inputs, wanted, fields, default_namespace)
    }

    /// Like [`read`](Self::read). While anything is unread, it also keeps the objects and
    /// Namespaces of an `earlier` reading that it lacks, as they may be in there.
    pub fn read_after(
        earlier: Option<&mut Self>,
        inputs: &[Input],
        wanted: &[Gvk],
        fields: &Fields,
        default_namespace: &str,
    ) -> Result<Self, FileError> {
        let identity =
            ["apiVersion", "kind", "metadata.name", "metadata.namespace", "metadata.uid"];
        let mut manifests = Self::wanting(wanted);
        manifests.add_inputs(inputs, &with_paths(fields.clone(), &identity))?;
        let earlier = earlier.filter(|_| !manifests.unread.is_empty());
        if let Some(earlier) = &earlier {
            manifests.keep_scopes_and_namespaces(earlier);
        }
        for name in manifests.scopes.mentioned_namespaces(default_namespace) {
            manifests.namespaces.entry(name.to_owned()).or_insert_with(|| {
                manifests.undefined_namespaces.insert(name.to_owned());
                namespace_object(name, &Value::Null)
            });
        }
        manifests.place_objects(default_namespace);
        let mut warnings = Warnings::default();
        for kind in manifests.store.kinds.values_mut() {
            duplicates::supersede_repeats(kind, &mut manifests.store.spool, &mut warnings)?;
        }
        duplicates::refuse_shared_uids(&mut manifests.store)?;
        manifests.warnings.extend(warnings.into_lines());
        if let Some(earlier) = earlier {
            duplicates::add_missing(&mut manifests.store, &mut earlier.store)?;
            manifests.place_objects(default_namespace);
        }
        Ok(manifests)
    }

    /// What may hold objects that are missing here.
    pub fn unread(&self) -> &[Unread] {
        &self.unread
    }

    /// Whether something is unread for a cause that can pass with no change to the files.
    pub fn may_read_more_later(&self) -> bool {
        self.may_read_more_later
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
        if !self.wants(&in_present_group(gvk)) {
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
            wanted: wanted.iter().map(in_present_group).collect(),
            store: Store::new(),
            scopes: Scopes::default(),
            namespaces: BTreeMap::new(),
            undefined_namespaces: HashSet::new(),
            warnings: Vec::new(),
            unread: Vec::new(),
            may_read_more_later: false,
        }
    }

    fn wants(&self, gvk: &Gvk) -> bool {
        self.wanted.iter().any(|wanted| wanted.matches_kind(&gvk.group, &gvk.kind))
    }

    fn place_objects(&mut self, default_namespace: &str) {
        for (name, kind) in &mut self.store.kinds {
            let is_namespaced = self.scopes.is_namespaced(name);
            kind.default_namespace = is_namespaced.then(|| default_namespace.to_owned());
        }
    }

    fn keep_scopes_and_namespaces(&mut self, earlier: &Self) {
        for kind in earlier.store.kinds.keys() {
            self.scopes.assume(kind, earlier.scopes.is_namespaced(kind));
        }
        for (name, namespace) in &earlier.namespaces {
            self.namespaces.entry(name.clone()).or_insert_with(|| {
                self.undefined_namespaces.extend(earlier.undefined_namespaces.get(name).cloned());
                namespace.clone()
            });
        }
    }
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

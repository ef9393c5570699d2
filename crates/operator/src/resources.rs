//! The cluster's Kollect resources as last seen, and the engine's configuration made from them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kollect_api::{Kind, ObjectMeta};
use kollect_engine::{Config, Findings, Key, Namespace, SecretState, Settings, TARGET_GRACE};
use kollect_source::cluster::MirrorEvent;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::inputs::Input;

/// Names a resource.
pub(crate) type Id = (Kind, Key);

pub(crate) struct Resource {
    pub metadata: ObjectMeta,
    pub owners: Vec<Value>,
    pub status: Arc<Value>,
    /// The resource version that this operator's last write gave it.
    pub written_version: String,
    pub findings: Findings,
    pub rule_count: usize,
}

pub(crate) struct Resources {
    pub all: BTreeMap<Id, Resource>,
    pub config: Config,
    /// Whether `config` has changed since this was last reset.
    pub changed: bool,
    /// Deleted targets, and when their rows are to go.
    departed: BTreeMap<Key, Instant>,
}

impl Resources {
    pub fn new(settings: Settings) -> Self {
        Self {
            all: BTreeMap::new(),
            config: Config::new(settings),
            changed: true,
            departed: BTreeMap::new(),
        }
    }

    pub fn apply(&mut self, input: Input, event: MirrorEvent) {
        match input {
            Input::Resources(kind, namespace) => self.apply_resources(kind, &namespace, event),
            Input::Namespace(name) => self.apply_namespace(&name, event),
            Input::Namespaces => self.changed |= event.apply_to(&mut self.config.namespaces),
            Input::Secret(key) => self.apply_secret(key, event),
            Input::ServiceCidrs => {}
        }
    }

    /// Lets go of the deleted targets whose grace has passed.
    pub fn expire_targets(&mut self) {
        let now = Instant::now();
        for (key, _) in self.departed.extract_if(.., |_, until| *until <= now) {
            self.config.remove(key.target_kind(), &key);
            self.changed = true;
        }
    }

    /// Forgets the Secrets that no sink names any more, and gives those that are to be watched.
    pub fn want_secrets(&mut self) -> BTreeSet<Key> {
        let mut wanted = self.config.wanted_secrets();
        self.config.secrets.retain(|key, _| wanted.contains(key));
        let watched = self.config.settings().watched_namespaces().to_vec();
        let is_outside = |key: &Key| !watched.is_empty() && !watched.contains(&key.namespace);
        for key in wanted.extract_if(.., is_outside) {
            let cause = "is outside the operator's --watch-namespaces; put it beside the sink";
            self.config.secrets.insert(key, SecretState::Unavailable(cause.to_owned()));
        }
        wanted
    }

    fn apply_namespace(&mut self, name: &str, event: MirrorEvent) {
        let MirrorEvent::Listed(found) = event else { return };
        let found = found.first().map(Namespace::of);
        if self.config.namespaces.get(name) != found.as_ref().map(|(_, namespace)| namespace) {
            let namespaces = Arc::make_mut(&mut self.config.namespaces);
            namespaces.remove(name);
            namespaces.extend(found);
            self.changed = true;
        }
    }

    fn apply_resources(&mut self, kind: Kind, within: &str, event: MirrorEvent) {
        match event {
            MirrorEvent::Listed(objects) => {
                let listed: BTreeMap<Key, Value> =
                    objects.into_iter().map(|object| (Key::of(&object), object)).collect();
                let is_gone = |(of_kind, key): &&Id| {
                    *of_kind == kind
                        && (within.is_empty() || key.namespace == within)
                        && !listed.contains_key(key)
                };
                for id in self.all.keys().filter(is_gone).cloned().collect::<Vec<Id>>() {
                    self.delete(&id);
                }
                listed.into_values().for_each(|object| self.put(kind, object));
            }
            MirrorEvent::Changed(object) => self.put(kind, object),
            MirrorEvent::Deleted(object) => self.delete(&(kind, Key::of(&object))),
            MirrorEvent::Failed(_) => {}
        }
    }

    fn put(&mut self, kind: Kind, mut object: Value) {
        let id = (kind, Key::of(&object));
        let metadata = ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default();
        let status =
            object.as_object_mut().and_then(|members| members.remove("status")).unwrap_or_default();
        let status = Arc::new(status);
        let owners = object["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
        if let Some(known) = self.all.get_mut(&id) {
            known.metadata.resource_version.clone_from(&metadata.resource_version);
            if known.metadata == metadata {
                known.owners = owners;
                if known.written_version != metadata.resource_version {
                    known.status = status;
                }
                return;
            }
        }
        let deleting = metadata.deletion_timestamp.is_some();
        // Without its finalizer an inventory could vanish before its data is retracted.
        let unguarded = kind.is_inventory()
            && !metadata.finalizers.iter().any(|name| kind.finalizer() == Some(name));
        let findings = if unguarded || deleting && kind.is_target() {
            self.withdraw(&id);
            Findings::default()
        } else {
            if kind.is_target() {
                self.departed.remove(&id.1);
            }
            self.changed = true;
            self.config.insert(kind, &object)
        };
        let rule_count = object["spec"]["resourceRules"].as_array().map_or(0, Vec::len);
        let written_version = String::new();
        self.all.insert(
            id,
            Resource { metadata, owners, status, written_version, findings, rule_count },
        );
    }

    fn delete(&mut self, id: &Id) {
        if self.all.remove(id).is_some() {
            self.withdraw(id);
        }
    }

    fn withdraw(&mut self, (kind, key): &Id) {
        self.changed = true;
        if kind.is_target() {
            self.config.retire_target(key);
            self.departed.entry(key.clone()).or_insert_with(|| Instant::now() + TARGET_GRACE);
        } else {
            self.config.remove(*kind, key);
        }
    }

    fn apply_secret(&mut self, key: Key, event: MirrorEvent) {
        let missing = || {
            SecretState::Unavailable(
                "does not exist; create it, or correct the reference".to_owned(),
            )
        };
        let state = match event {
            MirrorEvent::Listed(objects) => objects.first().map_or_else(missing, SecretState::of),
            MirrorEvent::Changed(object) => SecretState::of(&object),
            MirrorEvent::Deleted(_) => missing(),
            // A Secret that was read stays in use: the API server's outage is not the sink's.
            MirrorEvent::Failed(error)
                if error.is(403) && !self.config.secrets.contains_key(&key) =>
            {
                SecretState::Unavailable(
                    "may not be read by the operator; grant it list and watch on it".to_owned(),
                )
            }
            MirrorEvent::Failed(_) => return,
        };
        self.changed |= self.config.secrets.insert(key, state.clone()) != Some(state);
    }
}

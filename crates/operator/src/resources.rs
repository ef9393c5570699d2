//! The cluster's Kollect resources as last seen, and the engine's configuration made from them.

use std::collections::BTreeMap;

use kollect_api::{Kind, ObjectMeta, keys};
use kollect_engine::{Config, Findings, Key, SecretState, Settings, TARGET_GRACE};
use kollect_source::cluster::MirrorEvent;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::inputs::Input;

/// Names a resource.
pub(crate) type Id = (Kind, Key);

pub(crate) struct Resource {
    pub metadata: ObjectMeta,
    pub status: Value,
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
            Input::Resources(kind) => self.apply_resources(kind, event),
            Input::Namespaces => self.changed |= event.apply_to(&mut self.config.namespaces),
            Input::Secret(key) => self.apply_secret(key, event),
        }
    }

    /// Lets go of the deleted targets whose grace has passed.
    pub fn expire_targets(&mut self) {
        let now = Instant::now();
        for (key, _) in self.departed.extract_if(.., |_, until| *until <= now) {
            self.config.remove(Kind::Target, &key);
            self.changed = true;
        }
    }

    fn apply_resources(&mut self, kind: Kind, event: MirrorEvent) {
        match event {
            MirrorEvent::Listed(objects) => {
                let listed: BTreeMap<Key, Value> =
                    objects.into_iter().map(|object| (Key::of(&object), object)).collect();
                let is_gone = |id: &&Id| id.0 == kind && !listed.contains_key(&id.1);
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
        if let Some(known) = self.all.get_mut(&id) {
            known.metadata.resource_version.clone_from(&metadata.resource_version);
            if known.metadata == metadata {
                known.status = status;
                return;
            }
        }
        let deleting = metadata.deletion_timestamp.is_some();
        // Without its finalizer an inventory could vanish before its data is retracted.
        let unguarded = kind == Kind::Inventory
            && !metadata.finalizers.iter().any(|name| name == keys::INVENTORY_FINALIZER);
        let findings = if unguarded || deleting && kind == Kind::Target {
            self.withdraw(&id);
            Findings::default()
        } else {
            if kind == Kind::Target {
                self.departed.remove(&id.1);
            }
            self.changed = true;
            self.config.insert(kind, &object)
        };
        let rule_count = object["spec"]["resourceRules"].as_array().map_or(0, Vec::len);
        self.all.insert(id, Resource { metadata, status, findings, rule_count });
    }

    fn delete(&mut self, id: &Id) {
        if self.all.remove(id).is_some() {
            self.withdraw(id);
        }
    }

    fn withdraw(&mut self, (kind, key): &Id) {
        self.changed = true;
        if *kind == Kind::Target {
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

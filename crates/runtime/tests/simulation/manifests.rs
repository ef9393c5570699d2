//! The configuration as its author means it, and as the manifests that the engine reads.

use std::collections::BTreeMap;

use fastrand::Rng;
use kollect_api::Kind;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::cluster::{NAMESPACES, ObjectKind};

pub const HOME: &str = "home";
pub const PROFILES: [&str; 2] = ["p", "q"];
pub const TARGETS: [&str; 3] = ["t", "u", "v"];
pub const INVENTORIES: [&str; 2] = ["i", "j"];
pub const SINKS: [SinkKind; 3] = [SinkKind::Table, SinkKind::Tree, SinkKind::Hook];

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn one_in(random: &mut Rng, odds: u8) -> bool {
    random.u8(..odds) == 0
}

/// Mostly none, which in a manifest means all.
fn few<T: Copy>(random: &mut Rng, choices: &[T]) -> Vec<T> {
    let any = one_in(random, 3);
    choices.iter().copied().filter(|_| any && random.bool()).collect()
}

/// Takes some fields over from an earlier version. An edit of everything would make the engine
/// start from scratch, which is the easy case.
macro_rules! keep_some {
    ($random:ident, $edited:ident, $earlier:ident: $($field:ident),*) => {
        if let Some(earlier) = $earlier {
            $(if !one_in($random, 3) { $edited.$field.clone_from(&earlier.$field) })*
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expression {
    First,
    Second,
    NamespaceLabel,
    FailsForAll,
    DoesNotCompile,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub kind: ObjectKind,
    pub expression: Expression,
}

impl Profile {
    pub fn random(random: &mut Rng, earlier: Option<&Self>) -> Self {
        let kind = match random.u8(..12) {
            0 => ObjectKind::Mistyped,
            1 => ObjectKind::Node,
            2 | 3 => ObjectKind::Service,
            _ => ObjectKind::Pod,
        };
        let expression = match random.u8(..20) {
            0 => Expression::DoesNotCompile,
            1 => Expression::FailsForAll,
            2 | 3 => Expression::NamespaceLabel,
            4..9 => Expression::Second,
            _ => Expression::First,
        };
        let mut profile = Self { kind, expression };
        keep_some!(random, profile, earlier: kind);
        profile
    }

    fn spec(&self) -> Value {
        let path = match self.expression {
            Expression::First => "$.spec.first",
            Expression::Second => "$.spec.second",
            Expression::NamespaceLabel => "cel:namespaceObject.metadata.labels.env",
            Expression::FailsForAll => "cel:object.spec.frist",
            Expression::DoesNotCompile => "$.spec[",
        };
        json!({"targetGVK": self.kind.gvk(), "attributes": [{"name": "value", "path": path}]})
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub profile: &'static str,
    /// The kinds of its `resourceRules`, in place of the profile's.
    pub rules: &'static [ObjectKind],
    pub included: Vec<&'static str>,
    pub only_prod: bool,
    pub only_web: bool,
    pub suspended: bool,
    pub invalid: bool,
}

impl Target {
    pub fn random(random: &mut Rng, earlier: Option<&Self>) -> Self {
        let mut target = Self {
            profile: pick(random, &PROFILES),
            rules: if one_in(random, 6) { &ObjectKind::REAL[random.usize(..2)..] } else { &[] },
            included: few(random, &NAMESPACES),
            only_prod: one_in(random, 4),
            only_web: one_in(random, 3),
            suspended: one_in(random, 10),
            invalid: one_in(random, 16),
        };
        keep_some!(random, target, earlier: rules, included, only_prod, only_web);
        target
    }

    fn spec(&self, profile: Value) -> Value {
        let mut spec = json!({
            "profileRef": profile,
            "includedNamespaces": self.included,
            "namespaceSelector": namespace_selector(self.only_prod),
            "suspend": self.suspended,
        });
        let labels = if self.only_web { json!({"tier": "web"}) } else { json!({}) };
        if self.rules.is_empty() {
            spec["labelSelector"] = json!({"matchLabels": labels});
        } else {
            let rule = |kind: &ObjectKind| json!({"gvk": kind.gvk(), "matchLabels": labels});
            spec["resourceRules"] = self.rules.iter().map(rule).collect();
        }
        if self.invalid {
            spec["namespaceSelector"] = json!({"matchLabels": {"not a key": "prod"}});
        }
        spec
    }
}

fn namespace_selector(only_prod: bool) -> Value {
    if only_prod {
        json!({"matchLabels": {"env": "prod"}})
    } else {
        json!({"matchExpressions": [{"key": "env", "operator": "Exists"}]})
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SinkKind {
    Table,
    Tree,
    /// It cannot be read back.
    Hook,
}

impl SinkKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Tree => "tree",
            Self::Hook => "hook",
        }
    }

    pub fn kind(self) -> Kind {
        if self == Self::Table { Kind::DatabaseSink } else { Kind::SnapshotSink }
    }

    fn spec(self, window: &str) -> Value {
        let mut spec = match self {
            Self::Table => json!({"type": "sqlite", "sqlite": {"path": "db"}}),
            Self::Tree => json!({"type": "git", "endpoint": "https://example.com/tree.git"}),
            Self::Hook => json!({"type": "http", "endpoint": "https://example.com/hook"}),
        };
        spec["batchWindow"] = window.into();
        spec
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inventory {
    pub uid: u32,
    pub generation: u32,
    pub requests: u32,
    pub deleting: bool,
    pub spec: InventorySpec,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InventorySpec {
    pub targets: Vec<&'static str>,
    pub sinks: Vec<SinkKind>,
    pub interval: &'static str,
    pub suspended: bool,
    pub retain: bool,
    /// This and the following are for a cluster inventory only.
    pub only_prod: bool,
    pub dedupe: bool,
    pub profile: Option<&'static str>,
}

impl InventorySpec {
    pub fn random(random: &mut Rng, cluster_kinds: bool, earlier: Option<&Self>) -> Self {
        let mut spec = Self {
            targets: few(random, &TARGETS),
            sinks: SINKS.into_iter().filter(|_| !one_in(random, 4)).collect(),
            interval: match random.u8(..32) {
                // Each check takes time, so the short ones are rare.
                0 => "2s",
                1..4 => "10s",
                4..10 => "50s",
                10..22 => "2m",
                _ => "0s",
            },
            suspended: one_in(random, 12),
            retain: one_in(random, 4),
            only_prod: cluster_kinds && one_in(random, 3),
            dedupe: cluster_kinds && one_in(random, 4),
            profile: (cluster_kinds && random.bool()).then(|| pick(random, &PROFILES)),
        };
        keep_some!(random, spec, earlier: targets, sinks, only_prod, dedupe, profile);
        spec
    }

    fn json(&self, cluster_kinds: bool) -> Value {
        let refs = |kind: Kind| -> Value {
            self.sinks.iter().filter(|sink| sink.kind() == kind).map(|sink| sink.name()).collect()
        };
        let mut spec = json!({
            "targetRefs": self.targets,
            "databaseSinkRefs": refs(Kind::DatabaseSink),
            "snapshotSinkRefs": refs(Kind::SnapshotSink),
            "exportMinInterval": self.interval,
            "suspend": self.suspended,
            "deletionPolicy": if self.retain { "Retain" } else { "Delete" },
        });
        if cluster_kinds {
            spec["sinkNamespace"] = HOME.into();
            spec["namespaceSelector"] = namespace_selector(self.only_prod);
            spec["dedupe"] = if self.dedupe { "byResourceUID" } else { "keepAll" }.into();
        }
        if let Some(profile) = self.profile {
            spec["profileRef"] = json!({"name": profile, "namespace": HOME});
        }
        spec
    }
}

/// Names a resource.
#[derive(Clone, Copy, Debug)]
pub enum Resource {
    Profile(&'static str),
    Target(&'static str),
    Inventory(&'static str),
    Sink(SinkKind),
    Scope,
}

#[derive(Clone, Default, PartialEq)]
pub struct Manifests {
    /// Whether targets, inventories and the scope are of the cluster kinds.
    pub cluster_kinds: bool,
    pub profiles: BTreeMap<&'static str, Profile>,
    pub targets: BTreeMap<&'static str, Target>,
    /// When each target was last deleted.
    pub departures: BTreeMap<&'static str, Instant>,
    pub inventories: BTreeMap<&'static str, Inventory>,
    /// Each with its batch window.
    pub sinks: BTreeMap<SinkKind, &'static str>,
    /// The namespace that the scope denies.
    pub denied: Option<&'static str>,
}

impl Manifests {
    /// Its kind, namespace and name.
    pub fn identify(&self, resource: Resource) -> (Kind, &'static str, &'static str) {
        let either = |cluster, namespaced, name| match self.cluster_kinds {
            true => (cluster, "", name),
            false => (namespaced, HOME, name),
        };
        match resource {
            Resource::Profile(name) => (Kind::Profile, HOME, name),
            Resource::Sink(sink) => (sink.kind(), HOME, sink.name()),
            Resource::Target(name) => either(Kind::ClusterTarget, Kind::Target, name),
            Resource::Inventory(name) => either(Kind::ClusterInventory, Kind::Inventory, name),
            Resource::Scope => either(Kind::ClusterScope, Kind::Scope, "scope"),
        }
    }

    /// Its manifest and whether that is meant to be valid, or `None` if it does not exist.
    pub fn manifest(&self, resource: Resource) -> Option<(Value, bool)> {
        let (_, namespace, name) = self.identify(resource);
        let mut metadata = json!({"namespace": namespace, "name": name});
        let (spec, valid) = match resource {
            Resource::Profile(_) => {
                let profile = self.profiles.get(name)?;
                (profile.spec(), profile.expression != Expression::DoesNotCompile)
            }
            Resource::Target(_) => {
                let target = self.targets.get(name)?;
                let profile = match self.cluster_kinds {
                    true => json!({"name": target.profile, "namespace": HOME}),
                    false => target.profile.into(),
                };
                (target.spec(profile), !target.invalid)
            }
            Resource::Inventory(_) => {
                let inventory = self.inventories.get(name)?;
                metadata["uid"] = inventory.uid.to_string().into();
                metadata["generation"] = inventory.generation.into();
                metadata["annotations"] =
                    json!({"kollect.dev/requestedAt": inventory.requests.to_string()});
                if inventory.deleting {
                    metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
                }
                (inventory.spec.json(self.cluster_kinds), true)
            }
            Resource::Sink(sink) => (sink.spec(self.sinks.get(&sink)?), true),
            Resource::Scope => (json!({"deniedNamespaces": [self.denied?]}), true),
        };
        Some((json!({"metadata": metadata, "spec": spec}), valid))
    }
}

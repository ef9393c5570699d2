//! The cluster as it really is, with every version that its objects ever had.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

pub const NAMESPACES: [&str; 3] = ["a", "b", "c"];
pub const MAX_ROW_BYTES: usize = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObjectKind {
    Pod,
    Service,
    Node,
    /// No server has it.
    Mistyped,
}

impl ObjectKind {
    pub const REAL: [Self; 3] = [Self::Pod, Self::Service, Self::Node];

    pub fn named(name: &str) -> Self {
        Self::REAL.into_iter().find(|kind| kind.name() == name).unwrap_or(Self::Mistyped)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pod => "Pod",
            Self::Service => "Service",
            Self::Node => "Node",
            Self::Mistyped => "Pdo",
        }
    }

    pub fn gvk(self) -> Value {
        json!({"version": "v1", "kind": self.name()})
    }
}

/// One version of an object.
#[derive(Clone, Copy, Debug)]
pub struct State {
    pub tier: &'static str,
    /// `None` stands for a text that is too long for a row.
    pub first: Option<u8>,
    pub second: u8,
}

impl State {
    pub fn random(random: &mut Rng) -> Self {
        Self {
            tier: if random.u8(..3) > 0 { "web" } else { "db" },
            first: (random.u8(..6) > 0).then(|| random.u8(..3)),
            second: random.u8(10..13),
        }
    }
}

/// Its UID is its place in [`Cluster::objects`].
pub struct Object {
    pub kind: ObjectKind,
    /// Empty for a Node.
    pub namespace: &'static str,
    pub name: &'static str,
    /// The resource version of each change. `None` is the deletion.
    history: Vec<(usize, Option<State>)>,
}

impl Object {
    pub fn at(&self, version: usize) -> Option<State> {
        self.history.iter().rfind(|(since, _)| *since <= version)?.1
    }

    pub fn now(&self) -> Option<State> {
        self.at(usize::MAX)
    }

    /// What it was at this version, and has been since. The time before it was made is not among
    /// them: not having heard of an object is no evidence that it is gone.
    pub fn states_since(&self, version: usize) -> impl Iterator<Item = Option<State>> {
        let first = self.history.iter().rposition(|(since, _)| *since <= version);
        self.history[first.unwrap_or(0)..].iter().map(|(_, state)| *state)
    }

    /// What it was at each version from `first` to `last`, also if that was before it was made.
    pub fn states_between(&self, first: usize, last: usize) -> impl Iterator<Item = Option<State>> {
        let later = self.history.iter().filter(move |(since, _)| first < *since && *since <= last);
        later.rev().map(|(_, state)| *state).chain([self.at(first)])
    }

    pub fn json(&self, uid: usize, state: State) -> Value {
        let first = state.first.map_or_else(|| "x".repeat(MAX_ROW_BYTES).into(), Value::from);
        json!({
            "kind": self.kind.name(),
            "metadata": {
                "namespace": self.namespace,
                "name": self.name,
                "uid": uid.to_string(),
                "labels": {"tier": state.tier},
            },
            "spec": {"first": first, "second": state.second},
        })
    }
}

pub type Namespaces = BTreeMap<&'static str, NamespaceState>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NamespaceState {
    pub env: &'static str,
    pub opted_out: bool,
}

impl NamespaceState {
    pub fn random(random: &mut Rng) -> Self {
        Self {
            env: if random.u8(..3) > 0 { "prod" } else { "dev" },
            opted_out: random.u8(..6) == 0,
        }
    }

    pub fn json(&self, name: &str) -> Value {
        let watch = if self.opted_out { "disabled" } else { "" };
        json!({"metadata": {"name": name, "labels": {"env": self.env, "kollect.dev/watch": watch}}})
    }
}

/// Why a request fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Unreachable,
    /// No request is answered and none fails. Objects change all the same, through another server.
    Frozen,
    NotServed(ObjectKind),
    /// In one namespace, and so across all of them. The empty name forbids only the latter.
    Forbidden(ObjectKind, &'static str),
}

#[derive(Default)]
pub struct Cluster {
    pub objects: Vec<Object>,
    /// The object that changed at each resource version, from 1.
    pub events: Vec<usize>,
    pub namespaces: Namespaces,
    pub obstacles: BTreeSet<Obstacle>,
}

impl Cluster {
    pub fn version(&self) -> usize {
        self.events.len()
    }

    pub fn living(&self) -> impl Iterator<Item = (usize, &Object)> {
        self.objects.iter().enumerate().filter(|(_, object)| object.now().is_some())
    }

    /// Gives the UID. An object of the same name is deleted first.
    pub fn create(
        &mut self,
        (kind, namespace, name): (ObjectKind, &'static str, &'static str),
        state: State,
    ) -> usize {
        self.delete_where(|it| (it.kind, it.namespace, it.name) == (kind, namespace, name));
        let uid = self.objects.len();
        self.objects.push(Object { kind, namespace, name, history: Vec::new() });
        self.set(uid, Some(state));
        uid
    }

    pub fn set(&mut self, uid: usize, state: Option<State>) {
        self.events.push(uid);
        self.objects[uid].history.push((self.events.len(), state));
    }

    pub fn delete_where(&mut self, doomed: impl Fn(&Object) -> bool) {
        let doomed = self.living().filter(|(_, object)| doomed(object));
        for uid in Vec::from_iter(doomed.map(|(uid, _)| uid)) {
            self.set(uid, None);
        }
    }

    pub fn is_frozen(&self) -> bool {
        self.obstacles.contains(&Obstacle::Frozen)
    }

    pub fn discover(&self, kind: ObjectKind) -> Result<(), Obstacle> {
        if self.obstacles.contains(&Obstacle::Unreachable) {
            Err(Obstacle::Unreachable)
        } else if kind == ObjectKind::Mistyped
            || self.obstacles.contains(&Obstacle::NotServed(kind))
        {
            Err(Obstacle::NotServed(kind))
        } else {
            Ok(())
        }
    }

    /// The answer to a request in one namespace, or with `None` in all.
    pub fn admit(&self, kind: ObjectKind, namespace: Option<&str>) -> Result<(), Obstacle> {
        self.discover(kind)?;
        let forbids = |obstacle: &&Obstacle| {
            matches!(obstacle, Obstacle::Forbidden(of, place)
                if *of == kind && namespace.is_none_or(|namespace| namespace == *place))
        };
        self.obstacles.iter().find(forbids).map_or(Ok(()), |obstacle| Err(*obstacle))
    }
}

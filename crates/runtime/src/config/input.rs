//! The lists and objects of a cluster that configuration is made from.
//!
//! The operator follows each [`Input`], and the command line reads it once. Both get the same
//! events, and apply them in the same way.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kollect_api::{GROUP, Kind, VERSION};
use kollect_engine::{Config, Key, Namespace, SecretState, Settings};
use kollect_extract::Fields;
use kollect_source::cluster::{
    ApiError, Cluster, MirrorEvent, Query, list_objects, metadata_fields, mirror,
};

const POLL_INTERVAL: Duration = Duration::from_secs(5);

/// One list or object that configuration is read from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    /// The resources of a kind in one namespace, or with the empty name in all.
    Resources(Kind, String),
    /// All Namespaces.
    Namespaces,
    /// One Namespace. A Role can grant `get` on its own, but no list or watch.
    Namespace(String),
    /// One Secret. Each is read by name, so that no other ever is.
    Secret(Key),
}

/// The resources of a kind in one namespace, or with the empty name in all.
pub fn resource_query(kind: Kind, namespace: &str) -> Query {
    let query = Query::new(GROUP, VERSION, kind.plural());
    if namespace.is_empty() { query } else { query.in_namespace(namespace) }
}

impl Input {
    /// The lists of these kinds that an operator with these settings reads.
    pub fn resources(kinds: &[Kind], settings: &Settings) -> Vec<Self> {
        let everywhere = [String::new()];
        let places = |kind: Kind| match (kind.is_namespaced(), settings.watched_namespaces()) {
            (false, _) if settings.tenant_mode => &[][..],
            (false, _) | (true, []) => &everywhere,
            (true, named) => named,
        };
        let lists =
            |&kind: &Kind| places(kind).iter().map(move |it| Self::Resources(kind, it.clone()));
        kinds.iter().flat_map(lists).collect()
    }

    /// The Namespaces that an operator with these settings reads.
    pub fn namespaces(settings: &Settings) -> Vec<Self> {
        match settings.tenant_mode {
            true => settings.watched_namespaces().iter().cloned().map(Self::Namespace).collect(),
            false => vec![Self::Namespaces],
        }
    }

    /// The Secrets that sinks name and that may be read. `config` forgets or refuses all others.
    pub fn secrets(config: &mut Config) -> BTreeSet<Self> {
        let mut wanted = config.wanted_secrets();
        config.secrets.retain(|key, _| wanted.contains(key));
        let watched = config.settings().watched_namespaces().to_vec();
        let is_outside = |key: &Key| !watched.is_empty() && !watched.contains(&key.namespace);
        for key in wanted.extract_if(.., is_outside) {
            let cause = "is outside the operator's --watch-namespaces; put it beside the sink";
            config.secrets.insert(key, SecretState::Unavailable(cause.to_owned()));
        }
        wanted.into_iter().map(Self::Secret).collect()
    }

    /// Reads it once, as a `Listed` or a `Failed` event. An object that is absent is an empty list.
    pub async fn read(&self, cluster: &Cluster) -> MirrorEvent {
        let (query, fields) = self.query();
        let outcome = match self {
            Self::Resources(..) | Self::Namespaces => list_objects(cluster, &query, &fields).await,
            Self::Namespace(name) | Self::Secret(Key { name, .. }) => {
                cluster.find(&query.object_path(name)).await.map(Vec::from_iter)
            }
        };
        outcome.map_or_else(MirrorEvent::Failed, MirrorEvent::Listed)
    }

    /// Reports it, and then every change to it, for ever.
    pub async fn follow(self, cluster: Cluster, report: impl Fn(MirrorEvent)) {
        let (query, fields) = self.query();
        match &self {
            Self::Resources(..) | Self::Namespaces => mirror(cluster, query, fields, report).await,
            Self::Secret(key) => mirror(cluster, query.named(&key.name), fields, report).await,
            Self::Namespace(_) => loop {
                report(self.read(&cluster).await);
                tokio::time::sleep(POLL_INTERVAL).await;
            },
        }
    }

    /// Applies an event about Namespaces or a Secret, and says whether `config` changed.
    pub fn apply(&self, event: MirrorEvent, config: &mut Config) -> bool {
        match (self, event) {
            (Self::Namespaces, event) => event.apply_to(&mut config.namespaces),
            (Self::Namespace(name), MirrorEvent::Listed(found)) => {
                let before = Arc::clone(&config.namespaces);
                let namespaces = Arc::make_mut(&mut config.namespaces);
                namespaces.remove(name.as_str());
                namespaces.extend(found.iter().map(Namespace::of));
                config.namespaces != before
            }
            (Self::Secret(key), event) => apply_to_secret(key, event, config),
            (Self::Resources(..) | Self::Namespace(_), _) => false,
        }
    }

    /// The error for a read that failed.
    pub fn unreadable(&self, cluster: &Cluster, error: &ApiError) -> anyhow::Error {
        anyhow::anyhow!("{}: {}", cluster.address(), error.problem(&self.to_string()))
    }

    fn query(&self) -> (Query, Fields) {
        let with = |sections: &[&str]| {
            let mut fields = metadata_fields();
            sections.iter().for_each(|section| fields.add(&[section]));
            fields
        };
        match self {
            Self::Resources(kind, namespace) => {
                (resource_query(*kind, namespace), with(&["spec", "status"]))
            }
            Self::Namespaces | Self::Namespace(_) => {
                (Query::new("", "v1", "namespaces"), Namespace::fields())
            }
            Self::Secret(key) => {
                (Query::new("", "v1", "secrets").in_namespace(&key.namespace), with(&["data"]))
            }
        }
    }
}

fn apply_to_secret(key: &Key, event: MirrorEvent, config: &mut Config) -> bool {
    let unavailable = |cause: &str| SecretState::Unavailable(cause.to_owned());
    let missing = || unavailable("does not exist; create it, or correct the reference");
    let state = match event {
        MirrorEvent::Listed(found) => found.first().map_or_else(missing, SecretState::of),
        MirrorEvent::Changed(secret) => SecretState::of(&secret),
        MirrorEvent::Deleted(_) => missing(),
        MirrorEvent::Failed(error) if error.is(403) && !config.secrets.contains_key(key) => {
            unavailable("may not be read by the operator; grant it list and watch on it")
        }
        // A Secret that was read stays in use: the API server's outage is not the sink's.
        MirrorEvent::Failed(_) => return false,
    };
    config.secrets.insert(key.clone(), state.clone()) != Some(state)
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resources(kind, namespace) if namespace.is_empty() => f.write_str(kind.plural()),
            Self::Resources(kind, namespace) => write!(f, "{} in {namespace}", kind.plural()),
            Self::Namespaces => f.write_str("namespaces"),
            Self::Namespace(name) => write!(f, "namespace {name}"),
            Self::Secret(key) => write!(f, "Secret {key}"),
        }
    }
}

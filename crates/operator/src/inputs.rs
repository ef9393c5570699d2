//! The watches that the operator's configuration comes from.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kollect_api::{GROUP, Kind, SharedCidrs, VERSION};
use kollect_engine::{Key, Namespace, Settings, Task};
use kollect_extract::Fields;
use kollect_source::cluster::{ApiError, Cluster, MirrorEvent, Query, metadata_fields, mirror};
use tokio::sync::mpsc;

use crate::service_cidrs;

const POLL_INTERVAL: Duration = Duration::from_secs(5);

/// One of the watches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Input {
    /// In one namespace, or with the empty name in all.
    Resources(Kind, String),
    Namespaces,
    /// A Role can grant `get` on its own namespace, but no list or watch.
    Namespace(String),
    /// Each Secret is watched by name, so that no other is ever read.
    Secret(Key),
    ServiceCidrs,
}

pub(crate) struct Inputs {
    cluster: Cluster,
    service_cidrs: SharedCidrs,
    sender: mpsc::UnboundedSender<(Input, MirrorEvent)>,
    watches: BTreeMap<Input, Task>,
    unlisted: BTreeSet<Input>,
    /// The last failure that was logged for each watch.
    failing: BTreeMap<Input, ApiError>,
}

pub(crate) fn query(kind: Kind, namespace: &str) -> Query {
    let query = Query::new(GROUP, VERSION, kind.plural());
    if namespace.is_empty() { query } else { query.in_namespace(namespace) }
}

impl Inputs {
    pub fn start(
        cluster: &Cluster,
        settings: &Settings,
    ) -> (Self, mpsc::UnboundedReceiver<(Input, MirrorEvent)>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut inputs = Self {
            cluster: cluster.clone(),
            service_cidrs: settings.limits.addresses.service_cidrs.clone(),
            sender,
            watches: BTreeMap::new(),
            unlisted: configuration(settings),
            failing: BTreeMap::new(),
        };
        for input in inputs.unlisted.clone() {
            inputs.watch(input);
        }
        (inputs, receiver)
    }

    /// Until everything has been listed, an absent resource means nothing.
    pub fn are_complete(&self) -> bool {
        self.unlisted.is_empty()
    }

    pub fn watch_secrets(&mut self, wanted: &BTreeSet<Key>) {
        let stays = |input: &Input| !matches!(input, Input::Secret(key) if !wanted.contains(key));
        self.watches.retain(|input, _| stays(input));
        self.failing.retain(|input, _| stays(input));
        for key in wanted {
            self.watch(Input::Secret(key.clone()));
        }
    }

    /// Keeps track of the watch's health, and logs each failure once.
    pub fn note(&mut self, input: &Input, event: &MirrorEvent) {
        let what = || match input {
            Input::Resources(kind, namespace) if namespace.is_empty() => kind.plural().to_owned(),
            Input::Resources(kind, namespace) => format!("{} in {namespace}", kind.plural()),
            Input::Namespace(name) => format!("namespace {name}"),
            Input::Namespaces => "namespaces".to_owned(),
            Input::Secret(key) => format!("Secret {key}"),
            Input::ServiceCidrs => "servicecidrs".to_owned(),
        };
        match event {
            MirrorEvent::Listed(_) => {
                self.unlisted.remove(input);
                if self.failing.remove(input).is_some() && self.failing.is_empty() {
                    tracing::info!("the configuration can be read again");
                }
            }
            MirrorEvent::Failed(error) => {
                // An outage fails every watch alike, and deserves one line.
                let is_news = !self.failing.values().any(|logged| logged == error);
                self.failing.insert(input.clone(), error.clone());
                if is_news && error.is(404) {
                    tracing::error!(
                        "the CRD of {} is missing; run `kollect crds | kubectl apply --server-side -f -`",
                        what()
                    );
                } else if is_news {
                    tracing::warn!(server = self.cluster.address(), "{}", error.problem(&what()));
                }
            }
            MirrorEvent::Changed(_) | MirrorEvent::Deleted(_) => {}
        }
    }

    fn watch(&mut self, input: Input) {
        if self.watches.contains_key(&input) {
            return;
        }
        let (sender, source) = (self.sender.clone(), input.clone());
        let forward = move |event| drop(sender.send((source.clone(), event)));
        let cluster = self.cluster.clone();
        let namespaces = Query::new("", "v1", "namespaces");
        let task = match &input {
            Input::Resources(kind, namespace) => {
                let query = query(*kind, namespace);
                Task::spawn(mirror(cluster, query, fields(&["spec", "status"]), forward))
            }
            Input::Namespaces => {
                Task::spawn(mirror(cluster, namespaces, Namespace::fields(), forward))
            }
            Input::Namespace(name) => {
                Task::spawn(poll(cluster, namespaces.object_path(name), forward))
            }
            Input::Secret(key) => {
                let secrets = Query::new("", "v1", "secrets");
                let query = secrets.in_namespace(&key.namespace).named(&key.name);
                Task::spawn(mirror(cluster, query, fields(&["data"]), forward))
            }
            Input::ServiceCidrs => {
                Task::spawn(service_cidrs::follow(cluster, self.service_cidrs.clone(), forward))
            }
        };
        self.watches.insert(input, task);
    }
}

/// What must have been read before anything is planned.
fn configuration(settings: &Settings) -> BTreeSet<Input> {
    let everywhere = [String::new()];
    let watched = settings.watched_namespaces();
    let mut inputs = BTreeSet::new();
    for kind in Kind::ALL {
        let places = match (kind.is_namespaced(), watched) {
            (false, _) if settings.tenant_mode => &[][..],
            (false, _) | (true, []) => &everywhere,
            (true, named) => named,
        };
        inputs.extend(places.iter().map(|namespace| Input::Resources(kind, namespace.clone())));
    }
    if settings.tenant_mode {
        inputs.extend(watched.iter().cloned().map(Input::Namespace));
    } else {
        inputs.extend([Input::Namespaces, Input::ServiceCidrs]);
    }
    inputs
}

async fn poll(cluster: Cluster, path: String, report: impl Fn(MirrorEvent)) {
    loop {
        report(match cluster.get(&path).await {
            Ok(object) => MirrorEvent::Listed(vec![object]),
            Err(error) if error.is(404) => MirrorEvent::Listed(Vec::new()),
            Err(error) => MirrorEvent::Failed(error),
        });
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn fields(sections: &[&str]) -> Fields {
    let mut fields = metadata_fields();
    for section in sections {
        fields.add(&[section]);
    }
    fields
}

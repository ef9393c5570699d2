//! The watches that the operator's configuration comes from.

use std::collections::{BTreeMap, BTreeSet};

use kollect_api::{GROUP, Kind};
use kollect_engine::{Key, Namespace, Task};
use kollect_extract::Fields;
use kollect_source::cluster::{ApiError, Cluster, MirrorEvent, Query, mirror};
use tokio::sync::mpsc;

/// One of the watches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Input {
    Resources(Kind),
    Namespaces,
    /// Each Secret is watched by name, so that no other is ever read.
    Secret(Key),
}

pub(crate) struct Inputs {
    cluster: Cluster,
    sender: mpsc::UnboundedSender<(Input, MirrorEvent)>,
    watches: BTreeMap<Input, Task>,
    unlisted: BTreeSet<Input>,
    /// The last failure that was logged for each watch.
    failing: BTreeMap<Input, ApiError>,
}

pub(crate) fn query(kind: Kind) -> Query {
    Query::new(GROUP, "v1alpha1", kind.plural())
}

impl Inputs {
    pub fn start(cluster: &Cluster) -> (Self, mpsc::UnboundedReceiver<(Input, MirrorEvent)>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let unlisted: BTreeSet<Input> =
            Kind::ALL.into_iter().map(Input::Resources).chain([Input::Namespaces]).collect();
        let mut inputs = Self {
            cluster: cluster.clone(),
            sender,
            watches: BTreeMap::new(),
            unlisted,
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
            Input::Resources(kind) => kind.plural().to_owned(),
            Input::Namespaces => "namespaces".to_owned(),
            Input::Secret(key) => format!("Secret {key}"),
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
        let (query, fields) = match &input {
            Input::Resources(kind) => (query(*kind), fields(&["spec", "status"])),
            Input::Namespaces => (Query::new("", "v1", "namespaces"), Namespace::fields()),
            Input::Secret(key) => (
                Query::new("", "v1", "secrets").in_namespace(&key.namespace).named(&key.name),
                fields(&["data"]),
            ),
        };
        let (sender, source) = (self.sender.clone(), input.clone());
        let forward = move |event| drop(sender.send((source.clone(), event)));
        self.watches
            .insert(input, Task::spawn(mirror(self.cluster.clone(), query, fields, forward)));
    }
}

fn fields(sections: &[&str]) -> Fields {
    let mut fields = kollect_engine::identity_fields();
    for field in ["generation", "labels", "annotations", "finalizers", "deletionTimestamp"] {
        fields.add(&["metadata", field]);
    }
    for section in sections {
        fields.add(&[section]);
    }
    fields
}

//! The watches that the operator's configuration comes from.

use std::collections::{BTreeMap, BTreeSet};

use kollect_api::Kind;
use kollect_engine::{Settings, Task};
use kollect_runtime::config::Input;
use kollect_source::cluster::{ApiError, Cluster, MirrorEvent};
use tokio::sync::mpsc;

use crate::service_cidrs;

/// One of the watches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Watched {
    Config(Input),
    ServiceCidrs,
}

pub(crate) type Events = mpsc::UnboundedReceiver<(Watched, MirrorEvent)>;

pub(crate) struct Inputs {
    cluster: Cluster,
    sender: mpsc::UnboundedSender<(Watched, MirrorEvent)>,
    watches: BTreeMap<Watched, Task>,
    unlisted: BTreeSet<Watched>,
    /// The last failure that was logged for each watch.
    failing: BTreeMap<Watched, ApiError>,
}

impl Inputs {
    /// Starts the watches that must have listed before anything is planned.
    pub fn start(cluster: &Cluster, settings: &Settings) -> (Self, Events) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut inputs = Self {
            cluster: cluster.clone(),
            sender,
            watches: BTreeMap::new(),
            unlisted: BTreeSet::new(),
            failing: BTreeMap::new(),
        };
        for input in [Input::resources(&Kind::ALL, settings), Input::namespaces(settings)].concat()
        {
            inputs.watch(input);
        }
        if !settings.tenant_mode {
            let cidrs = settings.limits.addresses.service_cidrs.clone();
            let report = inputs.forward(Watched::ServiceCidrs);
            let task = Task::spawn(service_cidrs::follow(cluster.clone(), cidrs, report));
            inputs.watches.insert(Watched::ServiceCidrs, task);
        }
        inputs.unlisted = inputs.watches.keys().cloned().collect();
        (inputs, receiver)
    }

    /// Whether everything has been listed. Until then, an absent resource means nothing.
    pub fn are_complete(&self) -> bool {
        self.unlisted.is_empty()
    }

    /// Watches these Secrets, and no others.
    pub fn watch_secrets(&mut self, wanted: BTreeSet<Input>) {
        let stays = |it: &Watched| !matches!(it, Watched::Config(secret @ Input::Secret(_)) if !wanted.contains(secret));
        self.watches.retain(|watched, _| stays(watched));
        self.failing.retain(|watched, _| stays(watched));
        wanted.into_iter().for_each(|secret| self.watch(secret));
    }

    /// Keeps track of the watch's health, and logs each failure once.
    pub fn note(&mut self, watched: &Watched, event: &MirrorEvent) {
        match event {
            MirrorEvent::Listed(_) => {
                self.unlisted.remove(watched);
                if self.failing.remove(watched).is_some() && self.failing.is_empty() {
                    tracing::info!("the configuration can be read again");
                }
            }
            MirrorEvent::Failed(error) => {
                let what = match watched {
                    Watched::Config(input) => input.to_string(),
                    Watched::ServiceCidrs => "servicecidrs".to_owned(),
                };
                // An outage fails every watch alike, and deserves one line.
                let is_news = !self.failing.values().any(|logged| logged == error);
                self.failing.insert(watched.clone(), error.clone());
                if is_news && error.is(404) {
                    tracing::error!(
                        "the CRD of {what} is missing; run `kollect crds | kubectl apply --server-side -f -`"
                    );
                } else if is_news {
                    tracing::warn!(server = self.cluster.address(), "{}", error.problem(&what));
                }
            }
            MirrorEvent::Changed(_) | MirrorEvent::Deleted(_) => {}
        }
    }

    fn watch(&mut self, input: Input) {
        let watched = Watched::Config(input.clone());
        if !self.watches.contains_key(&watched) {
            let following = input.follow(self.cluster.clone(), self.forward(watched.clone()));
            self.watches.insert(watched, Task::spawn(following));
        }
    }

    fn forward(&self, watched: Watched) -> impl Fn(MirrorEvent) + use<> {
        let sender = self.sender.clone();
        move |event| drop(sender.send((watched.clone(), event)))
    }
}

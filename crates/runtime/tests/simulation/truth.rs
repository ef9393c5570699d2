//! What the cluster and the configuration were at each time, and so what a row could rightly be.

use jiff::Timestamp;

use crate::clock;
use crate::cluster::{Cluster, Namespaces, State};
use crate::manifests::{Manifests, SinkKind};
use crate::model::{Model, RowKey, Verdict};
use crate::timeline::Timeline;

#[derive(Default)]
pub struct Truth {
    versions: Timeline<usize>,
    namespaces: Timeline<Namespaces>,
    manifests: Timeline<Manifests>,
}

impl Truth {
    /// To be called after each change.
    pub fn record(&mut self, cluster: &Cluster, manifests: &Manifests) {
        let time = clock::tick();
        self.versions.record(time, cluster.version());
        self.namespaces.record(time, cluster.namespaces.clone());
        // The rows that a deleted target keeps for its grace are not the truth.
        self.manifests.record(time, Manifests { departures: [].into(), ..manifests.clone() });
    }

    pub fn changes_by(&self, time: Timestamp) -> usize {
        self.versions.changes_by(time)
            + self.namespaces.changes_by(time)
            + self.manifests.changes_by(time)
    }

    pub fn span<'a>(
        &'a self,
        cluster: &'a Cluster,
        inventory: &str,
        (from, to): (Timestamp, Timestamp),
    ) -> Span<'a> {
        let specs = self.manifests.during(from, to).filter_map(|it| it.inventories.get(inventory));
        let mut specs = Vec::from_iter(specs.map(|it| &it.spec));
        specs.dedup();
        let mut models = Vec::new();
        for manifests in self.manifests.during(from, to) {
            for namespaces in self.namespaces.during(from, to) {
                let model = |&inventory| Model { cluster, namespaces, manifests, inventory };
                models.extend(specs.iter().map(model));
            }
        }
        let versions = [from, to].map(|time| self.versions.at(time).copied().unwrap_or_default());
        Span { cluster, versions, models }
    }
}

/// All that was true of one inventory at some moment between two times.
///
/// Objects, namespaces and resources reach the engine by separate watches, so each may be from a
/// moment of its own. An inventory chooses among rows that its targets made earlier, so its choice
/// may be too.
pub struct Span<'a> {
    cluster: &'a Cluster,
    versions: [usize; 2],
    models: Vec<Model<'a>>,
}

impl Span<'_> {
    /// Whether a store may hold this for the key. A moment at which the row could not be told, as
    /// while its extraction failed, justifies nothing.
    pub fn justifies(&self, key: RowKey, stored: Option<&str>) -> bool {
        let (name, uid) = key;
        let mut models = self.models.iter();
        match stored {
            Some(_) => {
                self.had(key, stored)
                    && models.any(|it| it.rivals(name).all(|rival| self.lacked((rival, uid))))
            }
            None => {
                self.lacked(key)
                    || models.any(|it| it.rivals(name).any(|rival| self.had((rival, uid), None)))
            }
        }
    }

    /// Whether the sink was to be confirmed at this interval.
    pub fn has_interval(&self, sink: SinkKind, seconds: Option<f64>) -> bool {
        self.models.iter().any(|model| model.interval(sink) == seconds)
    }

    /// Whether there was such a row, or with `None` any, before deduplication.
    fn had(&self, key: RowKey, json: Option<&str>) -> bool {
        let is_given = |model: &Model<'_>, state| match model.target_gives(key, state) {
            Verdict::Row(value) => json.is_none_or(|json| json == model.json(key, value)),
            _ => false,
        };
        self.models.iter().any(|model| model.inventory_takes(key)) && self.ever(key, is_given)
    }

    fn lacked(&self, key: RowKey) -> bool {
        self.ever(key, |model, state| model.verdict(key, state).may_go())
    }

    fn ever(&self, (_, uid): RowKey, holds: impl Fn(&Model<'_>, Option<State>) -> bool) -> bool {
        let ([first, last], object) = (self.versions, &self.cluster.objects[uid]);
        let mut models = self.models.iter();
        models.any(|model| object.states_between(first, last).any(|state| holds(model, state)))
    }
}

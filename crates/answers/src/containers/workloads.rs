//! Reads containers from a store, and finds the workload of each.
//!
//! A fleet has a million rows, so each text is kept once, and Pods that are alike are counted.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;
use jiff::Timestamp;
use kollect_engine::SinkError;
use kollect_sinks::{
    ContainerQuery, ContainerRow, Field, MAX_OWNERS, NODE, POD, Search, Store, When,
};
use serde_json::Value;

use crate::store::Gathering;
use crate::{AnswerCoverage, Question};

/// When a version began, and when it ended if it has.
pub(super) type Span = (Timestamp, Option<Timestamp>);

/// A text, by its place in [`Workloads::texts`].
type Text = u32;
/// A cluster, an inventory and a namespace, within which owners are looked for.
type Place = [Text; 3];

pub(super) struct Container {
    pub name: Option<String>,
    pub image: String,
    pub digest: Option<String>,
}

/// The containers of one object, or of Pods that are alike, with their workload.
pub(super) struct Found<'a> {
    pub cluster: &'a str,
    pub inventory: &'a str,
    pub namespace: &'a str,
    /// The workload's kind and name.
    pub kind: &'a str,
    pub name: &'a str,
    /// That of the topmost owner that has one, or empty.
    pub team: &'a str,
    /// The value of the label asked for on the topmost owner that has containers, or empty.
    pub label: &'a str,
    /// The name of the object that asks for the containers. `None` for Pods.
    pub asked_by: Option<&'a str>,
    pub pods: u32,
    pub containers: Arc<[Container]>,
    /// The times of the versions, if all were read.
    pub spans: &'a [Span],
    /// The names of the Pods, if they were kept.
    pub pod_names: &'a [Box<str>],
}

/// What a row tells about the objects that it owns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Object {
    owner: Text,
    team: Text,
    /// [`Workloads::NO_CONTAINERS`] for a row that only names its owner.
    label: Text,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Group {
    place: Place,
    /// As `Kind/name`. It is empty for Pods that have an owner.
    name: Text,
    object: Object,
    is_pod: bool,
    containers: Text,
}

#[derive(Default)]
pub(super) struct Workloads {
    texts: IndexSet<Box<str>, foldhash::fast::RandomState>,
    /// By a keyed hash of the place and `Kind/name`. Most are ReplicaSets that own nothing any more,
    /// whose names would take a third of the memory.
    objects: HashMap<u64, Object>,
    hasher: RandomState,
    /// The number of rows in each.
    groups: HashMap<Group, u32>,
    spans: HashMap<Group, Vec<Span>>,
    pod_names: Option<HashMap<Group, Vec<Box<str>>>>,
    most_groups: Option<usize>,
    label_key: Option<String>,
    /// The clusters with a row that someone has broken.
    pub damaged: BTreeSet<String>,
}

/// The query for every container that a question is about.
pub(super) fn query_of(question: &Question) -> ContainerQuery {
    let when = question.at.map_or(When::Now, When::At);
    ContainerQuery { filter: question.filter(), when, ..ContainerQuery::default() }
}

/// Adds to an answer's coverage that these clusters have broken rows.
pub(super) fn report_damage(clusters: &BTreeSet<String>, coverage: &mut AnswerCoverage) {
    let message = "a stored row is damaged; `kollect verify` names it, and an export repairs it";
    clusters.iter().for_each(|cluster| coverage.add_damage(cluster, message));
}

impl Workloads {
    const EMPTY: Text = 0;
    const NO_CONTAINERS: Text = Text::MAX;

    /// Reads the rows of a query, and then the owners that are not among them.
    pub async fn read(
        store: &dyn Store,
        query: &ContainerQuery,
        label_key: Option<&str>,
    ) -> Result<Self, SinkError> {
        Self { label_key: label_key.map(str::to_owned), ..Self::default() }.fill(store, query).await
    }

    /// Reads what `where` needs: for one workload the names of Pods, and else only so much as the
    /// question may hold.
    pub async fn read_for(
        store: &dyn Store,
        query: &ContainerQuery,
        question: &Question,
    ) -> Result<Self, SinkError> {
        let pod_names = question.object.as_ref().map(|_| HashMap::default());
        // A workload is one group, and its Pods are usually another.
        let most_groups = question.most_rows.filter(|_| pod_names.is_none()).map(|rows| 2 * rows);
        Self { pod_names, most_groups, ..Self::default() }.fill(store, query).await
    }

    async fn fill(mut self, store: &dyn Store, query: &ContainerQuery) -> Result<Self, SinkError> {
        self.intern("");
        let query = ContainerQuery { with_labels: self.label_key.is_some(), ..query.clone() };
        let mut workloads = self.add_rows(store, query.clone(), false).await?;
        if workloads.is_cut() {
            return Ok(workloads);
        }

        let has_all = matches!(query.search, Search::All) && query.filter.admits(&Field::Kind, "");
        let of_owners = ContainerQuery { filter: query.filter.without(&Field::Kind), ..query };
        let mut asked = BTreeSet::new();
        for _ in 0..MAX_OWNERS {
            let (mut pods, mut others) = (BTreeSet::new(), BTreeSet::new());
            let tops = workloads.groups.keys().map(|it| workloads.top(it));
            for (top, ..) in tops.filter(|(top, _, is_known)| !is_known && asked.insert(*top)) {
                match workloads.text(top).split_once('/') {
                    Some((POD, name)) => pods.insert(name.to_owned()),
                    Some((_, name)) if !has_all => others.insert(name.to_owned()),
                    _ => false,
                };
            }
            if pods.is_empty() && others.is_empty() {
                break;
            }
            if !others.is_empty() {
                let query = ContainerQuery { search: Search::Names(others), ..of_owners.clone() };
                workloads = workloads.add_rows(store, query, true).await?;
            }
            // Few Pods own others, as Spark's do, so no index has them.
            if !pods.is_empty() {
                let filter = of_owners.filter.clone().with(Field::Name, pods);
                let query = ContainerQuery { filter, search: Search::All, ..of_owners.clone() };
                workloads = workloads.add_rows(store, query, true).await?;
            }
        }
        Ok(workloads)
    }

    async fn add_rows(
        self,
        store: &dyn Store,
        mut query: ContainerQuery,
        are_owners: bool,
    ) -> Result<Self, SinkError> {
        query.only_images |= are_owners;
        let gathering = Gathering::new(self);
        let all = gathering.clone();
        let visit = move |row: ContainerRow<'_>| all.with(|it| it.add(&row, are_owners));
        store.containers(query, Box::new(visit)).await?;
        Ok(gathering.take())
    }

    fn add(&mut self, row: &ContainerRow<'_>, is_owner: bool) {
        if self.is_cut() {
            return;
        } else if row.kind.is_empty() {
            self.damaged.insert(row.cluster.to_owned());
            return;
        }
        let place = [row.cluster, row.inventory, row.namespace].map(|it| self.intern(it));
        let has_containers = !matches!(row.containers, "" | "[]");
        let owner = self.intern(if row.owner.starts_with(NODE) { "" } else { row.owner });
        let label = if has_containers { self.label(row) } else { Self::NO_CONTAINERS };
        let object = Object { owner, team: self.intern(row.team), label };
        let (is_pod, mut name) = (row.kind == POD, Self::EMPTY);
        if !is_pod || owner == Self::EMPTY || is_owner {
            let text = [row.kind, "/", row.name].concat();
            // Of several rows, as of an object that was made again, the first owner in order counts.
            let rank = |it: &Object| (it.owner == Self::EMPTY, self.text(it.owner));
            let key = self.hasher.hash_one((place, &text));
            if self.objects.get(&key).is_none_or(|other| rank(&object) < rank(other)) {
                self.objects.insert(key, object);
            }
            if has_containers {
                name = self.intern(&text);
            }
        }
        if has_containers && !is_owner {
            let group =
                Group { place, name, object, is_pod, containers: self.intern(row.containers) };
            *self.groups.entry(group).or_default() += 1;
            row.valid.into_iter().for_each(|span| self.spans.entry(group).or_default().push(span));
            if let Some(names) = self.pod_names.as_mut().filter(|_| is_pod) {
                names.entry(group).or_default().push(row.name.into());
            }
        }
    }

    fn label(&mut self, row: &ContainerRow<'_>) -> Text {
        let Some(key) = &self.label_key else { return Self::EMPTY };
        let labels: Value = serde_json::from_str(row.labels).unwrap_or_default();
        self.intern(labels[key].as_str().unwrap_or_default())
    }

    fn intern(&mut self, text: &str) -> Text {
        let place = self.texts.get_index_of(text);
        place.unwrap_or_else(|| self.texts.insert_full(text.into()).0) as Text
    }

    fn text(&self, text: Text) -> &str {
        self.texts.get_index(text as usize).map_or("", |it| it)
    }

    /// The name of a group's workload, the team and label that it has by that, and whether its
    /// row has been read.
    fn top(&self, group: &Group) -> (Text, Object, bool) {
        let (mut name, mut found) = (group.name, group.object);
        for _ in 0..MAX_OWNERS {
            if found.owner == Self::EMPTY {
                break;
            }
            name = found.owner;
            let above = self.objects.get(&self.hasher.hash_one((group.place, self.text(name))));
            let Some(above) = above else { return (name, found, false) };
            let team = if above.team == Self::EMPTY { found.team } else { above.team };
            let label = if above.label == Self::NO_CONTAINERS { found.label } else { above.label };
            found = Object { owner: above.owner, team, label };
        }
        (name, found, true)
    }

    /// Whether there were too many rows, so that it lacks the rest.
    pub fn is_cut(&self) -> bool {
        self.most_groups.is_some_and(|most| self.groups.len() > most)
    }

    /// Each object that has containers, and each set of Pods that are alike, in no order.
    pub fn iter(&self) -> impl Iterator<Item = Found<'_>> {
        let split = |name| self.text(name).split_once('/').unwrap_or(("", self.text(name)));
        // Sorted, so that each list of containers is parsed once.
        let mut groups = Vec::from_iter(&self.groups);
        groups.sort_unstable_by_key(|(group, _)| group.containers);
        let mut parsed = (Self::EMPTY, Arc::default());
        groups.into_iter().map(move |(group, count)| {
            if parsed.0 != group.containers {
                parsed = (group.containers, containers(self.text(group.containers)));
            }
            let [cluster, inventory, namespace] = group.place.map(|it| self.text(it));
            let (workload, Object { team, label, .. }, _) = self.top(group);
            let (kind, name) = split(workload);
            Found {
                cluster,
                inventory,
                namespace,
                kind,
                name,
                team: self.text(team),
                label: self.text(label),
                asked_by: (!group.is_pod).then(|| split(group.name).1),
                pods: if group.is_pod { *count } else { 0 },
                containers: Arc::clone(&parsed.1),
                spans: self.spans.get(group).map_or(&[], Vec::as_slice),
                pod_names: self
                    .pod_names
                    .as_ref()
                    .and_then(|it| it.get(group))
                    .map_or(&[], Vec::as_slice),
            }
        })
    }
}

/// Reads a list of containers, or of their images. One that has no image is left out.
fn containers(json: &str) -> Arc<[Container]> {
    let container = |value: Value| {
        let text = |key| value.get(key)?.as_str().map(str::to_owned);
        let image = value.as_str().map(str::to_owned).or_else(|| text("image"))?;
        Some(Container { name: text("container"), image, digest: text("digest") })
    };
    let values: Vec<Value> = serde_json::from_str(json).unwrap_or_default();
    values.into_iter().filter_map(container).collect()
}

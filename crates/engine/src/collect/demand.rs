//! What a source is asked to deliver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kollect_api::Gvk;
use kollect_extract::Fields;

use crate::plan::named_namespaces;
use crate::select::{Feed, Placement};
use crate::{GroupKind, ServedKind, TargetPlan, identity_fields};

/// One [`Demand`] per kind. An unchanged demand keeps its `Arc`.
pub type Demands = Arc<BTreeMap<KindId, Arc<Demand>>>;

/// The API groups whose kinds a source is to tell, by name. `*` asks for all of them.
pub type GroupDemands = BTreeMap<String, GroupDemand>;

/// How a group's kinds are wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroupDemand {
    /// The shortest interval at which a sink is told that its rows are still current.
    pub interval: Duration,
    /// The revision since which the group has been demanded without a break.
    pub epoch: u64,
}

/// A kind that is collected because a pattern matches it.
#[derive(Clone, Debug, PartialEq)]
pub struct MatchedKind {
    /// The kind as discovery told it.
    pub served: ServedKind,
    /// Whether only `kind: "*"` matches it, so that there may be hundreds beside it.
    pub is_one_of_many: bool,
}

/// A kind at one version, however it is spelled. All targets on it share one watch, except those of
/// a tenant that slowed it down.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KindId {
    pub(super) kind: GroupKind,
    version: String,
    tenant: Option<String>,
}

impl KindId {
    pub(super) fn of(gvk: &Gvk) -> Self {
        Self { kind: GroupKind::of(gvk), version: gvk.version.clone(), tenant: None }
    }

    pub(super) fn only_for(self, tenant: &str) -> Self {
        Self { tenant: Some(tenant.to_owned()), ..self }
    }

    /// Whether it serves one slow tenant, whose work should have a thread of its own.
    pub fn serves_slow_tenant(&self) -> bool {
        self.tenant.is_some()
    }
}

/// The namespaces that a list or a watch covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WatchScope {
    /// All namespaces, or a cluster-scoped kind.
    Cluster,
    /// One namespace.
    Namespace(Arc<str>),
}

impl WatchScope {
    /// The one namespace that it covers, if it is not the cluster.
    pub fn namespace(&self) -> Option<&str> {
        if let Self::Namespace(name) = self { Some(name) } else { None }
    }
}

/// One feed in one namespace: the unit that is listed, and known or unknown.
///
/// A change of configuration that could change its rows retires it and makes a new part, so parts
/// are compared by address. The flags are written under the collector's lock.
#[derive(Debug)]
pub(super) struct Part {
    pub feed: Arc<Feed>,
    /// Empty for cluster-scoped objects.
    pub namespace: Arc<str>,
    pub placement: Placement,
    listed: AtomicBool,
    retired: AtomicBool,
    /// Unset while the target surely has no row of this kind here, which spares a search for them.
    pub may_have_rows: AtomicBool,
}

impl Part {
    pub fn new(
        feed: &Arc<Feed>,
        namespace: &Arc<str>,
        placement: Placement,
        may_have_rows: bool,
    ) -> Arc<Self> {
        let (feed, namespace) = (Arc::clone(feed), Arc::clone(namespace));
        let (listed, retired, may_have_rows) = (false.into(), false.into(), may_have_rows.into());
        Arc::new(Self { feed, namespace, placement, listed, retired, may_have_rows })
    }

    /// The namespace of its target.
    pub fn tenant(&self) -> &str {
        self.feed.target.resource_namespace()
    }

    pub fn is_listed(&self) -> bool {
        self.listed.load(Ordering::Acquire)
    }

    pub fn mark_listed(&self) {
        self.listed.store(true, Ordering::Release);
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Acquire)
    }

    pub fn retire(&self) {
        self.retired.store(true, Ordering::Release);
    }
}

/// Parts by namespace, so that an object costs only the targets that select its namespace.
pub(super) type Routes = BTreeMap<Arc<str>, Vec<Arc<Part>>>;

/// All that the targets want of one kind.
#[derive(Debug)]
pub struct Demand {
    /// Names the kind to the collector.
    pub id: KindId,
    /// The kind as one of the targets spells it.
    pub gvk: Gvk,
    /// Set if no target names the kind.
    pub matched: Option<MatchedKind>,
    /// What to decode of each object.
    pub fields: Fields,
    /// A label selector that every target shares, or empty.
    pub label_selector: String,
    /// How many namespaces the targets name, if each of them names its own.
    pub named_namespaces: Option<usize>,
    /// Whether no request may span namespaces, however many there are.
    pub namespace_by_namespace: bool,
    /// The shortest interval at which a sink is told that its rows are still current.
    pub interval: Duration,
    /// A number that grows with every change of a demand.
    pub revision: u64,
    /// The revision since which the kind has been demanded without a break.
    pub epoch: u64,
    pub(super) routes: Routes,
}

/// One target's share of a demand.
pub(super) struct FeedState {
    pub feed: Arc<Feed>,
    pub kind: KindId,
    pub matched: Option<MatchedKind>,
    /// Whether the parts are those of a namespaced kind.
    pub namespaced: Option<bool>,
    /// Its parts by namespace. `None` until it is known whether the kind is namespaced.
    pub parts: Option<BTreeMap<Arc<str>, Arc<Part>>>,
}

impl FeedState {
    /// Whether only `kind: "*"` matches its kind.
    pub fn is_one_of_many(&self) -> bool {
        self.matched.as_ref().is_some_and(|matched| matched.is_one_of_many)
    }
}

impl Demand {
    /// Merges the feeds of one kind, each with the plan of its target.
    pub(super) fn of(
        feeds: &[(&FeedState, &TargetPlan)],
        interval: Duration,
        revision: u64,
        epoch: u64,
    ) -> Option<Self> {
        let (first, _) = feeds.first()?;
        let (mut fields, mut routes) = (identity_fields(), Routes::new());
        let mut label_selector = first.feed.server_side_selector();
        for (state, _) in feeds {
            state.feed.add_fields(&mut fields);
            if state.feed.server_side_selector() != label_selector {
                label_selector.clear();
            }
            for (namespace, part) in state.parts.iter().flatten() {
                let route = routes.entry(Arc::clone(namespace));
                route.or_insert_with(|| Vec::with_capacity(1)).push(Arc::clone(part));
            }
        }
        let matched = feeds.iter().map(|(state, _)| state.matched.as_ref());
        let plans = feeds.iter().map(|(_, plan)| *plan);
        Some(Self {
            id: first.kind.clone(),
            gvk: first.feed.origin.gvk().clone(),
            matched: matched.min_by_key(|it| it.map(|it| it.is_one_of_many)).flatten().cloned(),
            fields,
            label_selector,
            named_namespaces: named_namespaces(plans.clone()).map(|names| names.len()),
            namespace_by_namespace: plans.clone().any(|plan| plan.namespace_by_namespace),
            interval,
            revision,
            epoch,
            routes,
        })
    }

    /// Whether it is demanded only by `kind: "*"`, so that there may be hundreds beside it.
    pub fn is_one_of_many(&self) -> bool {
        self.matched.as_ref().is_some_and(|matched| matched.is_one_of_many)
    }

    /// The namespaces that some target wants; the empty name stands for a cluster-scoped kind.
    pub fn namespaces(&self) -> impl ExactSizeIterator<Item = &Arc<str>> {
        self.routes.keys()
    }

    /// The namespaces within `scope` that a target wants and has not yet had listed.
    pub fn unlisted(&self, scope: &WatchScope) -> Vec<Arc<str>> {
        let waits = |part: &Arc<Part>| !part.is_listed() && !part.is_retired();
        let unlisted = self.within(scope).filter(|(_, parts)| parts.iter().any(waits));
        unlisted.map(|(namespace, _)| Arc::clone(namespace)).collect()
    }

    pub(super) fn within(
        &self,
        scope: &WatchScope,
    ) -> impl Iterator<Item = (&Arc<str>, &Vec<Arc<Part>>)> {
        match scope {
            WatchScope::Cluster => self.routes.range::<Arc<str>, _>(..),
            WatchScope::Namespace(only) => self.routes.range::<Arc<str>, _>(only..=only),
        }
    }

    pub(super) fn asks_the_same_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.routes.values().flatten(), other.routes.values().flatten());
        ours.map(Arc::as_ptr).eq(theirs.map(Arc::as_ptr))
            && self.named_namespaces == other.named_namespaces
            && self.matched == other.matched
            && self.label_selector == other.label_selector
            && self.interval == other.interval
            && self.fields == other.fields
    }
}

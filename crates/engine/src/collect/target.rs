//! One target's rows, and the parts that they come from.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kollect_extract::SecretAccess;

use super::KindId;
use super::demand::{FeedState, Part};
use super::helm_revisions::HelmRevisions;
use super::kind_status::KindStatuses;
use super::observed::Outcome;
use crate::plan::SecretOptIn;
use crate::rows::KindGap;
use crate::select::Feed;
use crate::{
    CoverageState, GroupKind, NamespaceLimits, Namespaces, ObjectId, Problem, TargetPlan,
    TargetRows,
};

impl FeedState {
    /// Whether the kind has proved to exist and to be readable, or is wanted nowhere.
    fn is_confirmed(&self) -> bool {
        let parts = self.parts.as_ref();
        parts.is_some_and(|parts| parts.is_empty() || parts.values().any(|part| part.is_listed()))
    }
}

pub(super) struct TargetState {
    pub plan: Arc<TargetPlan>,
    pub rows: TargetRows,
    pub feeds: Vec<FeedState>,
    /// The objects whose extraction fails.
    pub failures: BTreeMap<ObjectId, (GroupKind, Problem)>,
    /// The namespaces that its own filters match.
    pub matched: Vec<Arc<str>>,
    /// Those of them that its scopes allow.
    pub effective: BTreeSet<Arc<str>>,
    /// The confirmation that it had when the plan stopped it.
    pub confirmed_before_stop: Option<Timestamp>,
    /// The confirmation that it had before the edit that is being listed, if it was whole then.
    pub whole_before_edit: Option<Timestamp>,
    /// Whether it keeps rows of kinds that it no longer collects.
    pub holds_replaced_kinds: bool,
    pub limits: Arc<NamespaceLimits>,
    /// The shortest interval of the bindings that export it.
    pub interval: Duration,
    /// Whether each feed's first lists have ended, well or badly.
    pub settled: bool,
    pub embeds_nothing: bool,
    /// The kinds that its tenant watches by itself.
    pub own_watches: BTreeSet<KindId>,
    /// The namespaces where a limited Secret opt-in holds for every object.
    pub opt_in_namespaces: Option<Arc<BTreeSet<Arc<str>>>>,
    helm_revisions: HelmRevisions,
    holds_secret_data: bool,
    holds_secret_copies: bool,
    /// Whether rows were deleted with their opt-in, which a sink may still hold.
    has_withdrawn_secrets: bool,
}

impl TargetState {
    pub fn new(plan: &Arc<TargetPlan>) -> Self {
        Self {
            plan: Arc::clone(plan),
            rows: TargetRows::unlisted(),
            feeds: Vec::new(),
            failures: BTreeMap::new(),
            matched: Vec::new(),
            effective: BTreeSet::new(),
            confirmed_before_stop: None,
            whole_before_edit: None,
            holds_replaced_kinds: false,
            limits: Arc::default(),
            interval: crate::plan::DEFAULT_INTERVAL,
            settled: false,
            embeds_nothing: false,
            own_watches: BTreeSet::new(),
            opt_in_namespaces: None,
            helm_revisions: HelmRevisions::default(),
            holds_secret_data: false,
            holds_secret_copies: false,
            has_withdrawn_secrets: false,
        }
    }

    /// Remembers how far its rows are confirmed. Call it before its plan or its parts change.
    pub fn prepare_edit(&mut self, kinds: &KindStatuses) {
        let coverage = self.coverage(kinds);
        self.confirmed_before_stop = coverage.confirmed_at;
        self.whole_before_edit =
            coverage.confirmed_at.filter(|_| coverage.state == CoverageState::Current);
    }

    /// Brings the parts in line with its plan, the namespaces and the kinds, and deletes the rows
    /// that are now forbidden or no longer selected.
    pub fn configure(&mut self, namespaces: &Namespaces, kinds: &KindStatuses) {
        let plan = Arc::clone(&self.plan);
        self.delete_forbidden_rows(&plan);
        self.delete_unshared_secrets(namespaces);
        let earlier = std::mem::take(&mut self.feeds);
        match &plan.collection {
            Ok(collection) => {
                self.rows.columns = Arc::clone(&collection.columns);
                self.rows.resource_attribute.clone_from(&collection.resource_attribute);
                self.rows.selects_by_namespace = collection.filter.reads_labels()
                    || collection.feeds.iter().any(|feed| feed.selects_by_namespace());
                let matched = namespaces
                    .iter()
                    .filter(|(_, namespace)| collection.filter.matches(&namespace.object));
                self.matched = matched.map(|(name, _)| Arc::clone(name)).collect();
                let permitted =
                    self.matched.iter().filter(|name| plan.allowed_scope.permits_namespace(name));
                let effective = permitted.cloned().collect();
                let was_effective = std::mem::replace(&mut self.effective, effective);
                for namespace in &was_effective - &self.effective {
                    self.delete_in(&namespace, |_, _| true);
                }
                for feed in &collection.feeds {
                    let kind = feed.origin.kind();
                    self.holds_secret_data |=
                        feed.access == SecretAccess::Allowed && feed.reads_secret_data();
                    self.holds_secret_copies |=
                        kind.is_secret() && collection.resource_attribute.is_some();
                    let (state, unselected) = self.make_parts(feed, &earlier, namespaces, kinds);
                    for namespace in unselected {
                        self.delete_in(&namespace, |other, _| other == kind);
                    }
                    self.feeds.push(state);
                }
                self.limits = Arc::new(self.namespace_limits());
            }
            Err(_) => self.rows.unknown.other_kinds = true,
        }
        if !earlier.iter().map(|state| &state.feed).eq(self.feeds.iter().map(|state| &state.feed)) {
            self.settled = false;
            self.embeds_nothing = false;
            self.rows.unknown.other_kinds = true;
            let is_wanted = |kind| self.feeds.iter().any(|it| it.feed.origin.kind() == kind);
            self.holds_replaced_kinds = self.rows.rows().any(|row| !is_wanted(row.kind()));
        }
        self.retire_unused(&earlier);
        self.rows.unknown.outside_namespace.clone_from(&plan.only_namespace);
        self.delete_replaced_kinds();
        self.update_unknown();
    }

    /// Deletes the rows that a scope or a withdrawn opt-in forbids, even if the target is stopped.
    fn delete_forbidden_rows(&mut self, plan: &TargetPlan) {
        if self.rows.unknown.allowed_scope != plan.allowed_scope {
            self.rows.unknown.allowed_scope = Arc::clone(&plan.allowed_scope);
            self.delete_within(.., |kind, object| {
                !plan.allowed_scope.permits_row(kind, object.namespace(), object.name())
            });
        }
        if self.holds_secret_data && plan.secret_opt_in != SecretOptIn::NotWithdrawn
            || self.holds_secret_copies && plan.forbids_secret_copies
        {
            (self.holds_secret_data, self.holds_secret_copies) = (false, false);
            self.has_withdrawn_secrets = true;
            self.delete_within(.., |kind, _| kind.is_secret());
        }
    }

    /// Deletes a stopped target's Secrets in the namespaces that stop sharing them. A target that
    /// collects lists those again, and so keeps the Secrets that are shared one by one.
    fn delete_unshared_secrets(&mut self, namespaces: &Namespaces) {
        let now = self.plan.opt_in_limit.as_ref().map(|limit| {
            let admitted = namespaces.iter().filter(|(_, it)| limit.admits_namespace(it));
            Arc::new(admitted.map(|(name, _)| Arc::clone(name)).collect::<BTreeSet<_>>())
        });
        let earlier = std::mem::replace(&mut self.opt_in_namespaces, now.clone());
        if let (Some(earlier), Some(now), Err(_)) = (earlier, now, &self.plan.collection) {
            for namespace in earlier.difference(&now) {
                self.delete_in(namespace, |kind, _| kind.is_secret());
            }
        }
    }

    /// Makes the parts of a feed, keeping each earlier one whose rows cannot have changed. Also
    /// gives the namespaces in which none of its rules applies.
    fn make_parts(
        &self,
        feed: &Arc<Feed>,
        earlier: &[FeedState],
        namespaces: &Namespaces,
        kinds: &KindStatuses,
    ) -> (FeedState, Vec<Arc<str>>) {
        let same = earlier.iter().find(|state| state.feed == *feed);
        let feed = same.map_or(feed, |state| &state.feed);
        let mut kind = KindId::of(feed.origin.gvk());
        if self.own_watches.contains(&kind) {
            kind = kind.only_for(feed.target.resource_namespace());
        }
        let same = same.filter(|state| state.kind == kind);
        let namespaced = kinds.get(&kind).and_then(|status| status.namespaced);
        let allows_cluster = self.plan.allowed_scope.permits_cluster_scoped(feed.origin.kind());
        let wanted: Vec<Arc<str>> = match namespaced {
            Some(true) => self.effective.iter().cloned().collect(),
            Some(false) if allows_cluster => vec!["".into()],
            _ => Vec::new(),
        };
        let (mut parts, mut unselected) = (BTreeMap::new(), Vec::new());
        for namespace in wanted {
            let Some(placement) = feed.place(namespaces.get(&namespace)) else {
                unselected.push(namespace);
                continue;
            };
            let kept = same.and_then(|state| state.parts.as_ref()?.get(&namespace));
            let part = match kept.filter(|part| part.placement == placement) {
                Some(part) => Arc::clone(part),
                None => Part::new(feed, &namespace, placement),
            };
            parts.insert(namespace, part);
        }
        (FeedState { feed: Arc::clone(feed), kind, parts: namespaced.map(|_| parts) }, unselected)
    }

    /// Gives up all parts, so that results still to come for them are ignored.
    pub fn retire_parts(&mut self) {
        let earlier = std::mem::take(&mut self.feeds);
        self.retire_unused(&earlier);
    }

    fn retire_unused(&self, earlier: &[FeedState]) {
        for state in earlier {
            let successor = self.feeds.iter().find(|now| Arc::ptr_eq(&now.feed, &state.feed));
            for (namespace, part) in state.parts.iter().flatten() {
                let now = successor.and_then(|now| now.parts.as_ref()?.get(namespace));
                if !now.is_some_and(|now| Arc::ptr_eq(now, part)) {
                    part.retire();
                }
            }
        }
    }

    /// Deletes the rows of kinds that it no longer collects, once all that it does collect are
    /// confirmed. Until then a new kind may be a typing error, and so may one that a scope denies.
    pub fn delete_replaced_kinds(&mut self) {
        let collects = self.plan.collection.as_ref().is_ok_and(|it| !it.lacks_a_kind);
        if self.rows.unknown.other_kinds
            && collects
            && self.feeds.iter().all(FeedState::is_confirmed)
        {
            (self.rows.unknown.other_kinds, self.holds_replaced_kinds) = (false, false);
            let wanted = Vec::from_iter(self.feeds.iter().map(|it| it.feed.origin.kind().clone()));
            self.delete_within(.., |kind, _| !wanted.contains(kind));
        }
    }

    /// Brings the unknown in line with what has been listed.
    pub fn update_unknown(&mut self) {
        let gap = |state: &FeedState| match &state.parts {
            None => KindGap::Everywhere,
            Some(parts) => {
                let unlisted = parts.values().filter(|part| !part.is_listed());
                KindGap::In(unlisted.map(|part| Arc::clone(&part.namespace)).collect())
            }
        };
        let kinds = self.feeds.iter().map(|state| (state.feed.origin.kind().clone(), gap(state)));
        self.rows.unknown.kinds = kinds.collect();
        self.whole_before_edit.take_if(|_| self.rows.unknown.is_empty());
        self.has_withdrawn_secrets &= !self.rows.unknown.is_empty();
        self.rows.unknown.secrets_forbidden = self.has_withdrawn_secrets
            || self.plan.secret_opt_in == SecretOptIn::AbsentButNeeded
                && self.plan.collection.is_err();
    }

    /// Stores, deletes or keeps an object's row, and says whether a sink could notice.
    pub fn record(&mut self, feed: &Feed, object: &ObjectId, outcome: Outcome) -> bool {
        match outcome {
            Outcome::Row { row, embedded_nothing, revision } => {
                self.embeds_nothing |= embedded_nothing;
                let Self { helm_revisions, rows, .. } = self;
                let changed = match revision {
                    Some(revision) => helm_revisions.put(revision, row, rows),
                    None => helm_revisions.forget(object, rows) | rows.put(row),
                };
                self.clear_failure(object) | changed
            }
            Outcome::Absent => self.delete(object),
            Outcome::Failed(problem) => {
                // A stored row may date from when the opt-in was given, and must not outlive it.
                if !(feed.access == SecretAccess::Guarded && feed.reads_secret_data()) {
                    self.rows.unknown.objects.insert(object.uid().into());
                    self.rows.failing.insert(object.clone());
                }
                let failure = (feed.origin.kind().clone(), problem);
                self.failures.insert(object.clone(), failure).is_none()
            }
        }
    }

    pub fn delete_in(&mut self, namespace: &str, goes: impl Fn(&GroupKind, &ObjectId) -> bool) {
        self.delete_within(ObjectId::namespace_range(namespace), goes);
    }

    /// Deletes a kind's rows from before it became namespaced or cluster-scoped. That happens only
    /// when its CRD is removed, and its objects with it.
    pub fn delete_other_scope(&mut self, id: &KindId, namespaced: bool) {
        self.delete_within(.., |kind, object| {
            *kind == id.kind && object.namespace().is_empty() == namespaced
        });
    }

    /// Deletes the rows and failures of the objects in a range for which `goes` holds.
    fn delete_within(
        &mut self,
        range: impl RangeBounds<ObjectId> + Clone,
        goes: impl Fn(&GroupKind, &ObjectId) -> bool,
    ) {
        let rows = self.rows.range(range.clone()).chain(self.helm_revisions.range(range.clone()));
        let rows = rows.map(|row| (row.kind(), row.object()));
        let failures = self.failures.range(range).map(|(object, (kind, _))| (kind, object));
        let objects = rows.chain(failures).filter(|(kind, object)| goes(kind, object));
        for object in Vec::from_iter(objects.map(|(_, object)| object.clone())) {
            self.delete(&object);
        }
    }

    /// Deletes an object's row and failure, and says whether it had either.
    fn delete(&mut self, object: &ObjectId) -> bool {
        self.clear_failure(object)
            | self.helm_revisions.forget(object, &mut self.rows)
            | self.rows.remove(object)
    }

    fn clear_failure(&mut self, object: &ObjectId) -> bool {
        let failed = self.failures.remove(object).is_some();
        if failed {
            self.rows.unknown.objects.remove(object.uid());
            self.rows.failing.remove(object);
        }
        failed
    }
}

//! One target's rows, and the parts that they come from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use kollect_extract::SecretAccess;

use super::KindId;
use super::contact::Contact;
use super::demand::Part;
use super::observed::Outcome;
use crate::plan::SecretOptIn;
use crate::rows::KindGap;
use crate::select::Feed;
use crate::{GroupKind, Namespaces, ObjectId, Problem, TargetPlan, TargetRows};

pub(super) struct FeedState {
    pub feed: Arc<Feed>,
    pub kind: KindId,
    /// `None` until it is known whether the kind is namespaced.
    pub parts: Option<BTreeMap<Arc<str>, Arc<Part>>>,
}

impl FeedState {
    /// Whether the kind has proved to exist and to be readable, or is wanted nowhere.
    fn is_proven(&self) -> bool {
        let parts = self.parts.as_ref();
        parts.is_some_and(|parts| parts.is_empty() || parts.values().any(|part| part.is_listed()))
    }
}

pub(super) struct TargetState {
    pub plan: Arc<TargetPlan>,
    pub rows: TargetRows,
    pub feeds: Vec<FeedState>,
    pub failures: BTreeMap<ObjectId, (GroupKind, Problem)>,
    pub matched: Vec<Arc<str>>,
    pub effective: BTreeSet<Arc<str>>,
    /// When the plan stopped the target.
    pub held_since: Option<Timestamp>,
    /// Whether each feed's first lists have ended, well or badly.
    pub settled: bool,
    pub embeds_nothing: bool,
    /// The kinds that its tenant watches by itself.
    pub apart: BTreeSet<KindId>,
    /// Where a limited opt-in holds for every object.
    pub opt_in_namespaces: Option<Arc<BTreeSet<Arc<str>>>>,
    holds_secret_data: bool,
    holds_secret_copies: bool,
    /// Rows were dropped with their opt-in, and a sink may still hold them.
    has_withdrawn_secrets: bool,
}

impl TargetState {
    pub fn new(plan: &Arc<TargetPlan>) -> Self {
        let mut rows = TargetRows::default();
        rows.unknown.other_kinds = true;
        Self {
            plan: Arc::clone(plan),
            rows,
            feeds: Vec::new(),
            failures: BTreeMap::new(),
            matched: Vec::new(),
            effective: BTreeSet::new(),
            held_since: None,
            settled: false,
            embeds_nothing: false,
            apart: BTreeSet::new(),
            opt_in_namespaces: None,
            holds_secret_data: false,
            holds_secret_copies: false,
            has_withdrawn_secrets: false,
        }
    }

    /// Follows a new plan, new namespaces, or news about a kind.
    pub fn configure(
        &mut self,
        plan: &Arc<TargetPlan>,
        namespaces: &Namespaces,
        contacts: &BTreeMap<KindId, Contact>,
    ) {
        self.plan = Arc::clone(plan);
        self.enforce_trust();
        self.follow_sharing(namespaces);
        let earlier = std::mem::take(&mut self.feeds);
        match &plan.collection {
            Ok(collection) => {
                self.held_since = None;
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
                    self.drop_in(&namespace, |_, _| true);
                }
                for feed in &collection.feeds {
                    let state = self.place(feed, &earlier, namespaces, contacts);
                    self.feeds.push(state);
                }
            }
            Err(_) => {
                self.held_since.get_or_insert_with(Timestamp::now);
                self.rows.unknown.other_kinds = true;
            }
        }
        if !earlier.iter().map(|state| &state.feed).eq(self.feeds.iter().map(|state| &state.feed)) {
            self.settled = false;
            self.embeds_nothing = false;
            self.rows.unknown.other_kinds = true;
        }
        self.retire_unused(&earlier);
        self.rows.unknown.outside_namespace.clone_from(&plan.only_namespace);
        self.account();
    }

    /// Drops what a scope or a withdrawn opt-in forbids, even while the target is held.
    fn enforce_trust(&mut self) {
        let plan = Arc::clone(&self.plan);
        if self.rows.unknown.allowed_scope != plan.allowed_scope {
            self.rows.unknown.allowed_scope = Arc::clone(&plan.allowed_scope);
            self.drop_anywhere(|kind, object| {
                !plan.allowed_scope.permits_rows(kind, object.namespace())
                    || kind.is_namespace() && !plan.allowed_scope.permits_namespace(object.name())
            });
        }
        if self.holds_secret_data && plan.secret_opt_in != SecretOptIn::NotWithdrawn
            || self.holds_secret_copies && plan.forbids_secret_copies
        {
            (self.holds_secret_data, self.holds_secret_copies) = (false, false);
            self.has_withdrawn_secrets = true;
            self.drop_anywhere(|kind, _| kind.is_secret());
        }
    }

    /// Drops the Secrets of a namespace that stops sharing them while the target is held. One that
    /// collects lists it again, and so keeps those that are shared one by one.
    fn follow_sharing(&mut self, namespaces: &Namespaces) {
        let now = self.plan.opt_in_limit.as_ref().map(|limit| {
            let admitted = namespaces.iter().filter(|(_, it)| limit.admits_namespace(it));
            Arc::new(admitted.map(|(name, _)| Arc::clone(name)).collect::<BTreeSet<_>>())
        });
        let earlier = std::mem::replace(&mut self.opt_in_namespaces, now.clone());
        if let (Some(earlier), Some(now), Err(_)) = (earlier, now, &self.plan.collection) {
            for namespace in earlier.difference(&now) {
                self.drop_in(namespace, |kind, _| kind.is_secret());
            }
        }
    }

    /// Keeps each earlier part whose rows cannot have changed.
    fn place(
        &mut self,
        feed: &Arc<Feed>,
        earlier: &[FeedState],
        namespaces: &Namespaces,
        contacts: &BTreeMap<KindId, Contact>,
    ) -> FeedState {
        let same = earlier.iter().find(|state| state.feed == *feed);
        let feed = same.map_or(feed, |state| &state.feed);
        let (mut kind, group_kind) = (KindId::of(feed.origin.gvk()), feed.origin.kind());
        if self.apart.contains(&kind) {
            kind = kind.only_for(feed.target.home());
        }
        let same = same.filter(|state| state.kind == kind);
        self.holds_secret_data |= feed.access == SecretAccess::Allowed && feed.reads_secret_data();
        self.holds_secret_copies |=
            group_kind.is_secret() && self.rows.resource_attribute.is_some();
        let places: Vec<Arc<str>> = match contacts.get(&kind).and_then(|contact| contact.namespaced)
        {
            None => return FeedState { feed: Arc::clone(feed), kind, parts: None },
            Some(true) => self.effective.iter().cloned().collect(),
            Some(false) if self.plan.allowed_scope.permits_cluster_scoped(group_kind) => {
                vec!["".into()]
            }
            Some(false) => Vec::new(),
        };
        let mut parts = BTreeMap::new();
        for namespace in places {
            let Some(placement) = feed.place(namespaces.get(&namespace)) else {
                self.drop_in(&namespace, |kind, _| kind == group_kind);
                continue;
            };
            let kept = same.and_then(|state| state.parts.as_ref()?.get(&namespace));
            let part = match kept.filter(|part| part.placement == placement) {
                Some(part) => Arc::clone(part),
                None => Part::new(feed, &namespace, placement),
            };
            parts.insert(namespace, part);
        }
        FeedState { feed: Arc::clone(feed), kind, parts: Some(parts) }
    }

    pub fn retire_unused(&self, earlier: &[FeedState]) {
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

    /// Brings the unknown in line with the parts, and lets go of kinds that were replaced.
    pub fn account(&mut self) {
        let gap = |state: &FeedState| match &state.parts {
            None => KindGap::Everywhere,
            Some(parts) => {
                let unlisted = parts.values().filter(|part| !part.is_listed());
                KindGap::In(unlisted.map(|part| Arc::clone(&part.namespace)).collect())
            }
        };
        let kinds = self.feeds.iter().map(|state| (state.feed.origin.kind().clone(), gap(state)));
        self.rows.unknown.kinds = kinds.collect();

        // A kind that a scope denies may be a typing error, and proves nothing about other kinds.
        let collects =
            self.plan.collection.as_ref().is_ok_and(|collection| !collection.lacks_a_kind);
        if self.rows.unknown.other_kinds && collects && self.feeds.iter().all(FeedState::is_proven)
        {
            self.rows.unknown.other_kinds = false;
            let wanted: Vec<GroupKind> =
                self.rows.unknown.kinds.iter().map(|(kind, _)| kind.clone()).collect();
            self.drop_anywhere(|kind, _| !wanted.contains(kind));
        }

        self.has_withdrawn_secrets &= !self.rows.unknown.is_empty();
        self.rows.unknown.secrets_forbidden = self.has_withdrawn_secrets
            || self.plan.secret_opt_in == SecretOptIn::AbsentButNeeded
                && self.plan.collection.is_err();
    }

    /// Says whether a sink could notice.
    pub fn record(&mut self, feed: &Feed, object: &ObjectId, outcome: Outcome) -> bool {
        match outcome {
            Outcome::Row { row, embedded_nothing } => {
                self.embeds_nothing |= embedded_nothing;
                self.clear_failure(object) | self.rows.put(row)
            }
            Outcome::Absent => self.clear_failure(object) | self.rows.remove(object),
            Outcome::Failed(problem) => {
                // A stored row may date from when the opt-in was given, and must not outlive it.
                if !(feed.access == SecretAccess::Guarded && feed.reads_secret_data()) {
                    self.rows.unknown.objects.insert(object.uid().into());
                    self.rows.failing.insert(object.clone());
                }
                self.failures
                    .insert(object.clone(), (feed.origin.kind().clone(), problem))
                    .is_none()
            }
        }
    }

    pub fn drop_in(&mut self, namespace: &str, doomed: impl Fn(&GroupKind, &ObjectId) -> bool) {
        let rows = self.rows.in_namespace(namespace).map(|row| (row.kind(), row.object()));
        let failures = self.failures.range(ObjectId::namespace_range(namespace));
        let objects = pick(rows.chain(failures.map(|(object, (kind, _))| (kind, object))), doomed);
        self.drop_objects(&objects);
    }

    /// A kind's scope changes only when its CRD is removed, and its objects with it.
    pub fn drop_other_scope(&mut self, id: &KindId, namespaced: bool) {
        self.drop_anywhere(|kind, object| {
            *kind == id.kind && object.namespace().is_empty() == namespaced
        });
    }

    fn drop_anywhere(&mut self, doomed: impl Fn(&GroupKind, &ObjectId) -> bool) {
        let rows = self.rows.rows().map(|row| (row.kind(), row.object()));
        let objects = pick(
            rows.chain(self.failures.iter().map(|(object, (kind, _))| (kind, object))),
            doomed,
        );
        self.drop_objects(&objects);
    }

    fn drop_objects(&mut self, objects: &[ObjectId]) {
        for object in objects {
            self.clear_failure(object);
            self.rows.remove(object);
        }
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

fn pick<'a>(
    objects: impl Iterator<Item = (&'a GroupKind, &'a ObjectId)>,
    doomed: impl Fn(&GroupKind, &ObjectId) -> bool,
) -> Vec<ObjectId> {
    objects
        .filter(|(kind, object)| doomed(kind, object))
        .map(|(_, object)| object.clone())
        .collect()
}

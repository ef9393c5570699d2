//! One target's rows, and the parts that they come from.

mod over_budget;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kollect_extract::SecretAccess;

use super::aliases::Aliases;
use super::demand::{FeedState, Part};
use super::helm_revisions::HelmRevisions;
use super::kind_status::KindStatuses;
use super::{KindId, MatchedKind};
use crate::plan::SecretOptIn;
use crate::rows::KindGap;
use crate::select::{Feed, Patterns};
use crate::{
    CoverageState, GroupKind, NamespaceLimits, Namespaces, ObjectId, Problem, TargetPlan,
    TargetRows,
};
pub(super) use over_budget::{OverBudget, Retry};

impl FeedState {
    /// Whether the kind has proved to exist and to be readable, or is wanted nowhere.
    fn is_confirmed(&self) -> bool {
        let parts = self.parts.as_ref();
        parts.is_some_and(|parts| parts.is_empty() || parts.values().any(|part| part.is_listed()))
    }

    /// What has not been listed.
    fn gap(&self) -> KindGap {
        let Some(parts) = &self.parts else { return KindGap::Everywhere };
        let unlisted = parts.values().filter(|part| !part.is_listed());
        KindGap::In(unlisted.map(|part| Arc::clone(&part.namespace)).collect())
    }
}

/// The feeds of the kinds that a target names.
fn named(feeds: &[FeedState]) -> impl Iterator<Item = &Arc<Feed>> {
    feeds.iter().map(|state| &state.feed).filter(|feed| !feed.is_matched)
}

pub(super) struct TargetState {
    pub plan: Arc<TargetPlan>,
    pub rows: TargetRows,
    /// Those of the kinds that it names, and then of those that its patterns match.
    pub feeds: Vec<FeedState>,
    /// The patterns that its feeds were made for.
    pub patterns: Option<Arc<Patterns>>,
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
    /// The namespaces whose rows lack the team of a Namespace that could not be read.
    pub unread_namespaces: BTreeSet<String>,
    /// The shortest interval of the bindings that export it.
    pub interval: Duration,
    /// Whether each feed's first lists have ended, well or badly.
    pub settled: bool,
    pub embeds_nothing: bool,
    /// The kinds that its tenant watches by itself.
    pub own_watches: BTreeSet<KindId>,
    /// The namespaces where a limited Secret opt-in holds for every object.
    pub opt_in_namespaces: Option<Arc<BTreeSet<Arc<str>>>>,
    pub over_budget: Option<OverBudget>,
    helm_revisions: HelmRevisions,
    aliases: Aliases,
    /// The kinds of which it has had rows or failures.
    recorded_kinds: BTreeSet<GroupKind>,
    /// Whether its kinds have changed since it last deleted the rows of others.
    has_new_kinds: bool,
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
            unread_namespaces: BTreeSet::new(),
            interval: crate::plan::DEFAULT_INTERVAL,
            settled: false,
            embeds_nothing: false,
            own_watches: BTreeSet::new(),
            opt_in_namespaces: None,
            patterns: None,
            over_budget: None,
            helm_revisions: HelmRevisions::default(),
            aliases: Aliases::default(),
            recorded_kinds: BTreeSet::new(),
            has_new_kinds: false,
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
        let patterns = plan.collection.as_ref().ok().and_then(|it| it.patterns.clone());
        match &plan.collection {
            Ok(collection) => {
                self.rows.columns = Arc::clone(&collection.columns);
                self.rows.resource_attribute.clone_from(&collection.resource_attribute);
                self.rows.selects_by_namespace = collection.filter.reads_labels()
                    || collection.feeds_and_template().any(|feed| feed.selects_by_namespace());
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
                let named = collection.feeds.iter().map(|feed| (Arc::clone(feed), None));
                let matched = patterns.iter().flat_map(|it| it.feeds(&collection.feeds, kinds));
                for (feed, matched) in named.chain(matched) {
                    let kind = feed.origin.kind();
                    self.holds_secret_data |=
                        feed.access == SecretAccess::Allowed && feed.reads_secret_data();
                    self.holds_secret_copies |=
                        kind.is_secret() && collection.resource_attribute.is_some();
                    let (state, unselected) =
                        self.make_parts(&feed, matched, &earlier, namespaces, kinds);
                    if self.recorded_kinds.contains(kind) {
                        for namespace in unselected {
                            self.delete_in(&namespace, |other, _| other == kind);
                        }
                    }
                    self.feeds.push(state);
                }
                self.limits = Arc::new(self.namespace_limits());
                let parts = self.feeds.iter().flat_map(|state| state.parts.iter().flatten());
                let unread = parts.filter(|(_, part)| part.placement.lacks_namespace());
                self.unread_namespaces = unread.map(|(name, _)| name.to_string()).collect();
            }
            Err(_) => self.rows.unknown.other_kinds = true,
        }
        let is_edited = self.patterns != patterns || !named(&earlier).eq(named(&self.feeds));
        if is_edited {
            self.settled = false;
            self.embeds_nothing = false;
            self.rows.unknown.other_kinds = true;
        }
        let undiscovered = patterns.as_ref().map(|it| it.undiscovered(kinds)).unwrap_or_default();
        if is_edited
            || self.rows.unknown.undiscovered != undiscovered
            || !earlier.iter().map(|it| &it.feed).eq(self.feeds.iter().map(|it| &it.feed))
        {
            let wanted = BTreeSet::from_iter(self.feeds.iter().map(|it| it.feed.origin.kind()));
            self.holds_replaced_kinds = self.rows.rows().any(|row| !wanted.contains(row.kind()));
            self.has_new_kinds = true;
        }
        (self.patterns, self.rows.unknown.undiscovered) = (patterns, undiscovered);
        self.retire_unused(&earlier);
        self.rows.unknown.outside_namespace.clone_from(&plan.only_namespace);
        let gaps = self.feeds.iter().map(|state| (state.feed.origin.kind().clone(), state.gap()));
        self.rows.unknown.kinds = gaps.collect();
        self.conclude(kinds);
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
        matched: Option<MatchedKind>,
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
        let namespaced = namespaced.or(matched.as_ref().map(|matched| matched.served.namespaced));
        let may_have_rows = self.recorded_kinds.contains(feed.origin.kind());
        let allows_cluster = self.plan.allowed_scope.permits_cluster_scoped(feed.origin.kind());
        let wanted: Vec<Arc<str>> = match namespaced {
            Some(true) => self.effective.iter().cloned().collect(),
            Some(false) if allows_cluster => vec!["".into()],
            _ => Vec::new(),
        };
        let (mut parts, mut unselected) = (Vec::new(), Vec::new());
        for namespace in wanted {
            let Some(placement) = feed.place(namespaces.get(&namespace)) else {
                unselected.push(namespace);
                continue;
            };
            let kept = same.and_then(|state| state.parts.as_ref()?.get(&namespace));
            let part = match kept.filter(|part| part.placement == placement) {
                Some(part) => Arc::clone(part),
                None => Part::new(feed, &namespace, placement, may_have_rows),
            };
            parts.push((namespace, part));
        }
        let parts = namespaced.map(|_| BTreeMap::from_iter(parts));
        (FeedState { feed: Arc::clone(feed), kind, matched, namespaced, parts }, unselected)
    }

    /// Gives up all parts, so that results still to come for them are ignored.
    pub fn retire_parts(&mut self) {
        let earlier = std::mem::take(&mut self.feeds);
        self.patterns = None;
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

    /// Deletes the rows of kinds that it no longer collects, once all that it names are confirmed.
    /// Until then a new kind may be a typing error, and so may one that a scope denies.
    fn delete_replaced_kinds(&mut self, kinds: &KindStatuses) {
        let is_certain = || {
            self.plan.collection.as_ref().is_ok_and(|it| !it.lacks_a_kind)
                && self.feeds.iter().all(|state| state.feed.is_matched || state.is_confirmed())
                && !self.patterns.iter().any(|it| it.awaits_discovery(kinds, |_| false))
        };
        let is_due = if self.rows.unknown.other_kinds { is_certain() } else { self.has_new_kinds };
        if !is_due {
            return;
        }
        (self.rows.unknown.other_kinds, self.holds_replaced_kinds) = (false, false);
        self.has_new_kinds = false;
        let wanted = self.feeds.iter().map(|it| (it.feed.origin.kind().clone(), it.namespaced));
        let (wanted, unknown) = (BTreeMap::from_iter(wanted), self.rows.unknown.clone());
        self.delete_within(.., |kind, object| match wanted.get(kind) {
            // Its CRD may have been replaced while its group was undiscovered.
            Some(namespaced) => *namespaced == Some(object.namespace().is_empty()),
            None => !unknown.covers_uncollected(kind),
        });
    }

    /// Brings the unknown in line with what has been listed of one feed.
    pub fn update_gap(&mut self, feed: &Arc<Feed>) {
        let mut gaps = self.feeds.iter().zip(&mut self.rows.unknown.kinds);
        if let Some((state, (_, gap))) = gaps.find(|(state, _)| Arc::ptr_eq(&state.feed, feed)) {
            *gap = state.gap();
        }
    }

    /// Acts on what is known now: deletes the rows of replaced kinds, and ends an edit.
    pub fn conclude(&mut self, kinds: &KindStatuses) {
        self.delete_replaced_kinds(kinds);
        self.whole_before_edit.take_if(|_| self.rows.unknown.is_empty());
        self.has_withdrawn_secrets &= !self.rows.unknown.is_empty();
        self.rows.unknown.secrets_forbidden = self.has_withdrawn_secrets
            || self.plan.secret_opt_in == SecretOptIn::AbsentButNeeded
                && self.plan.collection.is_err();
    }
}

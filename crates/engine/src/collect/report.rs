//! A target's health, as status and the command line show it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::contact::{Contact, Trouble};
use super::target::TargetState;
use super::{KindId, WatchScope};
use crate::{Problem, format_time, reason};

/// How one target is doing.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetReport {
    /// Its first lists are still running.
    pub listing: bool,
    /// Why some or all of its rows may be missing or stale.
    pub problem: Option<Problem>,
    /// The namespaces in which RBAC refuses the list, sorted.
    pub forbidden_namespaces: Vec<String>,
    /// Its rows, with those that are kept.
    pub rows: usize,
    /// Objects whose extraction fails.
    pub failures: usize,
    /// The cause for one of them.
    pub failure: Option<String>,
    /// The namespaces that its own filters match.
    pub matched_namespaces: Vec<String>,
    /// Those of them that its scopes allow.
    pub effective_namespaces: Vec<String>,
    /// What the limit on its Secret opt-in leaves out. It is among the warnings too.
    pub withheld: Vec<String>,
    /// Things that work but may not be what was meant.
    pub warnings: Vec<String>,
}

type Contacts = BTreeMap<KindId, Contact>;

impl TargetState {
    pub(super) fn report(&self, contacts: &Contacts) -> TargetReport {
        let withheld = self.beyond_opt_in();
        let mut warnings = [withheld.as_slice(), &self.plan.warnings].concat();
        if self.embeds_nothing {
            warnings.push(
                "profile spec.export.include keeps nothing of some objects but apiVersion and kind; \
                 set it to All"
                    .to_owned(),
            );
        }
        if self.effective.is_empty()
            && self.feeds.iter().any(|state| state.parts.as_ref().is_some_and(BTreeMap::is_empty))
        {
            warnings
                .push("no namespace matches; check the namespace lists and selectors".to_owned());
        }
        TargetReport {
            listing: !self.settled,
            problem: self.problem(contacts),
            forbidden_namespaces: self.forbidden_namespaces(contacts),
            rows: self.rows.len(),
            failures: self.failures.len(),
            failure: self
                .failures
                .first_key_value()
                .map(|(_, (_, problem))| problem.message.clone()),
            matched_namespaces: self.matched.iter().map(ToString::to_string).collect(),
            effective_namespaces: self.effective.iter().map(ToString::to_string).collect(),
            withheld,
            warnings,
        }
    }

    /// Names namespaces and no object, so that it tells nothing of what others have.
    fn beyond_opt_in(&self) -> Vec<String> {
        let describe = |of_secrets: bool| {
            let feeds = self.feeds.iter();
            let namespaces: BTreeSet<&str> = feeds
                .filter(|state| state.feed.origin.gvk().is_secret() == of_secrets)
                .flat_map(|state| state.parts.iter().flatten())
                .filter(|(_, part)| part.placement.limits_opt_in())
                .map(|(name, _)| if name.is_empty() { "cluster-scoped objects" } else { &**name })
                .collect();
            let limit = self.plan.opt_in_limit.as_ref().filter(|_| !namespaces.is_empty())?;
            Some(limit.describe(of_secrets, namespaces))
        };
        [true, false].into_iter().filter_map(describe).collect()
    }

    /// The reason of its `Ready` condition, and when its rows were last sure to be current.
    pub(super) fn condition(&self, contacts: &Contacts) -> (&'static str, Option<Timestamp>) {
        let lost =
            self.troubles(contacts).map(|(_, trouble)| trouble.since).chain(self.held_since).min();
        match self.problem(contacts) {
            None if !self.settled => (reason::LISTING, None),
            problem => {
                let confirmed = match lost {
                    Some(_) if self.rows.is_empty() => None,
                    lost => Some(lost.unwrap_or_else(Timestamp::now)),
                };
                (problem.map_or(reason::COLLECTING, |problem| problem.reason), confirmed)
            }
        }
    }

    /// Notes when no first list is outstanding any more.
    pub(super) fn settle(&mut self, contacts: &Contacts) {
        self.settled = self.settled || !self.is_listing(contacts, |_| true);
    }

    /// Whether a list is running, or failing in a way that passes.
    pub(super) fn awaits_list(&self, contacts: &Contacts) -> bool {
        !self.rows.unknown.is_empty() && self.is_listing(contacts, Trouble::lasts)
    }

    fn is_listing(&self, contacts: &Contacts, stops: fn(&Trouble) -> bool) -> bool {
        self.feeds.iter().zip(&self.rows.unknown.kinds).any(|(state, (_, gap))| {
            contacts.get(&state.kind).is_none_or(|contact| contact.is_listing(gap, stops))
        })
    }

    fn problem(&self, contacts: &Contacts) -> Option<Problem> {
        let collection = match &self.plan.collection {
            Ok(collection) => collection,
            Err(problem) => return Some(self.with_kept_rows(problem, self.held_since)),
        };
        let blocking =
            self.troubles(contacts).find(|(scope, trouble)| !self.is_harmless(scope, trouble));
        collection
            .denied
            .clone()
            .or_else(|| self.denied_cluster_scoped(contacts))
            .or_else(|| {
                blocking
                    .map(|(_, trouble)| self.with_kept_rows(&trouble.problem, Some(trouble.since)))
            })
            .or_else(|| self.failing_objects())
    }

    /// A namespace that was never readable, beside others that are, is how RBAC limits a target.
    fn is_harmless(&self, scope: &WatchScope, trouble: &Trouble) -> bool {
        let WatchScope::Namespace(namespace) = scope else { return false };
        let parts = || self.feeds.iter().flat_map(|state| state.parts.iter().flatten());
        trouble.problem.reason == reason::SCOPE_FORBIDDEN
            && self.rows.in_namespace(namespace).next().is_none()
            && (!self.settled || parts().any(|(_, part)| part.is_listed()))
    }

    fn forbidden_namespaces(&self, contacts: &Contacts) -> Vec<String> {
        let mut namespaces: Vec<&str> = (self.troubles(contacts))
            .filter(|(_, trouble)| trouble.problem.reason == reason::SCOPE_FORBIDDEN)
            .filter_map(|(scope, _)| match scope {
                WatchScope::Namespace(namespace) => Some(&**namespace),
                WatchScope::Cluster => None,
            })
            .collect();
        namespaces.sort_unstable();
        namespaces.dedup();
        namespaces.into_iter().map(str::to_owned).collect()
    }

    fn denied_cluster_scoped(&self, contacts: &Contacts) -> Option<Problem> {
        let mut cluster_scoped = self.feeds.iter().filter(|state| {
            contacts.get(&state.kind).is_some_and(|contact| contact.namespaced == Some(false))
        });
        let refusal = cluster_scoped.find_map(|state| {
            self.plan.allowed_scope.refuses_cluster_scoped(state.feed.origin.gvk())
        })?;
        Some(Problem::new(reason::SCOPE_GVK_DENIED, refusal))
    }

    fn failing_objects(&self) -> Option<Problem> {
        let (object, (_, problem)) = self.failures.first_key_value()?;
        let count = self.failures.len();
        let message = format!(
            "{count} resource(s) failed attribute extraction: {problem} (in {object}); their earlier rows are kept"
        );
        Some(Problem::new(problem.reason, message))
    }

    fn troubles<'a>(
        &'a self,
        contacts: &'a Contacts,
    ) -> impl Iterator<Item = (&'a WatchScope, &'a Trouble)> {
        self.feeds.iter().flat_map(|state| {
            let all = contacts.get(&state.kind).into_iter().flat_map(|contact| &contact.troubles);
            all.filter(|(scope, _)| match (scope, &state.parts) {
                (_, None) => true,
                (WatchScope::Cluster, Some(parts)) => !parts.is_empty(),
                (WatchScope::Namespace(namespace), Some(parts)) => parts.contains_key(namespace),
            })
        })
    }

    fn with_kept_rows(&self, problem: &Problem, since: Option<Timestamp>) -> Problem {
        match since.filter(|_| !self.rows.is_empty()) {
            Some(since) => {
                let message =
                    format!("{problem}. Rows are kept as they were at {}", format_time(since));
                Problem::new(problem.reason, message)
            }
            None => problem.clone(),
        }
    }
}

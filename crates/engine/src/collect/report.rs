//! A target's health, as status and the command line show it.

use std::collections::{BTreeMap, BTreeSet};

use super::WatchScope;
use super::demand::FeedState;
use super::kind_status::{KindStatuses, WatchError};
use super::refusals::refusal_of_kinds;
use super::target::TargetState;
use crate::{Coverage, CoverageState, Problem, format_time, reason, summarize};

const EMBEDS_NOTHING: &str = "profile spec.export.include keeps nothing of some objects but \
                              apiVersion and kind; set it to All";
const NO_NAMESPACE: &str = "no namespace matches; check the namespace lists and selectors";

/// How one target is doing.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetReport {
    /// Its first lists are still running.
    pub listing: bool,
    /// Why some or all of its rows may be missing or stale.
    pub problem: Option<Problem>,
    /// How far its rows can be trusted.
    pub coverage: Coverage,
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

impl TargetReport {
    /// Names the namespaces that RBAC refuses it, whatever other problem it has.
    pub fn refusal(&self) -> Option<Problem> {
        refusal(&self.forbidden_namespaces)
    }
}

fn refusal(namespaces: &[String]) -> Option<Problem> {
    (!namespaces.is_empty()).then(|| {
        let message = format!(
            "RBAC refuses the list in {}; grant list and watch there, or exclude them from the target",
            summarize(namespaces, ", ")
        );
        Problem::new(reason::SCOPE_FORBIDDEN, message)
    })
}

impl TargetState {
    pub(super) fn report(&self, kinds: &KindStatuses) -> TargetReport {
        let withheld = self.beyond_opt_in();
        let mut warnings = [withheld.as_slice(), &self.plan.warnings].concat();
        if self.embeds_nothing {
            warnings.push(EMBEDS_NOTHING.to_owned());
        }
        let lacks_parts = self.feeds.iter().flat_map(|state| &state.parts).any(BTreeMap::is_empty);
        if self.effective.is_empty() && lacks_parts {
            warnings.push(NO_NAMESPACE.to_owned());
        }
        let coverage = self.coverage(kinds);
        TargetReport {
            listing: !self.settled,
            problem: self.problem(kinds, &coverage),
            coverage,
            forbidden_namespaces: self.forbidden_namespaces(kinds),
            rows: self.rows.len(),
            failures: self.failures.len(),
            failure: self.failures.values().next().map(|(_, problem)| problem.message.clone()),
            matched_namespaces: self.matched.iter().map(ToString::to_string).collect(),
            effective_namespaces: self.effective.iter().map(ToString::to_string).collect(),
            withheld,
            warnings,
        }
    }

    /// Says where the Secret opt-in does not hold, without naming the objects of others.
    fn beyond_opt_in(&self) -> Vec<String> {
        let describe = |of_secrets: bool| {
            let limit = self.plan.opt_in_limit.as_ref()?;
            let feeds = self.feeds.iter();
            let namespaces: BTreeSet<&str> = feeds
                .filter(|state| state.feed.origin.gvk().is_secret() == of_secrets)
                .flat_map(|state| state.parts.iter().flatten())
                .filter(|(_, part)| part.placement.limits_opt_in())
                .map(|(name, _)| if name.is_empty() { "cluster-scoped objects" } else { &**name })
                .collect();
            (!namespaces.is_empty()).then(|| limit.describe(of_secrets, namespaces))
        };
        [true, false].into_iter().filter_map(describe).collect()
    }

    /// The reason of its `Ready` condition.
    pub(super) fn reason(&self, kinds: &KindStatuses, coverage: &Coverage) -> &'static str {
        match self.problem(kinds, coverage) {
            Some(problem) => problem.reason,
            None if self.settled => reason::COLLECTING,
            None => reason::LISTING,
        }
    }

    /// Notes when no first list is outstanding any more.
    pub(super) fn settle(&mut self, kinds: &KindStatuses) {
        self.settled = self.settled || !self.is_listing(kinds, |_| true);
        if self.over_budget.is_some() && self.plan.problem().is_none() && !self.awaits_list(kinds) {
            self.over_budget = None;
        }
    }

    /// Whether a list is running, or failing in a way that needs no action.
    pub(super) fn awaits_list(&self, kinds: &KindStatuses) -> bool {
        !self.rows.unknown.is_empty() && self.is_listing(kinds, WatchError::needs_action)
    }

    fn is_listing(&self, kinds: &KindStatuses, stops: fn(&WatchError) -> bool) -> bool {
        self.patterns.iter().any(|patterns| patterns.awaits_discovery(kinds, stops))
            || self.feeds.iter().zip(&self.rows.unknown.kinds).any(|(state, (_, gap))| {
                kinds.get(&state.kind).is_none_or(|status| status.is_listing(gap, stops))
            })
    }

    /// The gravest of its gaps, but for lists that are still running.
    fn problem(&self, kinds: &KindStatuses, coverage: &Coverage) -> Option<Problem> {
        let with_kept_rows = |problem: &Problem| match coverage.confirmed_at {
            Some(time) if coverage.state == CoverageState::Stale && !self.rows.is_empty() => {
                let message =
                    format!("{problem}. Rows are kept as they were at {}", format_time(time));
                Problem::new(problem.reason, message)
            }
            _ => problem.clone(),
        };
        if let Some(problem) = self.why_stopped() {
            return Some(with_kept_rows(problem));
        }
        let mut errors = self.watch_errors(kinds);
        let blocking = errors.find(|(state, scope, error)| {
            !state.is_refused_among_many(error)
                && (**scope == WatchScope::Cluster
                    || error.problem.reason != reason::SCOPE_FORBIDDEN)
        });
        let of_discovery = || {
            let patterns = self.patterns.as_ref()?;
            let error = patterns.statuses(kinds).find_map(|(_, status)| status.error.as_ref());
            error.map(|error| &error.problem).or(patterns.failed_groups(kinds).first().copied())
        };
        let of_many_kinds = || {
            let refused = self.refused_kinds(kinds);
            let is_anywhere = refused.contains_key(&WatchScope::Cluster);
            let namespaces =
                refused.keys().filter_map(|it| it.namespace()).filter(|_| !is_anywhere);
            let names = BTreeSet::from_iter(refused.values().flatten().copied());
            (!names.is_empty()).then(|| refusal_of_kinds(&names, namespaces))
        };
        (self.denial())
            .or_else(|| blocking.map(|(.., error)| with_kept_rows(&error.problem)))
            .or_else(|| of_discovery().map(with_kept_rows))
            .or_else(|| {
                of_many_kinds()
                    .or_else(|| refusal(&self.forbidden_namespaces(kinds)))
                    .filter(|_| self.settled)
                    .as_ref()
                    .map(with_kept_rows)
            })
            .or_else(|| self.failing_objects())
    }

    fn forbidden_namespaces(&self, kinds: &KindStatuses) -> Vec<String> {
        let mut namespaces: Vec<&str> = (self.watch_errors(kinds))
            .filter(|(.., error)| error.problem.reason == reason::SCOPE_FORBIDDEN)
            .filter_map(|(_, scope, _)| scope.namespace())
            .collect();
        namespaces.sort_unstable();
        namespaces.dedup();
        namespaces.into_iter().map(str::to_owned).collect()
    }

    /// What it names although a scope forbids it.
    pub(super) fn denial(&self) -> Option<Problem> {
        if let Some(denied) = &self.plan.collection.as_ref().ok()?.denied {
            return Some(denied.clone());
        }
        let refusal = (self.feeds.iter())
            .filter(|state| !state.feed.is_matched && state.namespaced == Some(false))
            .find_map(|it| self.plan.allowed_scope.refuses_cluster_scoped(it.feed.origin.gvk()))?;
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

    /// The errors of the lists and watches that this target depends on.
    fn watch_errors<'a>(
        &'a self,
        kinds: &'a KindStatuses,
    ) -> impl Iterator<Item = (&'a FeedState, &'a WatchScope, &'a WatchError)> {
        let statuses = self.feeds.iter().filter_map(|state| Some((state, kinds.get(&state.kind)?)));
        statuses.flat_map(|(state, status)| {
            state.errors(status).map(move |(scope, error)| (state, scope, error))
        })
    }
}

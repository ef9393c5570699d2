//! Sums up what RBAC refuses of the kinds that `kind: "*"` matches, which may be hundreds.

use std::collections::{BTreeMap, BTreeSet};

use super::WatchScope;
use super::demand::FeedState;
use super::kind_status::{KindStatuses, WatchError};
use super::target::TargetState;
use crate::{Problem, reason, summarize};

impl FeedState {
    /// Whether this error of the feed is told together with the like of other kinds.
    pub fn is_refused_among_many(&self, error: &WatchError) -> bool {
        error.problem.reason == reason::SCOPE_FORBIDDEN && self.is_one_of_many()
    }
}

impl TargetState {
    /// The names of the kinds that RBAC refuses, by where it does.
    pub(super) fn refused_kinds<'a>(
        &'a self,
        kinds: &'a KindStatuses,
    ) -> BTreeMap<&'a WatchScope, BTreeSet<&'a str>> {
        let mut refused = BTreeMap::<_, BTreeSet<_>>::new();
        for state in &self.feeds {
            let errors = kinds.get(&state.kind).into_iter().flat_map(|status| state.errors(status));
            for (scope, _) in errors.filter(|(_, error)| state.is_refused_among_many(error)) {
                refused.entry(scope).or_default().insert(state.feed.origin.gvk().kind.as_str());
            }
        }
        refused
    }
}

/// Names the first few of these kinds, and the namespaces if they are not refused everywhere.
pub(super) fn refusal_of_kinds<'a>(
    kinds: &BTreeSet<&str>,
    namespaces: impl IntoIterator<Item = &'a str>,
) -> Problem {
    let (place, other_remedy) = match summarize(namespaces, ", ").as_str() {
        "" => ("across the cluster".to_owned(), ", name the namespaces to collect from"),
        names => (format!("in {names}"), ""),
    };
    let message = format!(
        "RBAC refuses the list of {} {place}; grant list and watch{other_remedy}, or add the kinds to spec.excludedKinds",
        summarize(kinds, ", ")
    );
    Problem::new(reason::SCOPE_FORBIDDEN, message)
}

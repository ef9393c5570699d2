//! How the source is faring with one kind.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::WatchScope;
use crate::rows::KindGap;
use crate::{Problem, reason};

/// Why a list or watch does not work, and when that began.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trouble {
    pub problem: Problem,
    pub since: Timestamp,
}

impl Trouble {
    /// Whether it needs a person. Credentials are renewed without one.
    pub fn lasts(&self) -> bool {
        ![reason::CLUSTER_UNREACHABLE, reason::UNAUTHORIZED].contains(&self.problem.reason)
    }
}

#[derive(Debug, Default)]
pub(super) struct Contact {
    /// `None` until discovery has answered.
    pub namespaced: Option<bool>,
    pub troubles: BTreeMap<WatchScope, Trouble>,
}

impl Contact {
    /// Says whether anything changed.
    pub fn set_trouble(&mut self, scope: &WatchScope, problem: Option<Problem>) -> bool {
        let Some(problem) = problem else {
            return match scope {
                WatchScope::Cluster => !std::mem::take(&mut self.troubles).is_empty(),
                WatchScope::Namespace(_) => self.troubles.remove(scope).is_some(),
            };
        };
        let continued = self.troubles.get(scope).or_else(|| {
            let alike = |earlier: &&Trouble| earlier.problem == problem;
            self.troubles.values().find(alike).filter(|_| *scope == WatchScope::Cluster)
        });
        let since = continued.map_or_else(Timestamp::now, |earlier| earlier.since);
        let trouble = Trouble { problem, since };
        self.troubles.insert(scope.clone(), trouble.clone()) != Some(trouble)
    }

    /// Hands troubles on to the streams that take over. Says whether anything changed.
    pub fn set_scopes(&mut self, scopes: &BTreeSet<WatchScope>) -> bool {
        if scopes.contains(&WatchScope::Cluster) {
            return false;
        }
        let count = self.troubles.len();
        let wide = self.troubles.remove(&WatchScope::Cluster);
        self.troubles.retain(|scope, _| scopes.contains(scope));
        let Some(wide) = wide else { return self.troubles.len() != count };
        for scope in scopes {
            self.troubles.entry(scope.clone()).or_insert_with(|| wide.clone());
        }
        true
    }

    /// Whether some of the gap is still to be listed, with no trouble that `stops` the list.
    pub fn is_listing(&self, gap: &KindGap, stops: fn(&Trouble) -> bool) -> bool {
        let is_stopped = |scope| self.troubles.get(&scope).is_some_and(stops);
        match gap {
            KindGap::Everywhere => !self.troubles.values().any(stops),
            KindGap::In(namespaces) => {
                !is_stopped(WatchScope::Cluster)
                    && namespaces
                        .iter()
                        .any(|name| !is_stopped(WatchScope::Namespace(name.clone())))
            }
        }
    }
}

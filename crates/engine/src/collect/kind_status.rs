//! What the source has reported about each kind: its scope, and which lists and watches fail.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{KindId, WatchScope};
use crate::rows::KindGap;
use crate::{Problem, reason};

pub(super) type KindStatuses = BTreeMap<KindId, KindStatus>;

/// Why a list or watch does not work, and when that began.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct WatchError {
    pub problem: Problem,
    pub since: Timestamp,
}

impl WatchError {
    /// Whether it lasts until a person acts. Expired credentials are renewed by themselves.
    pub fn needs_action(&self) -> bool {
        ![reason::CLUSTER_UNREACHABLE, reason::UNAUTHORIZED].contains(&self.problem.reason)
    }
}

#[derive(Debug, Default)]
pub(super) struct KindStatus {
    /// Whether the kind is namespaced. `None` until discovery has answered.
    pub namespaced: Option<bool>,
    pub errors: BTreeMap<WatchScope, WatchError>,
}

impl KindStatus {
    /// Records or clears the error of one watch, and says whether anything changed.
    pub fn set_error(&mut self, scope: &WatchScope, problem: Option<Problem>) -> bool {
        let Some(problem) = problem else {
            return match scope {
                WatchScope::Cluster => !std::mem::take(&mut self.errors).is_empty(),
                WatchScope::Namespace(_) => self.errors.remove(scope).is_some(),
            };
        };
        let continued = self.errors.get(scope).or_else(|| {
            let alike = |earlier: &&WatchError| earlier.problem == problem;
            self.errors.values().find(alike).filter(|_| *scope == WatchScope::Cluster)
        });
        let since = continued.map_or_else(Timestamp::now, |earlier| earlier.since);
        let error = WatchError { problem, since };
        self.errors.insert(scope.clone(), error.clone()) != Some(error)
    }

    /// Passes errors on to the watches that now serve the kind, and says whether anything changed.
    pub fn set_scopes(&mut self, scopes: &BTreeSet<WatchScope>) -> bool {
        if scopes.contains(&WatchScope::Cluster) {
            return false;
        }
        let count = self.errors.len();
        let wide = self.errors.remove(&WatchScope::Cluster);
        self.errors.retain(|scope, _| scopes.contains(scope));
        let Some(wide) = wide else { return self.errors.len() != count };
        for scope in scopes {
            self.errors.entry(scope.clone()).or_insert_with(|| wide.clone());
        }
        true
    }

    /// Whether some of the gap is still to be listed, with no error that `stops` the list.
    pub fn is_listing(&self, gap: &KindGap, stops: fn(&WatchError) -> bool) -> bool {
        let is_stopped = |scope| self.errors.get(&scope).is_some_and(stops);
        match gap {
            KindGap::Everywhere => !self.errors.values().any(stops),
            KindGap::In(namespaces) => {
                !is_stopped(WatchScope::Cluster)
                    && namespaces
                        .iter()
                        .any(|name| !is_stopped(WatchScope::Namespace(name.clone())))
            }
        }
    }
}

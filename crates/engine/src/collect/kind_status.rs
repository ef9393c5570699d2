//! What the source has reported about each kind: its scope, which lists and watches fail, and up
//! to when they are confirmed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::demand::FeedState;
use super::{KindId, WatchScope};
use crate::rows::KindGap;
use crate::{Problem, ServedKind, reason};

/// The status of each demanded kind and group.
#[derive(Debug, Default)]
pub(super) struct KindStatuses {
    pub kinds: BTreeMap<KindId, KindStatus>,
    pub groups: BTreeMap<String, GroupStatus>,
}

impl KindStatuses {
    pub fn get(&self, kind: &KindId) -> Option<&KindStatus> {
        self.kinds.get(kind)
    }

    pub fn get_mut(&mut self, kind: &KindId) -> Option<&mut KindStatus> {
        self.kinds.get_mut(kind)
    }
}

/// A source's answer about the kinds of one group, or of all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Discovered {
    /// Each kind once per version, with its preferred version first.
    pub kinds: Vec<ServedKind>,
    /// The groups that exist but did not tell their kinds.
    pub failed: BTreeMap<String, Problem>,
}

#[derive(Debug, Default)]
pub(super) struct GroupStatus {
    /// The latest answer. It stands while the source is lost.
    pub answer: Option<Discovered>,
    /// When the group's kinds were last asked for with success.
    pub confirmed_at: Option<Timestamp>,
    /// Why the source gives no answer now.
    pub error: Option<WatchError>,
}

/// Why a list or watch does not work.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct WatchError {
    pub problem: Problem,
    /// The confirmation when it began. Lists that succeed in between do not move it.
    pub confirmed_at: Option<Timestamp>,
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
    /// Up to when each list or watch has delivered every change.
    pub confirmed: BTreeMap<WatchScope, Timestamp>,
    /// When the source last said anything of the kind. It confirms a target that has no part.
    pub answered_at: Option<Timestamp>,
}

impl FeedState {
    /// The errors of the lists and watches that this feed depends on.
    pub fn errors<'a>(
        &'a self,
        status: &'a KindStatus,
    ) -> impl Iterator<Item = (&'a WatchScope, &'a WatchError)> {
        status.errors.iter().filter(|(scope, error)| match (scope, &self.parts) {
            (_, None) => true,
            (WatchScope::Cluster, Some(parts)) => !parts.is_empty() || !error.needs_action(),
            (WatchScope::Namespace(namespace), Some(parts)) => parts.contains_key(namespace),
        })
    }
}

impl KindStatus {
    pub fn confirm(&mut self, scope: &WatchScope, time: Timestamp) {
        self.confirmed.insert(scope.clone(), time);
        self.answered_at = Some(time);
    }

    /// Up to when the parts that have been listed in a namespace are confirmed.
    pub fn confirmed_in(&self, namespace: &Arc<str>) -> Option<Timestamp> {
        let own = self.confirmed.get(&WatchScope::Namespace(Arc::clone(namespace)));
        own.max(self.confirmed.get(&WatchScope::Cluster)).copied()
    }

    /// Whether the same holds of every namespace.
    pub fn is_uniform(&self) -> bool {
        self.errors.keys().chain(self.confirmed.keys()).all(|scope| *scope == WatchScope::Cluster)
    }

    /// Why a namespace is not followed.
    pub fn error_in(&self, namespace: &Arc<str>) -> Option<&WatchError> {
        let own = self.errors.get(&WatchScope::Namespace(Arc::clone(namespace)));
        own.or(self.errors.get(&WatchScope::Cluster))
    }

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
        let confirmed_at = continued.map_or(self.answered_at, |earlier| earlier.confirmed_at);
        let error = WatchError { problem, confirmed_at };
        self.errors.insert(scope.clone(), error.clone()) != Some(error)
    }

    /// Passes errors on to the watches that now serve the kind, and says whether anything changed.
    pub fn set_scopes(&mut self, scopes: &BTreeSet<WatchScope>) -> bool {
        if scopes.contains(&WatchScope::Cluster) {
            return false;
        }
        self.confirmed.retain(|scope, _| *scope == WatchScope::Cluster || scopes.contains(scope));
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

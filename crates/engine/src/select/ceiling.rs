//! What the scopes of a namespace permit together.

use std::time::Duration;

use kollect_api::{Gvk, ScopeSpec, SinkFamily};

use crate::GroupKind;

/// Something is permitted only if every scope permits it. Without scopes, everything is.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Ceiling {
    pub scopes: Vec<ScopeSpec>,
}

impl Ceiling {
    pub fn permits_gvk(&self, gvk: &Gvk) -> bool {
        let kind = GroupKind::of(gvk);
        let same = |allowed: &Gvk| {
            GroupKind::of(allowed) == kind && allowed.version.eq_ignore_ascii_case(&gvk.version)
        };
        self.scopes.iter().all(|scope| listed_or_unlimited(&scope.allowed_gvks, same))
    }

    pub fn permits_namespace(&self, namespace: &str) -> bool {
        self.scopes.iter().all(|scope| {
            listed_or_unlimited(&scope.allowed_namespaces, |allowed| allowed == namespace)
                && !scope.denied_namespaces.iter().any(|denied| denied == namespace)
        })
    }

    /// A scope that limits namespaces must name a cluster-scoped kind to permit it. Namespaces
    /// themselves are the exception: each is judged by its name.
    pub fn permits_cluster_scoped(&self, kind: &GroupKind) -> bool {
        kind.is_namespace()
            || self.scopes.iter().all(|scope| {
                scope.allowed_namespaces.is_empty()
                    || scope.allowed_gvks.iter().any(|allowed| GroupKind::of(allowed) == *kind)
            })
    }

    /// Whether rows of this kind, in any version, may exist in this namespace.
    pub fn permits_rows(&self, kind: &GroupKind, namespace: &str) -> bool {
        let same = |allowed: &Gvk| GroupKind::of(allowed) == *kind;
        self.scopes.iter().all(|scope| listed_or_unlimited(&scope.allowed_gvks, same))
            && match namespace {
                "" => self.permits_cluster_scoped(kind),
                _ => self.permits_namespace(namespace),
            }
    }

    pub fn permits_sink(&self, family: SinkFamily, name: &str) -> bool {
        self.scopes.iter().all(|scope| {
            let allowed = match family {
                SinkFamily::Snapshot => &scope.snapshot_sink_refs,
                SinkFamily::Database => &scope.database_sink_refs,
                SinkFamily::Event => &scope.event_sink_refs,
            };
            listed_or_unlimited(allowed, |allowed| allowed == name)
        })
    }

    pub fn interval_floor(&self) -> Duration {
        let floors = self.scopes.iter().filter_map(|scope| scope.min_export_interval);
        floors.map(|floor| floor.get()).max().unwrap_or_default()
    }
}

fn listed_or_unlimited<T>(allowed: &[T], is_it: impl FnMut(&T) -> bool) -> bool {
    allowed.is_empty() || allowed.iter().any(is_it)
}

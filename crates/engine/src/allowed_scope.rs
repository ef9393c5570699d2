//! What the scopes over a resource permit together.

use std::time::Duration;

use kollect_api::{ClusterScopeSpec, GoDuration, Gvk, SinkFamily};

use crate::{GroupKind, Key};

/// All the limits on one resource. Something is permitted only if every limit permits it.
///
/// Each `refuses_` method gives the sentence that admission and status both show.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AllowedScope {
    pub limits: Vec<Limit>,
    /// Set when the target may not use its profile, so that none of its rows may exist.
    pub permits_no_rows: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Limit {
    /// The scope or the flag that sets it.
    pub source: String,
    pub spec: ClusterScopeSpec,
}

impl AllowedScope {
    pub fn refuses_gvk(&self, gvk: &Gvk) -> Option<String> {
        let kind = GroupKind::of(gvk);
        let same = |allowed: &Gvk| {
            GroupKind::of(allowed) == kind && allowed.version.eq_ignore_ascii_case(&gvk.version)
        };
        let source = self.refusing_limit(|spec| listed_or_unlimited(&spec.allowed_gvks, same))?;
        Some(format!(
            "{source} does not allow {gvk}; add it to allowedGVKs, or collect another kind"
        ))
    }

    /// What is left of a pattern: the permitted kinds that it matches, or itself if no limit names
    /// kinds. A kind that is no pattern is left as it is.
    pub fn narrow<'a>(&'a self, gvk: &'a Gvk) -> Vec<&'a Gvk> {
        let mut lists = self.limits.iter().map(|limit| &limit.spec.allowed_gvks);
        let Some(named) = lists.find(|list| gvk.is_pattern() && !list.is_empty()) else {
            return vec![gvk];
        };
        let is_left = |it: &&Gvk| {
            let is_of_version =
                gvk.version == Gvk::ANY || gvk.version.eq_ignore_ascii_case(&it.version);
            !it.is_pattern()
                && is_of_version
                && gvk.matches_kind(&it.group, &it.kind)
                && self.refuses_gvk(it).is_none()
        };
        named.iter().filter(is_left).collect()
    }

    /// Why a kind may not be named. A pattern is never refused: it matches only what is permitted.
    pub fn refuses_naming(&self, gvk: &Gvk) -> Option<String> {
        self.refuses_gvk(gvk).filter(|_| !gvk.is_pattern())
    }

    pub fn permits_namespace(&self, namespace: &str) -> bool {
        self.limit_on_namespace(namespace).is_none()
    }

    /// A list that holds every permitted namespace, unless no limit names them.
    pub fn named_namespaces(&self) -> Option<&[String]> {
        let mut lists = self.limits.iter().map(|limit| limit.spec.allowed_namespaces.as_slice());
        lists.find(|list| !list.is_empty())
    }

    /// The scope or flag that forbids this namespace, if one does.
    pub fn limit_on_namespace(&self, namespace: &str) -> Option<&str> {
        self.refusing_limit(|spec| permits_namespace(spec, namespace))
    }

    pub fn refuses_namespace(&self, namespace: &str) -> Option<String> {
        let source = self.limit_on_namespace(namespace)?;
        Some(format!(
            "{source} does not allow namespace {namespace}; remove it from spec.includedNamespaces"
        ))
    }

    pub fn permits_cluster_scoped(&self, kind: &GroupKind) -> bool {
        self.refusing_limit(|spec| permits_cluster_scoped(spec, kind)).is_none()
    }

    pub fn refuses_cluster_scoped(&self, gvk: &Gvk) -> Option<String> {
        let source =
            self.refusing_limit(|spec| permits_cluster_scoped(spec, &GroupKind::of(gvk)))?;
        Some(format!(
            "{gvk} is cluster-scoped and {source} limits namespaces; a scope permits the kind by \
             naming it in allowedGVKs"
        ))
    }

    /// Whether an object of this kind, in any version, may have a row. A Namespace is judged by
    /// its name, if that is known.
    pub fn permits_row(&self, kind: &GroupKind, namespace: &str, name: &str) -> bool {
        let same = |allowed: &Gvk| GroupKind::of(allowed) == *kind;
        !self.permits_no_rows
            && self.refusing_limit(|spec| listed_or_unlimited(&spec.allowed_gvks, same)).is_none()
            && match namespace {
                "" if kind.is_namespace() => name.is_empty() || self.permits_namespace(name),
                "" => self.permits_cluster_scoped(kind),
                _ => self.permits_namespace(namespace),
            }
    }

    pub fn refuses_sink(&self, family: SinkFamily, sink: &Key) -> Option<String> {
        let source = self.refusing_limit(|spec| {
            let allowed = match family {
                SinkFamily::Snapshot => &spec.snapshot_sink_refs,
                SinkFamily::Database => &spec.database_sink_refs,
                SinkFamily::Event => &spec.event_sink_refs,
            };
            listed_or_unlimited(allowed, |allowed| *allowed == sink.name)
        })?;
        let kind = family.kind();
        Some(format!(
            "{source} does not allow {kind} {sink}; add it to the scope, or remove the reference"
        ))
    }

    /// Checks the namespace of a profile or sink that a cluster kind names.
    pub fn refuses_reference(&self, named: &Key) -> Option<String> {
        let namespace = &named.namespace;
        let source = self.refusing_limit(|spec| {
            listed_or_unlimited(&spec.allowed_static_ref_namespaces, |allowed| allowed == namespace)
        })?;
        Some(format!(
            "{source} does not allow a reference to {named}; add {namespace} to \
             allowedStaticRefNamespaces, or refer to another namespace"
        ))
    }

    pub fn interval_floor(&self) -> Duration {
        self.highest_floor().map(|(floor, _)| floor.get()).unwrap_or_default()
    }

    pub fn refuses_interval(&self, interval: GoDuration) -> Option<String> {
        let (floor, source) =
            self.highest_floor().filter(|(floor, _)| floor.get() > interval.get())?;
        Some(format!("{interval} is below the minExportInterval of {source}; use {floor} or more"))
    }

    fn highest_floor(&self) -> Option<(GoDuration, &str)> {
        let floors = (self.limits.iter())
            .filter_map(|limit| Some((limit.spec.min_export_interval?, limit.source.as_str())));
        floors.max_by_key(|(floor, _)| floor.get())
    }

    fn refusing_limit(&self, permits: impl Fn(&ClusterScopeSpec) -> bool) -> Option<&str> {
        self.limits.iter().find(|limit| !permits(&limit.spec)).map(|limit| limit.source.as_str())
    }
}

fn permits_namespace(spec: &ClusterScopeSpec, namespace: &str) -> bool {
    listed_or_unlimited(&spec.allowed_namespaces, |allowed| allowed == namespace)
        && !spec.denied_namespaces.iter().any(|denied| denied == namespace)
}

/// Whether a scope permits a cluster-scoped kind. One that limits namespaces must name the kind,
/// except for Namespaces, each of which is checked by its name.
fn permits_cluster_scoped(spec: &ClusterScopeSpec, kind: &GroupKind) -> bool {
    kind.is_namespace()
        || spec.allowed_namespaces.is_empty()
        || spec.allowed_gvks.iter().any(|allowed| GroupKind::of(allowed) == *kind)
}

fn listed_or_unlimited<T>(allowed: &[T], is_it: impl FnMut(&T) -> bool) -> bool {
    allowed.is_empty() || allowed.iter().any(is_it)
}

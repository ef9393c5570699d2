//! KollectTarget and KollectClusterTarget: which objects to collect.

use std::collections::BTreeMap;

use crate::{
    Condition, Gvk, KindRef, LabelSelector, OperatorSettings, ProfileRef, SelectorRequirement,
};

objects! {
    /// The profile to apply, and the objects to apply it to.
    pub struct TargetSpec {
        /// Name of a KollectProfile in the same namespace.
        profile_ref: String,
        /// Collects only from namespaces with these labels. With no namespace filter at all, the
        /// target collects from every namespace, not only its own.
        namespace_selector?: Option<LabelSelector>,
        /// Collects only from these namespaces. Replaces the operator's
        /// `--default-included-namespaces`.
        #[schemars(extend("x-kubernetes-list-type" = "set"))]
        included_namespaces?: Vec<String>,
        /// Never collects from these namespaces, nor from the operator's
        /// `--default-excluded-namespaces`.
        #[schemars(extend("x-kubernetes-list-type" = "set"))]
        excluded_namespaces?: Vec<String>,
        /// Never collects from namespaces with these labels. An empty selector excludes them all.
        namespace_exclude_selector?: Option<LabelSelector>,
        /// Collects only objects with these labels. Ignored when `resourceRules` is set.
        label_selector?: Option<LabelSelector>,
        /// Collects only objects with these names. Ignored when `resourceRules` is set.
        names?: Vec<String>,
        /// Collects the objects that match at least one of these rules.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        resource_rules?: Vec<ResourceRule>,
        /// Kinds that no `*` in the profile's `targetGVK` or in a rule matches. They are not listed.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        excluded_kinds?: Vec<KindRef>,
        /// `All` collects every selected object unless it or its namespace has the label
        /// `kollect.dev/watch: disabled`. `OptIn` collects only where that label is `enabled`.
        #[serde(default)]
        watch_mode: WatchMode,
        /// Leaves out the past revisions of Helm releases. Of each release it keeps the newest
        /// revision and the newest that is deployed, and none once it is uninstalled.
        current_helm_revisions?: bool,
        /// Stops collecting. The rows already exported stay as they are.
        suspend?: bool,
    }

    /// The profile to apply, and the objects to apply it to.
    pub struct ClusterTargetSpec {
        /// The KollectProfile to apply, by name and namespace.
        profile_ref: ProfileRef,
        /// Collects only from namespaces with these labels. It must be given, with at least one
        /// label or expression.
        namespace_selector?: Option<LabelSelector>,
        /// Collects only from these namespaces. Replaces the operator's
        /// `--default-included-namespaces`.
        #[schemars(extend("x-kubernetes-list-type" = "set"))]
        included_namespaces?: Vec<String>,
        /// Never collects from these namespaces, nor from the operator's
        /// `--default-excluded-namespaces`.
        #[schemars(extend("x-kubernetes-list-type" = "set"))]
        excluded_namespaces?: Vec<String>,
        /// Never collects from namespaces with these labels. An empty selector excludes them all.
        namespace_exclude_selector?: Option<LabelSelector>,
        /// Collects only objects with these labels. Ignored when `resourceRules` is set.
        label_selector?: Option<LabelSelector>,
        /// Collects only objects with these names. Ignored when `resourceRules` is set.
        names?: Vec<String>,
        /// Collects the objects that match at least one of these rules.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        resource_rules?: Vec<ResourceRule>,
        /// Kinds that no `*` in the profile's `targetGVK` or in a rule matches. They are not listed.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        excluded_kinds?: Vec<KindRef>,
        /// `All` collects every selected object unless it or its namespace has the label
        /// `kollect.dev/watch: disabled`. `OptIn` collects only where that label is `enabled`.
        /// Default: `All`.
        watch_mode?: WatchMode,
        /// Leaves out the past revisions of Helm releases. Of each release it keeps the newest
        /// revision and the newest that is deployed, and none once it is uninstalled.
        current_helm_revisions?: bool,
        /// Stops collecting. The rows already exported stay as they are.
        suspend?: bool,
    }

    /// Matches the objects of a kind for which all of its conditions hold.
    pub struct ResourceRule {
        /// The kind to match. If it is not the profile's kind, the profile is applied to it too.
        gvk: Gvk,
        /// Matches only objects in namespaces with these labels.
        namespace_selector?: Option<LabelSelector>,
        /// Labels that the object must have, with exactly these values.
        match_labels?: BTreeMap<String, String>,
        /// Conditions on the object's labels, all of which must hold.
        match_expressions?: Vec<SelectorRequirement>,
        /// A CEL expression over `object` that must be true, such as `object.spec.replicas > 0`.
        match_policy?: String,
    }

    /// What the target collects now.
    pub struct TargetStatus {
        /// `Ready` is true while the target collects all that it selects. `Degraded` appears when it
        /// cannot, and says why. `SinkReachable` reports on the sinks that receive its rows.
        conditions?: Vec<Condition>,
        /// The `metadata.generation` that this status describes.
        observed_generation?: Option<i64>,
        /// How far its rows can be trusted. It stays as it is while no operator runs.
        coverage?: Option<TargetCoverage>,
        /// The namespaces that pass the target's own filters.
        #[schemars(extend("x-kubernetes-list-type" = "set"))]
        matched_namespaces?: Vec<String>,
        /// The matched namespaces that scopes allow. These are collected.
        #[schemars(extend("x-kubernetes-list-type" = "set"))]
        effective_namespaces?: Vec<String>,
        /// The effective namespaces in which RBAC refuses the operator the list.
        #[schemars(extend("x-kubernetes-list-type" = "set"))]
        forbidden_namespaces?: Vec<String>,
        /// Number of `resourceRules` in use.
        active_resource_rules?: Option<i64>,
        /// Number of rows. Absent until the objects have been listed once.
        collected_count?: Option<i64>,
        /// When `collectedCount` last changed.
        #[schemars(extend("format" = "date-time"))]
        collected_count_updated_at?: String,
        /// Number of objects whose attributes cannot be read now. They keep the rows they had.
        extraction_failures?: Option<i64>,
        /// Why the latest of those objects failed.
        last_extraction_error?: String,
        /// The settings of the operator that acts on it. `kollect verify` and `explain` go by them.
        operator?: Option<OperatorSettings>,
    }

    /// How far a target's rows can be trusted.
    pub struct TargetCoverage {
        /// `current`, or `partial` if some of it cannot be read, `stale` if it is no longer
        /// followed, and `failed` if it was never listed.
        state: String,
        /// What cannot be read. Past the first 100, one more entry stands for the rest.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        gaps?: Vec<CoverageGap>,
    }

    /// A part of a target whose rows may be missing or old.
    pub struct CoverageGap {
        /// The only namespace that it concerns. Without one it concerns all.
        namespace?: String,
        /// The only kind that it concerns.
        kind?: String,
        /// The cause in one CamelCase word, as in a condition.
        reason: String,
    }
}

choices! {
    /// Whether objects must opt in to be collected.
    #[derive(Default)]
    pub enum WatchMode {
        /// Everything that has not opted out.
        #[default]
        All = "All",
        /// Only what has opted in.
        OptIn = "OptIn",
    }
}

impl From<ClusterTargetSpec> for TargetSpec {
    /// The profile's namespace is lost.
    fn from(spec: ClusterTargetSpec) -> Self {
        Self {
            profile_ref: spec.profile_ref.name,
            namespace_selector: spec.namespace_selector,
            included_namespaces: spec.included_namespaces,
            excluded_namespaces: spec.excluded_namespaces,
            namespace_exclude_selector: spec.namespace_exclude_selector,
            label_selector: spec.label_selector,
            names: spec.names,
            resource_rules: spec.resource_rules,
            excluded_kinds: spec.excluded_kinds,
            watch_mode: spec.watch_mode,
            current_helm_revisions: spec.current_helm_revisions,
            suspend: spec.suspend,
        }
    }
}

//! Rules for KollectScope and KollectClusterScope.

use super::{Limits, Verdict, indexed};
use crate::{ClusterScopeSpec, Gvk, Resource, Spec};

pub(crate) fn check<S>(scope: &Resource<S>, _: &Limits, verdict: &mut Verdict)
where
    S: Spec + Into<ClusterScopeSpec>,
{
    let spec: ClusterScopeSpec = scope.spec.clone().into();
    for (field, gvk) in indexed("spec.allowedGVKs", &spec.allowed_gvks) {
        if gvk.to_string().contains(Gvk::ANY) {
            verdict.warn(&field, "allows nothing, since a scope has no wildcards; name each kind");
        } else {
            verdict.gvk(&field, gvk);
        }
    }
    verdict.set("spec.allowedNamespaces", &spec.allowed_namespaces);
    verdict.set("spec.deniedNamespaces", &spec.denied_namespaces);
    verdict.set("spec.allowedStaticRefNamespaces", &spec.allowed_static_ref_namespaces);
    verdict.set("spec.snapshotSinkRefs", &spec.snapshot_sink_refs);
    verdict.set("spec.databaseSinkRefs", &spec.database_sink_refs);
    verdict.set("spec.eventSinkRefs", &spec.event_sink_refs);
    verdict.interval("spec.minExportInterval", spec.min_export_interval);
}

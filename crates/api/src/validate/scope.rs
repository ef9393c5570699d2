//! Rules for KollectScope and KollectClusterScope.

use super::{Limits, Verdict, indexed};
use crate::{ClusterScopeSpec, KollectClusterScope, KollectScope};

pub(crate) fn check(scope: &KollectScope, _: &Limits, verdict: &mut Verdict) {
    check_spec(&scope.spec.clone().into(), verdict);
}

pub(crate) fn check_cluster(scope: &KollectClusterScope, _: &Limits, verdict: &mut Verdict) {
    check_spec(&scope.spec, verdict);
}

fn check_spec(spec: &ClusterScopeSpec, verdict: &mut Verdict) {
    for (field, gvk) in indexed("spec.allowedGVKs", &spec.allowed_gvks) {
        verdict.gvk(&field, gvk);
    }
    verdict.set("spec.allowedNamespaces", &spec.allowed_namespaces);
    verdict.set("spec.deniedNamespaces", &spec.denied_namespaces);
    verdict.set("spec.allowedStaticRefNamespaces", &spec.allowed_static_ref_namespaces);
    verdict.set("spec.snapshotSinkRefs", &spec.snapshot_sink_refs);
    verdict.set("spec.databaseSinkRefs", &spec.database_sink_refs);
    verdict.set("spec.eventSinkRefs", &spec.event_sink_refs);
    verdict.interval("spec.minExportInterval", spec.min_export_interval);
}

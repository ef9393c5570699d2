//! Rules for KollectScope and KollectClusterScope.

use super::{Limits, Verdict, indexed};
use crate::{Gvk, KollectClusterScope, KollectScope};

pub(crate) fn check(scope: &KollectScope, _: &Limits, verdict: &mut Verdict) {
    let spec = &scope.spec;
    check_kinds(&spec.allowed_gvks, verdict);
    verdict.set("spec.allowedNamespaces", &spec.allowed_namespaces);
    verdict.set("spec.deniedNamespaces", &spec.denied_namespaces);
    verdict.set("spec.snapshotSinkRefs", &spec.snapshot_sink_refs);
    verdict.set("spec.databaseSinkRefs", &spec.database_sink_refs);
    verdict.set("spec.eventSinkRefs", &spec.event_sink_refs);
    verdict.interval("spec.minExportInterval", spec.min_export_interval);
}

pub(crate) fn check_cluster(scope: &KollectClusterScope, _: &Limits, verdict: &mut Verdict) {
    let spec = &scope.spec;
    check_kinds(&spec.allowed_gvks, verdict);
    verdict.set("spec.allowedNamespaces", &spec.allowed_namespaces);
    verdict.set("spec.deniedNamespaces", &spec.denied_namespaces);
    verdict.set("spec.allowedStaticRefNamespaces", &spec.allowed_static_ref_namespaces);
    verdict.set("spec.snapshotSinkRefs", &spec.snapshot_sink_refs);
    verdict.set("spec.databaseSinkRefs", &spec.database_sink_refs);
    verdict.set("spec.eventSinkRefs", &spec.event_sink_refs);
    verdict.interval("spec.minExportInterval", spec.min_export_interval);
}

fn check_kinds(kinds: &[Gvk], verdict: &mut Verdict) {
    for (field, gvk) in indexed("spec.allowedGVKs", kinds) {
        verdict.gvk(&field, gvk);
    }
}

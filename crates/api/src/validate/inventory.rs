//! Rules for KollectInventory and KollectClusterInventory.

use super::{Limits, Verdict, indexed};
use crate::{Kind, KollectClusterInventory, KollectInventory, LabelSelector, SinkFamily, SinkRef};

/// The most sinks of one inventory: as many as `status.sinkExports` holds.
const MAX_SINK_REFS: usize = 20;

pub(crate) fn check(inventory: &KollectInventory, limits: &Limits, verdict: &mut Verdict) {
    let spec = &inventory.spec;
    check_targets(&spec.target_refs, spec.target_selector.as_ref(), verdict);
    let sinks = [&*spec.snapshot_sink_refs, &spec.database_sink_refs, &spec.event_sink_refs];
    check_sink_refs(Kind::Inventory, sinks, limits, verdict);
    verdict.cluster_label(&spec.cluster);
    verdict.interval("spec.exportMinInterval", Some(spec.export_min_interval));
    check_size("spec.maxExportBytes", spec.max_export_bytes, limits, verdict);
}

pub(crate) fn check_cluster(
    inventory: &KollectClusterInventory,
    limits: &Limits,
    verdict: &mut Verdict,
) {
    let spec = &inventory.spec;
    check_targets(&spec.target_refs, spec.target_selector.as_ref(), verdict);
    verdict.mandatory_namespace_selector(spec.namespace_selector.as_ref());
    for (field, namespace) in indexed("spec.namespaces", &spec.namespaces) {
        verdict.namespace_name(&field, namespace);
    }
    verdict.unique(indexed("spec.namespaces", &spec.namespaces));
    if let Some(profile) = &spec.profile_ref {
        verdict.profile_ref("spec.profileRef", profile);
    }
    let sinks = [&*spec.snapshot_sink_refs, &spec.database_sink_refs, &spec.event_sink_refs];
    check_sink_refs(Kind::ClusterInventory, sinks, limits, verdict);
    if !spec.sink_namespace.is_empty() {
        verdict.plain_name("spec.sinkNamespace", &spec.sink_namespace);
    }
    verdict.cluster_label(&spec.cluster);
    verdict.interval("spec.exportMinInterval", Some(spec.export_min_interval));
}

fn check_targets(names: &[String], selector: Option<&LabelSelector>, verdict: &mut Verdict) {
    for (field, name) in indexed("spec.targetRefs", names) {
        verdict.plain_name(&field, name);
    }
    verdict.selector("spec.targetSelector", selector);
    if !names.is_empty() && selector.is_some() {
        verdict.warn("spec.targetSelector", "is ignored because targetRefs is set");
    }
}

/// `lists` are in the order of [`SinkFamily::ALL`].
fn check_sink_refs(kind: Kind, lists: [&[SinkRef]; 3], limits: &Limits, verdict: &mut Verdict) {
    let total: usize = lists.iter().map(|list| list.len()).sum();
    if total > MAX_SINK_REFS {
        let remedy = "split them over several inventories";
        verdict.error("spec", format!("{total} sinks are more than {MAX_SINK_REFS}; {remedy}"));
    }
    for (family, list) in SinkFamily::ALL.into_iter().zip(lists) {
        let list_field = format!("spec.{family}SinkRefs");
        let refs = || indexed(&list_field, list);
        refs().for_each(|(field, sink)| check_sink_ref(kind, &field, sink, limits, verdict));
        verdict.unique(refs().map(|(field, sink)| (format!("{field}.name"), &sink.name)));
    }
}

fn check_sink_ref(kind: Kind, field: &str, sink: &SinkRef, limits: &Limits, verdict: &mut Verdict) {
    verdict.plain_name(&format!("{field}.name"), &sink.name);
    let namespace_field = format!("{field}.namespace");
    match sink.namespace.as_str() {
        "" => {}
        _ if kind.is_namespaced() => verdict.error(
            &namespace_field,
            format!("must not be set: a {kind} uses the sinks of its own namespace"),
        ),
        namespace => verdict.namespace_name(&namespace_field, namespace),
    }
    verdict.interval(&format!("{field}.exportMinInterval"), sink.export_min_interval);
    check_size(&format!("{field}.maxExportBytes"), sink.max_export_bytes, limits, verdict);
}

fn check_size(field: &str, bytes: Option<i64>, limits: &Limits, verdict: &mut Verdict) {
    let most = limits.max_export_bytes;
    if let Some(bytes) = bytes.filter(|bytes| !(1..=most).contains(bytes)) {
        verdict.error(field, format!("must be from 1 to {most} (--max-export-bytes), not {bytes}"));
    }
}

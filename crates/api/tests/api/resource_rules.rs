//! The rules of targets, inventories, scopes and connection tests.

use kollect_api::{Kind, KollectScope, Limits};

use crate::support::*;

const SELECTOR: &str = "namespaceSelector: {matchLabels: {team: a}},";

#[test]
fn a_resource_needs_a_name() {
    assert_eq!(
        fields(&KollectScope::default().validate(&Limits::default()).errors),
        ["metadata.name"]
    );
}

#[test]
fn targets_need_a_profile_sound_lists_and_rules_that_compile() {
    assert_refusals(
        Kind::Target,
        "profileRef:",
        &[
            ("' '", "spec.profileRef"),
            ("other/p", "spec.profileRef"),
            ("p, includedNamespaces: [a, a]", "spec.includedNamespaces[1]"),
            ("p, excludedNamespaces: ['']", "spec.excludedNamespaces[0]"),
            (
                "p, resourceRules: [{gvk: {version: '', kind: Pod}}]",
                "spec.resourceRules[0].gvk.version",
            ),
            (
                "p, resourceRules: [{gvk: {version: v1, kind: Pod}, matchPolicy: 'object.('}]",
                "spec.resourceRules[0].matchPolicy",
            ),
        ],
    );
    assert_refusals(
        Kind::ClusterTarget,
        "profileRef:",
        &[
            (&format!("{{name: p, namespace: a}}, {SELECTOR}"), ""),
            (&format!("{{name: p}}, {SELECTOR}"), "spec.profileRef.namespace"),
            (&format!("{{name: P, namespace: a}}, {SELECTOR}"), "spec.profileRef.name"),
            ("{name: p, namespace: a}, includedNamespaces: [a]", "spec.namespaceSelector"),
        ],
    );
}

#[test]
fn a_targets_surprising_filters_draw_warnings() {
    let spec = "{profileRef: p, namespaceExcludeSelector: {}, names: [a], \
                resourceRules: [{gvk: {version: v1, kind: Pod}}]}";
    let warnings = verdict(Kind::Target, spec).warnings;
    assert_eq!(fields(&warnings), ["spec.namespaceExcludeSelector", "spec.names"]);
}

#[test]
fn inventories_keep_within_their_limits() {
    let sinks = |count: u8| (0..count).map(|index| format!("s{index},")).collect::<String>();
    assert_refusals(
        Kind::Inventory,
        "",
        &[
            ("exportMinInterval: 24h, maxExportBytes: 1572864", ""),
            ("exportMinInterval: 24h1ns", "spec.exportMinInterval"),
            ("maxExportBytes: 0", "spec.maxExportBytes"),
            ("maxExportBytes: 10, eventSinkRefs: [{name: a, maxExportBytes: 20}]", ""),
            (
                "eventSinkRefs: [{name: a, maxExportBytes: 1572865}]",
                "spec.eventSinkRefs[0].maxExportBytes",
            ),
            (
                "eventSinkRefs: [{name: a, exportMinInterval: 25h}]",
                "spec.eventSinkRefs[0].exportMinInterval",
            ),
            ("databaseSinkRefs: [a, {name: a}]", "spec.databaseSinkRefs[1].name"),
            ("snapshotSinkRefs: [other/a]", "spec.snapshotSinkRefs[0].name"),
            ("snapshotSinkRefs: [{name: a, namespace: b}]", "spec.snapshotSinkRefs[0].namespace"),
            (&format!("snapshotSinkRefs: [{}], eventSinkRefs: [{}]", sinks(10), sinks(10)), ""),
            (&format!("snapshotSinkRefs: [{}], eventSinkRefs: [{}]", sinks(10), sinks(11)), "spec"),
            ("targetRefs: [a/b]", "spec.targetRefs[0]"),
            ("cluster: eu/1", "spec.cluster"),
        ],
    );
}

#[test]
fn cluster_inventories_name_real_namespaces() {
    assert_refusals(
        Kind::ClusterInventory,
        "",
        &[("namespaceSelector: {}", "spec.namespaceSelector")],
    );
    assert_refusals(
        Kind::ClusterInventory,
        SELECTOR,
        &[
            ("eventSinkRefs: [{name: a, namespace: b}]", ""),
            ("eventSinkRefs: [{name: a, namespace: B}]", "spec.eventSinkRefs[0].namespace"),
            (
                "eventSinkRefs: [{name: a, namespace: b}, {name: a, namespace: c}]",
                "spec.eventSinkRefs[1].name",
            ),
            ("namespaces: [a, a]", "spec.namespaces[1]"),
            ("namespaces: [a.b]", "spec.namespaces[0]"),
            ("sinkNamespace: a/b", "spec.sinkNamespace"),
            ("profileRef: {name: p}", "spec.profileRef.namespace"),
        ],
    );
}

#[test]
fn scopes_hold_sets_and_an_interval() {
    for kind in [Kind::Scope, Kind::ClusterScope] {
        assert_refusals(
            kind,
            "",
            &[
                ("minExportInterval: 0s", ""),
                ("minExportInterval: 25h", "spec.minExportInterval"),
                ("allowedGVKs: [{version: v1, kind: ''}]", "spec.allowedGVKs[0].kind"),
                ("deniedNamespaces: [a, a]", "spec.deniedNamespaces[1]"),
                ("eventSinkRefs: ['']", "spec.eventSinkRefs[0]"),
            ],
        );
    }
}

#[test]
fn a_connection_test_names_exactly_one_sink() {
    assert_refusals(
        Kind::ConnectionTest,
        "sinkRef:",
        &[
            ("{databaseSinkRef: a}", ""),
            ("{}", "spec.sinkRef"),
            ("{databaseSinkRef: a, eventSinkRef: b}", "spec.sinkRef"),
            ("{eventSinkRef: a/b}", "spec.sinkRef.eventSinkRef"),
            ("{eventSinkRef: a}, profileRef: a/b", "spec.profileRef"),
        ],
    );
}

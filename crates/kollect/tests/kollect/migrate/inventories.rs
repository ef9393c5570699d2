//! Findings on an inventory's exports.

use serde_json::json;

use super::scene::{
    CONFIG_MAPS, DEPLOYMENTS, SHARED, Scene, WEB_TIER, assert_findings, cluster_target, images,
    pair, postgres,
};
use crate::support::manifests::resource;

pub fn exports(scene: &Scene) {
    let in_shop =
        |manifest: String| manifest.replace("metadata: {", "metadata: {namespace: shop, ");
    let git = "type: git, endpoint: 'https://git.example.com/inventory.git', git: {branch: main}";
    scene.cluster.apply(&[
        cluster_target("wide", "apps"),
        in_shop(resource("Inventory", "stale", "snapshotSinkRefs: [{name: git}], httpEndpoint: {enabled: true}")),
        in_shop(resource("SnapshotSink", "git", &format!("{git}, serialization: {{compression: gzip}}"))),
        in_shop(postgres("named", "provisioning: {naming: {template: '{namespace}_{name}'}}")),
        in_shop(resource(
            "SnapshotSink",
            "lake",
            "type: s3, endpoint: 's3://lake', pathTemplate: '{namespace}/{name}/{generation}.json', serialization: {format: csv}",
        )),
        resource("SnapshotSink", "private", &git.replace("git.example.com", "10.0.0.7")),
    ].concat());
    let rollup = format!("{WEB_TIER}, sinkNamespace: shop, databaseSinkRefs: [{{name: named}}]");
    scene.cluster.apply(
        &[
            resource("ClusterInventory", "rollup", &rollup),
            pair("whole", &format!("{DEPLOYMENTS}, export: {{mode: Resource}}"), "names: [cart]"),
            pair("idle", &images(), "names: [none]"),
            resource("Inventory", "tree", "snapshotSinkRefs: [{name: private}]"),
        ]
        .concat(),
    );
    let exported = json!({"lastExportTime": "2026-01-01T00:00:00Z"});
    scene.set_status("kinv/stale -n shop", exported.clone());
    scene.set_status("kinv/tree", exported);
    scene.set_status("ktgt/whole", json!({"collectedCount": 1}));
    let shard = json!({"namespace": "shop", "itemCount": 2, "targetCount": 1, "checksum": "0"});
    scene.set_status("kcinv/rollup", json!({ "namespaceShards": [shard] }));
    assert_findings(
        &scene.check("alice", "--format json"),
        1,
        &[
            "delete ClusterTargetRows stale 2",
            "delete EmptyExport stale",
            "change RowsDiffer rollup",
            "change LayoutChanges tree",
            "note DeletionRetracts tree",
            "change EndpointServed stale",
            "note DeletionRetracts stale",
            "stop SettingRefused git",
            "note OwnershipRecords git",
            "change NamingApplies named",
            "note ExportedAt named",
            "change SerializationApplies lake",
            "note BucketRights lake",
            "note OwnershipRecords lake",
            "stop InvalidSpec private",
            "note OwnershipRecords private",
        ],
    );
    scene.clear();
}

pub fn rollups(scene: &Scene) {
    let rollup = |name: &str, more: &str| {
        let sink = "sinkNamespace: default, databaseSinkRefs: [{name: pg}]";
        resource("ClusterInventory", name, &format!("{WEB_TIER}, {sink}, {more}"))
    };
    let profile = |name: &str| format!("profileRef: {{name: {name}, namespace: default}}");
    scene.cluster.apply(
        &[
            resource("Profile", "apps", &images()),
            resource("Profile", "bare", DEPLOYMENTS),
            cluster_target("one", "apps"),
            cluster_target("two", "apps"),
            postgres("pg", ""),
            rollup("deduped", "dedupe: byResourceUID"),
            rollup("single", "dedupe: byResourceUID, targetRefs: [one]"),
            rollup("own-profile", &profile("apps")),
            rollup("replaced", &profile("bare")),
            rollup("orphan", &profile("missing")),
        ]
        .concat(),
    );
    assert_findings(
        &scene.check("alice", SHARED),
        1,
        &[
            "change DedupeOrder deduped",
            "change ProfileReplaces replaced",
            "stop ProfileNotFound orphan",
            "note ExportedAt pg",
        ],
    );
    scene.clear();
}

pub fn files_and_deletion(scene: &Scene) {
    let config_map = |length: usize| {
        let name = "n".repeat(length);
        format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n")
    };
    let git = |name: &str, mode: &str| {
        let remote = "type: git, endpoint: 'https://git.example.com/inventory.git'";
        resource("SnapshotSink", name, &format!("{remote}, layout: {{mode: {mode}}}"))
    };
    let held = |name: &str, spec: &str| {
        let finalizer = "metadata: {finalizers: [example.com/hold], ";
        resource("Inventory", name, spec).replace("metadata: {", finalizer)
    };
    let flat = "snapshotSinkRefs: [{name: flat}]";
    scene.cluster.apply(
        &[
            config_map(63),
            config_map(64),
            pair("maps", CONFIG_MAPS, "includedNamespaces: [default]"),
            git("flat", "document"),
            git("tree", "perResource"),
            resource("Inventory", "long", "snapshotSinkRefs: [{name: tree}]"),
            resource("Inventory", "split", "snapshotSinkRefs: [{name: flat, maxExportBytes: 100}]"),
            resource("Inventory", "capped", &format!("{flat}, maxExportBytes: 100")),
            resource("Inventory", "blocked", flat),
            resource("Inventory", "paused", &format!("{flat}, suspend: true")),
            held("leaving", flat),
            held("leaving-rows", "databaseSinkRefs: [{name: pg}]"),
        ]
        .concat(),
    );
    scene.degrade("kinv/blocked", "SinkUnreachable");
    scene.degrade("kinv/paused", "SinkUnreachable");
    scene.cluster.kubectl(&["delete", "kinv", "leaving", "leaving-rows", "--wait=false"]);
    assert_findings(
        &scene.check("alice", "--format json"),
        1,
        &[
            "change LongNames long 1",
            "change StaleParts split",
            "stop PayloadTooLarge capped",
            "change PartsMerged capped",
            "change StartsExporting blocked",
            "delete Retracted leaving",
            "note DeletionRetracts long",
            "note DeletionRetracts split",
            "note DeletionRetracts capped",
            "note DeletionRetracts blocked",
            "note DeletionRetracts paused",
            "note OwnershipRecords flat",
            "note OwnershipRecords tree",
        ],
    );
}

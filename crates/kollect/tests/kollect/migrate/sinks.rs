//! Findings on the settings of sinks and connection tests. No sink is contacted.

use super::scene::{Scene, assert_findings, images};
use crate::support::manifests::resource;

const LOGIN: &str = "---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  dsn: postgres://kollect:hunter2@db.example.com/inventory
  uri: mongodb://kollect:hunter2@db.example.com/inventory
  token: hunter2
  accessKeyID: kollect
  secretAccessKey: hunter2
";

/// Sinks that share a kind, the start of a spec and some findings.
struct Group {
    kind: &'static str,
    spec: &'static str,
    findings: &'static [&'static str],
    /// Each with its name, the rest of its spec and its further findings.
    sinks: &'static [(&'static str, &'static str, &'static [&'static str])],
}

const GROUPS: &[Group] = &[
    Group {
        kind: "DatabaseSink",
        spec: "type: postgres, postgres: {databaseRef: {name: login}, table: items}",
        findings: &["note ExportedAt"],
        sinks: &[
            ("touched", "options: {touchUnchanged: 'true'}", &[]),
            ("tuned", "options: {touchUnchanged: 'true', work_mem: 8MB}", &["note OptionsApply"]),
        ],
    },
    Group {
        kind: "DatabaseSink",
        spec: "type: postgres, postgres: {databaseRef: {name: login}, table: items}",
        findings: &["note ExportedAt"],
        sinks: &[
            ("secure", "tls: {}", &["change TlsApplies"]),
            ("existing", "provisioning: {mode: existing}", &["note NothingCreated"]),
            ("usual-path", "pathTemplate: 'inventory/{namespace}/{name}{extension}'", &[]),
            ("own-path", "pathTemplate: 'eu/{namespace}/{name}'", &["change IdentityRestored"]),
        ],
    },
    Group {
        kind: "DatabaseSink",
        spec: "type: postgres, postgres: {databaseRef: {name: missing}, table: items}",
        findings: &["note ExportedAt"],
        sinks: &[("keyless", "", &["stop SecretResolveFailed"]), ("keyless-before", "", &[])],
    },
    Group {
        kind: "DatabaseSink",
        spec: "type: mongodb, mongodb: {databaseRef: {name: login}, database: a, collection: b}",
        findings: &["change StartsExporting", "note ExportedAt"],
        sinks: &[
            ("mongo-existing", "provisioning: {mode: existing}", &[]),
            ("mongo-tuned", "options: {w: '1'}", &["stop SettingRefused"]),
        ],
    },
    Group {
        kind: "EventSink",
        spec: "type: nats, nats: {url: 'nats://nats.example.com', subject: inventory}",
        findings: &["note InventoryNamed"],
        sinks: &[
            ("nats-secure", "tls: {}", &[]),
            (
                "nats-named",
                "provisioning: {naming: {template: '{namespace}_{name}'}}",
                &["stop SettingRefused"],
            ),
        ],
    },
    Group {
        kind: "SnapshotSink",
        spec: "type: gitlab, endpoint: 'https://git.example.com/a/b.git', secretRef: {name: login}",
        findings: &["note OwnershipRecords"],
        sinks: &[
            (
                "direct",
                "cluster: eu, gitlab: {mergeRequest: {mode: direct, autoMerge: true}}",
                &["note NoForcedPush"],
            ),
            ("reviewed", "gitlab: {mergeRequest: {mode: merge_request, targetBranch: main}}", &[]),
            (
                "merged",
                "gitlab: {mergeRequest: {mode: merge_request, targetBranch: main, autoMerge: true}}",
                &["change AutoMerge"],
            ),
            (
                "labelled",
                "cluster: eu, gitlab: {mergeRequest: {mode: merge_request, targetBranch: main}}",
                &["change BranchRenamed"],
            ),
        ],
    },
    Group {
        kind: "SnapshotSink",
        spec: "type: gcs, secretRef: {name: login}",
        findings: &["note OwnershipRecords", "note BucketRights"],
        sinks: &[
            ("hostless", "endpoint: http-logs", &["change GoesToGoogle"]),
            ("hosted", "endpoint: 'HTTPS://store.example.com/logs'", &[]),
            (
                "parquet",
                "endpoint: 'https://store.example.com/logs', objectStore: {format: parquet}",
                &["delete GenerationsDeleted", "change ParquetMoved"],
            ),
        ],
    },
];

pub fn settings(scene: &Scene) {
    let mut manifests = LOGIN.to_owned() + &resource("Profile", "apps", &images());
    let mut expected = vec!["note ProfileNotFound orphan".to_owned()];
    for (name, profile) in [("sound", "apps"), ("orphan", "missing")] {
        let spec = format!("sinkRef: {{databaseSinkRef: touched}}, profileRef: {profile}");
        manifests += &resource("ConnectionTest", name, &spec);
    }
    for group in GROUPS {
        for (name, more, findings) in group.sinks {
            manifests += &resource(group.kind, name, &format!("{}, {more}", group.spec));
            expected
                .extend(group.findings.iter().chain(*findings).map(|it| format!("{it} {name}")));
        }
    }
    scene.cluster.apply(&manifests);
    scene.degrade("kdb/keyless-before", "SecretResolveFailed");
    let expected = Vec::from_iter(expected.iter().map(String::as_str));
    assert_findings(&scene.check("alice", "--format json"), 1, &expected);
    scene.clear();
}

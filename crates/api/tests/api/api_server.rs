//! The CRDs on a real API server. Each test installs them, so each checks a whole story.

use kollect_api::*;
use kollect_testbed::{ControlPlane, wait_until};
use serde_json::{Value, json};

use crate::support::*;

fn install_crds(cluster: &ControlPlane) {
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": crds() });
    // This fails on an unknown field, and on any warning about the schemas.
    cluster.try_kubectl(&["apply", "--warnings-as-errors", "-f", "-"], &list.to_string()).unwrap();
    wait_for_crds(cluster);
}

fn kubectl_apply(cluster: &ControlPlane, manifest: &Value) {
    cluster.try_kubectl(&["apply", "-f", "-"], &manifest.to_string()).unwrap();
}

fn wait_for_crds(cluster: &ControlPlane) {
    let all = Kind::ALL.map(Kind::plural).join(",");
    wait_until("the CRDs are served", || cluster.try_kubectl(&["get", &all], "").is_ok());
}

/// What the server would store, or its refusal.
fn dry_run(cluster: &ControlPlane, manifest: &Value) -> Result<Value, String> {
    let arguments = ["create", "--dry-run=server", "--validate=strict", "-o=json", "-f", "-"];
    let stored = cluster.try_kubectl(&arguments, &manifest.to_string())?;
    Ok(serde_json::from_str(&stored).unwrap())
}

fn spec_as_read(manifest: &Value) -> Value {
    review(manifest, &Limits::default()).unwrap().written_back["spec"].take()
}

#[test]
fn a_user_can_install_explain_apply_and_list() {
    let Some(cluster) = ControlPlane::start() else { return };
    install_crds(&cluster);

    let explains = |field: &str, text: &str| {
        wait_until(field, || {
            let output = cluster.try_kubectl(&["explain", field], "").unwrap_or_default();
            output.split_whitespace().collect::<Vec<_>>().join(" ").contains(text)
        });
    };
    explains("kinv.spec.oversize", "`Allow` lifts both limits.");
    explains("kinv.spec.databaseSinkRefs", "either its name alone, or an object");
    explains("kinv.spec.databaseSinkRefs.maxExportBytes", "Database rows are never split.");
    explains("kdb.spec.sqlite.table", "Default: `inventory_items`.");

    let inventory = |spec| manifest(Kind::Inventory, spec);
    let mixed = inventory("snapshotSinkRefs: [git, {name: s3, exportMinInterval: 5m}]");
    kubectl_apply(&cluster, &mixed);
    cluster.try_kubectl(&["apply", "--server-side", "-f", "-"], &mixed.to_string()).unwrap();
    let stored = cluster.get_json(&["kinv", "test"]);
    assert_eq!(stored["spec"]["snapshotSinkRefs"], mixed["spec"]["snapshotSinkRefs"]);
    assert_eq!(spec_as_read(&stored), spec_as_read(&mixed));
    for bad in ["eventSinkRefs: [{}]", "eventSinkRefs: [{name: 1}]", "oversize: Maybe"] {
        assert!(dry_run(&cluster, &inventory(bad)).unwrap_err().contains("is invalid"), "{bad}");
    }

    let condition = |type_: &str| Condition {
        type_: type_.into(),
        status: ConditionStatus::True,
        reason: "Exported".into(),
        last_transition_time: "2020-01-01T00:00:00Z".into(),
        ..Condition::default()
    };
    let status = InventoryStatus {
        conditions: vec![condition("Ready"), condition("Synced")],
        item_count: Some(0),
        last_export_time: "2020-01-01T00:00:00Z".into(),
        sink_exports: vec![SinkExport { name: "snapshot/git".into(), ..SinkExport::default() }],
        ..InventoryStatus::default()
    };
    let patch = json!({ "status": status }).to_string();
    cluster.kubectl(&[
        "patch",
        "kinv",
        "test",
        "--subresource=status",
        "--type=merge",
        "-p",
        &patch,
    ]);
    let stored = cluster.get_json(&["kinv", "test"])["status"].take();
    assert_eq!(serde_json::from_value::<InventoryStatus>(stored).unwrap(), status);
    let table = cluster.kubectl(&["get", "kinv"]);
    let cells: Vec<_> = table.split_whitespace().collect();
    assert_eq!(
        cells[..11].join(" "),
        "NAME READY SYNCED ITEMS LAST-EXPORT DEGRADED AGE test True True 0"
    );
}

#[test]
fn upgrading_the_go_operators_crds_changes_no_object_and_admits_its_samples() {
    let (Some(compat), Some(mut samples)) = (kollect_testbed::compat_dir(), samples()) else {
        return;
    };
    let Some(cluster) = ControlPlane::start() else { return };
    cluster.kubectl(&["apply", "-f", compat.join("schemas").to_str().unwrap()]);
    wait_for_crds(&cluster);
    let old = manifest(Kind::Inventory, "snapshotSinkRefs: [{name: git}]");
    kubectl_apply(&cluster, &old);
    let before = cluster.get_json(&["kinv", "test"]);
    let mut bare = manifest(Kind::Inventory, "snapshotSinkRefs: [git]");
    bare["metadata"]["name"] = json!("bare");
    assert!(dry_run(&cluster, &bare).is_err());

    install_crds(&cluster);
    wait_until("the new schema applies", || dry_run(&cluster, &bare).is_ok());
    cluster.kubectl(&["annotate", "kinv", "test", "touched=yes"]);
    let after = cluster.get_json(&["kinv", "test"]);
    assert_eq!(after["spec"], before["spec"]);
    assert_eq!(after["metadata"]["generation"], 1);

    // Many samples share a name, and their namespaces do not exist here.
    for (index, manifest) in samples.values_mut().flatten().enumerate() {
        manifest["metadata"] = json!({ "name": format!("sample-{index}") });
    }
    for (file, cause) in
        [(SAMPLE_WITHOUT_TYPE, "git.endpoint"), (SAMPLE_WITH_UNKNOWN_FIELD, "sinkRefs")]
    {
        let refusal = dry_run(&cluster, &samples.remove(file).unwrap()[0]).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let sound: Vec<_> = samples.into_values().flatten().collect();
    kubectl_apply(&cluster, &json!({ "apiVersion": "v1", "kind": "List", "items": sound }));
    let stored = cluster.get_json(&[&Kind::ALL.map(Kind::plural).join(",")]);
    for manifest in &sound {
        let same_name = |item: &&Value| item["metadata"]["name"] == manifest["metadata"]["name"];
        let stored = stored["items"].as_array().unwrap().iter().find(same_name).unwrap();
        assert_eq!(
            spec_as_read(stored),
            spec_as_read(manifest),
            "a file reads as the cluster does"
        );
    }
}

//! Cluster targets and the inventories that roll them up.

use std::collections::BTreeMap;

use kollect_api::Kind;
use kollect_engine::{Key, Plan, Settings, Snapshot, StoredRow};
use serde_json::{Value, json};

use crate::rig::{Rig, labelled, object, pod};

pub fn everywhere() -> Value {
    json!({"matchExpressions": [{"key": "absent", "operator": "DoesNotExist"}]})
}

pub fn cluster_target(rig: &mut Rig, name: &str, mut spec: Value) {
    spec["profileRef"] = json!({"name": "p", "namespace": "home"});
    spec["namespaceSelector"] = everywhere();
    rig.put(Kind::ClusterTarget, json!({"name": name}), spec);
}

fn rolled_up(rig: &Rig) -> Snapshot {
    rig.collector.rows_of(&Plan::of(&rig.config).inventories[&Key::new("", "all")].members)
}

/// Each row as `targetNamespace target object`.
fn lines(snapshot: &Snapshot) -> Vec<String> {
    let rows = snapshot.rows();
    rows.map(|row| format!("{} {} {}", row.target_namespace(), row.target_name(), row.object()))
        .collect()
}

#[test]
fn a_rollup_follows_any_changes_of_objects_namespaces_targets_and_dedupe() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new(Settings::default());
        let mut chosen = BTreeMap::from([("a", false), ("b", false)]);
        let (mut dedupe, mut has_wide) = (false, true);
        cluster_target(&mut rig, "web", json!({"labelSelector": {"matchLabels": {"tier": "web"}}}));
        for _ in 0..40 {
            let namespace = ["a", "b"][random.usize(..2)];
            let pod = pod(namespace, ["x", "y", "z"][random.usize(..3)]);
            match random.u8(..7) {
                0 => drop(chosen.insert(namespace, random.bool())),
                1 => dedupe = random.bool(),
                2 => has_wide = random.bool(),
                3 => rig.delete(&pod),
                _ => rig.change(labelled(
                    pod,
                    json!({"tier": if random.bool() { "web" } else { "db" }}),
                )),
            }
            for (name, is_chosen) in &chosen {
                rig.namespace(name, json!({"labels": {"chosen": is_chosen.to_string()}}));
            }
            if has_wide {
                cluster_target(&mut rig, "any", json!({}));
            } else {
                rig.config.remove(Kind::ClusterTarget, &Key::new("", "any"));
            }
            let spec = json!({
                "namespaceSelector": {"matchLabels": {"chosen": "true"}},
                "dedupe": if dedupe { "byResourceUID" } else { "keepAll" },
            });
            rig.put(Kind::ClusterInventory, json!({"name": "all"}), spec);
            rig.sync();

            let mut expected = Vec::new();
            for metadata in rig.objects.iter().map(|object| &object["metadata"]) {
                let (namespace, name) =
                    (metadata["namespace"].as_str().unwrap(), metadata["name"].as_str().unwrap());
                let is_web = metadata["labels"]["tier"] == "web";
                for (target, has_row) in [("web", is_web), ("any", has_wide && !(dedupe && is_web))]
                {
                    if has_row && chosen[namespace] {
                        expected.push(format!("{namespace} {target} {namespace}/{name}"));
                    }
                }
            }
            expected.sort();
            let snapshot = rolled_up(&rig);
            assert_eq!(lines(&snapshot), expected, "seed {seed}");
            let json = Vec::from_iter(snapshot.rows().map(|row| row.json())).join(",");
            assert_eq!(snapshot.items_bytes(), json.len() as u64 + 2, "seed {seed}");
        }
    }
}

#[test]
fn a_cluster_scoped_object_is_in_every_rollup_with_no_target_namespace() {
    let mut rig = Rig::new(Settings::default());
    rig.profile("Node", "cel:object.spec.value");
    rig.objects = vec![object("Node", "", "n")];
    cluster_target(&mut rig, "nodes", json!({}));
    let spec = json!({"namespaceSelector": {"matchLabels": {"no": "namespace"}}});
    rig.put(Kind::ClusterInventory, json!({"name": "all"}), spec);
    rig.sync();
    assert_eq!(lines(&rolled_up(&rig)), [" nodes n"]);
}

#[test]
fn a_borrowed_profile_gets_no_secret_opt_in_from_the_targets_own() {
    let mut rig = Rig::new(Settings::default());
    let opt_in = json!({"kollect.dev/allow-secret-extraction": "true"});
    rig.profile_with("Secret", "cel:object.data.pin", opt_in);
    let mut secret = object("Secret", "a", "s");
    secret["data"] = json!({"pin": "MTIzNA=="});
    rig.objects = vec![secret];
    cluster_target(&mut rig, "secrets", json!({}));
    let attributes = json!([{"name": "value", "path": "cel:object.?data.?pin.orValue('unseen')"}]);
    let profile = json!({"targetGVK": {"version": "v1", "kind": "Pod"}, "attributes": attributes});
    rig.put(Kind::Profile, json!({"name": "other"}), profile);
    let borrowed = json!({"name": "other", "namespace": "home"});
    let spec = json!({"namespaceSelector": everywhere(), "profileRef": borrowed});
    rig.put(Kind::ClusterInventory, json!({"name": "all"}), spec);
    rig.sync();
    let snapshot = rolled_up(&rig);
    let values = Vec::from_iter(snapshot.rows().map(|row| row.attributes_json()));
    assert_eq!(values, [r#"{"value":"unseen"}"#]);
}

#[test]
fn a_namespace_called_cluster_cannot_take_a_cluster_inventorys_identity() {
    let mut rig = Rig::new(Settings::default());
    rig.put(
        Kind::ClusterInventory,
        json!({"name": "all"}),
        json!({"namespaceSelector": everywhere()}),
    );
    let twin = json!({"metadata": {"namespace": "cluster", "name": "all"}, "spec": {}});
    rig.config.insert(Kind::Inventory, &twin);
    let intent = &Plan::of(&rig.config).inventories[&Key::new("cluster", "all")].intent;
    assert!(
        matches!(intent, kollect_engine::Intent::Pause(why) if why.reason == "DestinationConflict")
    );
}

#[test]
fn a_namespace_that_the_rollup_leaves_out_is_not_unknown_even_to_a_suspended_target() {
    let mut rig = Rig::new(Settings::default());
    cluster_target(&mut rig, "t", json!({"suspend": true}));
    rig.put(Kind::ClusterInventory, json!({"name": "all"}), json!({"namespaces": ["a"]}));
    rig.sync();
    let is_unknown = |namespace| {
        let row =
            StoredRow { target_name: "t", uid: "u", group: "", kind: "Pod", namespace, name: "u" };
        rolled_up(&rig).is_unknown(&row)
    };
    assert_eq!(["a", "b", ""].map(is_unknown), [true, false, true]);
}

#[test]
fn a_row_that_the_rollup_leaves_out_stays_out_when_nothing_changes() {
    let mut rig = Rig::new(Settings::default());
    rig.objects = vec![pod("a", "x"), pod("b", "y")];
    cluster_target(&mut rig, "t", json!({}));
    let spec = json!({"namespaces": ["a"], "namespaceSelector": everywhere()});
    rig.put(Kind::ClusterInventory, json!({"name": "all"}), spec);
    rig.sync();
    for snapshot in [rolled_up(&rig), rolled_up(&rig)] {
        assert_eq!(lines(&snapshot), ["a t a/x"]);
        let row = snapshot.rows().next().unwrap();
        assert_eq!(snapshot.items_bytes(), row.json_len() as u64 + 2);
    }
}

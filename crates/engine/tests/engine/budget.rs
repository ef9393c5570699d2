//! The budget for all rows, and who is stopped when it is exceeded.

use std::time::Duration;

use kollect_api::Kind;
use kollect_engine::{CoverageState, Key, Settings, StoredRow, reason};
use serde_json::{Value, json};

use crate::rig::{Rig, object, pod};

/// Ten of the rows of `large` fit, and eleven do not.
const BUDGET: u64 = 105_000;

fn large(namespace: &str, number: usize) -> Value {
    let mut object = pod(namespace, &format!("p{number}"));
    object["spec"]["value"] = "x ".repeat(5_000).into();
    object
}

/// The tenants `a`, `b` and `c` and the operator's namespace `own`, each with a target on itself.
fn rig() -> Rig {
    let (max_total_row_bytes, own_namespace) = (Some(BUDGET), "own".into());
    let mut rig = Rig::new(Settings { max_total_row_bytes, own_namespace, ..Settings::default() });
    for namespace in ["a", "b", "c", "own"] {
        rig.namespace(namespace, json!({}));
        put_tenant(&mut rig, namespace, "$.spec.value");
    }
    rig.sync();
    rig
}

fn put_tenant(rig: &mut Rig, namespace: &str, path: &str) {
    let metadata = json!({"namespace": namespace, "name": "t"});
    let attributes = json!([{"name": "value", "path": path}]);
    let profile = json!({"targetGVK": {"version": "v1", "kind": "Pod"}, "attributes": attributes});
    let target = json!({"profileRef": "t", "includedNamespaces": [namespace]});
    rig.config.insert(Kind::Profile, &json!({"metadata": metadata, "spec": profile}));
    rig.config.insert(Kind::Target, &json!({"metadata": metadata, "spec": target}));
}

fn create(rig: &mut Rig, namespace: &str, count: usize) {
    (0..count).for_each(|number| rig.change(large(namespace, number)));
}

/// The rows of `a`, `b`, `c` and `own`, with -1 for a target that is stopped for its size.
fn rows(rig: &Rig) -> [i32; 4] {
    ["a", "b", "c", "own"].map(|namespace| {
        let report = rig.collector.report(&Key::new(namespace, "t")).unwrap();
        let is_stopped = report.problem.is_some_and(|it| it.reason == reason::ROW_BUDGET_EXCEEDED);
        if is_stopped { -1 } else { report.rows as i32 }
    })
}

async fn retry(rig: &Rig) {
    tokio::time::advance(Duration::from_secs(900)).await;
    rig.collector.retry_stopped_target();
    rig.sync();
}

#[test]
fn the_tenant_that_holds_most_stops_whoever_adds_the_last_row() {
    let mut rig = rig();
    create(&mut rig, "a", 9);
    create(&mut rig, "b", 1);
    assert_eq!(rows(&rig), [9, 1, 0, 0]);
    create(&mut rig, "b", 3);
    assert_eq!(rows(&rig), [-1, 3, 0, 0]);

    let snapshot = rig.collector.snapshot(&[Key::new("a", "t")]);
    let stored = StoredRow { target_name: "t", kind: "Pod", namespace: "a", ..Default::default() };
    assert!(snapshot.is_empty() && snapshot.is_unknown(&stored));
    assert_eq!(snapshot.targets["t"].coverage.state, CoverageState::Failed);
    assert!(snapshot.targets["t"].awaits_list, "a write-only sink would be sent no rows");
}

#[test]
fn the_platform_and_the_tenants_are_each_sure_of_half() {
    for (counts, expected) in [([3, 2, 1, 5], [-1, 2, 1, 5]), ([2, 2, 1, 6], [2, 2, 1, -1])] {
        let mut rig = rig();
        for (namespace, count) in ["a", "b", "c", "own"].into_iter().zip(counts) {
            create(&mut rig, namespace, count);
        }
        assert_eq!(rows(&rig), expected);
    }
}

#[test]
fn rows_that_go_make_room() {
    let mut rig = rig();
    for _ in 0..3 {
        create(&mut rig, "a", 10);
        assert_eq!(rows(&rig), [10, 0, 0, 0]);
        (0..10).for_each(|number| rig.delete(&large("a", number)));
    }
}

#[test]
fn objects_that_fail_count_too() {
    let mut rig = rig();
    put_tenant(&mut rig, "a", "cel:object.spec.missing");
    rig.objects.extend((0..300).map(|number| pod("a", &format!("p{number}"))));
    rig.sync();
    assert_eq!(rows(&rig), [-1, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_stops_nobody_else_and_succeeds_once_the_rows_fit() {
    let mut rig = rig();
    create(&mut rig, "a", 6);
    create(&mut rig, "b", 8);
    assert_eq!(rows(&rig), [-1, 8, 0, 0]);
    rig.collector.retry_stopped_target();
    assert_eq!(rig.sync(), [""; 0], "it is not due");

    tokio::time::advance(Duration::from_secs(30)).await;
    rig.collector.retry_stopped_target();
    assert_eq!(rows(&rig), [-1, 8, 0, 0], "its status does not change for a retry");
    rig.change(large("a", 0));
    assert!(rig.collector.snapshot(&[Key::new("a", "t")]).is_empty(), "sinks see no retry");
    assert_eq!(rig.sync(), ["a"]);
    assert_eq!(rows(&rig), [-1, 8, 0, 0]);

    (0..4).for_each(|number| rig.delete(&large("a", number)));
    retry(&rig).await;
    assert_eq!(rows(&rig), [2, 8, 0, 0]);
    assert!(rig.collector.snapshot(&[Key::new("a", "t")]).is_complete());
}

#[tokio::test(start_paused = true)]
async fn stopped_targets_take_turns() {
    let mut rig = rig();
    create(&mut rig, "a", 7);
    create(&mut rig, "b", 20);
    assert_eq!(rows(&rig), [-1, -1, 0, 0]);
    tokio::time::advance(Duration::from_secs(30)).await;
    (0..2).for_each(|_| rig.collector.retry_stopped_target());
    assert_eq!(rig.sync().len(), 1);
    retry(&rig).await;
    assert_eq!(rows(&rig), [7, -1, 0, 0]);
}

#[test]
fn an_edit_is_tried_at_once_and_a_new_namespace_is_no_edit() {
    let mut rig = rig();
    create(&mut rig, "a", 20);
    rig.namespace("d", json!({}));
    assert_eq!(rig.sync(), [""; 0]);
    put_tenant(&mut rig, "a", "$.metadata.name");
    rig.sync();
    assert_eq!(rows(&rig), [20, 0, 0, 0]);
}

#[test]
fn an_edited_target_has_its_share_like_a_new_one() {
    let mut rig = rig();
    create(&mut rig, "own", 11);
    (3..11).for_each(|number| rig.delete(&large("own", number)));
    create(&mut rig, "a", 9);
    put_tenant(&mut rig, "own", "cel:object.spec.value");
    rig.sync();
    assert_eq!(rows(&rig), [-1, 0, 0, 3]);
}

#[test]
fn write_only_sinks_wait_on_through_a_mistyped_edit() {
    let mut rig = rig();
    create(&mut rig, "a", 11);
    put_tenant(&mut rig, "a", "cel:(");
    rig.sync();
    let rows = &rig.collector.snapshot(&[Key::new("a", "t")]).targets["t"];
    assert_eq!((rows.state, rows.awaits_list), (reason::INVALID_PROFILE, true));
}

#[test]
fn a_new_leader_tries_at_once() {
    let mut rig = rig();
    create(&mut rig, "a", 11);
    rig.delete(&large("a", 0));
    rig.collector.list_again();
    rig.sync();
    assert_eq!(rows(&rig), [10, 0, 0, 0]);
}

#[test]
fn a_stopped_targets_secrets_go_when_they_are_no_longer_shared() {
    let settings = Settings { confine_secrets: true, ..Settings::default() };
    let mut rig = Rig::new(Settings { max_total_row_bytes: Some(1), ..settings });
    rig.namespace("a", json!({"annotations": {"kollect.dev/allowed-namespaces": "home"}}));
    rig.profile_with(
        "Secret",
        "$.data.key",
        json!({"kollect.dev/allow-secret-extraction": "true"}),
    );
    rig.target(json!({}));
    rig.objects.push(object("Secret", "a", "shared"));
    rig.sync();
    assert_eq!(rig.reason(), reason::ROW_BUDGET_EXCEEDED);
    let row = StoredRow { target_name: "t", kind: "Secret", namespace: "a", ..Default::default() };
    assert!(rig.snapshot().is_unknown(&row));
    rig.namespace("a", json!({}));
    rig.sync();
    assert!(!rig.snapshot().is_unknown(&row));
}

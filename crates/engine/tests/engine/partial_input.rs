//! Which stored rows may be deleted when the input is only a part of the source.

use std::sync::Arc;

use kollect_api::Kind;
use kollect_engine::{GroupKind, Key, Seen, Settings, Snapshot, StoredRow};
use serde_json::{Value, json};

use crate::rig::{Rig, pod};

fn stored<'a>(namespace: &'a str, name: &'a str) -> StoredRow<'a> {
    StoredRow { target_name: "t", uid: "stored", group: "", kind: "Pod", namespace, name }
}

/// The snapshot of a run that has read the rig's objects, and no Namespace `b`.
fn read(rig: &Rig) -> Snapshot {
    rig.sync();
    let mut seen = Seen::default();
    for metadata in rig.objects.iter().map(|object| &object["metadata"]) {
        let text = |field: &str| metadata[field].as_str().unwrap();
        seen.insert(&GroupKind::new("", "Pod"), text("namespace"), text("name"));
    }
    seen.undefined_namespaces = Arc::new(["b".to_owned()].into());
    Snapshot { seen: Some(seen), ..rig.snapshot() }
}

fn rig_with(target: Value, objects: Vec<Value>) -> Rig {
    let mut rig = Rig { objects, ..Rig::new(Settings::default()) };
    rig.target(target);
    rig
}

#[test]
fn only_the_row_of_an_object_that_was_read_and_left_out_may_go() {
    let snapshot = read(&rig_with(json!({"names": ["other"]}), vec![pod("a", "x"), pod("b", "x")]));
    let rows = [
        stored("a", "x"),
        stored("b", "x"),
        stored("a", "unread"),
        StoredRow { kind: "Service", ..stored("a", "x") },
    ];
    assert_eq!(rows.map(|row| snapshot.is_unknown(&row)), [false, false, true, true]);
    assert_eq!(snapshot.count_unseen(rows), 2);
    assert!(!snapshot.is_complete());
    assert_eq!(snapshot.incomplete_targets(), ["t"]);
}

#[test]
fn a_row_stays_if_its_selection_depends_on_a_namespace_that_was_not_read() {
    let labelled = json!({"matchLabels": {"env": "prod"}});
    for target in [
        json!({"namespaceSelector": labelled}),
        json!({"namespaceExcludeSelector": {}}),
        json!({"watchMode": "OptIn"}),
    ] {
        let snapshot = read(&rig_with(target.clone(), vec![pod("a", "x"), pod("b", "x")]));
        let unknown = ["a", "b"].map(|namespace| snapshot.is_unknown(&stored(namespace, "x")));
        assert_eq!(unknown, [false, true], "{target}");
    }
}

#[test]
fn a_row_stays_if_an_object_of_its_name_fails_and_has_no_row_to_replace_it() {
    let mut rig = rig_with(json!({}), vec![pod("a", "replaced")]);
    rig.sync();
    for name in ["replaced", "failing"] {
        let mut broken = pod("a", name);
        broken["spec"] = json!({});
        rig.change(broken);
    }
    let snapshot = read(&rig);
    let unknown = ["replaced", "failing"].map(|name| snapshot.is_unknown(&stored("a", name)));
    assert_eq!(unknown, [false, true]);
}

#[test]
fn a_row_that_a_whole_input_would_not_delete_either_is_not_counted_as_unseen() {
    let snapshot = read(&rig_with(json!({"suspend": true}), Vec::new()));
    assert!(snapshot.is_unknown(&stored("a", "x")) && !snapshot.is_unseen(&stored("a", "x")));
}

#[test]
fn the_rows_of_a_target_that_the_input_lacks_stay() {
    let mut rig = rig_with(json!({}), Vec::new());
    rig.put(Kind::Inventory, json!({"name": "i"}), json!({"databaseSinkRefs": ["db"]}));
    for (seen, stays) in [(None, false), (Some(Seen::default()), true)] {
        rig.config.seen = seen;
        let plan = rig.configure();
        let snapshot =
            plan.inventories[&Key::new("home", "i")].bindings[0].snapshot(&rig.collector);
        let row = StoredRow { target_name: "other", ..stored("a", "x") };
        assert_eq!(snapshot.is_unknown(&row), stays);
    }
}

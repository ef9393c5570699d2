//! What a snapshot keeps, drops, and admits that it does not know.

use std::time::Duration;

use kollect_api::Kind;
use kollect_engine::{
    GroupKind, Key, Listing, ObservedObject, Problem, Settings, Snapshot, StoredRow, Unknown,
    WatchScope,
};
use serde_json::json;

use crate::rig::{Rig, object, pod};

fn stored<'a>(kind: &'a str, namespace: &'a str) -> StoredRow<'a> {
    StoredRow { target_name: "t", uid: "stored", group: "", kind, namespace, name: "stored" }
}

fn collecting() -> Rig {
    let mut rig = Rig::new(Settings::default());
    rig.objects = vec![pod("a", "x"), pod("b", "y")];
    rig.target(json!({}));
    rig.sync();
    rig
}

#[test]
fn a_namespace_is_unknown_until_its_list_is_complete() {
    let mut rig = Rig::new(Settings::default());
    rig.target(json!({}));
    rig.configure();
    let unknown = || {
        ["a", "b", "deleted"].map(|namespace| rig.snapshot().is_unknown(&stored("Pod", namespace)))
    };
    assert_eq!(unknown(), [true, true, false]);

    let demand = &rig.demands()[0];
    let mut broken_off = Listing::full(&rig.collector, demand, &WatchScope::Cluster);
    broken_off.accept(&ObservedObject::of(pod("a", "x")));
    drop(broken_off);
    assert_eq!(unknown(), [true, true, false]);

    rig.feed(demand, Listing::full(&rig.collector, demand, &WatchScope::Namespace("a".into())));
    assert_eq!(unknown(), [false, true, false]);
}

#[test]
fn listing_again_keeps_the_rows_and_trusts_no_list_that_began_earlier() {
    let rig = collecting();
    let earlier = &rig.demands()[0];
    let late = Listing::full(&rig.collector, earlier, &WatchScope::Cluster);
    rig.collector.list_again();
    late.finish();
    assert_eq!(rig.names(), ["a/x", "b/y"]);
    assert!(rig.snapshot().is_unknown(&stored("Pod", "a")));
    assert_ne!(rig.demands()[0].epoch, earlier.epoch);
    rig.sync();
    assert!(rig.snapshot().is_complete());
}

#[test]
fn trouble_keeps_the_rows_and_says_since_when() {
    let rig = collecting();
    let kind = &rig.demands()[0].id;
    rig.collector.set_watch_error(
        kind,
        &WatchScope::Cluster,
        Some(Problem::new("Unauthorized", "renew the token")),
    );
    assert_eq!(rig.names(), ["a/x", "b/y"]);
    assert!(
        rig.report()
            .problem
            .unwrap()
            .message
            .starts_with("renew the token. Rows are kept as they were at 20")
    );
    rig.collector.set_watch_error(kind, &WatchScope::Cluster, None);
    assert_eq!(rig.reason(), "");
}

#[test]
fn rows_of_the_old_kind_stay_until_the_new_one_has_been_listed() {
    let mut rig = collecting();
    rig.objects.push(object("Service", "a", "s"));
    rig.profile("Service", "$.spec.value");
    rig.configure();
    assert_eq!(rig.names(), ["a/x", "b/y"]);
    assert!(rig.snapshot().is_unknown(&stored("Pod", "a")));
    rig.sync();
    assert_eq!(rig.names(), ["a/s"]);
    assert!(rig.snapshot().is_complete());
}

#[test]
fn a_backfill_neither_revives_nor_removes_what_the_watch_has_touched() {
    let mut rig = collecting();
    rig.profile("Pod", "cel:object.spec.value + 1");
    rig.configure();
    let demand = &rig.demands()[0];
    let as_listed = rig.objects.clone();
    let mut listing = Listing::backfill(&rig.collector, demand, &WatchScope::Cluster);

    let mut changed = pod("b", "y");
    changed["spec"]["value"] = 10.into();
    rig.delete(&pod("a", "x"));
    rig.change(changed);
    rig.change(pod("a", "new"));
    for touched in [pod("a", "x"), pod("b", "y"), pod("a", "new")] {
        listing.touch(&ObservedObject::of(touched).id);
    }
    rig.objects = as_listed;
    rig.feed(demand, listing);
    assert_eq!(rig.names(), ["a/new", "b/y"]);
    assert_eq!(rig.values(), [r#"{"value":2}"#, r#"{"value":11}"#]);
}

#[test]
fn a_list_for_a_configuration_that_is_gone_changes_nothing() {
    let mut rig = collecting();
    let late = Listing::full(&rig.collector, &rig.demands()[0], &WatchScope::Cluster);
    rig.target(json!({"suspend": true}));
    rig.configure();
    late.finish();
    assert_eq!((rig.names().len(), rig.reason()), (2, "Suspended"));
}

#[test]
fn a_failing_object_keeps_its_row_or_is_unknown_until_it_works_or_goes() {
    let mut rig = collecting();
    let broken = |name| {
        let mut object = pod("a", name);
        object["spec"] = json!({});
        object
    };
    rig.change(broken("x"));
    rig.change(broken("never"));
    assert_eq!((rig.names(), rig.report().failures), (vec!["a/x".to_owned(), "b/y".to_owned()], 2));
    assert!(rig.snapshot().is_unknown(&StoredRow { uid: "uid-Pod-a-never", ..stored("Pod", "a") }));
    assert!(!rig.snapshot().is_unknown(&stored("Pod", "a")));

    rig.change(pod("a", "x"));
    rig.delete(&broken("never"));
    assert!(rig.snapshot().is_complete());
    assert_eq!(rig.reason(), "");
}

#[test]
fn a_row_over_the_limit_fails_by_itself() {
    let mut rig = Rig::new(Settings { max_row_bytes: 300, ..Settings::default() });
    rig.objects = vec![pod("a", "large"), pod("a", "small")];
    rig.objects[0]["spec"]["value"] = "x".repeat(300).into();
    rig.target(json!({}));
    rig.sync();
    assert_eq!((rig.names(), rig.reason()), (vec!["a/small".to_owned()], "RowTooLarge"));
}

#[test]
fn withdrawing_the_opt_in_drops_the_rows_that_needed_it() {
    let opt_in = json!({"kollect.dev/allow-secret-extraction": "true"});
    // One path that is invalid without the opt-in, and one that only fails.
    for path in ["$.data.pin", "cel:object['da' + 'ta'].pin"] {
        let mut rig = Rig::new(Settings::default());
        rig.objects = vec![object("Secret", "a", "s")];
        rig.objects[0]["data"] = json!({"pin": "MTIzNA=="});
        rig.profile_with("Secret", path, opt_in.clone());
        rig.target(json!({}));
        rig.sync();
        assert_eq!(rig.values(), [r#"{"value":"MTIzNA=="}"#]);

        rig.profile("Secret", path);
        rig.configure();
        assert_eq!(rig.names(), [""; 0], "{path}");
        rig.collector = Default::default();
        rig.sync();
        assert!(
            !rig.snapshot()
                .is_unknown(&StoredRow { uid: "uid-Secret-a-s", ..stored("Secret", "a") }),
            "{path} after a restart"
        );
    }
}

#[test]
fn a_scope_binds_the_rows_that_a_suspended_target_keeps() {
    let mut rig = collecting();
    rig.target(json!({"suspend": true}));
    rig.put(Kind::Scope, json!({"name": "s"}), json!({"deniedNamespaces": ["b"]}));
    rig.sync();
    assert_eq!(rig.names(), ["a/x"]);
    assert_eq!(
        ["a", "b"].map(|namespace| rig.snapshot().is_unknown(&stored("Pod", namespace))),
        [true, false]
    );
    let namespace = |name| StoredRow { name, ..stored("Namespace", "") };
    let unknown = ["a", "b", ""].map(|name| rig.snapshot().is_unknown(&namespace(name)));
    assert_eq!(unknown, [true, false, true]);
}

#[test]
fn a_mistyped_kind_that_a_scope_denies_costs_no_permitted_row() {
    let mut rig = collecting();
    rig.put(
        Kind::Scope,
        json!({"name": "s"}),
        json!({"allowedGVKs": [{"version": "v1", "kind": "Pod"}]}),
    );
    rig.profile("Pdo", "$.spec.value");
    rig.sync();
    assert_eq!((rig.names().len(), rig.reason()), (2, "ScopeGVKDenied"));
    assert!(rig.snapshot().is_unknown(&stored("Pod", "a")));
}

#[tokio::test(start_paused = true)]
async fn a_costly_expression_is_given_a_rest_while_its_neighbour_collects() {
    let mut rig = Rig::new(Settings::default());
    let sized = |name: &str, size: usize| {
        let mut object = pod("a", name);
        object["spec"]["value"] = "x".repeat(size).into();
        object
    };
    rig.objects =
        (0..8).map(|n| sized(&format!("huge-{n}"), 20_000)).chain([sized("small", 1)]).collect();
    let square = json!({"name": "value", "optional": true, "path": "cel:size(object.spec.value.replace('x', object.spec.value))"});
    let pods = json!({"version": "v1", "kind": "Pod"});
    rig.put(
        Kind::Profile,
        json!({"name": "p"}),
        json!({"targetGVK": pods, "attributes": [square]}),
    );
    rig.put(Kind::Profile, json!({"name": "names"}), json!({"targetGVK": pods}));
    rig.put(Kind::Target, json!({"name": "neighbour"}), json!({"profileRef": "names"}));
    rig.target(json!({}));
    rig.sync();
    rig.change(sized("small", 2));
    assert_eq!((rig.names().len(), rig.report().failures), (0, 9));
    assert_eq!(rig.collector.report(&Key::new("home", "neighbour")).unwrap().rows, 9);

    tokio::time::advance(Duration::from_secs(11)).await;
    rig.change(sized("small", 3));
    assert_eq!(rig.values(), [r#"{"value":9}"#]);
}

#[test]
fn a_held_target_keeps_no_stored_row_whose_opt_in_is_gone() {
    let [read, copy] = ["allow-secret-extraction", "allow-full-resource-export"]
        .map(|opt_in| json!({format!("kollect.dev/{opt_in}"): "true"}));
    let attribute = |path| json!([{"name": "value", "path": path}]);
    for (annotations, attributes, mode) in [
        (read, attribute("$.data.pin"), "Attributes"),
        (copy, attribute("$.spec.value"), "Resource"),
    ] {
        let mut rig = Rig::new(Settings::default());
        rig.objects = vec![object("Secret", "a", "s")];
        rig.objects[0]["data"] = json!({"pin": "MTIzNA=="});
        let kind = json!({"version": "v1", "kind": "Secret"});
        let spec = json!({"targetGVK": kind, "attributes": attributes, "export": {"mode": mode}});
        rig.put(Kind::Profile, json!({"name": "p", "annotations": annotations}), spec);
        rig.target(json!({}));
        rig.sync();
        rig.target(json!({"suspend": true}));
        rig.sync();
        assert_eq!(rig.names(), ["a/s"]);

        rig.profile("Secret", "$.spec.value");
        rig.sync();
        assert_eq!(rig.names(), [""; 0], "{mode}");
        assert!(!rig.snapshot().is_unknown(&stored("Secret", "a")), "{mode}");

        rig.target(json!({}));
        rig.sync();
        rig.target(json!({"suspend": true}));
        rig.sync();
        assert!(rig.snapshot().is_unknown(&stored("Secret", "b")), "{mode}, once listed anew");
    }
}

#[test]
fn with_one_namespace_named_all_others_are_unknown() {
    let mut rig = Rig::new(Settings { only_namespace: Some("a".into()), ..Settings::default() });
    rig.target(json!({}));
    rig.sync();
    assert_eq!(["a", "b"].map(|it| rig.snapshot().is_unknown(&stored("Pod", it))), [false, true]);
}

#[test]
fn a_target_that_the_collector_has_not_heard_of_is_unknown_and_awaited() {
    let snapshot = Rig::new(Settings::default()).snapshot();
    assert!(snapshot.is_unknown(&stored("Pod", "a")) && snapshot.targets["t"].awaits_list);
}

#[test]
fn a_list_deletes_only_rows_of_its_own_kind_and_a_backfill_only_those_of_new_parts() {
    let mut rig = collecting();
    let rule = |kind| json!({"gvk": {"version": "v1", "kind": kind}});
    rig.objects.push(object("Service", "a", "s"));
    rig.target(json!({"resourceRules": [rule("Pod"), rule("Service")]}));
    rig.sync();
    let pods = &rig.demands()[0];
    Listing::backfill(&rig.collector, pods, &WatchScope::Cluster).finish();
    assert_eq!(rig.names(), ["a/s", "a/x", "b/y"]);
    Listing::full(&rig.collector, pods, &WatchScope::Cluster).finish();
    assert_eq!(rig.names(), ["a/s"]);
}

#[test]
fn a_namespace_that_a_rule_no_longer_selects_loses_the_rows_of_that_kind_at_once() {
    let mut rig = collecting();
    rig.objects.push(object("Service", "a", "s"));
    rig.namespace("a", json!({"labels": {"pods": "yes"}}));
    rig.target(json!({"resourceRules": [
        {"gvk": {"version": "v1", "kind": "Pod"}, "namespaceSelector": {"matchLabels": {"pods": "yes"}}},
        {"gvk": {"version": "v1", "kind": "Service"}},
    ]}));
    rig.sync();
    rig.namespace("a", json!({}));
    rig.configure();
    assert_eq!(rig.names(), ["a/s"]);
}

#[test]
fn a_kind_that_comes_back_with_another_scope_loses_its_old_rows() {
    let mut rig = collecting();
    let rule = |kind| json!({"gvk": {"version": "v1", "kind": kind}});
    rig.objects.extend([object("Node", "", "n"), object("Service", "a", "s")]);
    rig.target(json!({"resourceRules": [rule("Node"), rule("Pod"), rule("Service")]}));
    rig.sync();
    rig.collector.discovered(&rig.demands()[1].id, false);
    assert_eq!(rig.names(), ["n", "a/s"]);
    rig.collector.discovered(&rig.demands()[0].id, true);
    assert_eq!(rig.names(), ["a/s"]);
}

#[test]
fn a_list_for_a_target_that_was_deleted_and_made_again_deletes_nothing() {
    let mut rig = collecting();
    let late = Listing::full(&rig.collector, &rig.demands()[0], &WatchScope::Cluster);
    rig.config.remove(Kind::Target, &Key::new("home", "t"));
    rig.configure();
    assert!(rig.demands().is_empty());
    rig.target(json!({}));
    rig.sync();
    late.finish();
    assert_eq!(rig.names(), ["a/x", "b/y"]);
}

#[test]
fn an_unknown_covers_the_namespaces_or_the_objects_that_it_names() {
    let rows =
        [stored("Pod", "a"), stored("Service", "a"), StoredRow { uid: "x", ..stored("Pod", "b") }];
    for (unknown, expected) in [
        (Unknown::namespaces(GroupKind::new("", "Pod"), &["a"]), [true, false, false]),
        (Unknown::objects(&["x"]), [false, false, true]),
    ] {
        let mut snapshot = Snapshot::default();
        snapshot.targets.entry("t".into()).or_default().unknown = unknown;
        assert_eq!(rows.map(|row| snapshot.is_unknown(&row)), expected);
    }
}

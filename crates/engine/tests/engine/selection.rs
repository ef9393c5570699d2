use kollect_api::Kind;
use kollect_engine::{Key, Problem, Settings, StoredRow, Verdict, WatchScope};
use serde_json::{Value, json};

use crate::rig::{Rig, labelled, object, pod};

fn rig_with_three_namespaces(settings: Settings) -> Rig {
    let mut rig = Rig::new(settings);
    rig.namespace("a", json!({"labels": {"env": "prod"}}));
    rig.namespace("c", json!({"labels": {"env": "prod", "legacy": "yes"}}));
    rig.objects = vec![pod("a", "x"), pod("b", "x"), pod("c", "x")];
    rig
}

#[test]
fn namespace_lists_and_selectors_combine() {
    let prod = json!({"matchLabels": {"env": "prod"}});
    let legacy = json!({"matchExpressions": [{"key": "legacy", "operator": "Exists"}]});
    let cases: [(Value, &[&str]); 7] = [
        (json!({}), &["a/x", "b/x", "c/x"]),
        (
            json!({"includedNamespaces": ["b", "c", "absent"], "excludedNamespaces": ["c"]}),
            &["b/x"],
        ),
        (json!({"namespaceSelector": prod}), &["a/x", "c/x"]),
        (json!({"namespaceSelector": prod, "namespaceExcludeSelector": legacy}), &["a/x"]),
        (json!({"namespaceSelector": prod, "includedNamespaces": ["b"]}), &[]),
        (json!({"namespaceSelector": {}}), &["a/x", "b/x", "c/x"]),
        (json!({"namespaceExcludeSelector": {}}), &[]),
    ];
    let mut rig = rig_with_three_namespaces(Settings::default());
    for (spec, names) in cases {
        rig.target(spec.clone());
        rig.sync();
        assert_eq!(rig.names(), names, "{spec}");
        assert!(rig.snapshot().is_complete(), "{spec}");
    }
}

#[test]
fn a_targets_own_list_replaces_the_default_included_and_adds_to_the_default_excluded() {
    let mut rig = rig_with_three_namespaces(Settings {
        default_included_namespaces: vec!["a".into(), "c".into()],
        default_excluded_namespaces: vec!["c".into()],
        ..Settings::default()
    });
    rig.target(json!({}));
    rig.sync();
    assert_eq!(rig.names(), ["a/x"]);
    rig.target(json!({"includedNamespaces": ["a", "b", "c"], "excludedNamespaces": ["a"]}));
    rig.sync();
    assert_eq!(rig.names(), ["b/x"]);
}

#[test]
fn watch_markers_follow_the_five_steps_of_precedence() {
    // The object's label, the namespace's label, its annotation; collected under All, under OptIn.
    let cases = [
        ("disabled", "enabled", "enabled", false, false),
        ("enabled", "disabled", "disabled", true, true),
        ("", "disabled", "enabled", false, false),
        ("", "enabled", "disabled", false, false),
        ("", "enabled", "", true, true),
        ("", "", "enabled", true, true),
        ("enabled", "", "", true, true),
        ("", "", "", true, false),
        ("Disabled", "true", "off", true, false),
    ];
    for (own, label, annotation, under_all, under_opt_in) in cases {
        for (mode, collected) in [("All", under_all), ("OptIn", under_opt_in)] {
            let mut rig = Rig::new(Settings::default());
            rig.namespace("a", json!({"labels": {"kollect.dev/watch": label}, "annotations": {"kollect.dev/namespace-watch": annotation}}));
            rig.objects = vec![labelled(pod("a", "x"), json!({"kollect.dev/watch": own}))];
            rig.target(json!({"watchMode": mode}));
            rig.sync();
            assert_eq!(
                rig.names().len(),
                usize::from(collected),
                "{own:?} {label:?} {annotation:?} under {mode}"
            );
        }
    }
}

#[test]
fn an_enabled_marker_does_not_override_the_targets_filters() {
    let mut rig = Rig::new(Settings::default());
    let enabled = |object| labelled(object, json!({"kollect.dev/watch": "enabled"}));
    rig.objects = vec![enabled(pod("a", "x")), enabled(pod("a", "y")), enabled(pod("b", "x"))];
    rig.target(json!({"names": ["x"], "excludedNamespaces": ["b"]}));
    rig.sync();
    assert_eq!(rig.names(), ["a/x"]);
}

#[test]
fn rules_are_alternatives_that_may_name_other_kinds() {
    let mut rig = rig_with_three_namespaces(Settings::default());
    let mut paused = object("Service", "b", "paused");
    paused["spec"]["paused"] = true.into();
    rig.objects.extend([
        labelled(pod("b", "tagged"), json!({"tier": "web"})),
        paused,
        object("Service", "b", "plain"),
    ]);
    let gvk = |kind: &str| json!({"version": "v1", "kind": kind});
    rig.target(json!({"names": ["ignored"], "resourceRules": [
        {"gvk": gvk("Pod"), "namespaceSelector": {"matchLabels": {"legacy": "yes"}}},
        {"gvk": gvk("Pod"), "matchExpressions": [{"key": "tier", "operator": "In", "values": ["web"]}]},
        {"gvk": gvk("Service"), "matchPolicy": "object.spec.paused"},
    ]}));
    rig.sync();
    let rows = Vec::from_iter(
        rig.snapshot().rows().map(|row| format!("{} {}", row.gvk().kind, row.object())),
    );
    assert_eq!(rows, ["Service b/paused", "Pod b/tagged", "Pod c/x"]);
    assert_eq!(rig.reason(), "", "a policy that fails counts as false");
}

#[test]
fn namespace_filters_pass_over_cluster_scoped_objects_but_judge_a_namespace_as_itself() {
    let mut rig = Rig::new(Settings::default());
    let namespace = |name, labels| labelled(object("Namespace", "", name), labels);
    rig.objects = vec![
        object("Node", "", "n1"),
        namespace("a", json!({"env": "prod"})),
        namespace("b", json!({})),
        namespace("c", json!({"env": "prod", "kollect.dev/watch": "disabled"})),
    ];
    rig.target(json!({"namespaceSelector": {"matchLabels": {"env": "prod"}}}));
    for (kind, names) in [("Node", ["n1"]), ("Namespace", ["a"])] {
        rig.profile(kind, "$.spec.value");
        rig.sync();
        assert_eq!(rig.names(), names);
    }
}

#[test]
fn a_scope_with_allowed_namespaces_must_name_a_cluster_scoped_kind() {
    let mut rig = Rig::new(Settings::default());
    rig.objects = vec![object("Node", "", "n1")];
    rig.profile("Node", "$.spec.value");
    rig.target(json!({}));
    rig.sync();
    rig.put(Kind::Scope, json!({"name": "s"}), json!({"allowedNamespaces": ["a"]}));
    rig.sync();
    assert_eq!((rig.names().len(), rig.reason()), (0, "ScopeGVKDenied"));
    rig.put(
        Kind::Scope,
        json!({"name": "s"}),
        json!({"allowedNamespaces": ["a"], "allowedGVKs": [{"version": "v1", "kind": "node"}]}),
    );
    rig.sync();
    assert_eq!(rig.names(), ["n1"]);
}

#[test]
fn only_the_namespace_whose_facts_changed_is_listed_again() {
    let mut rig = rig_with_three_namespaces(Settings::default());
    rig.target(json!({"namespaceSelector": {"matchLabels": {"env": "prod"}}}));
    assert_eq!(rig.sync(), ["a", "c"]);

    rig.namespace("a", json!({"labels": {"env": "prod", "unread": "label"}}));
    rig.target(
        json!({"namespaceSelector": {"matchLabels": {"env": "prod"}}, "excludedNamespaces": ["c"]}),
    );
    assert_eq!(rig.sync(), [""; 0]);
    rig.namespace("b", json!({"labels": {"env": "prod"}}));
    assert_eq!(rig.sync(), ["b"]);
    assert_eq!(rig.names(), ["a/x", "b/x"]);

    rig.profile("Pod", "cel:namespaceObject.metadata.labels.?team.orValue('none')");
    rig.sync();
    rig.namespace("b", json!({"labels": {"env": "prod", "team": "blue"}}));
    assert_eq!(rig.sync(), ["b"]);
    assert_eq!(rig.values(), [r#"{"value":"none"}"#, r#"{"value":"blue"}"#]);
}

#[test]
fn an_inventory_picks_its_targets_by_name_else_by_label_else_all() {
    let mut rig = Rig::new(Settings::default());
    rig.put(
        Kind::Target,
        json!({"name": "one", "labels": {"audit": "yes"}}),
        json!({"profileRef": "p"}),
    );
    rig.put(Kind::Target, json!({"name": "two"}), json!({"profileRef": "p"}));
    let audited = json!({"matchLabels": {"audit": "yes"}});
    let cases: [(Value, &[&str]); 3] = [
        (json!({}), &["one", "two"]),
        (json!({"targetSelector": audited}), &["one"]),
        (json!({"targetRefs": ["two", "absent"], "targetSelector": audited}), &["two"]),
    ];
    for (spec, names) in cases {
        rig.put(Kind::Inventory, json!({"name": "i"}), spec);
        let plan = rig.configure();
        assert_eq!(
            Vec::from_iter(
                plan.inventories[&Key::new("home", "i")]
                    .members
                    .targets
                    .iter()
                    .map(|key| &key.name)
            ),
            names
        );
    }
}

#[test]
fn targets_that_spell_a_kind_differently_share_one_demand() {
    let mut rig = Rig::new(Settings::default());
    rig.target(json!({"labelSelector": {"matchLabels": {"app": "x"}}}));
    rig.configure();
    assert_eq!(rig.demands()[0].label_selector, "app=x");
    let rule = json!({"gvk": {"group": "core", "version": "v1", "kind": "pod"}});
    rig.put(
        Kind::Target,
        json!({"name": "other"}),
        json!({"profileRef": "p", "resourceRules": [rule]}),
    );
    rig.configure();
    assert_eq!(
        Vec::from_iter(rig.demands().iter().map(|demand| demand.label_selector.as_str())),
        [""]
    );
}

const OPT_IN: &str = "kollect.dev/allow-secret-extraction";

fn shared_with(namespaces: &str) -> Value {
    json!({"annotations": {"kollect.dev/allowed-namespaces": namespaces}})
}

fn secret(namespace: &str, name: &str, allowed_namespaces: &str) -> Value {
    let mut secret = object("Secret", namespace, name);
    secret["data"] = json!({"pin": "MTIzNA=="});
    secret["metadata"]["annotations"] = shared_with(allowed_namespaces)["annotations"].take();
    secret
}

/// A target in `home` that opts in to Secrets, under an operator that runs in `own_namespace`.
fn rig_with_secrets(own_namespace: &str) -> Rig {
    let own_namespace = own_namespace.to_owned();
    let mut rig =
        Rig::new(Settings { confine_secrets: true, own_namespace, ..Settings::default() });
    rig.namespace("home", json!({}));
    rig.objects = vec![secret("a", "s", "homely"), secret("b", "s", ""), secret("home", "s", "")];
    rig.profile_with("Secret", "$.data.pin", json!({OPT_IN: "true"}));
    rig.target(json!({}));
    rig.sync();
    rig
}

#[test]
fn the_secret_opt_in_holds_at_home_and_for_what_is_shared() {
    let mut rig = rig_with_secrets("operator");
    assert_eq!(rig.names(), ["home/s"]);
    assert!(rig.snapshot().is_complete() && rig.reason().is_empty());
    let warning = rig.report().warnings.concat();
    assert!(warning.starts_with("Secrets in a, b are left out"), "{warning}");
    assert!(warning.contains("kollect.dev/allowed-namespaces=home"), "{warning}");
    let gvk = serde_json::from_value(json!({"version": "v1", "kind": "Secret"})).unwrap();
    let why = rig.config.explain(&rig.configure(), &Key::new("home", "t"), &gvk, &rig.objects[0]);
    assert_eq!((why.verdict, why.attributes.len()), (Verdict::Excluded, 0));
    assert!(why.reason.starts_with("Secrets in a are left out"), "{why:?}");

    rig.change(secret("a", "s", "other, home"));
    rig.namespace("b", shared_with("*"));
    assert_eq!(rig.sync(), ["b"]);
    assert_eq!(rig.values(), [r#"{"value":"MTIzNA=="}"#; 3]);
    rig.change(secret("a", "s", "other"));
    rig.change(secret("b", "named", "home"));
    rig.namespace("b", json!({}));
    rig.configure();
    assert!(rig.names().contains(&"b/named".to_owned()), "it is shared all the while");
    rig.sync();
    assert_eq!(rig.names(), ["b/named", "home/s"]);

    rig.profile("Secret", "$.spec.value");
    rig.sync();
    assert_eq!((rig.names().len(), rig.report().warnings.len()), (4, 0), "without the opt-in");
    assert_eq!(rig_with_secrets("home").names(), ["a/s", "b/s", "home/s"]);
}

#[test]
fn no_policy_sees_a_secret_that_is_not_shared() {
    let mut rig = rig_with_secrets("operator");
    rig.profile_with("Pod", "$.spec.value", json!({OPT_IN: "true"}));
    let endless = (0..9)
        .fold("true".to_owned(), |inner, n| format!("[0,1,2,3,4,5,6,7,8,9].all(x{n}, {inner})"));
    let guess = "object.data.pin.startsWith('M')";
    for policy in [guess.to_owned(), format!("{guess} && {endless}")] {
        let rule = json!({"gvk": {"group": "core", "version": "v1", "kind": "SECRET"}, "matchPolicy": policy});
        rig.target(json!({"resourceRules": [rule], "includedNamespaces": ["a"]}));
        rig.sync();
        assert_eq!((rig.names().len(), rig.report().failures), (0, 0), "{policy}");
    }
}

#[test]
fn a_stored_secret_of_another_namespace_stays_only_while_a_list_may_show_it_to_be_shared() {
    let stays = |rig: &Rig| {
        ["a", "b", "home"].map(|namespace| {
            let row = StoredRow {
                target_name: "t",
                uid: "x",
                group: "",
                kind: "Secret",
                namespace,
                name: "x",
            };
            rig.snapshot().is_unknown(&row)
        })
    };
    let mut rig = rig_with_secrets("operator");
    rig.namespace("b", shared_with("home"));
    rig.collector = Default::default();
    rig.configure();
    assert_eq!(stays(&rig), [true, true, true]);
    for (reason, expected) in [("ClusterUnreachable", true), ("ScopeForbidden", false)] {
        let watch_error = Some(Problem::new(reason, ""));
        rig.collector.set_watch_error(&rig.demands()[0].id, &WatchScope::Cluster, watch_error);
        assert_eq!(stays(&rig), [expected, true, true], "{reason}");
    }

    rig.sync();
    rig.target(json!({"suspend": true}));
    rig.sync();
    assert_eq!((rig.names().len(), stays(&rig)), (2, [false, true, true]));
    rig.namespace("b", json!({}));
    rig.sync();
    assert_eq!((rig.names().len(), stays(&rig)), (1, [false, false, true]));
}

#[test]
fn other_kinds_are_scrubbed_where_the_opt_in_does_not_hold() {
    let mut rig = rig_with_secrets("operator");
    rig.objects = vec![pod("a", "x"), pod("a", "y"), pod("home", "x")];
    rig.objects.iter_mut().for_each(|pod| pod["spec"]["password"] = "hunter2".into());
    rig.objects[1]["metadata"]["annotations"] = shared_with("home")["annotations"].take();
    rig.profile_with("Pod", "$.spec.password", json!({OPT_IN: "true"}));
    rig.sync();
    let shown = Vec::from_iter(rig.values().iter().map(|row| row.contains("hunter2")));
    assert_eq!(shown, [false, true, true]);
    assert!(rig.report().warnings.concat().starts_with("values in a, b are scrubbed"));
}

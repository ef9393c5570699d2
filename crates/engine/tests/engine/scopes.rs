//! What scopes and the operator's flags allow.

use kollect_api::Kind;
use kollect_engine::{Key, Plan, Settings, StoredRow};
use serde_json::{Value, json};

use crate::rig::{Rig, object, pod};

fn gvk(version: &str, kind: &str) -> Value {
    json!({"version": version, "kind": kind})
}

fn scoped(kind: Kind, scope: Value) -> Rig {
    let mut rig = Rig::new(Settings::default());
    rig.put(kind, json!({"name": "s"}), scope);
    rig
}

/// The fields for which admission refuses a resource in `home`.
fn refused(rig: &Rig, kind: Kind, spec: Value) -> Vec<String> {
    let resource = json!({"metadata": {"namespace": "home", "name": "new"}, "spec": spec});
    rig.config.review(kind, &resource).errors.into_iter().map(|error| error.field).collect()
}

#[test]
fn a_target_may_name_only_allowed_kinds_and_namespaces() {
    let scope = json!({
        "allowedGVKs": [gvk("v1", "Pod")], "allowedNamespaces": ["a", "b"], "deniedNamespaces": ["b"],
    });
    let rules =
        [gvk("v1", "Pod"), gvk("v2", "Pod"), gvk("v1", "Service")].map(|it| json!({"gvk": it}));
    let target =
        json!({"profileRef": "p", "resourceRules": rules, "includedNamespaces": ["a", "b", "c"]});
    assert_eq!(
        refused(&scoped(Kind::Scope, scope), Kind::Target, target),
        [
            "spec.resourceRules[1].gvk",
            "spec.resourceRules[2].gvk",
            "spec.includedNamespaces[1]",
            "spec.includedNamespaces[2]"
        ]
    );
}

#[test]
fn an_inventory_may_name_only_allowed_sinks_and_keeps_to_the_highest_interval_floor() {
    let mut rig =
        scoped(Kind::Scope, json!({"databaseSinkRefs": ["db"], "minExportInterval": "1m"}));
    rig.put(Kind::Scope, json!({"name": "strict"}), json!({"minExportInterval": "2m"}));
    for (interval, sink, fields) in [
        ("3m", "db", &[][..]),
        ("2m", "other", &["spec.databaseSinkRefs[0].name"]),
        ("90s", "db", &["spec.exportMinInterval"]),
    ] {
        let spec = json!({"exportMinInterval": interval, "databaseSinkRefs": [sink]});
        assert_eq!(refused(&rig, Kind::Inventory, spec), fields);
    }
}

#[test]
fn a_cluster_inventory_takes_only_the_interval_floor_from_its_sink_namespace() {
    let mut rig =
        scoped(Kind::Scope, json!({"databaseSinkRefs": ["other"], "minExportInterval": "2m"}));
    let sink = json!({"type": "sqlite", "sqlite": {"path": "db"}});
    rig.put(Kind::DatabaseSink, json!({"name": "db"}), sink);
    let sinks = json!([{"name": "db", "namespace": "home"}]);
    let spec = json!({"namespaces": ["a"], "sinkNamespace": "home", "databaseSinkRefs": sinks});
    rig.put(Kind::ClusterInventory, json!({"name": "all"}), spec);
    let plan = Plan::of(&rig.config);
    let binding = &plan.inventories[&Key::new("", "all")].bindings[0];
    assert_eq!(
        (binding.sink_problem(), binding.destination().check_interval.as_secs()),
        (None, 120)
    );
}

#[test]
fn a_cluster_target_whose_profile_is_in_a_forbidden_namespace_keeps_no_row() {
    let (mut rig, target) = (Rig::new(Settings::default()), [Key::new("", "t")]);
    rig.objects = vec![pod("a", "x")];
    let profile = json!({"name": "p", "namespace": "home"});
    let selector = json!({"matchExpressions": [{"key": "absent", "operator": "DoesNotExist"}]});
    let spec = json!({"profileRef": profile, "namespaceSelector": selector});
    rig.put(Kind::ClusterTarget, json!({"name": "t"}), spec);
    let stored =
        StoredRow { target_name: "t", kind: "Pod", namespace: "a", ..StoredRow::default() };
    for (allowed, rows) in [("home", 1), ("other", 0)] {
        let scope = json!({"allowedStaticRefNamespaces": [allowed]});
        rig.put(Kind::ClusterScope, json!({"name": "s"}), scope);
        rig.sync();
        let snapshot = rig.collector.snapshot(&target);
        assert_eq!((snapshot.len(), snapshot.is_unknown(&stored)), (rows, false));
    }
}

#[test]
fn the_flags_confine_a_target_unless_it_is_the_operators_own() {
    let confined = |own: &str| Settings {
        confine_targets: true,
        own_namespace: own.to_owned(),
        ..Settings::default()
    };
    let tenant =
        Settings { tenant_mode: true, watch_namespaces: vec!["a".into()], ..confined("home") };
    for (settings, names) in [
        (confined("operator"), &["home/x"][..]),
        (confined("home"), &["a/x", "home/x"]),
        (tenant, &["a/x"]),
    ] {
        let mut rig = Rig { objects: vec![pod("a", "x"), pod("home", "x")], ..Rig::new(settings) };
        rig.namespace("home", json!({}));
        rig.target(json!({}));
        rig.sync();
        assert_eq!(rig.names(), names);
    }
}

#[test]
fn a_scope_on_namespaces_applies_to_the_rows_of_cluster_scoped_kinds() {
    let cases: [(&str, Value, &[&str]); 4] = [
        ("Namespace", json!({"allowedNamespaces": ["a"]}), &["a"]),
        ("Node", json!({"deniedNamespaces": ["b"]}), &["a", "b"]),
        ("Node", json!({"allowedNamespaces": ["a"]}), &[]),
        ("Node", json!({"allowedGVKs": [gvk("v1", "Pod")]}), &[]),
    ];
    for (kind, scope, names) in cases {
        let mut rig = Rig::new(Settings::default());
        rig.objects = vec![object(kind, "", "a"), object(kind, "", "b")];
        rig.profile(kind, "$.spec.value");
        rig.target(json!({}));
        rig.sync();
        rig.target(json!({"suspend": true}));
        rig.put(Kind::Scope, json!({"name": "s"}), scope.clone());
        rig.sync();
        assert_eq!(rig.names(), names, "{kind} under {scope}");
    }
}

#[test]
fn a_targets_writer_needs_rights_in_the_namespaces_that_it_could_ever_list() {
    let cases: [(Value, Value, Option<&[&str]>); 3] = [
        (json!({}), json!({}), None),
        (
            json!({"allowedNamespaces": ["a", "b"]}),
            json!({"excludedNamespaces": ["b"]}),
            Some(&["a"]),
        ),
        (
            json!({"deniedNamespaces": ["a"]}),
            json!({"includedNamespaces": ["a", "b"]}),
            Some(&["b"]),
        ),
    ];
    for (scope, target, expected) in cases {
        let mut rig = scoped(Kind::Scope, scope);
        rig.target(target);
        let lists = rig.config.lists_behind(Kind::Target, &Key::new("home", "t")).unwrap();
        let names =
            lists[0].namespaces.as_ref().map(|it| Vec::from_iter(it.iter().map(|it| &**it)));
        assert_eq!(names.as_deref(), expected);
    }
}

//! Labels and annotations move objects in and out of an inventory while the operator runs.

use kollect_testbed::{wait_for_eq, wait_until};
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::World;
use crate::support::manifests::{deployment, inventory, namespace, profile, resource};

/// How often the API server has listed the Deployments of all namespaces at once.
fn cluster_wide_lists(world: &World) -> Vec<String> {
    let is_it = |line: &&str| {
        line.starts_with("apiserver_request_total")
            && ["resource=\"deployments\"", "scope=\"cluster\"", "verb=\"LIST\""]
                .iter()
                .all(|label| line.contains(label))
    };
    world.kubectl("get --raw /metrics").lines().filter(is_it).map(str::to_owned).collect()
}

#[test]
fn relabelling_moves_rows_without_listing_the_whole_kind_again() {
    let world = or_skip!(World::start());
    world.apply(&[
        namespace("shop", "env: prod, team: blue"),
        namespace("lab", "team: red"),
        deployment("shop", "cart", "cart:1"),
        deployment("lab", "probe", "probe:1"),
        profile("cel:namespaceObject.metadata.labels.team"),
        resource(
            "Target",
            "apps",
            "profileRef: apps, namespaceSelector: {matchLabels: {env: prod}}",
        ),
        world.sinks(""),
        inventory(""),
    ]);
    let by_earlier_tests = cluster_wide_lists(&world);
    let _operator = world.operator("");
    world.wait_for_both(&["cart=blue"]);
    let lists = cluster_wide_lists(&world);
    assert_ne!(lists, by_earlier_tests);

    let steps: [(&str, &[&str]); 7] = [
        ("label namespace lab env=prod", &["cart=blue", "probe=red"]),
        ("label --overwrite namespace lab team=green", &["cart=blue", "probe=green"]),
        ("annotate namespace shop kollect.dev/namespace-watch=disabled", &["probe=green"]),
        ("-n shop label deployment cart kollect.dev/watch=enabled", &["cart=blue", "probe=green"]),
        ("-n lab label deployment probe kollect.dev/watch=disabled", &["cart=blue"]),
        ("-n lab label deployment probe kollect.dev/watch-", &["cart=blue", "probe=green"]),
        ("label namespace shop env-", &["probe=green"]),
    ];
    for (change, rows) in steps {
        world.kubectl(change);
        world.wait_for_both(rows);
    }
    assert_eq!(cluster_wide_lists(&world), lists);
    wait_for_eq(
        "the namespaces",
        || world.get("ktgt/apps")["status"]["effectiveNamespaces"].clone(),
        json!(["lab"]),
    );
}

#[test]
fn a_target_that_needs_more_than_the_watch_carries_widens_it() {
    let world = or_skip!(World::start());
    world.apply(&[
        deployment("default", "cart", "cart:1"),
        deployment("default", "web", "web:1"),
        profile("$.metadata.labels.tier"),
        resource("Target", "apps", "profileRef: apps, labelSelector: {matchLabels: {tier: front}}"),
        world.sinks(""),
        inventory("targetSelector: {matchExpressions: [{key: draft, operator: DoesNotExist}]}"),
    ]);
    let _operator = world.operator("");
    world.wait_for_condition("kinv/all", "Synced", "True/Exported");
    world.kubectl("label deployment web tier=front");
    world.wait_for_both(&["web=front"]);

    world.apply(&[
        profile("$.spec.template.spec.containers[0].image")
            .replace("{name: apps}", "{name: images}"),
        resource("Target", "images", "profileRef: images"),
    ]);
    world.wait_for_both(&["cart=cart:1", "web=front", "web=web:1"]);
    world.kubectl("set image deployment/cart app=cart:2");
    world.kubectl("label deployment web tier-");
    world.wait_for_both(&["cart=cart:2", "web=web:1"]);

    world.kubectl("label ktgt/images draft=yes");
    world.wait_for_both(&[]);
}

#[test]
fn rules_collect_several_kinds_as_pruned_and_stamped_resources() {
    let world = or_skip!(World::start());
    let export = |include: &str| {
        let prune = "prune: {jsonPointers: [/status], jsonPaths: ['$..containers[*].terminationMessagePath'], scrubKeys: [annotations]}";
        let kind = "targetGVK: {group: apps, version: v1, kind: Deployment}";
        resource(
            "Profile",
            "apps",
            &format!("{kind}, export: {{mode: Resource, include: {include}, {prune}}}"),
        )
    };
    let rules = "resourceRules: [
      {gvk: {group: apps, version: v1, kind: Deployment}, matchPolicy: 'object.spec.replicas > 1'},
      {gvk: {group: rbac.authorization.k8s.io, version: v1, kind: ClusterRole}, matchPolicy: \"object.metadata.name == 'view'\"}]";
    world.apply(&[
        deployment("default", "cart", "cart:1"),
        deployment("default", "web", "web:1"),
        export("SpecAndStatus"),
        resource(
            "Target",
            "apps",
            &format!("profileRef: apps, includedNamespaces: [default], {rules}"),
        ),
        world.sinks(""),
        resource("Inventory", "all", "databaseSinkRefs: [pg]"),
    ]);
    let _operator = world.operator("");
    assert!(
        world
            .wait_for_condition("ktgt/apps", "Warning", "True/NeedsAttention")
            .contains("set it to All")
    );

    world.apply(&[export("All")]);
    world.kubectl("scale deployment/cart --replicas=2");
    let rows = || {
        world.query("SELECT concat_ws(' ', payload->>'group', payload->>'kind', payload->>'namespace', payload->>'name') FROM items ORDER BY 1")
    };
    wait_for_eq(
        "the rows",
        rows,
        ["apps Deployment default cart", "rbac.authorization.k8s.io ClusterRole  view"],
    );
    let mut copy = Value::Null;
    wait_until("the whole copy", || {
        copy = serde_json::from_str(&world.postgres.psql(
            "SELECT payload->'attributes'->'resource' FROM items WHERE payload->>'name' = 'cart'",
        ))
        .unwrap();
        copy["metadata"].is_object()
    });
    assert_eq!(copy["metadata"]["annotations"]["kollect.dev/collectedGeneration"], "2");
    assert_eq!((&copy["apiVersion"], &copy["spec"]["replicas"]), (&json!("apps/v1"), &json!(2)));
    for pruned in [
        "managedFields",
        "last-applied",
        "terminationMessagePath",
        "\"status\"",
        "\"uid\"",
        "resourceVersion",
    ] {
        assert!(!copy.to_string().contains(pruned), "{pruned} is in {copy}");
    }
    assert!(!world.kubectl("get deployment cart -o json").contains("collectedGeneration"));
    world.wait_for_condition("ktgt/apps", "Warning", "/");
}

#[test]
fn every_combination_of_watch_markers_follows_the_precedence_in_both_modes() {
    let world = or_skip!(World::start());
    let namespaces = [
        ("plain", ""),
        ("label-on", "label kollect.dev/watch=enabled"),
        ("label-off", "label kollect.dev/watch=disabled"),
        ("note-on", "annotate kollect.dev/namespace-watch=enabled"),
        ("note-off", "annotate kollect.dev/namespace-watch=disabled"),
    ];
    let objects = |(name, _): &(&str, &str)| {
        let workloads = ["unmarked", "enabled", "disabled"].map(|it| deployment(name, it, "v1"));
        namespace(name, "") + &workloads.concat()
    };
    world.apply(&namespaces.each_ref().map(objects));
    for marker in ["enabled", "disabled"] {
        world.kubectl(&format!("label deployments -A --field-selector metadata.name={marker} kollect.dev/watch={marker}"));
    }
    for (name, marker) in namespaces {
        if let Some((verb, pair)) = marker.split_once(' ') {
            world.kubectl(&format!("{verb} namespace {name} {pair}"));
        }
    }
    world.apply(&[
        profile("$.metadata.name"),
        resource("Target", "all", "profileRef: apps"),
        resource("Target", "opt-in", "profileRef: apps, watchMode: OptIn"),
        world.sinks(""),
        inventory(""),
    ]);
    let _operator = world.operator("");
    let sql = r#"SELECT concat_ws(' ', target_name, payload->>'name',
                     string_agg(payload->>'namespace', ',' ORDER BY payload->>'namespace' COLLATE "C"))
                 FROM items GROUP BY target_name, payload->>'name' ORDER BY 1"#;
    let expected = [
        "all enabled label-off,label-on,note-off,note-on,plain",
        "all unmarked label-on,note-on,plain",
        "opt-in enabled label-off,label-on,note-off,note-on,plain",
        "opt-in unmarked label-on,note-on",
    ];
    wait_for_eq("the rows", || world.query(sql), expected);
}

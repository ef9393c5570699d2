//! Kinds that are missing, withdrawn or unavailable, beside a target that must not suffer.

use kollect_testbed::{wait_for_eq, wait_until};
use serde_json::json;

use super::{collect, operator};
use crate::or_skip;
use crate::support::World;
use crate::support::manifests::{apps, deployment, resource};

const APPS: [&str; 2] = ["cart=cart:1", "web=web:1"];
const WITH_WIDGET: [&str; 3] = ["cart=cart:1", "gear=gear:1", "web=web:1"];

/// The profile and the target `widgets`.
fn widgets() -> String {
    let kind = "targetGVK: {group: example.com, version: v1, kind: Widget}";
    resource("Profile", "widgets", &format!("{kind}, attributes: [{{name: image, path: $.image}}]"))
        + &resource("Target", "widgets", "profileRef: widgets")
}

fn serve_widgets(world: &World, serve_v1: bool) {
    let schema =
        json!({"openAPIV3Schema": {"type": "object", "properties": {"image": {"type": "string"}}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [
                {"name": "v1", "served": serve_v1, "storage": false, "schema": schema},
                {"name": "v2", "served": true, "storage": true, "schema": schema},
            ],
        },
    });
    world.cluster.apply(&crd.to_string());
}

fn create_widget(world: &World) {
    let widget = r#"{"apiVersion":"example.com/v2","kind":"Widget","metadata":{"name":"gear"},"image":"gear:1"}"#;
    let create = ["create", "--raw", "/apis/example.com/v2/namespaces/shop/widgets", "-f", "-"];
    wait_until("the kind to be served", || world.cluster.try_kubectl(&create, widget).is_ok());
}

/// The API server's own count of its clients' watches on widgets.
fn widget_watches(world: &World) -> u32 {
    let counts = |line: &&str| {
        line.starts_with("apiserver_longrunning_requests{")
            && line.contains(r#"resource="widgets""#)
    };
    let metrics = world.kubectl("get --raw /metrics");
    let value = |line: &str| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap();
    metrics.lines().filter(counts).map(value).sum()
}

#[test]
fn a_target_waits_for_its_crd_and_follows_it_in_and_out_without_leaking_watches() {
    let (world, _operator) = or_skip!(World::exporting(""));
    world.apply(&[widgets()]);
    let message = world.wait_for_condition("ktgt/widgets", "Ready", "False/KindNotServed");
    assert!(message.contains("install its CRD"), "{message}");
    world.apply(&[deployment("shop", "pay", "pay:1")]);
    world.wait_for_both(&["cart=cart:1", "pay=pay:1", "web=web:1"]);
    world.kubectl("-n shop delete deployment pay");

    for _ in 0..3 {
        serve_widgets(&world, true);
        create_widget(&world);
        world.wait_for_both(&WITH_WIDGET);
        world.wait_for_condition("ktgt/widgets", "Ready", "True/Collecting");
        wait_for_eq("the watches", || widget_watches(&world), 1);

        world.kubectl("delete crd widgets.example.com");
        world.wait_for_both(&APPS);
        world.wait_for_condition("ktgt/widgets", "Ready", "False/KindNotServed");
        wait_for_eq("the watches", || widget_watches(&world), 0);
    }

    serve_widgets(&world, true);
    wait_for_eq("the watches", || widget_watches(&world), 1);
    world.kubectl("delete ktgt widgets");
    wait_for_eq("the watches without a target", || widget_watches(&world), 0);
}

#[test]
fn rows_stay_when_their_version_is_no_longer_served() {
    let (world, mut running) = or_skip!(World::exporting(""));
    serve_widgets(&world, true);
    create_widget(&world);
    world.apply(&[widgets()]);
    world.wait_for_both(&WITH_WIDGET);
    world.audit_writes();

    serve_widgets(&world, false);
    let names_the_others = || {
        let message = world.wait_for_condition("ktgt/widgets", "Ready", "False/KindNotServed");
        message.contains("use one of: example.com/v2") && message.contains("Rows are kept")
    };
    wait_until("the served versions in the status", names_the_others);
    let run = collect(&world, world.cluster.kubeconfig(), &widgets());
    assert_eq!(run.failed(2, &["use one of: example.com/v2"]).stdout, "");

    running.kill();
    world.apply(&[deployment("shop", "web", "web:2")]);
    let _operator = operator(&world, world.cluster.kubeconfig());
    world.wait_for_both(&["cart=cart:1", "gear=gear:1", "web=web:2"]);

    world.apply(&[widgets().replace("version: v1", "version: v2")]);
    world.wait_for_condition("ktgt/widgets", "Ready", "True/Collecting");
    let version =
        || world.query("SELECT payload->>'version' FROM items WHERE payload->>'name' = 'gear'");
    wait_for_eq("the row's version", version, ["v2"]);
    assert_eq!(world.writes(), ["UPDATE gear", "UPDATE web"]);
}

#[test]
fn an_aggregated_api_that_answers_503_hurts_only_its_own_targets() {
    let (world, mut running) = or_skip!(World::exporting(""));
    running.kill();
    world.apply(&[widgets(), deployment("shop", "web", "web:2")]);
    // The Service does not exist, so the API server dials nothing.
    world.cluster.apply(
        "apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.example.com}
spec:
  {group: example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
   service: {namespace: default, name: absent}}",
    );
    wait_until("the 503", || {
        let answer = world.cluster.try_kubectl(&["get", "--raw", "/apis/example.com/v1"], "");
        answer.is_err_and(|error| error.contains("ServiceUnavailable"))
    });

    let _operator = operator(&world, world.cluster.kubeconfig());
    let message = world.wait_for_condition("ktgt/widgets", "Ready", "False/ClusterUnreachable");
    assert!(message.contains("503") && message.contains("API service"), "{message}");
    world.wait_for_both(&["cart=cart:1", "web=web:2"]);
    world.wait_for_condition("ktgt/apps", "Ready", "True/Collecting");
    let run = collect(&world, world.cluster.kubeconfig(), &(apps() + &widgets()));
    assert_eq!(
        run.failed(1, &["target default/widgets", "503"]).names(),
        ["shop/cart", "shop/web"]
    );

    world.kubectl("delete apiservice v1.example.com");
    serve_widgets(&world, true);
    create_widget(&world);
    world.wait_for_both(&["cart=cart:1", "gear=gear:1", "web=web:2"]);
}

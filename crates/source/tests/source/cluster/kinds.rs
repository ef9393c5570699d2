//! Kinds that come and go, or that cannot be watched.

use kollect_engine::reason::{CLUSTER_UNREACHABLE, COLLECTING, KIND_NOT_SERVED};
use kollect_source::cluster::Follow;
use kollect_testbed::{Reply, Request, wait_for_eq, wait_until};
use serde_json::json;

use super::scene::{IMPATIENT, ROWS, Scene};

pub fn install(scene: &Scene, group: &str, scope: &str) {
    scene.cluster.apply(&format!(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.{group}.test}}
spec:
  group: {group}.test
  scope: {scope}
  names: {{plural: widgets, kind: Widget}}
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]"
    ));
    let widget = json!({
        "apiVersion": format!("{group}.test/v1"),
        "kind": "Widget",
        "metadata": {"name": scope.to_lowercase(), "labels": {"case": group}},
    });
    let place = if scope == "Namespaced" { format!("namespaces/{group}/") } else { String::new() };
    let path = format!("/apis/{group}.test/v1/{place}widgets");
    wait_until("the kind to be served", || {
        scene
            .cluster
            .try_kubectl(&["create", "--raw", &path, "-f", "-"], &widget.to_string())
            .is_ok()
    });
}

#[test]
fn a_kind_that_comes_and_goes_leaves_no_task_and_no_connection() {
    let mut scene = scene!("cycles");
    scene.profile("cycles.test", "Widget", "$.kind");
    scene.run(Follow::Forever);
    scene.wait_for_state(KIND_NOT_SERVED);
    let metrics = scene.runtime.metrics();
    for _ in 0..4 {
        install(&scene, "cycles", "Namespaced");
        scene.wait_for_state(COLLECTING);
        scene.wait_for_rows("main", &["namespaced=Widget"]);
        scene.kubectl("delete crd widgets.cycles.test");
        scene.wait_for_rows("main", &[]);
        // The server would leave the watch open for some seconds more.
        scene.proxy.cut_watches();
        scene.wait_for_state(KIND_NOT_SERVED);
        // The source, its one kind, and the timer of the client's connection pool.
        wait_until("the other tasks to end", || metrics.num_alive_tasks() <= 3);
        wait_for_eq("the open connections", || scene.proxy.open(|_| true).len(), 0);
    }
}

#[test]
fn a_kind_that_returns_with_another_scope_leaves_no_ghost() {
    let mut scene = scene!("rescoped");
    scene.profile("rescoped.test", "Widget", "$.kind");
    install(&scene, "rescoped", "Namespaced");
    scene.run(Follow::Forever);
    scene.wait_for_rows("main", &["namespaced=Widget"]);
    for scope in ["Cluster", "Namespaced"] {
        scene.wait_for_state(COLLECTING);
        scene.proxy.always(|_| true, Reply::Status(503));
        scene.proxy.cut_watches();
        scene.wait_for_state(CLUSTER_UNREACHABLE);
        scene.kubectl("delete crd widgets.rescoped.test");
        install(&scene, "rescoped", scope);
        scene.proxy.heal();
        scene.wait_for_rows("main", &[&format!("{}=Widget", scope.to_lowercase())]);
    }
}

#[test]
fn a_target_is_not_called_healthy_between_discovery_and_its_first_list() {
    let mut scene = scene!("between").with_rows();
    scene.target("main", json!({"includedNamespaces": ["between"]}));
    scene.proxy.always(Request::is_discovery, Reply::Status(404));
    scene.run(Follow::Forever);
    scene.wait_for_state(KIND_NOT_SERVED);
    scene.proxy.always(Request::is_list, Reply::Hold);
    wait_until("the list", || !scene.proxy.open(Request::is_list).is_empty());
    assert_ne!(scene.state(), COLLECTING);

    scene.proxy.heal();
    scene.wait_for_state(COLLECTING);
    assert_eq!(scene.rows("main"), ROWS);
}

#[test]
fn a_single_run_ends_when_a_discovered_kind_is_not_found() {
    let mut scene = scene!("gone");
    scene.namespace("gone-too");
    scene.target("main", json!({"includedNamespaces": ["gone", "gone-too"]}));
    scene.proxy.script(|request| match request {
        _ if request.path.contains("/gone/") => Reply::Status(404),
        _ if request.is_list() => Reply::Hold,
        _ => Reply::Pass,
    });
    assert_eq!(scene.run_once().problem.unwrap().reason, KIND_NOT_SERVED);
    assert!(scene.is_unknown("main", "gone") && scene.is_unknown("main", "gone-too"));
}

#[test]
fn a_discovery_that_makes_no_sense_is_not_blamed_on_the_profile() {
    let mut scene = scene!("nonsense");
    scene.proxy.always(Request::is_discovery, Reply::Body("{}"));
    assert_eq!(scene.run_once().problem.unwrap().reason, CLUSTER_UNREACHABLE);
}

#[test]
fn a_built_in_kind_that_moved_or_was_removed_is_not_blamed_on_a_crd() {
    let mut scene = scene!("moved");
    for (group, kind, advice) in [
        ("extensions", "Ingress", "use one of: networking.k8s.io/v1"),
        ("extensions", "deployment", "use one of: apps/v1"),
        ("batch", "CronJob", "use one of: batch/v1"),
        ("policy", "PodSecurityPolicy", "Kubernetes removed the kind, so collect another"),
        ("storage.k8s.io", "StorageKlass", "`kubectl api-resources`"),
        ("gateway.networking.k8s.io", "Gateway", "install its CRD"),
    ] {
        scene.profile_at(group, "v1beta1", kind, "$.kind");
        let message = scene.run_once().problem.unwrap().message;
        assert!(message.ends_with(advice), "{message}");
    }
}

#[test]
fn a_kind_that_cannot_be_watched_is_listed_again_and_again() {
    let mut scene = scene!("polled").with_rows();
    scene.timing.watch = IMPATIENT.watch;
    let unwatchable = Reply::Edit(|body| body.replace(r#","watch""#, ""));
    scene.proxy.always(Request::is_discovery, unwatchable);
    scene.run(Follow::Forever);
    scene.wait_for_rows("main", &ROWS);
    scene.delete("a");
    scene.target("late", json!({}));
    scene.wait_for_rows("main", &ROWS[1..]);
    scene.wait_for_rows("late", &ROWS[1..]);

    scene.proxy.always(Request::is_list, Reply::Status(503));
    scene.wait_for_state(CLUSTER_UNREACHABLE);
    assert_eq!(scene.rows("main"), ROWS[1..]);
    scene.proxy.heal();
    scene.wait_for_state(COLLECTING);
    assert!(scene.proxy.requests(Request::is_watch).is_empty());
}

//! The preset `resources`, which collects every kind by a pattern.

use kollect_testbed::{Proxy, Reply, wait_for_eq, wait_until};
use serde_json::json;

use crate::or_skip;
use crate::support::manifests::{deployment, dsn_secret, namespace, postgres_sink, resource};
use crate::support::{Folder, Run, World};

const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";
const WIDGET: &str =
    "{apiVersion: example.com/v1, kind: Widget, metadata: {name: gear, namespace: shop}}";
const LEASE: &str =
    "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: lock, namespace: shop}}";

/// The rows in `shop` as `Kind/name`.
fn in_shop(run: &Run) -> Vec<String> {
    let items = run.items().into_iter().filter(|item| item["namespace"] == "shop");
    items
        .map(|it| format!("{}/{}", it["kind"].as_str().unwrap(), it["name"].as_str().unwrap()))
        .collect()
}

fn shop() -> Option<World> {
    let world = World::start()?;
    world.apply(&[namespace("shop", "team: sales"), deployment("shop", "cart", "cart:1")]);
    world.cluster.apply(LEASE);
    Some(world)
}

fn add_widget(world: &World) {
    world.cluster.apply(WIDGETS);
    wait_until("the kind to be served", || world.cluster.try_apply("shop", WIDGET).is_ok());
}

#[test]
fn files_give_a_row_of_every_kind_and_explain_agrees() {
    let folder = Folder::new();
    let cart = deployment("shop", "cart", "cart:1");
    folder.write("all.yaml", format!("{cart}\n---\n{WIDGET}\n---\n{LEASE}\n"));
    let source = "--preset resources --from all.yaml";
    let run = folder.run(&format!("collect {source} --output -")).succeeded();
    assert_eq!(in_shop(&run), ["Deployment/cart", "Widget/gear"]);
    assert_eq!(run.stderr, "");
    folder.run(&format!("explain widgets/gear -n shop {source}")).succeeded();
    let lease = folder.run(&format!("explain lease/lock -n shop {source}"));
    assert!(lease.code == 1 && lease.stdout.contains("spec.excludedKinds"), "{lease:?}");

    let optional = resource("Profile", "p", "targetGVK: {group: a.io, version: '*', kind: Absent}")
        + &resource("Target", "t", "profileRef: p");
    folder.write("config/all.yaml", optional);
    let run = folder.run("collect --config config --from all.yaml --output -").succeeded();
    assert_eq!(
        (run.items().len(), run.stderr.as_str()),
        (0, "warning: the input holds no a.io/* Absent\n")
    );
}

#[test]
fn a_cluster_gives_every_kind_that_the_user_may_list() {
    let world = or_skip!(shop());
    add_widget(&world);
    let run_as = |kubeconfig: &std::path::Path, command: &str| {
        world
            .folder
            .run(&format!("{command} --preset resources --kubeconfig {}", kubeconfig.display()))
    };
    let admin = world.cluster.kubeconfig();
    let proxy = Proxy::start(&world.cluster);
    let only_metadata = |body: &str| {
        if body.contains("PartialObjectMetadataList") { body } else { "{}" }.to_owned()
    };
    proxy.always(|it| it.is_list() && it.path != "/api/v1/namespaces", Reply::Edit(only_metadata));
    let run = run_as(&proxy.kubeconfig(admin), "collect --output -").succeeded();
    assert_eq!(in_shop(&run), ["Deployment/cart", "Widget/gear"]);
    let items = run.items();
    assert!(items.iter().any(|item| item["kind"] == "ClusterRole"));
    assert!(items.iter().all(|item| item["kind"] != "ComponentStatus"));
    let gear = items.iter().find(|item| item["name"] == "gear").unwrap();
    assert_eq!(gear["attributes"]["team"], "sales");
    run_as(admin, "explain widget/gear -n shop").succeeded();
    assert_eq!(run_as(admin, "explain cs/etcd-0").code, 1);

    world.kubectl("-n shop create role reader --verb=list --resource=deployments");
    world.kubectl("-n shop create rolebinding reader --role=reader --user=alice");
    world.kubectl("create clusterrole namespaces --verb=list,get --resource=namespaces");
    world.kubectl("create clusterrolebinding namespaces --clusterrole=namespaces --user=alice");
    let run = run_as(&world.cluster.kubeconfig_for("alice"), "collect --output - -n shop");
    let run = run.failed(1, &["RBAC refuses the list of ConfigMap, ", " more in shop"]);
    assert_eq!(in_shop(&run), ["Deployment/cart"]);
    assert!(run.stderr.len() < 1000, "{}", run.stderr);
}

#[test]
fn the_operator_follows_crds_and_keeps_the_rows_of_a_group_that_is_down() {
    let world = or_skip!(shop());
    let preset = world.folder.run("presets resources -n default").succeeded().stdout;
    let bound = preset + "  databaseSinkRefs: [pg]\n  exportMinInterval: 5s\n";
    world.apply(&[dsn_secret(&world.postgres.dsn()), postgres_sink(""), bound]);
    let mut operator = world.operator("");
    let names = || {
        world.query(
            "SELECT payload->>'name' FROM items WHERE payload->>'namespace' = 'shop' ORDER BY 1",
        )
    };
    wait_for_eq("the rows", names, ["cart"]);
    add_widget(&world);
    wait_for_eq("the rows", names, ["cart", "gear"]);

    world.audit_writes();
    world.kubectl(r#"-n shop patch deployment cart --subresource=status --type=merge -p {"status":{"replicas":3}}"#);
    // The Service does not exist, so the API server answers 503 by itself.
    let service = json!({"spec": {"service": {"namespace": "shop", "name": "absent", "port": 443}, "insecureSkipTLSVerify": true},
        "metadata": {"labels": {"kube-aggregator.kubernetes.io/automanaged": null}}});
    world.kubectl(&format!("patch apiservice v1.example.com --type=merge -p {service}"));
    let message = world.wait_for_condition("ktgt/resources", "Ready", "False/DiscoveryFailed");
    assert!(message.contains("example.com"), "{message}");
    assert!(operator.terminate().success());
    let writes = world.writes();
    assert!(writes.iter().all(|it| !it.ends_with(" cart") && !it.ends_with(" gear")), "{writes:?}");

    world.kubectl("-n shop delete deployment cart");
    let _operator = world.operator("");
    wait_for_eq("the rows", names, ["gear"]);
    world.kubectl("delete apiservice v1.example.com");
    world.wait_for_condition("ktgt/resources", "Ready", "True/Collecting");
    world.kubectl("delete crd widgets.example.com");
    wait_for_eq("the rows", || names().len(), 0);
}

//! The operator's overview says what is so now.

use std::process::Command;

use kollect_testbed::{Process, free_port, program, wait_for_eq};
use serde_json::json;

use super::serve::ask;
use crate::or_skip;
use crate::read_api::client::Client;
use crate::support::World;
use crate::support::curl::get;
use crate::support::manifests::{
    apps, deployment, dsn_secret, inventory, namespace, postgres_sink, resource,
};

fn open_operator(world: &World) -> (Process, Client) {
    let port = free_port();
    let mut operator = world.operator(&format!(
        "--inventory-http-enabled --inventory-http-port {port} --inventory-auth-mode disabled"
    ));
    operator.wait_until("the read API", || get(port, "/v1alpha1/overview").status == 200);
    (operator, Client::new(port, "any"))
}

#[test]
fn a_sink_that_hangs_or_fails_and_a_lost_api_server_show_with_their_cause() {
    let mut world = or_skip!(World::start());
    world.apply(&[
        deployment("default", "web", "web:1"),
        apps(),
        dsn_secret(&world.postgres.dsn()),
        postgres_sink(""),
    ]);
    world.apply(&[inventory("").replace("snapshotSinkRefs: [git]", "snapshotSinkRefs: []")]);
    let (_operator, client) = open_operator(&world);
    let health = |section: &str| client.json("/v1alpha1/overview")[section][0]["health"].take();
    let verdict = |section| json!([health(section)["state"], health(section)["reason"]]);
    wait_for_eq("the export", || verdict("inventories"), json!(["ok", "Exported"]));

    let mut psql = Command::new(program("psql").unwrap());
    psql.args([&world.postgres.dsn(), "-c", "BEGIN; LOCK items", "-c", "SELECT pg_sleep(600)"]);
    let mut lock = Process::spawn(psql, world.folder.path("psql.log"));
    let held = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    lock.wait_until("the lock", || world.postgres.psql(held) == "1");
    world.apply(&[deployment("default", "web", "web:2")]);
    wait_for_eq("the delay", || verdict("inventories"), json!(["warning", "SinkBehind"]));
    assert!(health("inventories")["since"].is_string());
    world.postgres.stop();
    wait_for_eq("the fault", || verdict("inventories"), json!(["failing", "ExportFailed"]));
    world.postgres.restart();
    wait_for_eq("the recovery", || verdict("inventories"), json!(["ok", "Exported"]));

    world.cluster.stop_api_server();
    wait_for_eq("the target", || verdict("targets"), json!(["failing", "ClusterUnreachable"]));
    assert_ne!(health("inventories")["state"], "ok");
    wait_for_eq("the console", || ask(&client, "about")["coverage"]["whole"].take(), false);
}

#[test]
fn a_namespace_has_the_verdict_and_the_count_of_its_rows() {
    let world = or_skip!(World::start());
    world.apply(&[namespace("shop", ""), namespace("secret-lab", "")]);
    world.apply(&[deployment("shop", "web", "web:1"), deployment("secret-lab", "lab", "lab:1")]);
    let target = |name: &str, profile: &str| {
        format!(
            "---\n{{apiVersion: kollect.dev/v1alpha1, kind: KollectClusterTarget, metadata: {{name: {name}}}, \
             spec: {{profileRef: {{name: {profile}, namespace: default}}, \
             namespaceSelector: {{matchExpressions: [{{key: kubernetes.io/metadata.name, operator: Exists}}]}}}}}}\n"
        )
    };
    world.apply(&[apps(), target("shared", "apps"), target("broken", "of-secret-lab")]);
    let (_operator, client) = open_operator(&world);
    let overview = || client.json("/v1alpha1/overview?namespace=shop");
    let seen = || {
        let targets = overview()["targets"].take();
        json!(Vec::from_iter(targets.as_array().unwrap().iter().map(|it| json!([
            it["name"],
            it["health"]["state"],
            it["rows"]
        ]))))
    };
    wait_for_eq("the targets", seen, json!([["broken", "failing", 0], ["shared", "ok", 1]]));
    let rows = client.json("/v1alpha1/inventory?namespace=shop");
    assert_eq!(
        [&overview()["rows"], &overview()["incomplete"]],
        [&rows["itemCount"], &rows["incomplete"]]
    );
    assert_eq!(ask(&client, "counts?scope=shop&target=shared")["count"], 1);
    for answer in [
        overview(),
        ask(&client, "fleet?scope=shop"),
        ask(&client, "rows?scope=shop&target=shared"),
    ] {
        assert!(!answer.to_string().contains("secret-lab"), "{answer}");
    }

    // A cluster target is stored as if it were in a namespace of this name.
    world.apply(&[namespace("cluster", "")]);
    world.cluster.try_apply("cluster", &resource("Target", "shared", "profileRef: none")).unwrap();
    let sources =
        || ask(&client, "fleet?scope=cluster")["rows"][0]["sources"].as_array().map(Vec::len);
    wait_for_eq("the tenant's target", sources, Some(3));
    assert_eq!(ask(&client, "counts?scope=cluster&target=shared")["count"], 0);
}

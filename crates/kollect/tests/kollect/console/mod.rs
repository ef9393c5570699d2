//! The console in headless Chromium, and `kollect serve`.

mod browser;
#[cfg(all(feature = "postgres", feature = "sqlite"))]
mod fleet;
mod overview;
mod serve;

use kollect_testbed::{free_port, program, wait_for_eq};

use self::browser::Browser;
use crate::or_skip;
use crate::support::World;
use crate::support::curl::get;
use crate::support::manifests::{
    apps, deployment, dsn_secret, git_sink, inventory, namespace, postgres_sink, resource,
};

const APPS: [(&str, &str); 8] = [
    ("gateway", "nginx:1.27.3"),
    ("storefront", "nginx:1.27.3"),
    ("sessions", "redis:7.4.1"),
    ("orders", "shop/orders:4.12.0"),
    ("ledger", "postgres:17.2"),
    ("queue", "rabbitmq:4.0.5"),
    ("search", "opensearch:2.18.0"),
    ("tracing", "jaeger:2.1.0"),
];
const TEAMS: [&str; 3] = ["checkout", "payments", "platform"];
const REGIONS: usize = 16;
const HOSTILE: &str = "<img src=x onerror=alert(1)>\u{202e}";

/// 110 Deployments, of which later regions have fewer kinds and older gateways.
fn workloads() -> Vec<String> {
    let mut manifests = Vec::new();
    for region in 0..REGIONS {
        let team = TEAMS[region % TEAMS.len()];
        let home = format!("{team}-{:02}", region / TEAMS.len() + 1);
        manifests.push(namespace(&home, &format!("team: {team}")));
        for (position, (name, image)) in APPS.iter().enumerate().take(APPS.len() - region / 5) {
            let image = if *name == "gateway" && region % 3 == 1 { "nginx:1.24.0" } else { image };
            let replicas = format!("spec:\n  replicas: {}\n", 1 + (region + 2 * position) % 12);
            manifests.push(deployment(&home, name, image).replacen("spec:\n", &replicas, 1));
        }
    }
    manifests
}

#[test]
fn the_console_shows_health_rows_and_history_to_those_who_may_see_them() {
    let (mut browser, mut world) =
        (or_skip!(Browser::new("operator.mjs")), or_skip!(World::start()));
    let profile = "targetGVK: {group: apps, version: v1, kind: Deployment}, attributes: [
        {name: team, path: 'cel:namespaceObject.metadata.labels.team'},
        {name: image, path: '$.spec.template.spec.containers[*].image', type: list},
        {name: replicas, path: $.spec.replicas, type: int}]";
    world.apply(&workloads());
    world.apply(&[
        resource("Profile", "workloads", profile),
        resource("Target", "workloads", "profileRef: workloads"),
        resource("Target", "certificates", "profileRef: certificates"),
        resource(
            "SnapshotSink",
            &"longname".repeat(7),
            "type: git, endpoint: 'https://git.example/a.git', connectionTest: false",
        ),
        dsn_secret(&world.postgres.dsn()),
        postgres_sink("history: {enabled: true}"),
        git_sink(&world.git.url(), ""),
        inventory("targetRefs: [workloads]"),
    ]);
    world.kubectl("create serviceaccount guest");
    world.kubectl("create role guest --verb get --resource kollectinventories --resource-name all");
    world.kubectl("create rolebinding guest --role guest --serviceaccount default:guest");
    let port = free_port();
    let _operator = world.operator(&format!(
        "--inventory-http-enabled --inventory-http-port {port} --inventory-auth-cache-ttl 2s"
    ));
    world.wait_for_condition("kinv/all", "Synced", "True/Exported");
    wait_for_eq("the console", || get(port, "/").status, 200);

    world.folder.write("config.yaml", apps());
    world.folder.write("objects.yaml", deployment(&"long-name-".repeat(6), "cart", "cart:1"));
    browser
        .0
        .env("KUBECTL", program("kubectl").unwrap())
        .env("KUBECONFIG", world.cluster.kubeconfig());
    browser.0.env("CONSOLE", format!("http://127.0.0.1:{port}/")).env("HOSTILE", HOSTILE);
    browser.0.env("ADMIN_TOKEN", world.cluster.admin_token());
    browser.run(&world.folder, |action| match action {
        "stop the API server" => world.cluster.stop_api_server(),
        _ => world.cluster.start_api_server(),
    });
}

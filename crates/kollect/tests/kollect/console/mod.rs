//! The console in headless Chromium, and `kollect serve`.

mod serve;

use std::process::Command;

use kollect_testbed::{free_port, program, wait_for_eq};

use crate::or_skip;
use crate::support::curl::get;
use crate::support::manifests::{
    deployment, dsn_secret, git_sink, inventory, namespace, postgres_sink, resource,
};
use crate::support::{Run, World};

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

/// With `KOLLECT_SCREENSHOTS`, pictures of each view are saved in that folder.
#[test]
fn the_console_shows_health_rows_and_history_to_those_who_may_see_them() {
    let (chromium, playwright) = or_skip!(program("chromium").zip(program("playwright-core")));
    let (node, world) = (or_skip!(program("node")), or_skip!(World::start()));
    let profile = "targetGVK: {group: apps, version: v1, kind: Deployment}, attributes: [
        {name: team, path: 'cel:namespaceObject.metadata.labels.team'},
        {name: image, path: '$.spec.template.spec.containers[*].image', type: list},
        {name: replicas, path: $.spec.replicas, type: int}]";
    world.apply(&workloads());
    world.apply(&[
        resource("Profile", "workloads", profile),
        resource("Target", "workloads", "profileRef: workloads"),
        resource("Target", "certificates", "profileRef: certificates"),
        dsn_secret(&world.postgres.dsn()),
        postgres_sink("history: {enabled: true}"),
        git_sink(&world.git.url(), ""),
        inventory("targetRefs: [workloads]"),
    ]);
    world.kubectl("create serviceaccount guest");
    world.kubectl("create role guest --verb get --resource kollectinventories --resource-name all");
    world.kubectl("create rolebinding guest --role guest --serviceaccount default:guest");
    let port = free_port();
    let operator =
        world.operator(&format!("--inventory-http-enabled --inventory-http-port {port}"));
    world.wait_for_condition("kinv/all", "Synced", "True/Exported");
    wait_for_eq("the console", || get(port, "/").status, 200);

    let flags = format!("--kubeconfig {}", world.cluster.kubeconfig().display());
    let (_server, served) = serve::start(&world.folder, &flags, "");
    world.folder.write("objects.yaml", deployment("shop", "cart", "cart:1"));
    let (_file_server, file_served) = serve::start(&world.folder, "--from objects.yaml", "");

    let mut browser = Command::new(node);
    browser.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kollect/console/browse.mjs")).envs([
        ("CHROMIUM", chromium),
        ("PLAYWRIGHT", playwright.canonicalize().unwrap()),
        ("KUBECTL", program("kubectl").unwrap()),
        ("KUBECONFIG", world.cluster.kubeconfig().to_owned()),
        ("FILE", world.folder.path("objects.yaml")),
        ("HOME", world.folder.path("")),
    ]);
    browser.envs([
        ("CONSOLE", &*format!("http://127.0.0.1:{port}/")),
        ("SERVED", &served),
        ("FILE_SERVED", &file_served),
        ("ADMIN_TOKEN", world.cluster.admin_token()),
        ("OPERATOR_PID", &operator.pid().to_string()),
        ("HOSTILE", HOSTILE),
    ]);
    Run::of(&mut browser, "").succeeded();
}

//! `verify` and `explain` go by the settings that each operator publishes.

use kollect_testbed::{Process, wait_for_eq, wait_until};
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::manifests::{
    apps, deployment, dsn_secret, namespace, postgres_sink, profile, resource,
};
use crate::support::{Run, World};

fn run(world: &World, words: &str) -> Run {
    world.folder.run(&format!("{words} --kubeconfig {}", world.cluster.kubeconfig().display()))
}

fn apply(world: &World, namespace: &str, manifests: &str) {
    world.cluster.try_apply(namespace, manifests).unwrap();
}

/// The sink `pg` with its Secret, and an inventory that exports to it.
fn export(world: &World) -> String {
    dsn_secret(&world.postgres.dsn())
        + &postgres_sink("")
        + &resource("Inventory", "all", "databaseSinkRefs: [pg]")
}

/// A world with a Deployment in each of these namespaces, named after it.
fn world_with(namespaces: &[&str]) -> Option<World> {
    let world = World::start()?;
    let of = |name: &&str| namespace(name, "") + &deployment(name, name, "app:1");
    world.apply(&Vec::from_iter(namespaces.iter().map(of)));
    Some(world)
}

fn published(world: &World, resource: &str) -> Value {
    let read = || world.get(resource)["status"]["operator"].take();
    wait_until("the settings", || !read().is_null());
    read()
}

fn wait_for_rows(world: &World, rows: &[&str]) {
    let sql = "SELECT cluster || ' ' || (payload->>'name') FROM items ORDER BY 1";
    wait_for_eq("the table", || world.query(sql), rows);
}

#[test]
fn no_flag_is_repeated_and_one_that_is_given_wins() {
    let world = or_skip!(world_with(&["shop", "lab"]));
    let labels = profile("$.spec.template.metadata.labels");
    world.apply(&[labels, resource("Target", "apps", "profileRef: apps"), export(&world)]);
    run(&world, "verify").failed(1, &["no operator has published its settings"]);

    let flags = "--scrub-keys app --default-excluded-namespaces lab --max-row-bytes 9000 \
        --team-key example.com/owner,squad --team-key team";
    run(&world, "verify --team-key team,a/b/c").failed(2, &["\"a/b/c\" is not a label key"]);
    let mut operator = world.operator(&format!("--cluster-name eu {flags}"));
    wait_for_rows(&world, &["eu shop"]);
    assert_eq!(
        published(&world, "ktgt/apps"),
        json!({"namespace": "default", "watchesAllNamespaces": true, "clusterName": "eu",
            "scrubKeys": ["app"], "defaultExcludedNamespaces": ["lab"],
            "teamKeys": ["example.com/owner", "squad", "team"],
            "maxInventoryRows": 2_000_000, "maxRowBytes": 9000})
    );
    let verified = run(&world, "verify").succeeded();
    assert!(verified.stdout.contains("equal: 1 row") && verified.stderr.is_empty(), "{verified:?}");
    let account = run(&world, "explain deploy/shop -n shop").succeeded().stdout;
    assert!(account.contains("sensitive-key") && account.contains("coverage current"), "{account}");
    for given in ["--cluster-name=", "--scrub-keys=", "--default-excluded-namespaces shop"] {
        run(&world, &format!("verify {given}")).failed(1, &[]);
    }
    let account = run(&world, "explain deploy/shop -n shop --max-row-bytes 10").failed(1, &[]);
    assert!(account.stdout.contains("--max-row-bytes"), "{account:?}");

    operator.kill();
    let _operator = world.operator("--cluster-name eu");
    wait_for_rows(&world, &["eu lab", "eu shop"]);
    wait_until("the new settings", || run(&world, "verify").code == 0);
}

#[test]
fn each_of_several_operators_has_its_own_and_a_tenant_finds_theirs() {
    let world = or_skip!(world_with(&["blue", "green", "red", "idle"]));
    for name in ["blue", "green", "red", "idle"] {
        apply(&world, name, &(apps() + &export(&world)));
    }
    let tenant = |flags| world.operator(&format!("--tenant-mode {flags}"));
    let _cold: Process = tenant(
        "--cluster-name cold --watch-namespaces blue,green --confine-targets \
         --default-excluded-namespaces red",
    );
    wait_for_rows(&world, &["cold blue", "cold green"]);
    let _warm = tenant("--cluster-name warm --watch-namespaces red");
    wait_for_rows(&world, &["cold blue", "cold green", "warm red"]);
    let told = ["blue", "green", "red"].map(|it| published(&world, &format!("ktgt/apps -n {it}")));
    let blue = told[0].to_string();
    assert!(!blue.contains("green") && !blue.contains("\"red"), "{blue}");

    let verified =
        run(&world, "verify").failed(0, &["no operator has acted on the resources in idle"]);
    assert_eq!(verified.stdout.matches("equal: 1 row").count(), 3, "{verified:?}");
    run(&world, "verify --watch-namespaces idle").failed(1, &["no operator has published"]);
    let found = run(&world, "forget --cluster warm --sink red/pg --dry-run").succeeded().stdout;
    assert!(found.contains("red/all"), "{found}");
    let account = run(&world, "explain deploy/green -n green").succeeded().stdout;
    assert!(
        account.contains("--confine-targets") && account.contains("--tenant-mode"),
        "{account}"
    );

    world.kubectl("-n red create rolebinding alice --clusterrole cluster-admin --user alice");
    let alice = std::fs::read(world.cluster.kubeconfig_for("alice")).unwrap();
    let mut alice: Value = serde_json::from_slice(&alice).unwrap();
    alice["contexts"][0]["context"]["namespace"] = "red".into();
    world.folder.write("alice", alice.to_string());
    let verify = || world.folder.run("verify --kubeconfig alice");
    wait_until("alice's rights", || verify().code != 2);
    let verified = verify().failed(0, &["only the resources in namespace red"]);
    assert_eq!(verified.stdout.matches("equal: 1 row").count(), 1, "{verified:?}");
}

#[test]
fn what_a_tenants_namespace_says_opens_no_secret_and_holds_nowhere_else() {
    let world = or_skip!(world_with(&["team", "kollect-system"]));
    let borrowing =
        postgres_sink("").replace("{name: pg}, table", "{name: pg, namespace: default}, table");
    let inventory = resource("Inventory", "all", "databaseSinkRefs: [pg]");
    world.apply(&[apps(), export(&world)]);
    apply(&world, "team", &(apps() + &borrowing + &inventory));
    let mut operator = world.operator("--allow-cross-namespace-secrets");
    for namespace in ["default", "team"] {
        world.wait_for_condition(&format!("kinv/all -n {namespace}"), "Synced", "True/Exported");
        published(&world, &format!("ktgt/apps -n {namespace}"));
    }
    let refused =
        run(&world, "verify -n team").failed(2, &["pass --allow-cross-namespace-secrets"]);
    assert!(refused.stdout.contains("is not shared"), "{refused:?}");
    run(&world, "verify --allow-cross-namespace-secrets").succeeded();
    apply(&world, "kollect-system", &apps());
    published(&world, "ktgt/apps -n kollect-system");
    run(&world, "verify").succeeded();

    operator.kill();
    let other_label = r#"{"status":{"operator":{"clusterName":"other"}}}"#;
    world.kubectl(&format!(
        "-n team patch ktgt/apps --subresource status --type merge -p {other_label}"
    ));
    run(&world, "verify -n team").failed(1, &[]);
    run(&world, "verify -n default").succeeded();
}

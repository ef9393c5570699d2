//! `kollect collect` against a cluster.

use kollect_testbed::{program, wait_for_eq, wait_until};

use crate::or_skip;
use crate::support::manifests::{
    apps, deployment, dsn_secret, git_sink, inventory, namespace, postgres_sink, resource,
};
use crate::support::{Folder, Run, World};

fn shop() -> Option<World> {
    let world = World::start()?;
    world.apply(&[
        namespace("shop", ""),
        deployment("shop", "cart", "cart:1"),
        deployment("default", "web", "web:1"),
    ]);
    std::fs::copy(world.cluster.kubeconfig(), world.folder.path("kubeconfig")).unwrap();
    Some(world)
}

const COLLECT: &str = "collect --config config --kubeconfig kubeconfig";

#[test]
fn configured_sinks_follow_run_by_run_with_credentials_from_the_environment() {
    let world = or_skip!(shop());
    let sinks = dsn_secret("${env:DSN}") + &postgres_sink("") + &git_sink(&world.git.url(), "");
    world.folder.write("config/all.yaml", apps() + &sinks + &inventory(""));
    world
        .folder
        .run(COLLECT)
        .failed(2, &["config/all.yaml:", "Secret default/pg", "key dsn", "DSN is unset"]);
    let collect = |flags: &str| {
        Run::of(
            world.folder.command(&format!("{COLLECT} {flags}")).env("DSN", world.postgres.dsn()),
            "",
        )
    };

    assert_eq!(collect("").succeeded().stdout, "");
    world.wait_for_both(&["cart=cart:1", "web=web:1"]);
    world.audit_writes();
    assert_eq!(collect("").succeeded().stderr.matches("no row changed").count(), 2);

    world.kubectl("delete deployment --all -A");
    collect("--namespace shop").succeeded();
    assert_eq!(world.writes(), ["DELETE cart"], "other namespaces are unknown, not empty");
    assert_eq!(world.document("default"), ["web=web:1"]);
}

#[test]
fn the_operators_data_is_refused_without_take_over() {
    let (world, mut operator) = or_skip!(World::exporting(""));
    assert!(operator.terminate().success());
    world.kubectl("-n shop delete deployment web");
    world.folder.write("config/all.yaml", apps() + &world.sinks("") + &inventory(""));
    let collect =
        format!("collect --config config --kubeconfig {}", world.cluster.kubeconfig().display());

    world.folder.run(&collect).failed(2, &["--take-over"]);
    assert_eq!(world.table(), ["cart=cart:1", "web=web:1"]);
    world.folder.run(&format!("{collect} --take-over")).succeeded();
    world.wait_for_both(&["cart=cart:1"]);
}

#[test]
fn watch_keeps_a_database_a_folder_and_the_terminal_up_to_date() {
    let (sqlite, world) = (or_skip!(program("sqlite3")), or_skip!(shop()));
    world.folder.write("config/all.yaml", apps());
    let mut watch =
        world.folder.spawn(&format!("{COLLECT} --watch --sqlite rows.db --output out --print"));
    let images = || {
        world.folder.sqlite(
            &sqlite,
            "rows.db",
            "SELECT image FROM inventory_items_v_apps ORDER BY 1",
        )
    };
    wait_for_eq("the view", images, "cart:1\nweb:1");

    world.apply(&[namespace("later", ""), deployment("later", "pay", "pay:1")]);
    world.kubectl("delete deployment web");
    wait_for_eq("the view", images, "cart:1\npay:1");
    let printed =
        |words: [&str; 4]| watch.log().lines().any(|line| line.split_whitespace().eq(words));
    wait_until("the printed removal", || printed(["removed", "default", "web", "web:1"]));
    assert!(watch.terminate().success());
    let file = world.folder.read("out/inventory/default/apps.yaml");
    assert!(file.contains("pay:1") && !file.contains("web:1"), "{file}");
}

#[test]
fn an_unreachable_cluster_is_an_error_and_leaves_earlier_exports() {
    let mut world = or_skip!(shop());
    world.folder.write("config/all.yaml", apps());
    world.folder.run(&format!("{COLLECT} --output out")).succeeded();
    let before = world.folder.read("out/inventory/default/apps.yaml");
    assert!(before.contains("cart:1"));

    world.cluster.stop_api_server();
    for mode in ["", "--watch"] {
        world
            .folder
            .run(&format!("{COLLECT} --output out {mode}"))
            .failed(2, &["127.0.0.1", "cannot be reached"]);
    }
    assert_eq!(world.folder.read("out/inventory/default/apps.yaml"), before);
}

#[test]
fn a_kind_that_is_not_served_is_skipped_and_never_written_as_empty() {
    let world = or_skip!(shop());
    let widgets = resource(
        "Profile",
        "widgets",
        "targetGVK: {group: example.com, version: v1, kind: Widget}",
    ) + &resource("Target", "widgets", "profileRef: widgets");
    world.folder.write("config/all.yaml", apps() + &widgets);
    world
        .folder
        .run(&format!("{COLLECT} --output out"))
        .failed(1, &["target default/widgets", "install its CRD"]);
    assert!(world.folder.path("out/inventory/default/apps.yaml").exists());
    assert!(!world.folder.path("out/inventory/default/widgets.yaml").exists());

    world.folder.write("config/all.yaml", widgets);
    assert_eq!(
        world.folder.run(&format!("{COLLECT} --output -")).failed(2, &["KindNotServed"]).stdout,
        ""
    );
}

#[test]
fn a_user_with_one_namespace_can_collect_it() {
    let world = or_skip!(shop());
    world.kubectl("-n shop create role reader --verb=list --resource=deployments");
    world.kubectl("-n shop create rolebinding reader --role=reader --user=alice");
    world.folder.write("config/all.yaml", apps());
    let collect = format!(
        "collect --config config --output - --kubeconfig {}",
        world.cluster.kubeconfig_for("alice").display()
    );
    world.folder.run(&collect).failed(2, &["may not list namespaces", "--namespace"]);
    assert_eq!(world.folder.run(&format!("{collect} -n shop")).succeeded().names(), ["shop/cart"]);
}

#[test]
fn a_bad_kubeconfig_is_explained_without_being_quoted() {
    let folder = Folder::new();
    folder.write("config/all.yaml", apps());
    folder.run(COLLECT).failed(2, &["cannot read the kubeconfig kubeconfig", "--kubeconfig"]);
    folder.write("kubeconfig", "users: [{name: me, user: {token: s3cret-token\n");
    assert!(!folder.run(COLLECT).failed(2, &["not valid YAML"]).stderr.contains("s3cret"));
    folder.write("kubeconfig", "contexts: [{name: prod, context: {cluster: c, user: u}}]\n");
    folder
        .run(&format!("{COLLECT} --context staging"))
        .failed(2, &["no context \"staging\"", "prod"]);
}

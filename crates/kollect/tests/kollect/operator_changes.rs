//! The operator follows the cluster, and writes only what changed.

use kollect_testbed::{program, wait_for_eq, wait_until};

use crate::or_skip;
use crate::support::manifests::{apps, deployment, git_sink, inventory, namespace, resource};
use crate::support::{World, cluster_with_crds};

#[test]
fn creating_changing_and_deleting_each_write_one_row() {
    let (world, _operator) = or_skip!(World::exporting(""));
    world.kubectl(
        "wait --for=condition=Ready --timeout=60s kprof/apps ktgt/apps kinv/all ksnap/git kdb/pg",
    );
    world.audit_writes();
    let commits = world.git.commit_count();

    world.apply(&[deployment("shop", "pay", "pay:1")]);
    world.wait_for_both(&["cart=cart:1", "pay=pay:1", "web=web:1"]);
    world.kubectl("-n shop set image deployment/cart app=cart:2");
    world.wait_for_both(&["cart=cart:2", "pay=pay:1", "web=web:1"]);
    world.kubectl("-n shop delete deployment web");
    world.wait_for_both(&["cart=cart:2", "pay=pay:1"]);

    assert_eq!(world.writes(), ["DELETE web", "INSERT pay", "UPDATE cart"]);
    assert_eq!(world.git.commit_count(), commits + 3);
    wait_for_eq(
        "the target's count",
        || world.get("ktgt/apps")["status"]["collectedCount"].clone(),
        2,
    );
    wait_for_eq(
        "the inventory's count",
        || world.get("kinv/all")["status"]["itemCount"].clone(),
        2,
    );
}

#[test]
fn an_unread_field_idle_time_and_a_restart_write_nothing() {
    let (world, mut operator) = or_skip!(World::exporting("exportMinInterval: 1s"));
    world.audit_writes();
    // Counts and times in status trail the export by one round.
    world.wait_for_checks(4);
    let commits = world.git.commit_count();
    let versions = || {
        world.kubectl(
            "get kprof,ktgt,kinv,ksnap,kdb,events -o jsonpath={.items[*].metadata.resourceVersion}",
        )
    };
    let statuses = versions();

    world.kubectl("-n shop scale deployment/cart --replicas=7");
    world.kubectl("-n shop annotate deployment/web note=unread");
    world.wait_for_checks(3);
    assert!(operator.terminate().success());
    let _operator = world.operator("");
    world.wait_for_checks(5);

    assert_eq!(world.writes(), [""; 0]);
    assert_eq!(world.git.commit_count(), commits);
    assert_eq!(versions(), statuses);
}

#[test]
fn requested_at_sends_every_row_again_each_time_it_changes() {
    let (world, _operator) = or_skip!(World::exporting(""));
    world.audit_writes();
    let commits = world.git.commit_count();
    let times =
        || world.kubectl("get kinv/all -o jsonpath={.status.sinkExports[*].lastExportTime}");
    for (round, annotation) in ["=first", "=second", "-"].into_iter().enumerate() {
        let before = times();
        let latest = before.split(' ').max().unwrap().to_owned();
        wait_until("the next second", || format!("{:.0}", jiff::Timestamp::now()) > latest);
        world
            .kubectl(&format!("annotate --overwrite kinv/all kollect.dev/requestedAt{annotation}"));
        wait_for_eq("the rows written", || world.writes().len(), 2 * (round + 1));
        wait_until("both export times to advance", || {
            times().split(' ').all(|time| *time > *latest)
        });
    }
    assert_eq!(world.git.commit_count(), commits, "a timestamp alone makes no commit");
}

#[test]
fn the_interval_check_repairs_what_was_changed_by_hand() {
    let (world, _operator) = or_skip!(World::exporting("exportMinInterval: 1s"));
    world.postgres.psql("DELETE FROM items WHERE payload->>'name' = 'cart'");
    world.git.commit_file("default/default/all.ndjson", None);
    world.wait_for_both(&["cart=cart:1", "web=web:1"]);
}

#[test]
fn a_batch_window_holds_changes_back_and_sigterm_sends_them() {
    let (world, mut operator) = or_skip!(World::exporting(""));
    world.apply(&[git_sink(&world.git.url(), "").replace("50ms", "1h")]);
    world.wait_for_condition("ksnap/git", "Ready", "True/ConnectionOK");
    let commits = world.git.commit_count();

    for image in ["cart:2", "cart:3"] {
        world.kubectl(&format!("-n shop set image deployment/cart app={image}"));
        wait_for_eq("the table", || world.table()[0].clone(), format!("cart={image}"));
    }
    assert_eq!(world.git.commit_count(), commits);

    assert!(operator.terminate().success());
    assert_eq!(world.document("default"), ["cart=cart:3", "web=web:1"]);
    assert_eq!(world.git.commit_count(), commits + 1);
}

#[test]
fn two_clusters_share_a_table_and_a_repository() {
    let world = or_skip!(World::start());
    let other = or_skip!(cluster_with_crds());
    let mut operators = Vec::new();
    for (cluster, label) in [(&world.cluster, "eu"), (&other, "us")] {
        let sinks = world.sinks(&format!("cluster: {label}"));
        cluster.apply(
            &[
                namespace("shop", ""),
                deployment("shop", "cart", label),
                apps(),
                sinks,
                inventory(""),
            ]
            .concat(),
        );
        operators.push(world.operator_of(cluster, ""));
    }
    let rows = || {
        world.query(
            "SELECT cluster || ':' || (payload->'attributes'->>'image') FROM items ORDER BY 1",
        )
    };
    wait_for_eq("the table", rows, ["eu:eu", "us:us"]);
    wait_for_eq(
        "the documents",
        || [world.document("eu"), world.document("us")],
        [["cart=eu"], ["cart=us"]],
    );
    let us_version = || world.query("SELECT xmin FROM items WHERE cluster = 'us'");
    let before = us_version();

    world.kubectl("-n shop delete deployment cart");
    wait_for_eq("the table", rows, ["us:us"]);
    wait_for_eq(
        "the emptied document",
        || world.git.file("eu/default/all.ndjson"),
        Some(String::new()),
    );
    world.kubectl("delete kinv/all --timeout=60s");

    assert_eq!(us_version(), before);
    assert_eq!(world.git.file("eu/default/all.ndjson"), None);
    assert_eq!(world.document("us"), ["cart=us"]);
}

#[test]
fn the_operator_keeps_a_sqlite_file_under_its_data_dir() {
    let (sqlite, world) = (or_skip!(program("sqlite3")), or_skip!(World::start()));
    let sink = resource("DatabaseSink", "local", "type: sqlite, sqlite: {path: inventory.db}");
    world.apply(&[
        deployment("default", "cart", "cart:1"),
        apps(),
        sink,
        resource("Inventory", "all", "databaseSinkRefs: [local]"),
    ]);
    let _operator = world.operator("--data-dir data --cluster-name eu");
    let sql = "SELECT cluster, payload->>'$.attributes.image' FROM inventory_items";
    wait_for_eq(
        "the table",
        || world.folder.sqlite(&sqlite, "data/default/inventory.db", sql),
        "eu|cart:1",
    );
}

#[test]
fn size_gates_block_the_export_until_oversize_is_allowed() {
    let world = or_skip!(World::start());
    let big = |name: &str| {
        format!(
            r#"{{"apiVersion":"v1","kind":"ConfigMap","metadata":{{"name":"{name}","labels":{{"big":"yes"}}}},"data":{{"image":"{}"}}}}"#,
            "x".repeat(600_000)
        )
    };
    let create =
        |name: &str| drop(world.cluster.try_kubectl(&["create", "-f", "-"], &big(name)).unwrap());
    let stored = || world.query("SELECT count(*) FROM items");
    create("a");
    world.apply(&[
        resource("Profile", "big", "targetGVK: {version: v1, kind: ConfigMap}, attributes: [{name: image, path: $.data.image}]"),
        resource("Target", "big", "profileRef: big, labelSelector: {matchLabels: {big: 'yes'}}"),
        world.sinks(""),
        inventory(""),
    ]);
    let operator = world.operator("");
    world.wait_for_condition("kinv/all", "Synced", "True/Exported");

    create("b");
    assert!(
        world
            .wait_for_condition("kinv/all", "Degraded", "True/SpillRequired")
            .contains("spec.oversize: Allow")
    );
    wait_until("the warning", || {
        operator.log().contains("export payload exceeds spill warn threshold")
    });
    create("c");
    assert!(
        world
            .wait_for_condition("kinv/all", "Degraded", "True/PayloadTooLarge")
            .contains("spec.oversize: Allow")
    );
    assert_eq!(stored(), ["1"]);
    assert_eq!(world.document("default").len(), 1);

    world.apply(&[inventory("oversize: Allow")]);
    world.wait_for_condition("kinv/all", "Synced", "True/Exported");
    assert_eq!(stored(), ["3"]);
    assert_eq!(world.document("default").len(), 3);
}

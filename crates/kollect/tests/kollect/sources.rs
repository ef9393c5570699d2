//! A second cluster, or a few files, meet sinks that hold a cluster's rows.

use kollect_testbed::{ControlPlane, WebResponse, WebServer, wait_for_eq, wait_until};
use serde_json::Value;

use crate::or_skip;
use crate::support::manifests::{apps, deployment, inventory, namespace, profile, resource};
use crate::support::{World, cluster_with_crds};

const BOTH_ROWS: [&str; 2] = ["cart=cart:1", "web=web:1"];

fn system_uid(cluster: &ControlPlane) -> String {
    cluster.kubectl(&["get", "namespace", "kube-system", "-o", "jsonpath={.metadata.uid}"])
}

/// Configures the world's sinks for the command line, and one that cannot be read back.
fn configure_with_hook(world: &World) -> WebServer {
    let hook = WebServer::start(|_| WebResponse::status(204));
    let sink =
        resource("SnapshotSink", "hook", &format!("type: http, endpoint: '{}'", hook.url("/")));
    let inventory = inventory("").replace("[git]", "[git, hook]");
    world.folder.write("config/all.yaml", [apps(), world.sinks(""), sink, inventory].concat());
    hook
}

#[test]
fn a_second_cluster_gets_nobodys_rows_until_a_person_says_so() {
    let (world, second) = (or_skip!(World::start()), or_skip!(cluster_with_crds()));
    world.apply(&[
        namespace("shop", ""),
        deployment("shop", "cart", "cart:1"),
        deployment("shop", "web", "web:1"),
    ]);
    second.apply(&deployment("default", "other", "other:1"));
    let (first_uid, second_uid) = (system_uid(&world.cluster), system_uid(&second));

    // The command line. Both kubeconfigs name their context alike.
    let hook = configure_with_hook(&world);
    let collect = |cluster: &ControlPlane, flags: &str| {
        let kubeconfig = cluster.kubeconfig().display();
        world.folder.run(&format!("collect --config config --kubeconfig {kubeconfig} {flags}"))
    };
    let refusal = [&first_uid, &second_uid, "--cluster-name", "--take-over"];
    for flags in ["", "--output out", "--sqlite rows.db"] {
        collect(&world.cluster, flags).succeeded();
        collect(&second, flags).failed(2, &refusal);
    }
    collect(&second, "--watch").failed(2, &refusal);
    collect(&second, "--dry-run").failed(0, &["would fail", &first_uid]);
    world.wait_for_both(&BOTH_ROWS);
    assert_eq!((world.git.commit_count(), hook.requests().len()), (1, 1));
    assert!(world.folder.read("out/inventory/default/all.yaml").contains("cart:1"));
    collect(&second, "--output out --take-over").failed(0, &["1 written, 2 deleted"]);

    // The first cluster's operator takes over from its command line, and then falls silent.
    let manifests = [apps(), world.sinks(""), inventory("exportMinInterval: 1s")].concat();
    world.cluster.apply(&manifests);
    let mut operator = world.operator("");
    world.wait_for_condition("kinv/all", "Synced", "True/Exported");
    assert!(operator.terminate().success());
    world.postgres.psql("UPDATE items_status SET checked_at = checked_at - interval '1 year'");

    second.apply(&manifests);
    let _operator = world.operator_of(&second, "");
    let command = format!(
        "annotate --overwrite kollectinventory all -n default kollect.dev/take-over={first_uid}"
    );
    let conflicts = || {
        let exports = second.get_json(&["kinv/all"])["status"]["sinkExports"].to_string();
        ["DestinationConflict", &command].map(|text| exports.matches(text).count() >= 2)
    };
    wait_for_eq("a conflict in both sinks", conflicts, [true; 2]);
    world.wait_for_both(&BOTH_ROWS);

    second.kubectl(&Vec::from_iter(command.split(' ')));
    world.wait_for_both(&["other=other:1"]);
    let annotations = || second.get_json(&["kinv/all"])["metadata"]["annotations"].to_string();
    wait_until("the annotation is used up", || !annotations().contains("take-over"));
}

#[test]
fn data_without_a_recorded_source_stops_a_stranger_before_any_sink_is_written() {
    let world = or_skip!(World::start());
    let (folder, hook) = (&world.folder, configure_with_hook(&world));
    folder.write("cart.yaml", deployment("shop", "cart", "cart:1"));
    folder.write("other.yaml", deployment("shop", "other", "other:1"));
    folder.run("collect --config config --from cart.yaml").succeeded();
    world.postgres.psql("UPDATE items_status SET source = NULL");

    let stranger = "collect --config config --from other.yaml --prune";
    folder.run(stranger).failed(2, &["none of its objects", "Nothing was written"]);
    world.wait_for_both(&["cart=cart:1"]);
    assert_eq!(hook.requests().len(), 1);

    world.git.commit_file(".kollect/default/default/all/git.ndjson", None);
    let run = folder.run(&format!("{stranger} --dry-run")).succeeded();
    assert_eq!(run.stderr.matches("would fail").count(), 2, "{run:?}");
}

#[test]
fn files_keep_the_rows_that_they_cannot_judge() {
    let world = or_skip!(World::start());
    let first_image = "cel:object.spec.template.spec.containers[0].image";
    let target = "profileRef: apps, namespaceSelector: {matchLabels: {team: a}}";
    let apps = profile(first_image) + &resource("Target", "apps", target);
    world.folder.write("config/all.yaml", [apps, world.sinks(""), inventory("")].concat());
    let collect = |input: String| {
        world.folder.write("input.yaml", input);
        world.folder.run("collect --config config --from input.yaml")
    };
    let (shop, cart) = (namespace("shop", "team: a"), deployment("shop", "cart", "cart:1"));
    collect(format!("{shop}{cart}")).succeeded();

    collect(cart.clone()).failed(1, &["1 stored row(s) stay", "Namespaces"]);
    let failing = cart.replace("name: cart,", "name: cart, uid: anew,").replace("containers", "x");
    let web = deployment("shop", "web", "web:1");
    collect(shop + &failing + &web).failed(1, &["ExtractionFailed"]);
    world.wait_for_both(&BOTH_ROWS);

    collect(namespace("shop", "team: b") + &cart + &web).succeeded();
    world.wait_for_both(&[]);
}

#[test]
fn of_two_operators_that_pass_for_one_the_later_stops() {
    let (world, first) = or_skip!(World::exporting("exportMinInterval: 1s"));
    // To the sinks, an operator that sees other objects is one in a restored copy of the cluster.
    let later = world.operator("--default-excluded-namespaces shop");
    let stops = || later.log().lines().filter(|line| line.contains("passes for this one")).count();
    wait_until("a conflict in both sinks", || stops() >= 2);
    world.wait_for_both(&BOTH_ROWS);
    assert!(!first.log().contains("DestinationConflict"), "{}", first.log());
}

#[test]
fn files_delete_only_with_prune_and_a_dry_run_counts_the_deletions() {
    let world = or_skip!(World::start());
    let (folder, hook) = (&world.folder, configure_with_hook(&world));
    let cart = |image| deployment("shop", "cart", image);
    folder.write("all.yaml", cart("cart:1") + &deployment("shop", "web", "web:1"));
    folder.write("one-app.yaml", cart("cart:2").replace("name: cart,", "name: cart, uid: anew,"));
    let collect = |flags: &str| folder.run(&format!("collect --config config {flags}"));
    let incomplete = || {
        let body = hook.requests().pop().unwrap().body;
        serde_json::from_slice::<Value>(&body).unwrap()["incomplete"].to_string()
    };
    collect("--from all.yaml").succeeded();

    let told = |flags: &str, text| collect(flags).succeeded().stderr.matches(text).count();
    assert_eq!(told("--from one-app.yaml --dry-run", "would write 1 and delete 1"), 2);
    assert_eq!(told("--from one-app.yaml --dry-run --prune", "would write 1 and delete 2"), 2);
    world.wait_for_both(&BOTH_ROWS);

    collect("--from one-app.yaml").failed(1, &["partial: 1 stored row(s)", "--prune"]);
    world.wait_for_both(&["cart=cart:2", "web=web:1"]);
    assert_eq!(world.query("SELECT state FROM items_status"), ["Partial"]);
    assert_eq!(incomplete(), r#"["apps"]"#);
    // What lies outside the namespace was not asked about.
    collect("--from one-app.yaml -n other").succeeded();

    // Of the two rows, `serve` deletes the one that it has seen.
    folder.write("some.yaml", cart("cart:3"));
    let mut serve = folder.spawn("serve --config config --from some.yaml --port 0");
    world.wait_for_both(&["cart=cart:3", "web=web:1"]);
    folder.write("some.yaml", deployment("shop", "new", "new:1"));
    world.wait_for_both(&["new=new:1", "web=web:1"]);
    assert_eq!(serve.terminate().code(), Some(1));

    collect("--from one-app.yaml --prune").succeeded();
    world.wait_for_both(&["cart=cart:2"]);
    assert_eq!(world.query("SELECT state FROM items_status"), ["Collecting"]);
    assert_eq!(incomplete(), "null");
}

#[test]
fn a_dry_run_notes_a_sink_that_it_cannot_reach_and_forget_takes_the_empty_label() {
    let mut world = or_skip!(World::start());
    world.folder.write("config/all.yaml", [apps(), world.sinks(""), inventory("")].concat());
    world.folder.write("cart.yaml", deployment("shop", "cart", "cart:1"));
    let collect = "collect --config config --from cart.yaml";
    world.folder.run(collect).succeeded();
    world.folder.run(&format!("{collect} --cluster-name eu")).succeeded();

    world.folder.run("forget --config config --cluster= --yes").succeeded();
    assert_eq!(world.query("SELECT cluster FROM items"), ["eu"]);
    assert_eq!([world.document("default").len(), world.document("eu").len()], [0, 1]);

    world.postgres.stop();
    let notes = ["database/pg was not compared", "would write 1 and delete 0"];
    world.folder.run(&format!("{collect} --dry-run")).failed(0, &notes);
}

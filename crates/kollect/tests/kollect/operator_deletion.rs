//! Deleting an inventory, a target or a namespace.

use kollect_testbed::{wait_for_eq, wait_until};

use crate::or_skip;
use crate::support::World;
use crate::support::manifests::{apps, deployment, git_sink, inventory, namespace};

const BOTH_ROWS: [&str; 2] = ["cart=cart:1", "web=web:1"];

#[test]
fn deleting_an_inventory_with_its_sinks_retracts_its_rows_and_files() {
    let (world, _operator) = or_skip!(World::exporting(""));
    world.git.commit_file("README.md", Some("ours"));
    world.kubectl("delete secret/pg kdb/pg ksnap/git kinv/all --timeout=60s");
    assert_eq!(world.query("SELECT count(*) FROM items"), ["0"]);
    assert_eq!(world.git.files(), ["README.md"]);
}

#[test]
fn retain_keeps_everything_even_when_the_target_goes_first() {
    let (world, mut operator) =
        or_skip!(World::exporting("deletionPolicy: Retain, exportMinInterval: 1s"));
    world.kubectl("delete ktgt/apps kprof/apps --timeout=60s");
    world.wait_for_checks(2);
    world.kubectl("delete kinv/all --timeout=60s");
    assert!(operator.terminate().success());
    assert_eq!(world.table(), BOTH_ROWS);
    assert_eq!(world.document("default"), BOTH_ROWS);
}

#[test]
fn a_sink_that_retains_keeps_its_data_even_when_it_goes_first() {
    let (world, _operator) = or_skip!(World::exporting(""));
    world.apply(&[git_sink(&world.git.url(), "deletionPolicy: Retain")]);
    for doomed in ["kinv/all", "ksnap/git kinv/all"] {
        world.apply(&[inventory(""), deployment("shop", "cart", doomed)]);
        let rows = [&format!("cart={doomed}"), "web=web:1"];
        world.wait_for_both(&rows);
        world.kubectl(&format!("delete {doomed} --timeout=60s"));
        assert_eq!(world.query("SELECT count(*) FROM items"), ["0"]);
        assert_eq!(world.document("default"), rows);
    }
}

#[test]
fn a_deleted_targets_rows_go_after_the_grace() {
    let (world, _operator) = or_skip!(World::exporting(""));
    let deleted = std::time::Instant::now();
    world.kubectl("delete ktgt/apps --timeout=60s");
    world.wait_for_both(&[]);
    assert!(deleted.elapsed().as_secs() >= 30, "they went after {:?}", deleted.elapsed());
}

#[test]
fn a_retraction_waits_for_a_sink_that_is_down() {
    let (mut world, _operator) = or_skip!(World::exporting(""));
    world.postgres.stop();
    world.kubectl("delete kinv/all --wait=false");
    assert!(
        world
            .wait_for_condition("kinv/all", "Degraded", "True/Progressing")
            .contains("cannot retract")
    );
    world.postgres.restart();
    world.kubectl("wait --for=delete kinv/all --timeout=60s");
    assert_eq!(world.query("SELECT count(*) FROM items"), ["0"]);
}

#[test]
fn force_cleanup_lets_go_of_an_inventory_whose_sink_is_gone() {
    let (world, mut operator) = or_skip!(World::exporting(""));
    operator.kill();
    world.kubectl("delete kdb/pg");
    let _operator = world.operator("");
    world.wait_for_condition("kinv/all", "SinkReachable", "False/SinkNotFound");
    world.kubectl("delete kinv/all --wait=false");
    assert!(
        world
            .wait_for_condition("kinv/all", "Degraded", "True/CleanupTerminal")
            .contains("kollect.dev/force-cleanup")
    );

    world.kubectl("annotate kinv/all kollect.dev/force-cleanup=true");
    wait_for_eq("the inventories", || world.kubectl("get kinv -o name"), "");
    wait_until("the Event", || world.kubectl("get events").contains("CleanupForced"));
    assert_eq!(world.table(), BOTH_ROWS);
}

#[test]
fn deleting_a_namespace_with_inventory_sink_and_secret_does_not_hang() {
    let mut world = or_skip!(World::start());
    world.cluster = world.cluster.with_controllers();
    world.apply(&[namespace("team", ""), deployment("default", "cart", "cart:1")]);
    let manifests = [apps(), world.sinks(""), inventory("")].concat();
    world.cluster.try_apply("team", &manifests).unwrap();
    let _operator = world.operator("");
    world.wait_for_condition("kinv/all -n team", "Synced", "True/Exported");
    assert_eq!(world.table(), ["cart=cart:1"]);

    world.kubectl("delete namespace team --timeout=120s");
    assert_eq!(world.query("SELECT count(*) FROM items"), ["0"]);
    assert_eq!(world.git.files(), [""; 0]);
}

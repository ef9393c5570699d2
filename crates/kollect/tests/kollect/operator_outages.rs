//! The operator, the API server or Postgres goes away. An audit trigger sees every write, so a
//! live row that was missing for a moment would show.

use kollect_testbed::{Proxy, Reply, Request, wait_for_eq, wait_until};

use crate::or_skip;
use crate::support::World;
use crate::support::manifests::{deployment, resource};

/// `cart` stays as it is throughout.
fn replace_web_with_pay(world: &World) {
    world.kubectl("-n shop delete deployment web");
    world.apply(&[deployment("shop", "pay", "pay:1")]);
}

#[track_caller]
fn assert_only_those_rows_changed(world: &World) {
    world.wait_for_both(&["cart=cart:1", "pay=pay:1"]);
    assert_eq!(world.writes(), ["DELETE web", "INSERT pay"]);
    for commit in world.git.git(&["rev-list", "main"]).lines() {
        let document = world.git.git(&["show", &format!("{commit}:default/default/all.ndjson")]);
        assert!(document.contains("cart:1"), "commit {commit} lacks a live row");
    }
}

#[test]
fn after_sigkill_exactly_the_missed_changes_are_written() {
    let (world, mut operator) = or_skip!(World::exporting(""));
    world.audit_writes();
    operator.kill();
    replace_web_with_pay(&world);
    let _operator = world.operator("");
    assert_only_those_rows_changed(&world);
}

#[test]
fn an_api_server_outage_deletes_nothing_and_heals() {
    let (mut world, mut operator) = or_skip!(World::exporting("exportMinInterval: 1s"));
    world.audit_writes();
    world.cluster.stop_api_server();
    wait_for_eq(
        "the status table",
        || world.query("SELECT state FROM items_status WHERE target_name = 'apps'"),
        ["ClusterUnreachable"],
    );
    assert!(operator.log().contains("the API server cannot be reached"));
    assert_eq!(world.table(), ["cart=cart:1", "web=web:1"]);

    world.cluster.start_api_server();
    replace_web_with_pay(&world);
    assert_only_those_rows_changed(&world);
    world.wait_for_condition("ktgt/apps", "Ready", "True/Collecting");
    assert!(operator.is_running());
}

#[test]
fn an_operator_that_starts_without_its_cluster_waits_for_it() {
    let (mut world, mut operator) = or_skip!(World::exporting(""));
    world.audit_writes();
    operator.kill();
    replace_web_with_pay(&world);
    world.cluster.stop_api_server();

    let operator = world.operator("");
    wait_until("the error", || {
        operator.log().contains("check the server's address and the network")
    });
    assert_eq!(world.writes(), [""; 0]);
    world.cluster.start_api_server();
    assert_only_those_rows_changed(&world);
}

#[test]
fn while_postgres_is_down_git_goes_on() {
    let (mut world, operator) = or_skip!(World::exporting(""));
    world.audit_writes();
    world.postgres.stop();
    replace_web_with_pay(&world);
    wait_for_eq("the Git document", || world.document("default"), ["cart=cart:1", "pay=pay:1"]);
    let message = world.wait_for_condition("kinv/all", "Synced", "False/PartiallySynced");
    assert!(message.starts_with("database/pg: "), "{message}");

    world.postgres.restart();
    assert_only_those_rows_changed(&world);
    world.wait_for_condition("kinv/all", "Synced", "True/Exported");
    let shown = operator.log() + &world.kubectl("get kinv,ktgt,kdb,events -o json");
    assert!(!shown.contains(world.postgres.password()));
}

#[test]
fn a_status_for_a_resource_that_was_made_anew_meanwhile_is_dropped_in_silence() {
    let world = or_skip!(World::start());
    let proxy = Proxy::start(&world.cluster);
    let is_status: fn(&Request) -> bool = |request| request.path.ends_with("/again/status");
    proxy.always(is_status, Reply::Hold);
    let profile =
        |kind| resource("Profile", "again", &format!("targetGVK: {{version: v1, kind: {kind}}}"));
    world.apply(&[profile("Pod")]);
    let kubeconfig = proxy.kubeconfig(world.cluster.kubeconfig());
    let operator = world.folder.spawn(&format!("operator --kubeconfig {}", kubeconfig.display()));
    wait_until("the held status", || !proxy.open(is_status).is_empty());

    world.kubectl("delete kollectprofile again");
    world.apply(&[profile("Service")]);
    proxy.heal();
    wait_for_eq(
        "the new profile",
        || world.condition("kollectprofile/again", "Ready")["status"].clone(),
        "True",
    );
    assert_eq!(proxy.requests(is_status).len(), 2);
    assert!(!operator.log().contains("cannot update"), "{}", operator.log());
}

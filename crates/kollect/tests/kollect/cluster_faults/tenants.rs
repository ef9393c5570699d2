//! One tenant's fault stops no other.

use kollect_testbed::{wait_for_eq, wait_until};

use super::operator;
use crate::or_skip;
use crate::support::World;
use crate::support::manifests::{apps, deployment, namespace, profile, resource};

/// An older or looser CRD leaves such a resource behind.
#[test]
fn a_target_that_does_not_parse_is_reported_and_other_tenants_work() {
    let (world, mut running) = or_skip!(World::exporting(""));
    world.audit_writes();
    let loosen = r#"[{"op":"replace","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec","value":{"x-kubernetes-preserve-unknown-fields":true}}]"#;
    world.kubectl(&format!("patch crd kollecttargets.kollect.dev --type=json -p {loosen}"));
    world.apply(&[namespace("other", "")]);
    let store = |namespace: &str, manifests: &str| {
        let apply = ["apply", "--validate=false", "-n", namespace, "-f", "-"];
        wait_until("the looser schema", || world.cluster.try_kubectl(&apply, manifests).is_ok());
    };
    let mistyped = |name| resource("Target", name, "profileRef: apps, names: 5");
    let nested = format!("profileRef: apps, names: {}{}", "[".repeat(600), "]".repeat(600));
    store("other", &(apps() + &mistyped("mistyped") + &resource("Target", "nested", &nested)));

    let message = world.wait_for_condition("ktgt/mistyped -n other", "Ready", "False/InvalidSpec");
    assert!(message.contains("spec.names"), "{message}");
    let reason = "-n other get ktgt/nested -o jsonpath={.status.conditions[*].reason}";
    wait_until("the report", || world.kubectl(reason).contains("InvalidSpec"));

    // Now they are in the first list as well.
    running.kill();
    world.apply(&[deployment("shop", "web", "web:2")]);
    let _operator = operator(&world, world.cluster.kubeconfig());
    world.wait_for_both(&["cart=cart:1", "web=web:2"]);
    world.wait_for_condition("ktgt/apps -n other", "Ready", "True/Collecting");

    // A target that stops parsing is not a deleted one.
    store("default", &mistyped("apps"));
    let message = world.wait_for_condition("ktgt/apps", "Ready", "False/InvalidSpec");
    assert!(message.contains("Rows are kept"), "{message}");
    world.apply(&[apps(), deployment("shop", "web", "web:3")]);
    world.wait_for_both(&["cart=cart:1", "web=web:3"]);
    assert_eq!(world.writes(), ["UPDATE web", "UPDATE web"]);
}

#[test]
fn a_target_past_the_row_budget_stops_and_its_stored_rows_stay() {
    let (world, mut running) = or_skip!(World::exporting(""));
    running.kill();
    world.audit_writes();
    world.apply(&[namespace("other", "")]);
    world.cluster.try_apply("other", &apps()).unwrap();
    let _operator = world.operator("--max-total-row-bytes 5000");

    // Only the first target's rows grow.
    world.apply(&[profile(&format!("cel:'{}'", "x ".repeat(1500)))]);
    let message = world.wait_for_condition("ktgt/apps", "Ready", "False/RowBudgetExceeded");
    assert!(message.contains("--max-total-row-bytes"), "{message}");
    let coverage = || world.query("SELECT state, reason FROM items_coverage");
    wait_for_eq("the stored coverage", coverage, ["stale|RowBudgetExceeded"]);
    world.apply(&[deployment("shop", "new", "new:1")]);
    let counted = || world.get("ktgt/apps -n other")["status"]["collectedCount"].clone();
    wait_for_eq("the other tenant's rows", counted, 3);
    assert_eq!((world.table().len(), world.document("default").len()), (2, 2));

    world.apply(&[apps()]);
    world.wait_for_both(&["cart=cart:1", "new=new:1", "web=web:1"]);
    world.wait_for_condition("ktgt/apps", "Ready", "True/Collecting");
    assert!(world.writes().iter().all(|line| !line.starts_with("DELETE")), "{:?}", world.writes());
}

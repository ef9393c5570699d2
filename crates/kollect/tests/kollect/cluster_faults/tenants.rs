//! A stored resource that does not parse, as an older or looser CRD leaves behind.

use kollect_testbed::wait_until;

use super::operator;
use crate::or_skip;
use crate::support::World;
use crate::support::manifests::{apps, deployment, namespace, resource};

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

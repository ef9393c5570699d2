//! The cluster's ServiceCIDRs count as private. No sink is ever stored here, so none is dialled.

use kollect_testbed::wait_until;

use crate::or_skip;
use crate::support::World;
use crate::support::manifests::resource;
use crate::support::webhooks::dry_run;

fn service_cidr(name: &str, range: &str) -> String {
    format!(
        "---\napiVersion: networking.k8s.io/v1\nkind: ServiceCIDR\nmetadata: {{name: {name}}}\n\
         spec: {{cidrs: [{range}]}}\n"
    )
}

#[test]
fn a_sink_at_the_address_of_a_service_is_refused_in_any_range() {
    let world = or_skip!(World::start());
    world.apply(&[service_cidr("first", "203.0.113.0/24")]);
    let _operator = world.operator_with_webhooks("");
    let is_private = |host: &str| {
        let sink =
            resource("SnapshotSink", "hook", &format!("type: http, endpoint: 'https://{host}'"));
        let refusal = dry_run(&world.cluster, "default", &sink).err();
        refusal.inspect(|it| assert!(it.contains("--allow-private-sinks"), "{it}")).is_some()
    };
    wait_until("the listed range", || is_private("203.0.113.7"));
    assert!(is_private("34.118.224.7") && !is_private("198.51.100.7"));

    world.apply(&[service_cidr("second", "198.51.100.0/24")]);
    wait_until("the new range", || is_private("198.51.100.7"));
    assert!(is_private("203.0.113.7"));
    world.kubectl("delete servicecidr first");
    wait_until("the range to go", || !is_private("203.0.113.7"));
}

//! The webhooks, called by a real API server.

mod cases;
mod certificates;
mod rights;
mod rules;
mod scopes;

use crate::or_skip;
use crate::support::World;

/// One test, because a control plane is slow to start and its webhooks apply to all of it.
#[test]
fn the_api_server_gets_every_verdict() {
    let world = or_skip!(World::start());
    rules::store_what_is_no_longer_valid(&world);
    let operator = world.operator_with_webhooks("--allow-loopback-sinks=false");
    rules::each_case_is_judged_alike_here_and_offline(&world);
    rules::a_refusal_names_every_field(&world);
    rules::what_was_stored_earlier_stays_manageable(&world);
    rules::the_samples_are_judged_as_documented(&world);
    rights::a_tenant_collects_only_what_it_could_list(&world);
    scopes::a_namespaces_scopes_count_at_once(&world);
    scopes::cluster_scopes_count_at_once(&world);
    drop(operator);
    scopes::a_tenant_looks_no_further_than_its_namespaces(&world);
}

//! The read API, as curl sees it.

mod access;
pub mod client;
mod rows;
mod tls;

use kollect_testbed::{Process, free_port, wait_for_eq};

use crate::support::World;
use crate::support::manifests::{IMAGE, deployment, namespace, resource};
use client::Client;

/// The target `apps` has three Deployments, and `blog` one of them. The inventory `all` holds
/// both and exports to Git and Postgres, and the inventory `blog` holds only that target.
fn world() -> Option<World> {
    let world = World::start()?;
    let profile = format!(
        "targetGVK: {{group: apps, version: v1, kind: Deployment}}, attributes: [
            {{name: image, path: {IMAGE:?}}}, {{name: replicas, path: $.spec.replicas, type: int}}]"
    );
    world.apply(&[
        namespace("shop", "team: shop"),
        namespace("blog", ""),
        deployment("shop", "cart", "cart:1.9"),
        deployment("shop", "web", "nginx:1.27"),
        deployment("blog", "front", "nginx:1.27"),
        resource("Profile", "apps", &profile),
        resource("Target", "apps", "profileRef: apps"),
        resource("Target", "blog", "profileRef: apps, includedNamespaces: [blog]"),
        world.sinks(""),
        resource("Inventory", "all", "snapshotSinkRefs: [git], databaseSinkRefs: [pg]"),
        resource("Inventory", "blog", "targetRefs: [blog]"),
    ]);
    Some(world)
}

/// An operator that serves the read API, and the administrator as its client.
fn serving(world: &World, flags: &str) -> (Process, Client) {
    let port = free_port();
    let operator =
        world.operator(&format!("--inventory-http-enabled --inventory-http-port {port} {flags}"));
    let client = Client::new(port, world.cluster.admin_token());
    wait_for_eq("the read API", || client.get("/v1alpha1/inventory/default/blog").status, 200);
    (operator, client)
}

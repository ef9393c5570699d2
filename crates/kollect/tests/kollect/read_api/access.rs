//! Who is answered, and on which port.

use std::net::TcpListener;

use kollect_testbed::{free_port, wait_for_eq, wait_until};
use serde_json::json;

use super::client::{Client, names};
use super::{serving, world};
use crate::or_skip;
use crate::support::World;
use crate::support::curl::{curl, get};
use crate::support::manifests::resource;

/// A client whose only right is `rule`, in the namespace `default`.
fn account(world: &World, port: u16, name: &str, rule: &str) -> Client {
    world.kubectl(&format!("create serviceaccount {name}"));
    world.kubectl(&format!("create role {name} --resource kollectinventories {rule}"));
    world.kubectl(&format!(
        "create rolebinding {name} --role {name} --serviceaccount default:{name}"
    ));
    Client::new(port, world.kubectl(&format!("create token {name}")).trim())
}

#[test]
fn callers_get_what_rbac_grants_for_as_long_as_it_does() {
    let world = or_skip!(world());
    let (operator, admin) = serving(&world, "--inventory-auth-cache-ttl 0");
    let team = account(&world, admin.port, "team", "--verb list");
    let guest = account(&world, admin.port, "guest", "--verb get --resource-name blog");
    let own = "/inventory/watch?namespace=default&inventory=blog";
    wait_for_eq("the grant", || guest.get("/v1alpha1/inventory/default/blog").status, 200);
    let (mut revoked, lasting) = (guest.stream(own).begun(), admin.stream(own).begun());

    let document = admin.json("/v1alpha1/openapi.json");
    let guarded = document["paths"].as_object().unwrap().iter();
    for (path, _) in guarded.filter(|(_, item)| item["get"].get("security").is_none()) {
        let path = path.replace("{namespace}/{name}", "default/all") + "?by=name&target=a&uid=1";
        assert_eq!((get(admin.port, &path).status, guest.get(&path).status), (401, 403), "{path}");
    }
    for (header, text) in [
        ("Authorization:", "missing Authorization header\n"),
        ("Authorization: Basic a", "expected Bearer token\n"),
        ("Authorization: Bearer", "empty bearer token\n"),
        ("Authorization: Bearer forged", "unauthorized\n"),
    ] {
        let answer = curl(&admin.url("/inventory"), &["--header", header], "");
        assert_eq!((answer.status, &*answer.body), (401, text));
    }
    assert_eq!(guest.names("namespace=default&inventory=blog"), "blog:front");
    assert_eq!(guest.names("namespace=default&inventory=blog&target=apps"), "");
    assert_eq!(team.json("/inventory?namespace=default")["itemCount"], 4);
    for path in [
        "/inventory",
        "/inventory?namespace=shop",
        "/inventory?namespace=default&clusterInventory=a",
        "/v1alpha1/status/targets?namespace=default",
    ] {
        assert_eq!(team.get(path).status, 403, "{path}");
    }
    let overview = team.json("/v1alpha1/overview?namespace=default");
    assert_eq!(
        (&overview["targets"], &overview["hidden"][0]),
        (&json!([]), &json!("KollectTarget"))
    );

    let mistyped = "targetRefs: [blog], exportMinInterval: 1d";
    world.apply(&[resource("Inventory", "mistyped", mistyped)]);
    let status = || admin.get("/v1alpha1/inventory/default/mistyped").status;
    wait_for_eq("a refusal in place of every target's rows", status, 503);
    world.kubectl("delete kinv/mistyped --wait=false");
    world.wait_for_condition("kinv/mistyped", "Degraded", "True/CleanupTerminal");
    world.kubectl("annotate kinv/mistyped kollect.dev/force-cleanup=true");

    world.kubectl("delete rolebinding guest");
    endpoints(&world, &admin);
    revoked.curl.wait();
    let (event, data) = revoked.events().pop().unwrap();
    assert_eq!((&*event, &data["status"]), ("end", &json!(403)));
    wait_until("a heartbeat", || lasting.curl.log().contains("\n: heartbeat\n\n"));
    assert!(!operator.log().contains("forged"));
}

fn endpoints(world: &World, admin: &Client) {
    let (busy, port) = (free_port(), free_port());
    let serve_on = |port: u16| {
        let spec = format!("targetRefs: [blog], httpEndpoint: {{enabled: true, port: {port}}}");
        world.apply(&[resource("Inventory", "blog", &spec)]);
    };
    let warning = |saying: &str| {
        let message = || world.condition("kinv/blog", "Warning")["message"].to_string();
        wait_until(saying, || message().contains(saying));
    };
    let endpoint = admin.at(port);
    serve_on(port);
    wait_for_eq("the endpoint", || endpoint.get("/inventory").status, 200);
    assert_eq!(names(&endpoint.json("/inventory")), "blog:front");
    assert_eq!(endpoint.get("/v1alpha1/inventory/default/all").status, 404);
    let overview = endpoint.json("/v1alpha1/overview");
    let counts =
        ["inventories", "targets", "sinks"].map(|it| overview[it].as_array().unwrap().len());
    assert_eq!(counts, [1, 1, 0]);
    assert_eq!(get(port, "/inventory").status, 401);

    let taken = TcpListener::bind(("127.0.0.1", busy)).unwrap();
    serve_on(busy);
    warning("choose another");
    assert_eq!(endpoint.get("/inventory").status, 0);
    drop(taken);
    wait_for_eq("the freed port", || admin.at(busy).get("/inventory").status, 200);
}

#[test]
fn an_inventory_is_served_whatever_the_switch_says_but_not_on_the_operators_other_ports() {
    let world = or_skip!(world());
    let (metrics, shared) = (free_port(), free_port());
    let on = |name: &str, port: u16| {
        let spec = format!("targetRefs: [blog], httpEndpoint: {{enabled: true, port: {port}}}");
        resource("Inventory", name, &spec)
    };
    world.apply(&[on("one", shared), on("two", shared), on("clash", metrics)]);
    let flags = format!(
        "--inventory-auth-mode none --metrics-secure=false --metrics-bind-address 127.0.0.1:{metrics}"
    );
    let operator = world.operator(&flags);
    for name in ["one", "two"] {
        let status = || get(shared, &format!("/v1alpha1/inventory/default/{name}")).status;
        wait_for_eq("the shared port", status, 200);
    }
    let message = world.wait_for_condition("kinv/clash", "Warning", "True/NeedsAttention");
    assert!(message.contains(&format!("serves metrics on port {metrics}")), "{message}");
    assert!(operator.log().contains("whoever reaches the read API may read"));
}

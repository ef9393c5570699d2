//! What the routes answer.

use kollect_testbed::{wait_for_eq, wait_until};
use serde_json::{Value, json};

use super::client::{Client, name, names};
use super::{serving, world};
use crate::or_skip;
use crate::support::World;
use crate::support::curl::curl;
use crate::support::manifests::{deployment, resource};

const ALL: &str = "apps:front apps:cart apps:web blog:front";

#[test]
fn rows_are_paged_filtered_counted_and_streamed_alike_by_leader_and_standby() {
    let world = or_skip!(world());
    let (_leader, leader) = serving(&world, "--leader-elect");
    world.wait_for_condition("kinv/all", "Synced", "True/Exported");
    let (_standby, standby) = serving(&world, "--leader-elect");
    for client in [&leader, &standby] {
        pages(&world, client);
        filters(client);
        statuses(client);
    }
    bad_requests(&leader);
    streams(&world, &standby);
    capped_pages(&world, &leader);
    cluster_kinds(&world, &standby);
}

fn pages(world: &World, client: &Client) {
    let whole = client.json("/v1alpha1/inventory/default/all");
    assert_eq!(names(&whole), ALL);
    assert_eq!(
        whole["pagination"],
        json!({"limit": 500, "offset": 0, "total": 4, "hasMore": false})
    );
    let exported = || world.get("kinv/all")["status"]["sinkExports"][1]["lastChecksum"].clone();
    wait_for_eq("the checksum of the export", exported, whole["checksum"].clone());
    assert_eq!(names(&client.json("/inventory")), ALL);
    assert_eq!(names(&client.json("/v1alpha1/inventory/default/blog")), "blog:front");
    assert_eq!(client.names("inventory=blog"), "blog:front");

    assert_eq!(client.names("limit=2&offset=1"), "apps:cart apps:web");
    assert_eq!(client.names("limit=-1&offset=x&kind=+"), ALL);
    let beyond = client.json("/inventory?offset=9&limit=9999");
    assert_eq!(
        beyond["pagination"],
        json!({"limit": 5000, "offset": 4, "total": 4, "hasMore": false})
    );
    let nothing = client.json("/inventory?namespace=shop");
    assert_eq!((&nothing["items"], nothing.get("pagination")), (&json!([]), None));
}

fn filters(client: &Client) {
    for (query, expected) in [
        (
            "namespace=default&target=apps&group=apps&version=v1&kind=Deployment&name=web",
            "apps:web",
        ),
        ("kind=deployment", ""),
        ("q=NGINX+shop", "apps:web"),
        ("q=replicas", ""),
        ("filter=image=cart:1.9", "apps:cart"),
        ("filter=image!~nginx&filter=attributes.replicas>=1", "apps:cart"),
        ("filter=image<cart:1.10", "apps:cart"),
        ("filter=namespace!=blog&filter=absent=&sort=-image", "apps:web apps:cart"),
    ] {
        assert_eq!(
            client.names(&query.replace('<', "%3C").replace('>', "%3E")),
            expected,
            "{query}"
        );
    }
    let counts = client.json("/v1alpha1/inventory/counts?by=image&limit=1");
    assert_eq!(counts["counts"], json!([{"value": "nginx:1.27", "count": 3}]));
    assert_eq!([&counts["total"], &counts["distinct"], &counts["other"]], [4, 2, 1]);
    let columns = client.json("/v1alpha1/inventory/columns");
    assert_eq!(columns["columns"][1], json!({"name": "replicas", "type": "int"}));
}

fn statuses(client: &Client) {
    let exports = || client.json("/v1alpha1/inventory/default/all")["exportStatus"].clone();
    wait_until("both exports", || exports()[0]["status"] == "ok" && exports()[1]["status"] == "ok");
    assert_eq!([&exports()[0]["sinkName"], &exports()[1]["sinkName"]], ["git", "pg"]);
    let inventories = || client.json("/v1alpha1/status/inventories?namespace=default");
    wait_for_eq("the count", || inventories()["items"][0]["itemCount"].clone(), 4);
    let targets = client.json("/v1alpha1/status/targets");
    assert_eq!([&targets["items"][0]["name"], &targets["items"][1]["name"]], ["apps", "blog"]);
    assert_eq!(client.json("/v1alpha1/status/targets?namespace=shop")["items"], json!([]));
    let overview = client.json("/v1alpha1/overview");
    assert_eq!(overview["inventories"][0]["exports"][1]["health"]["state"], "ok");
    assert_eq!([&overview["targets"][0]["rows"], &overview["inventories"][1]["rows"]], [3, 1]);
    assert_eq!(overview["sinks"][1]["type"], "postgres");
}

fn bad_requests(client: &Client) {
    for (path, status, saying) in [
        ("/v1alpha1/inventory/default/absent", 404, "no KollectInventory default/absent"),
        ("/v1alpha1/absent", 404, "openapi.json"),
        ("/inventory?filter=image", 400, "such as image~nginx"),
        ("/inventory?after=%ff", 400, "pagination.next"),
        ("/v1alpha1/inventory/counts", 400, "add the parameter by"),
        (&format!("/inventory?q={}", "a+".repeat(99)), 400, "more than 24"),
        (&format!("/inventory?q={}", "a".repeat(5000)), 414, "4096 bytes"),
    ] {
        let answer = client.get(path);
        assert!(answer.status == status && answer.body.contains(saying), "{path}: {answer:?}");
    }
    assert_eq!(curl(&client.url("/inventory"), &["--request", "POST"], "").status, 405);
}

fn streams(world: &World, client: &Client) {
    let first = client.json("/inventory?limit=2");
    let watch = client.stream("/inventory/watch?filter=namespace=shop").begun();
    let changes = client.stream("/v1alpha1/inventory/changes?target=apps&q=nginx").begun();
    let seen = || {
        let rows = changes.events().into_iter().filter(|(event, _)| event != "synced");
        Vec::from_iter(rows.map(|(event, item)| format!("{event} {}", name(&item))))
    };
    let mut expected = vec!["added apps:front", "added apps:web"];
    for (change, event) in [
        ("-n shop scale deployment web --replicas 3", "changed apps:web"),
        ("-n shop set image deployment/cart app=nginx:1", "added apps:cart"),
        ("-n shop set image deployment/web app=web:2", "removed apps:web"),
        ("-n shop delete deployment cart", "removed apps:cart"),
    ] {
        world.kubectl(change);
        expected.push(event);
        wait_for_eq("the changes", seen, expected.clone());
    }
    let last_page =
        || watch.events().pop().map(|(event, page)| format!("{event} {}", names(&page)));
    wait_for_eq("the last frame", last_page, Some("inventory apps:web".to_owned()));

    // The first page has lost a row, which would make an offset skip one.
    let next = first["pagination"]["next"].as_str().unwrap();
    assert_eq!(client.names(&format!("after={next}")), "apps:web blog:front");

    world.apply(&[deployment("shop", "cart", "=SUM(1,\"2\")")]);
    let sheet = || client.get("/v1alpha1/inventory/csv?name=cart").body;
    wait_until("the new row", || sheet().ends_with(",\"'=SUM(1,\"\"2\"\")\",1\n"));
    let titles = "targetNamespace,targetName,namespace,name,group,version,kind,uid,image,replicas";
    assert!(
        sheet()
            .starts_with(&format!("\u{feff}{titles}\ndefault,apps,shop,cart,apps,v1,Deployment,"))
    );
}

fn capped_pages(world: &World, client: &Client) {
    world.apply(&[resource("Inventory", "small", "maxExportBytes: 1000, oversize: Allow")]);
    let path = "/v1alpha1/inventory/default/small";
    wait_for_eq("the inventory", || client.get(path).status, 200);
    let (mut offset, mut pages) = (0, Vec::new());
    while offset < 4 {
        let path = format!("{path}?offset={offset}");
        assert!(client.get(&path).body.len() <= 1000);
        let page = client.json(&path);
        offset += page["pagination"]["limit"].as_u64().unwrap();
        pages.push(names(&page));
    }
    assert!(pages.len() > 1 && pages.join(" ") == ALL, "{pages:?}");

    let mut watch = client.stream("/inventory/watch?namespace=default&inventory=small").begun();
    world.apply(&[resource("Inventory", "small", "maxExportBytes: 10, oversize: Allow")]);
    wait_for_eq("one row", || client.json(path)["itemCount"].clone(), 1);
    assert_eq!(client.get("/v1alpha1/inventory/csv?inventory=small").status, 422);
    world.kubectl("delete kinv small");
    watch.curl.wait();
    let (event, data) = watch.events().pop().unwrap();
    assert_eq!((&*event, &data["status"]), ("end", &json!(404)));
}

fn cluster_kinds(world: &World, client: &Client) {
    let shop = "namespaceSelector: {matchLabels: {team: shop}}";
    let profile = "profileRef: {namespace: default, name: apps}";
    world.apply(&[
        resource("ClusterTarget", "wide", &format!("{profile}, {shop}")),
        resource("ClusterInventory", "fleet", shop),
        resource("Target", "broken", "profileRef: absent"),
    ]);
    wait_for_eq("the rows", || client.names("namespace=shop"), "wide:cart wide:web");
    wait_for_eq("the rollup", || client.get("/inventory?clusterInventory=fleet").status, 200);
    assert_eq!(client.names("clusterInventory=fleet&name=web"), "wide:web");
    let incomplete = || client.json("/inventory")["incomplete"].clone();
    wait_for_eq("the warning", incomplete, json!(["default/broken"]));
    assert_eq!(client.json("/inventory?target=apps")["incomplete"], Value::Null);
}

#[test]
fn a_stream_ends_when_a_target_is_stopped_for_its_size_and_removes_none_of_its_rows() {
    let world = or_skip!(world());
    let (_operator, client) = serving(&world, "--max-total-row-bytes 5000");
    wait_for_eq("the rows", || client.names(""), ALL);
    let mut changes = client.stream("/v1alpha1/inventory/changes").begun();
    world.apply(&[deployment("shop", "large", &"x ".repeat(3000))]);
    changes.curl.wait();
    let events = changes.events();
    assert!(events.iter().all(|(event, _)| event != "removed"), "{events:?}");
    assert_eq!(events.last().unwrap().1["status"], 503);
    assert_eq!(client.json("/inventory")["incomplete"], json!(["default/apps"]));
}

//! `kollect bom`, checked against the CycloneDX schema and read back by its Python library.

use std::path::Path;
use std::process::Command;

use jiff::Timestamp;
use kollect_testbed::{Postgres, program};
use serde_json::{Value, json};

use super::shop;
use crate::or_skip;
use crate::support::manifests::{deployment, dsn_secret, namespace, postgres_sink, resource};
use crate::support::{Folder, Run};

/// A valid document, and each path from a cluster to an image in it.
#[track_caller]
fn read(python: &Path, run: Run) -> (Value, Vec<String>) {
    let mut reader = Command::new(python);
    let paths = Run::of(reader.args(["-c", include_str!("read_bom.py")]), &run.stdout).succeeded();
    let paths = paths.stdout.lines().map(str::to_owned).collect();
    (serde_json::from_str(&run.stdout).unwrap(), paths)
}

/// The values of one property of a component, or of the metadata.
fn values<'a>(owner: &'a Value, name: &str) -> Vec<&'a str> {
    let all = owner["properties"].as_array().unwrap().iter();
    let named = all.filter(|it| it["name"] == format!("kollect:{name}"));
    named.map(|it| it["value"].as_str().unwrap()).collect()
}

#[track_caller]
fn component<'a>(bom: &'a Value, bom_ref: &str) -> &'a Value {
    bom["components"].as_array().unwrap().iter().find(|it| it["bom-ref"] == bom_ref).unwrap()
}

/// Each composition as its `bom-ref` and its aggregate.
fn compositions(bom: &Value) -> String {
    let text = |it: &Value| format!("{}={}", it["dependencies"][0], it["aggregate"]);
    let all = Vec::from_iter(bom["compositions"].as_array().unwrap().iter().map(text));
    all.join(" ").replace('"', "")
}

fn digest(digit: &str) -> String {
    format!("sha256:{}", digit.repeat(64))
}

/// A Pod of the Deployment `web`. It has not started if it has no digest.
fn pod(name: &str, digest: Option<&str>) -> String {
    let id = digest.map(|it| format!("docker.io/library/nginx@{it}")).unwrap_or_default();
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1",
        "controller": true});
    let pod = json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop", "ownerReferences": [owner]},
        "spec": {"containers": [{"name": "app", "image": "nginx:1.25"}]},
        "status": {"containerStatuses": [{"name": "app", "imageID": id}]}});
    format!("---\n{pod}\n")
}

#[test]
fn an_image_is_one_component_per_digest_and_is_listed_even_if_it_is_not_valid() {
    let (python, folder) = (or_skip!(program("cyclonedx-python")), Folder::new());
    let [one, two, pinned] = ["1", "2", "c"].map(digest);
    let objects = [
        namespace("shop", "team: till"),
        shop("web=nginx:1.25 idle=nginx:1.25 same=docker.io/library/nginx:1.25 odd=${IMAGE}"),
        deployment("bank", "pay", &format!("[::1]:5000/acme/pay@{pinned}")),
        deployment("bank", "blank", ""),
        pod("a", Some(&one)) + &pod("b", Some(&one)) + &pod("c", Some(&two)) + &pod("d", None),
    ];
    folder.write("objects.yaml", objects.concat());
    let bom = |flags: &str| folder.run(&format!("bom --from objects.yaml {flags}"));

    let (all, mut paths) =
        read(&python, bom("--cluster-name east").failed(0, &["no valid images"]));
    paths.retain(|it| !it.contains("blank"));
    let nginx = "docker.io/library/nginx 1.25";
    let expected = [
        format!("idle > {nginx} None"),
        "odd > ${IMAGE}".to_owned(),
        format!("pay > [::1]:5000/acme/pay None {pinned}"),
        format!("same > {nginx} None"),
        format!("web > {nginx} {one}"),
        format!("web > {nginx} {two}"),
    ];
    assert_eq!(paths, expected.map(|it| format!("east > Deployment/{it}")));
    assert_eq!(compositions(&all), "kubernetes=complete cluster:east=complete");
    let purl = format!("pkg:oci/nginx@{one}?repository_url=docker.io%2Flibrary%2Fnginx&tag=1.25");
    let image = component(&all, &purl);
    assert_eq!((&image["purl"], &image["version"]), (&json!(purl), &json!("1.25")));
    assert_eq!(image["hashes"], json!([{"alg": "SHA-256", "content": "1".repeat(64)}]));
    assert_eq!(values(image, "reference"), [format!("docker.io/library/nginx:1.25@{one}")]);
    let web = component(&all, "workload:east/shop/Deployment/web");
    assert_eq!(["namespace", "team", "pods"].map(|it| values(web, it)[0]), ["shop", "till", "4"]);

    let (of_team, paths) = read(&python, bom("--team till").succeeded());
    assert!(paths.len() == 5 && paths.iter().all(|it| it.starts_with("(no label) > ")));
    assert_eq!(values(&of_team["metadata"], "only:team"), ["till"]);
    let (none, _) = read(&python, bom("-n bank -l app=x").failed(0, &["No workload was found"]));
    assert_eq!(values(&none["metadata"], "only:namespace"), ["bank"]);
    assert_eq!(values(&none["metadata"], "only:selector"), ["app=x"]);
    assert_eq!(folder.run("bom --from missing.yaml").failed(2, &["missing.yaml"]).stdout, "");
}

#[test]
fn names_that_would_run_together_keep_references_of_their_own() {
    let (python, folder) = (or_skip!(program("cyclonedx-python")), Folder::new());
    let objects = [("a/Deployment/b", "c"), ("a", "b/Deployment/c"), ("a", "b%2FDeployment%2Fc")];
    let objects = objects.map(|(namespace, name)| deployment(namespace, name, "kubernetes"));
    folder.write("objects.yaml", objects.concat());
    let run = folder.run("bom --from objects.yaml --cluster-name kubernetes");
    assert_eq!(read(&python, run.failed(0, &["no Pods in kubernetes"])).1.len(), 3);
}

#[test]
fn a_database_gives_a_past_time_and_says_which_cluster_is_stale() {
    let (python, folder) = (or_skip!(program("cyclonedx-python")), Folder::new());
    let postgres = or_skip!(Postgres::start());
    let config = [
        folder.run("presets containers").succeeded().stdout.replace("kollect-system", "default"),
        dsn_secret(&postgres.dsn()),
        postgres_sink("history: {enabled: true}"),
        resource("Inventory", "all", "databaseSinkRefs: [pg]"),
    ];
    folder.write("config/all.yaml", config.concat());
    let collect = |cluster: &str, running: &str| {
        folder.write("objects.yaml", shop(running));
        let source = "--config config --from objects.yaml --prune";
        folder.run(&format!("collect {source} --cluster-name {cluster}")).succeeded();
        Timestamp::now()
    };
    let bom = |flags: &str| folder.run(&format!("bom --config config --sink pg {flags}"));
    let path =
        |cluster, tag| format!("{cluster} > Deployment/cart > docker.io/acme/cart {tag} None");
    collect("east", "cart=acme/cart:1");
    let then = collect("west", "cart=acme/cart:1");
    let now = collect("east", "cart=acme/cart:2");

    let (past, paths) = read(&python, bom(&format!("--at {then}")).failed(0, &["Note: "]));
    assert_eq!(paths, [path("east", 1), path("west", 1)]);
    assert_eq!(values(&past["metadata"], "at"), [then.to_string()]);
    assert_eq!(values(&past["metadata"], "note").len(), 2);
    assert_eq!(past["components"].as_array().unwrap().len(), 5);

    let age = format!("--at {now} --max-age {}us", now.duration_since(then).as_micros());
    let (stale, paths) = read(&python, bom(&age).failed(1, &["Not whole: west last confirmed"]));
    assert_eq!(paths, [path("east", 2), path("west", 1)]);
    let expected = "kubernetes=incomplete cluster:east=complete cluster:west=incomplete";
    assert_eq!(compositions(&stale), expected);
    assert_eq!(values(component(&stale, "cluster:west"), "state"), ["stale"]);
    assert!(values(&stale["metadata"], "cause")[0].starts_with("west: nothing has confirmed"));

    let (east, _) = read(&python, bom(&format!("{age} --cluster east")).succeeded());
    assert_eq!(compositions(&east), "kubernetes=complete cluster:east=complete");
    assert_eq!(values(&east["metadata"], "only:cluster"), ["east"]);
}

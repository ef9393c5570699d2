//! `kollect diff` on Helm releases.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use kollect_testbed::Postgres;
use serde_json::{Value, json};

use super::{json, names};
use crate::or_skip;
use crate::support::Folder;
use crate::support::manifests::{dsn_secret, postgres_sink, resource};

/// What Helm stores in `shop`, for lines of a release, a revision, its status and a chart version.
fn stored(kind: &str, revisions: &str) -> String {
    let object = |line: &str| {
        let [name, number, status, chart] = Vec::from_iter(line.split_whitespace())[..] else {
            panic!("{line}")
        };
        let revision: u32 = number.parse().unwrap();
        let release = json!({"name": name, "namespace": "shop", "version": revision,
            "info": {"status": status, "last_deployed": format!("2026-01-{revision:02}T00:00:00Z")},
            "chart": {"metadata": {"name": "site", "version": chart, "appVersion": "7"}}});
        let data = BASE64_STANDARD.encode(release.to_string());
        let data = if kind == "Secret" { BASE64_STANDARD.encode(data) } else { data };
        let labels = json!({"owner": "helm", "name": name, "version": number, "status": status});
        let name = format!("sh.helm.release.v1.{name}.v{number}");
        let object = json!({"apiVersion": "v1", "kind": kind, "data": {"release": data},
            "metadata": {"name": name, "namespace": "shop", "labels": labels}});
        format!("---\n{object}\n")
    };
    revisions.split(',').map(object).collect()
}

/// The same in a second namespace.
fn twice(objects: String) -> String {
    objects.replace(r#""namespace":"shop""#, r#""namespace":"till""#) + &objects
}

fn paths(item: &Value) -> Vec<&str> {
    item["changes"].as_array().unwrap().iter().map(|it| it["path"].as_str().unwrap()).collect()
}

#[test]
fn an_upgrade_is_one_changed_release_on_every_kind_of_side() {
    let (postgres, folder) = (or_skip!(Postgres::start()), Folder::new());
    let config = [
        folder.run("presets helm-releases").succeeded().stdout.replace("kollect-system", "default"),
        dsn_secret(&postgres.dsn()),
        postgres_sink("history: {enabled: true}"),
        resource("SnapshotSink", "git", "type: git, endpoint: 'file:repo'"),
        resource("Inventory", "all", "snapshotSinkRefs: [git], databaseSinkRefs: [pg]"),
    ];
    folder.write("config/all.yaml", config.concat());
    // The Secret of `web.v2` sorts before that of `web` on one side, and after it on the other.
    let others = "web-2 1 deployed 1.0, web.v2 1 deployed 1.0";
    let collect = |name: &str, revisions: &str| {
        let objects = stored("Secret", &format!("{others}, {revisions}"));
        folder.write(&format!("{name}.yaml"), twice(objects));
        for to in ["", "--sqlite rows.db", &format!("--output {name}")] {
            let source = format!("--config config --from {name}.yaml --prune --cluster-name east");
            folder.run(&format!("collect {source} {to}")).succeeded();
        }
        Timestamp::now()
    };
    let then = collect("a", "web 9 deployed 1.0, old 1 deployed 1.0");
    collect("b", "web 9 superseded 1.0, web 10 deployed 1.1, zoo 1 deployed 1.0");

    for sides in [
        "a b",
        "git:HEAD~1 git:HEAD --repo repo",
        &format!("rows.db@{then} rows.db"),
        &format!("@{then} @now --config config --sink pg"),
        "from:a.yaml from:b.yaml --preset helm-releases --cluster-name east",
        "a rows.db",
    ] {
        let found = json(folder.run(&format!("diff {sides} -o json")), 1);
        let rows = ["added", "removed", "changed"].map(|kind| names(&found[kind]));
        assert_eq!(rows, ["zoo zoo", "old old", "web web"], "{sides}");
        let web = &found["changed"][0];
        assert_eq!(paths(web), ["chart_version", "deployed", "revision"], "{sides}");
        assert_eq!(web["storedAs"], "sh.helm.release.v1.web.v10");
        assert_eq!(found["equal"], 4, "{sides}");
    }
}

#[test]
fn two_clusters_differ_in_what_is_deployed_and_not_in_how_it_is_stored() {
    let folder = Folder::new();
    folder.write("staging.yaml", stored("Secret", "web 12 deployed 1.1"));
    let diff = |kind, revisions| {
        folder.write("prod.yaml", stored(kind, revisions));
        folder.run("diff from:staging.yaml from:prod.yaml --preset helm-releases")
    };
    let title = "~ Helm release shop/web (target helm-releases)\n      ";
    let older = r#"chart_version: "1.1" -> "1.0""#;
    for kind in ["Secret", "ConfigMap"] {
        diff(kind, "web 3 deployed 1.1").succeeded();
        assert_eq!(diff(kind, "web 3 deployed 1.0").stdout, format!("{title}{older}\n"));
    }
    let attempt = r#"attempt: (none) -> {"chart_version":"1.1","deployed":"2026-01-04T00:00:00Z","revision":4,"status":"failed"}"#;
    let failed = diff("Secret", "web 3 deployed 1.0, web 4 failed 1.1").failed(1, &["1 changed"]);
    assert_eq!(failed.stdout, format!("{title}{attempt}\n      {older}\n"));
    let never = diff("Secret", "web 1 failed 1.1").stdout;
    assert_eq!(never, format!("{title}status: \"deployed\" -> \"failed\"\n"));

    folder.write("staging.yaml", stored("Secret", "web 12 deployed 1.0, web 13 failed 1.1"));
    diff("Secret", "web 3 deployed 1.0, web 4 failed 1.1").succeeded();
}

/// Release 02e19fd kept a row for each revision that was not superseded, without `release_namespace`.
#[test]
fn past_revisions_and_an_attribute_that_was_not_stored_are_no_difference() {
    let folder = Folder::new();
    let preset = folder.run("presets helm-releases").succeeded().stdout;
    let (profile, _) = preset.split_once("    # Flux").unwrap();
    let target = resource("Target", "helm-releases", "profileRef: helm-releases");
    folder.write("old/all.yaml", profile.replace("kollect-system", "default") + &target);
    let revisions =
        "web 1 failed 0.9, web 2 deployed 0.9, web 10 deployed 1.0, gone 1 uninstalled 1";
    folder.write("a.yaml", stored("Secret", revisions));
    folder.run("collect --config old --from a.yaml --sqlite old.db").succeeded();

    let diff = || folder.run("diff old.db from:a.yaml --preset helm-releases -o json");
    assert_eq!(json(diff(), 0)["equal"], 1);
    folder.write("a.yaml", stored("Secret", "web 11 deployed 1.1"));
    assert_eq!(paths(&json(diff(), 1)["changed"][0]), ["chart_version"]);
}

#[test]
fn a_profile_that_reads_no_release_still_compares_each_secret() {
    let folder = Folder::new();
    let kind = "targetGVK: {group: '', version: v1, kind: Secret}";
    let attributes = "attributes: [{name: labels, path: $.metadata.labels}]";
    let config = resource("Profile", "secrets", &format!("{kind}, {attributes}"));
    folder.write("config/all.yaml", config + &resource("Target", "secrets", "profileRef: secrets"));
    folder.write("a.yaml", stored("Secret", "web 1 superseded 1.0, web 2 deployed 1.0"));
    folder.write("b.yaml", stored("Secret", "web 2 deployed 1.0"));
    let run = folder.run("diff from:a.yaml from:b.yaml --config config");
    assert_eq!(run.stdout, "- Secret shop/sh.helm.release.v1.web.v1 (target secrets)\n");
}

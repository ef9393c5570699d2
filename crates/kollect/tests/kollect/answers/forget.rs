//! `kollect forget`.

use kollect_testbed::{Minio, ObjectServer, Postgres, WebResponse, WebServer};
use serde_json::{Value, json};

use super::verify::every_kind_of_sink;
use super::{apps, collect, json};
use crate::or_skip;
use crate::support::Folder;
use crate::support::manifests::resource;

#[test]
fn a_cluster_is_shown_then_removed_from_every_sink_and_no_other_is_touched() {
    let (postgres, minio) = (or_skip!(Postgres::start()), or_skip!(Minio::start()));
    let (folder, (config, count)) = (Folder::new(), every_kind_of_sink(&postgres, &minio));
    // The retired cluster had an inventory that the configuration no longer has.
    folder.write("config/all.yaml", config.replace("{name: all}", "{name: former}"));
    collect(&folder, "cart=cart:1 web=web:1", "--cluster-name east");
    folder.write("config/all.yaml", &config);
    collect(&folder, "cart=cart:1 web=web:1", "--cluster-name east-2");

    let forget = |flags: &str| folder.run(&format!("forget --config config {flags}"));
    let unasked = forget("--cluster east").failed(1, &["--yes", "last wrote at"]);
    assert_eq!(unasked.stdout.matches("default/former   2 ").count(), count, "{unasked:?}");
    let done = json(forget("--cluster east --yes --format json"), 0);
    let sinks = done["sinks"].as_array().unwrap();
    assert_eq!(Vec::from_iter(sinks.iter().map(|it| &it["deleted"])), vec![&json!(2); count]);
    forget("--cluster east --dry-run").failed(0, &["nothing was found"]);

    folder.run("verify --config config --from objects.yaml --cluster-name east-2").succeeded();
    let open = "SELECT cluster FROM items UNION SELECT cluster FROM items_status
        UNION SELECT cluster FROM items_history WHERE valid_to IS NULL";
    assert_eq!(postgres.psql(open).trim(), "east-2");
    assert!(minio.list("data").keys().all(|key| key.contains("east-2")));
    assert!(
        folder
            .git("store/items", "ls-tree -r --name-only main")
            .lines()
            .all(|it| it.contains("east-2"))
    );
}

#[test]
fn files_without_the_label_stay_and_only_its_own_receiver_is_told() {
    let (folder, receiver) = (Folder::new(), WebServer::start(|_| WebResponse::status(200)));
    let web = |name, more| {
        let spec = format!("type: http, endpoint: '{}', {more}", receiver.url(&format!("/{name}")));
        resource("SnapshotSink", name, &spec)
    };
    let git = resource("SnapshotSink", "git", "type: git, endpoint: 'file:repo'");
    let inventory = resource("Inventory", "all", "snapshotSinkRefs: [git, shared, west]");
    let config = [apps(), git, web("shared", ""), web("west", "cluster: west"), inventory];
    folder.write("config/all.yaml", config.concat());
    collect(&folder, "cart=cart:1", "");
    let (tip, sent) = (folder.git("repo", "rev-parse main"), receiver.requests().len());

    folder.run("forget --cluster east --config config --yes").succeeded();
    let requests = &receiver.requests()[sent..];
    assert_eq!(Vec::from_iter(requests.iter().map(|it| it.target.as_str())), ["/shared"]);
    let told: Value = serde_json::from_slice(&requests[0].body).unwrap();
    assert_eq!((&told["cluster"], &told["items"]), (&json!("east"), &json!([])));
    // In paths, no label is spelled `default`.
    folder.run("forget --cluster default --config config --sink git --yes").failed(1, &["is left"]);
    assert_eq!(folder.git("repo", "rev-parse main"), tip);
}

#[test]
fn a_place_that_is_missing_or_ambiguous_is_not_taken_for_empty() {
    let folder = Folder::new();
    let config = [
        apps(),
        resource("SnapshotSink", "git", "type: git, endpoint: 'file:repo'"),
        resource("DatabaseSink", "lite", "type: sqlite, sqlite: {path: lite.db}"),
        resource("Inventory", "all", "snapshotSinkRefs: [git], databaseSinkRefs: [lite]"),
    ];
    folder.write("config/all.yaml", config.concat());
    let forget = |flags: &str| folder.run(&format!("forget --cluster east --yes {flags}"));
    forget("--config config").failed(1, &["there is no repository", "there is no file"]);
    forget("--config config --table items").failed(2, &["--table"]);

    folder.write("config/all.yaml", apps());
    for flags in ["--sqlite rows.db", "--output out", "--output out/east"] {
        collect(&folder, "cart=cart:1", &format!("{flags} --cluster-name east"));
    }
    forget("--sqlite rows.db --table typo").failed(1, &["has no table typo"]);
    forget("--output out").failed(1, &["both out/inventory and out/east/inventory"]);
}

//! `kollect query`, and the history of one row.

use kollect_api::AddressPolicy;
use kollect_engine::{Backends, Credentials, Destination, ResolvedSink, SecretData};
use kollect_sinks::{LocalFiles, SinkEnvironment, Sinks};
use kollect_testbed::Postgres;
use serde_json::{Value, json};

use super::{apps, collect, files, json, query, shop};
use crate::or_skip;
use crate::support::manifests::{dsn_secret, postgres_sink, resource};
use crate::support::{Folder, Run};

#[test]
fn both_databases_answer_about_now_and_the_past_and_refuse_to_change() {
    let (postgres, folder) = (or_skip!(Postgres::start()), Folder::new());
    let kept = "history: {enabled: true}, views: true";
    let lite = format!("type: sqlite, sqlite: {{path: store/rows.db, table: items}}, {kept}");
    let config = [
        apps(),
        dsn_secret(&postgres.dsn()),
        postgres_sink(kept),
        resource("DatabaseSink", "lite", &lite),
        resource("Inventory", "all", "databaseSinkRefs: [pg, lite]"),
    ];
    folder.write("config/all.yaml", config.concat());
    let incident = collect(&folder, "cart=cart:1 old=old:1", "--cluster-name east");
    collect(&folder, "cart=cart:2", "--cluster-name east");
    let untouched = files(&folder, "store");

    let by_dsn = format!("--postgres {} --table items", postgres.dsn());
    for database in ["--sqlite store/rows.db --table items", "--config config --sink pg", &by_dsn] {
        let ask = |flags: &str, sql| query(&folder, &format!("{database} {flags}"), sql);
        let now = json(ask("--format json", "SELECT cluster, name, image, labels FROM apps;"), 0);
        let cart = json!({"cluster": "east", "name": "cart", "image": "cart:2", "labels": {"app": "cart"}});
        assert_eq!(now, json!([cart]));
        for sql in [
            "SELECT name, image FROM apps WHERE exported_at IS NOT NULL ORDER BY 1 -- then",
            "WITH it AS (SELECT * FROM items_v_apps) SELECT name, image FROM it ORDER BY 1",
        ] {
            let then = ask(&format!("--format csv --at {incident}"), sql).succeeded();
            assert_eq!(then.stdout, "name,image\ncart,cart:1\nold,old:1\n");
        }
        let counts = "SELECT (SELECT count(*) FROM items) AS n, count(*) AS n FROM apps_history";
        let counts = ask(&format!("--format ndjson --at {incident}"), counts).succeeded();
        assert_eq!(counts.stdout, "{\"n\":2,\"n_\":3}\n");
        assert_eq!(ask("", "SELECT name FROM apps WHERE 1 = 0").succeeded().stdout, "NAME\n");
        ask("--at 2020-01-01", "SELECT * FROM apps").failed(2, &["the history starts at"]);
        ask("", "SELECT colour FROM apps").failed(2, &["colour"]);
        for sql in [
            "DELETE FROM items",
            "SELECT 1; DELETE FROM items",
            "WITH gone AS (DELETE FROM items RETURNING 1) SELECT * FROM gone",
            "VACUUM INTO 'store/copy.db'",
        ] {
            ask("", sql).failed(2, &[]);
        }
        let listed = folder.run(&format!("query {database} --format csv")).succeeded().stdout;
        for line in
            ["apps,image,string", "apps,labels,map", "apps_history,valid_to,", "items_status,"]
        {
            assert!(listed.contains(line), "{listed}");
        }
    }
    let sequence = "SELECT nextval(pg_get_serial_sequence('items_history', 'version_id'))";
    query(&folder, &by_dsn, sequence).failed(2, &["read-only transaction"]);
    assert_eq!(postgres.psql("SELECT count(*) FROM items").trim(), "1");
    assert_eq!(files(&folder, "store"), untouched);
    query(&folder, "--config config --at 0s", "SELECT 1")
        .failed(2, &["--sink: default/lite, default/pg"]);
    query(&folder, "--sqlite store/rows.db", "SELECT 1").failed(2, &["no table inventory_items"]);
    let mut diff = folder.command(&format!("diff @{incident} @now --table items"));
    diff.args(["--postgres", "${env:DSN}"]).env("DSN", postgres.dsn());
    Run::of(&mut diff, "").failed(1, &["0 added, 1 removed, 1 changed"]);

    let uid = postgres.psql("SELECT source_uid FROM items");
    let pg = json!({"databaseRef": {"name": "pg"}, "table": "items"});
    let lite = json!({"path": folder.path("store/rows.db"), "table": "items"});
    for (type_, block) in [("postgres", pg), ("sqlite", lite)] {
        let spec = json!({"type": type_, type_: block, "history": {"enabled": true}});
        let expected = [(json!("cart:2"), true), (json!("cart:1"), false)];
        assert_eq!(history_of(spec, &postgres.dsn(), uid.trim()), expected);
    }
}

/// Each version's image, and whether it is the present one.
fn history_of(spec: Value, dsn: &str, uid: &str) -> Vec<(Value, bool)> {
    let secret = SecretData { name: "pg".into(), values: [("dsn".into(), dsn.into())].into() };
    let sink = ResolvedSink {
        namespace: "default".into(),
        name: "kept".into(),
        spec: serde_json::from_value(spec).unwrap(),
        secrets: Credentials { credentials: Some(secret), ..Credentials::default() },
    };
    let destination = Destination::new("default", "all", "east");
    let addresses = AddressPolicy { allow_loopback: true, ..AddressPolicy::default() };
    let local_files = LocalFiles::WorkingDirectory;
    let sinks = Sinks::new(SinkEnvironment { addresses, local_files, proxy: None });
    let row = kollect_engine::RowKey::new("apps", uid);
    let read = sinks.history_of(&sink, &destination, &row);
    let versions = tokio::runtime::Runtime::new().unwrap().block_on(read).unwrap().unwrap();
    let image = |json| serde_json::from_str::<Value>(json).unwrap()["image"].clone();
    versions.iter().map(|it| (image(it.row.attributes_json()), it.valid_to.is_none())).collect()
}

#[test]
fn a_fresh_collection_has_typed_views_and_its_text_stays_text() {
    let folder = Folder::new();
    let objects = shop("cart=cart:1 sum==1+1 bell=BELL").replace("BELL", "\\e[2J\\u009b");
    folder.write("objects.yaml", objects);
    folder.write("config/all.yaml", apps());
    let listed = folder.run("query --preset images --format csv").succeeded().stdout;
    assert!(listed.contains("images,team,string\nimages,images,list\n"), "{listed}");

    let sql = "SELECT name FROM images, json_each(images.images) WHERE value = 'cart:1'";
    let found = query(&folder, "--preset images --from objects.yaml", sql).succeeded();
    assert_eq!(found.stdout, "NAME\ncart\n");
    for format in ["table", "csv", "json", "ndjson"] {
        let flags = format!("query - --config config --from objects.yaml --format {format}");
        let text =
            Run::of(&mut folder.command(&flags), "SELECT image FROM apps").succeeded().stdout;
        assert!(text.contains("[2J") && !text.contains(['\x1b', '\u{9b}']), "{text:?}");
        assert_eq!(text.contains("'=1+1"), format == "csv");
    }
    query(&folder, "--preset images --at 1h", "SELECT 1").failed(2, &["name a database"]);
    query(&folder, "--sqlite none.db", "SELECT 1").failed(2, &["none.db is not a file"]);
    query(&folder, "--preset images --table items", "SELECT 1").failed(2, &["--table needs"]);
    collect(&folder, "cart=cart:1", "--sqlite rows.db");
    query(&folder, "--sqlite rows.db --cluster-name east", "SELECT 1")
        .failed(2, &["--cluster LABEL"]);
    let paused = resource("Target", "paused", "profileRef: apps, suspend: true");
    folder.write("config/all.yaml", apps() + &paused);
    query(&folder, "--config config --from objects.yaml", "SELECT 1").failed(1, &["paused"]);
}

#[test]
fn a_table_that_waits_in_a_temporary_file_is_aligned_to_its_last_row() {
    let folder = Folder::new();
    folder.write("config/all.yaml", apps());
    folder.write("objects.yaml", shop("cart=cart:1"));
    let sql =
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 1000)
        SELECT n, '' AS e, 'a' || char(9, 10) AS t, hex(zeroblob(5000)) AS z FROM numbers";
    let printed = query(&folder, "--config config --from objects.yaml", sql).succeeded().stdout;
    let lines = Vec::from_iter(printed.lines());
    assert_eq!((lines.len(), lines[0]), (1001, "N      E   T       Z"));
    assert_eq!(lines[1000], format!(r"1000       a\t\n   {}", "0".repeat(10_000)));
}

//! What a call cannot do: widen the bounds, write, read a file, or hold the server.

use kollect_testbed::{Postgres, wait_for_eq, wait_until};
use serde_json::json;

use super::client::Client;
use super::{STORED, check_tools, export_fleet, joined, with_sqlite};
use crate::or_skip;
use crate::support::Folder;
use crate::support::manifests::{dsn_secret, postgres_sink};

const ENDLESS: &str = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT";

#[test]
fn a_call_narrows_the_bounds_and_never_widens_them() {
    let folder = with_sqlite();
    let before = export_fleet(&folder);
    for (bound, wider, hidden) in [
        ("--cluster eu", json!({"cluster": ["eu", "us"]}), "1.27.1"),
        ("-n bank", json!({"namespace": "shop"}), "nginx"),
        ("--team money,other", json!({"team": ["sales"]}), "nginx"),
    ] {
        let mut client = or_skip!(Client::start(&folder, &format!("{STORED} {bound}")));
        assert!(client.offer["instructions"].as_str().unwrap().contains("is only about"));
        client.refused("where", wider, "this server answers only about");
        for (tool, arguments) in [
            ("where", json!({"cluster": [], "namespace": "", "team": [""]})),
            ("where", json!({"at": before})),
            ("versions", json!({})),
            ("bom", json!({})),
            ("changes", json!({"since": before})),
            ("ask", json!({"question": "no-limits"})),
        ] {
            let data = client.data(tool, arguments).to_string();
            assert!(!data.contains(hidden), "{bound}: {data}");
            assert!(data.contains("ledger") || tool == "changes", "{bound}: {data}");
        }
        for image in ["nginx:0", "ngin"] {
            let near_misses = client.data("where", json!({"image": image}))["summary"].to_string();
            assert!(!near_misses.contains("1.27.1"), "{bound}: {near_misses}");
            assert_eq!(near_misses.contains("Near misses"), bound == "--cluster eu");
        }
        let narrower = client.data("where", json!({"cluster": ["eu"], "team": ["money"]}));
        assert_eq!(joined(&narrower["rows"], "name"), "ledger");
        assert!(!client.tools().contains("query"));
        client.refused("query", json!({"sql": "SELECT * FROM containers"}), "SQL could read past");
    }
}

#[test]
fn sql_on_sqlite_neither_writes_nor_reads_another_file() {
    let folder = with_sqlite();
    export_fleet(&folder);
    std::fs::copy(folder.path("rows.db"), folder.path("other.db")).unwrap();
    let stored = std::fs::read(folder.path("rows.db")).unwrap();
    let mut client = or_skip!(Client::start(&folder, STORED));
    for (sql, saying) in [
        ("DELETE FROM inventory_items RETURNING cluster", "only one that reads"),
        ("SELECT 1; DROP TABLE inventory_items", "only one statement"),
        ("ATTACH 'other.db' AS other", "only one that reads"),
        ("ATTACH 'other.db' AS other; SELECT 1", "only one statement"),
        ("SELECT * FROM other.inventory_items", "no such table"),
        ("VACUUM INTO 'copy.db'", "only one that reads"),
        ("PRAGMA hard_heap_limit = 1", "not authorized"),
        ("SELECT 1; PRAGMA Hard_Heap_Limit = 1", "not authorized"),
        ("SELECT readfile('sink.yaml')", "no such function"),
        ("SELECT load_extension('other.db')", "not authorized"),
    ] {
        client.refused("query", json!({"sql": sql}), saying);
    }
    assert!(std::fs::read(folder.path("rows.db")).unwrap() == stored);
    assert!(!folder.path("copy.db").exists());
}

#[test]
fn an_endless_statement_is_given_up() {
    let folder = with_sqlite();
    export_fleet(&folder);
    let mut client = or_skip!(Client::start(&folder, &format!("{STORED} --timeout 2s")));
    let sql = format!("{ENDLESS} i FROM n");
    let call = json!({"name": "query", "arguments": {"sql": sql}, "read_timeout_seconds": 0.2});
    assert!(client.send(&call)["protocolError"].is_string());
    let sql = format!("{ENDLESS} count(*) FROM n");
    client.refused("query", json!({"sql": sql}), "it took more than 2s");
    if cfg!(target_os = "linux") {
        wait_until("the statements to stop", || !client.has_open("rows.db"));
    }
    assert_eq!(client.data("query", json!({"sql": "SELECT 1"}))["rows"], json!([[1]]));
}

#[test]
fn postgres_is_read_through_a_variable_and_may_be_away() {
    let (mut postgres, folder) = (or_skip!(Postgres::start()), Folder::new());
    let sink = postgres_sink("history: {enabled: true}, views: true");
    folder.write("sink.yaml", sink + &dsn_secret(&postgres.dsn()));
    let before = export_fleet(&folder);
    let start = |dsn: &str| {
        let flags = "--postgres ${env:FLEET} --table items";
        Client::start_with(&folder, flags, "auto", &[("FLEET", dsn)])
    };
    let mut superuser = or_skip!(start(&postgres.dsn()));
    superuser.refused("query", json!({"sql": "SELECT 1"}), "refused for a superuser");
    assert_eq!(superuser.data("where", json!({}))["size"]["rowsInAll"], 4);

    // It may write, so only the server keeps it from that.
    postgres.psql(
        "CREATE ROLE assistant LOGIN PASSWORD 'hunter2';
         GRANT USAGE ON SCHEMA public TO assistant;
         GRANT ALL ON ALL TABLES IN SCHEMA public TO assistant;
         CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM items'",
    );
    let dsn = format!("postgres://assistant:hunter2@127.0.0.1:{}/postgres", postgres.port());
    postgres.stop();
    let mut client = or_skip!(start(&dsn));
    for tool in ["where", "versions", "status", "query"] {
        let error = client.refused(tool, json!({}), "cannot connect to Postgres");
        assert!(!error.contains("hunter2") && !error.contains("postgres://"), "{error}");
    }
    postgres.restart();
    client.refused("query", json!({"sql": "SELECT wipe()"}), "read-only transaction");
    client.refused("query", json!({"sql": "DELETE FROM items"}), "only one SELECT");
    check_tools(&mut client, before, "Postgres");

    let sql = "SELECT pg_sleep(600)";
    let call = json!({"name": "query", "arguments": {"sql": sql}, "read_timeout_seconds": 1});
    assert!(client.send(&call)["protocolError"].is_string());
    let running = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'assistant'";
    wait_for_eq("the cancelled statement to stop", || postgres.psql(running), "0");
}

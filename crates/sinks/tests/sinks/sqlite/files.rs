//! Where the file is, and what happens around it.

use std::fs;
use std::path::Path;

use futures::FutureExt;
use kollect_api::AddressPolicy;
use kollect_engine::Check;
use kollect_engine::ErrorClass::Terminal;
use kollect_sinks::{LocalFiles, SinkEnvironment, Sinks};

use super::*;

fn operator(data_dir: Option<&Path>) -> Sinks {
    let local_files = LocalFiles::DataDir(data_dir.map(Into::into));
    Sinks::new(SinkEnvironment { addresses: AddressPolicy::default(), local_files, proxy: None })
}

#[tokio::test]
async fn the_operator_keeps_files_in_the_folder_of_the_sinks_namespace() {
    let data = TempDir::new().unwrap();
    let sinks = operator(Some(data.path()));
    let mut sink = sink_at("db/inventory.db", json!({ "sqlite": { "table": "apps" } }));
    sinks.probe(&sink).await.unwrap();
    assert_eq!(fs::read_dir(data.path()).unwrap().count(), 0);

    for (namespace, cluster) in [("shop", "east"), ("shop", "west"), ("billing", "east")] {
        sink.namespace = namespace.to_owned();
        Driver::new(sinks.open(&sink, destination(cluster, "all")).unwrap()).export(&three()).await;
    }
    let count = |namespace: &str| -> i64 {
        let file = Connection::open(data.path().join(namespace).join("db/inventory.db")).unwrap();
        file.query_row("SELECT count(*) FROM apps", [], |row| row.get(0)).unwrap()
    };
    assert_eq!((count("shop"), count("billing")), (6, 3));
}

#[tokio::test]
async fn the_operator_refuses_paths_that_leave_that_folder() {
    let (root, sink) = (TempDir::new().unwrap(), |path| sink_at(path, json!({})));
    let (data, outside) = (root.path().join("data"), root.path().join("outside"));
    assert_fails(operator(None).open(&sink("a.db"), home()), Terminal, "--data-dir");
    let absolute = outside.join("a.db");
    for path in ["../billing/a.db", "a/../../a.db", absolute.to_str().unwrap(), "", ".", "a.db-wal"]
    {
        assert_fails(operator(Some(&data)).open(&sink(path), home()), Terminal, "spec.sqlite.path");
    }

    fs::create_dir_all(data.join("shop")).unwrap();
    fs::create_dir(&outside).unwrap();
    std::os::unix::fs::symlink(&outside, data.join("shop/link")).unwrap();
    let mut linked = Driver::new(operator(Some(&data)).open(&sink("link/a.db"), home()).unwrap());
    assert_fails(linked.try_export(&three()).await, Terminal, "symbolic link");
    assert!(!absolute.exists());
}

#[tokio::test]
async fn names_that_are_special_to_sqlite_are_plain_files() {
    let data = TempDir::new().unwrap();
    for path in [":memory:", "file:a.db?mode=memory"] {
        let sink = operator(Some(data.path())).open(&sink_at(path, json!({})), home()).unwrap();
        Driver::new(sink).export(&three()).await;
        assert!(data.path().join("shop").join(path).is_file());
    }
}

#[tokio::test]
async fn a_reader_and_a_write_do_not_hold_each_other_up() {
    let db = Sqlite::start().unwrap();
    let mut sink = Driver::open(&db, &home());
    sink.export(&three()).await;
    let reader = db.connect();
    let count = || -> i64 {
        reader.query_row("SELECT count(*) FROM inventory_items", [], |row| row.get(0)).unwrap()
    };
    reader.execute_batch("BEGIN").unwrap();
    assert_eq!(count(), 3);

    sink.export(&deployments(&[("api", "api:2")])).await;
    assert_eq!(count(), 3);
    reader.execute_batch("COMMIT").unwrap();
    assert_eq!(count(), 1);
}

#[tokio::test]
async fn a_cancelled_step_does_not_land_on_top_of_the_next() {
    let (db, sinks) = (Sqlite::start().unwrap(), local_sinks());
    let open = || Driver::new(sinks.open(&db.sink(json!({})), home()).unwrap());
    let mut cancelled = open();
    cancelled.export(&three()).await;
    let other_process = db.connect();
    other_process.execute_batch("BEGIN IMMEDIATE").unwrap();
    // This thread would hang here if the wait for the lock were on it.
    assert!(cancelled.export(&deployments(&[("api", "stale")])).now_or_never().is_none());
    drop(cancelled);

    let (mut next, snapshot) = (open(), three());
    futures::join!(next.export(&snapshot), async {
        other_process.execute_batch("COMMIT").unwrap()
    });
    assert_holds(&db, &home(), &three());
}

#[tokio::test]
async fn a_deleted_or_replaced_file_is_filled_again() {
    let db = Sqlite::start().unwrap();
    let backup = db.0.path().join("backup.db");
    let mut sink = Driver::open(&db, &home());
    sink.export(&deployments(&[("old", "old:1")])).await;
    fs::copy(db.path(), &backup).unwrap();
    sink.export(&three()).await;

    fs::remove_file(db.path()).unwrap();
    let next = deployments(&[("api", "api:2"), ("web", "web:1")]);
    sink.export(&next).await;
    assert_holds(&db, &home(), &next);

    let restores: [&dyn Fn(); 2] = [&|| _ = fs::copy(&backup, db.path()).unwrap(), &|| {
        fs::rename(&backup, db.path()).unwrap()
    }];
    for restore in restores {
        restore();
        assert_eq!(sink.check().await, Check::Drifted);
        assert_eq!(effect(&sink.compare(&next).await), (2, 1));
        assert_holds(&db, &home(), &next);
        assert_eq!(db.query("PRAGMA integrity_check"), "ok");
    }
}

#[tokio::test]
async fn a_file_that_is_not_a_database_is_left_alone() {
    let db = Sqlite::start().unwrap();
    let text = "notes that someone keeps here\n".repeat(100);
    fs::write(db.path(), &text).unwrap();
    assert_fails(local_sinks().probe(&db.sink(json!({}))).await, Terminal, "not a database");
    assert_fails(Driver::open(&db, &home()).try_export(&three()).await, Terminal, "inventory.db");
    assert_eq!(fs::read_to_string(db.path()).unwrap(), text);
}

//! Connection strings, the guard, outages and the pool.

use std::io::ErrorKind;
use std::net::TcpListener;

use futures::future::join_all;
use kollect_api::AddressPolicy;
use kollect_engine::Check;
use kollect_engine::ErrorClass::{Terminal, Transient};
use kollect_sinks::{LocalFiles, SinkEnvironment, Sinks};
use kollect_testbed::{free_port, wait_for_eq};

use super::*;
use crate::guard::answering;

const CONNECTIONS: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'kollect'";

#[tokio::test]
async fn both_forms_work_under_any_of_the_secrets_keys() {
    let Some(db) = Postgres::start() else { return };
    let (port, closed) = (db.port(), free_port());
    db.psql(r"CREATE ROLE app LOGIN PASSWORD 'p@ s/''\'; GRANT CREATE ON SCHEMA public TO app");
    let url =
        format!("postgresql://app:p%40%20s%2F'%5C@127.0.0.1:{closed},127.0.0.1:{port}/postgres");
    let keywords =
        format!(r"host=localhost port={port} dbname=postgres user=app password='p@ s/\'\\'");
    for (key, dsn) in [
        ("dsn", format!("{url}\n")),
        ("url", format!("{url}?target_session_attrs=read-write&pool_min_conns=1&search_path=x")),
        ("connectionString", keywords.clone()),
        ("DATABASE_URL", format!("{keywords} hostaddr=127.0.0.1 connect_timeout=20 sslmode=allow")),
    ] {
        let mut sink = sink_at("", json!({}));
        sink.secrets.credentials = secret(&[("dsn", " "), (key, &dsn)]);
        drive(&sink).export(&three()).await;
    }
    assert_holds(&db, &home(), &three());
}

#[tokio::test]
async fn no_error_shows_the_password() {
    let Some(db) = Postgres::start() else { return };
    let (port, closed) = (db.port(), free_port());
    let login = format!("host=127.0.0.1 port={port} user=postgres");
    for (dsn, class, text) in [
        (format!("{login} password=hunter2"), Terminal, "password authentication failed"),
        (format!("postgres://me:hunter2@127.0.0.1:{closed}/x"), Transient, "cannot connect"),
        (format!("postgres://me:hunter2/x@127.0.0.1:{port}/x"), Terminal, "percent-encode"),
        (format!("postgres://me:hunter2@127.0.0.1:{port}/x?sslmode=hunter2"), Terminal, "sslmode"),
        ("postgres://127.0.0.1:hunter2/x".to_owned(), Terminal, "port"),
        (format!("{login} password=a hunter2"), Terminal, "single quotes"),
        (format!("{login} password={} hunter2=x", db.password()), Terminal, "quoting"),
        (format!("{login} password=hunter2 passfile=x"), Terminal, "passfile is not supported"),
        ("user=me password=hunter2".to_owned(), Terminal, "names no host"),
        (login, Terminal, "password missing"),
        (String::new(), Terminal, "DATABASE_URL"),
    ] {
        let message =
            assert_fails(local_sinks().probe(&sink_at(&dsn, json!({}))).await, class, text);
        assert!(!message.contains("hunter2") && !message.contains(db.password()), "{message}");
    }
}

#[tokio::test]
async fn a_refused_address_is_never_dialled() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let folder = tempfile::TempDir::new().unwrap();
    let folder = folder.path().display();
    let strict = SinkEnvironment {
        addresses: AddressPolicy::default(),
        local_files: LocalFiles::DataDir(None),
        proxy: None,
    };
    let sinks = Sinks::new(strict).with_resolver(answering(&[&["127.0.0.1"]]));
    for place in [
        "host=db.example".to_owned(),
        "host=db.example hostaddr=127.0.0.1".to_owned(),
        "host=127.0.0.1".to_owned(),
        format!("host={folder}"),
        format!("host=127.0.0.1 sslcert={folder}/tls.crt sslkey={folder}/tls.key"),
    ] {
        let sink = sink_at(&format!("{place} port={port} user=me"), json!({}));
        assert_fails(sinks.probe(&sink).await, Terminal, "--allow-loopback-sinks");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn an_outage_is_transient_and_each_new_connection_resolves_again() {
    let Some(mut db) = Postgres::start() else { return };
    // Only the injected resolver knows this name, and at last it has no address.
    let sink = sink_at(&db.dsn().replace("127.0.0.1", "db.invalid"), json!({}));
    let sinks = local_sinks().with_resolver(answering(&[&["127.0.0.1"], &["127.0.0.1"], &[]]));
    let open = || Driver::new(sinks.open(&sink, home()).unwrap());
    open().export(&three()).await;

    db.stop();
    assert_fails(open().try_export(&many("a")).await, Transient, "cannot connect");
    db.restart();
    assert_fails(open().try_export(&many("a")).await, Transient, "cannot resolve");
    assert_eq!(effect(&Driver::open(&db, &home()).export(&many("a")).await), (300, 3));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn inventories_share_connections_and_a_new_password_gets_new_ones() {
    let Some(db) = Postgres::start() else { return };
    let (dsn, sinks) = (add_role(&db) + " pool_max_conns=2", local_sinks());
    db.psql(Postgres::documented("Let Kollect create its tables"));
    db.psql("ALTER ROLE kollect CONNECTION LIMIT 2");
    let open = |dsn: &str, name: usize| {
        let destination = destination("east", &format!("i{name}"));
        Driver::new(sinks.open(&sink_at(dsn, json!({})), destination).unwrap())
    };
    let (mut drivers, snapshot) =
        ((0..8).map(|name| open(&dsn, name)).collect::<Vec<_>>(), three());
    join_all(drivers.iter_mut().map(|driver| driver.export(&snapshot))).await;

    db.psql("ALTER ROLE kollect CONNECTION LIMIT -1 PASSWORD 'second'");
    let mut rotated = open(&dsn.replace("first", "second"), 0);
    rotated.export(&snapshot).await;
    assert_eq!(rotated.check().await, Check::Intact);
    wait_for_eq("the connections to close", || db.psql(CONNECTIONS), "0");
    assert_fails(drivers[0].try_check().await, Terminal, "password");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_cancelled_step_is_rolled_back() {
    let Some(db) = Postgres::start() else { return };
    let mut sink = Driver::open(&db, &home());
    sink.export(&three()).await;
    // The trigger holds the step, after its deletes, until the table `go` has a row.
    db.psql(
        "CREATE TABLE go ();
         CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN WHILE NOT EXISTS (SELECT FROM go) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NEW; END';
         CREATE TRIGGER hold BEFORE INSERT ON inventory_items FOR EACH ROW EXECUTE FUNCTION hold()",
    );
    let step = tokio::spawn(async move { sink.export(&deployments(&[("new", "new:1")])).await });
    let held = format!("{CONNECTIONS} AND wait_event = 'PgSleep'");
    wait_for_eq("the step to be held", || db.psql(&held), "1");
    step.abort();
    assert!(step.await.unwrap_err().is_cancelled());

    db.psql("INSERT INTO go DEFAULT VALUES");
    assert_eq!(effect(&Driver::open(&db, &home()).export(&three()).await), (0, 0));
}

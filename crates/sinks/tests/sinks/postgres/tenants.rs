//! Many sinks share the connections to one server.

use futures::future::join_all;
use kollect_api::{AddressPolicy, SinkFamily};
use kollect_engine::Check;
use kollect_engine::ErrorClass::{Terminal, Transient};
use kollect_sinks::{LocalFiles, SinkEnvironment, Sinks};
use kollect_testbed::wait_for_eq;

use super::*;

const CONNECTIONS: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'kollect'";

/// Creates the tables, with columns that record who wrote each row, and on which connection.
fn create_tables(db: &Postgres) {
    db.psql(Postgres::documented("The tables"));
    db.psql(
        "ALTER TABLE inventory_items ADD pid int DEFAULT pg_backend_pid(),
           ADD login text DEFAULT session_user",
    );
}

/// Runs these PL/pgSQL statements before each row is inserted.
fn before_insert(db: &Postgres, statements: &str) {
    db.psql(&format!(
        "CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS
           $$ BEGIN {statements} RETURN NEW; END $$;
         CREATE TRIGGER hook BEFORE INSERT ON inventory_items FOR EACH ROW EXECUTE FUNCTION hook()"
    ));
}

/// The sink `name` of a tenant.
fn sink_of(tenant: &str, name: &str, dsn: &str) -> ResolvedSink {
    ResolvedSink { namespace: tenant.into(), name: name.into(), ..sink_at(dsn, json!({})) }
}

/// Binds the tenant's inventory of the sink's name. The tenant's name is the cluster label.
fn bind(sinks: &Sinks, sink: &ResolvedSink) -> Driver {
    let to = Destination { started: Some(at(0)), ..destination(&sink.namespace, &sink.name) };
    Driver::new(sinks.open(sink, to).unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn more_logins_than_the_server_has_connections_each_write_as_themselves() {
    let Some(db) = Postgres::start() else { return };
    create_tables(&db);
    let tenants = Vec::from_iter((0..40).map(|index| format!("t{index}")));
    let role = |name| {
        format!(
            "CREATE ROLE {name} LOGIN PASSWORD 'pw' IN ROLE pg_write_all_data, pg_read_all_data;"
        )
    };
    db.psql(&String::from_iter(tenants.iter().map(role)));
    // A few more than ten, since the server takes a moment to end a session.
    db.psql("ALTER DATABASE postgres CONNECTION LIMIT 20");
    let sinks = local_sinks();
    let tenants = Vec::from_iter(tenants.iter().map(|name| {
        let port = db.port();
        let dsn = format!("host=127.0.0.1 port={port} dbname=postgres user={name} password=pw");
        sink_of(name, "all", &dsn)
    }));
    let mut drivers = Vec::from_iter(tenants.iter().map(|sink| bind(&sinks, sink)));

    let snapshot = three();
    let (_, probes) = futures::join!(
        join_all(drivers.iter_mut().map(|driver| driver.export(&snapshot))),
        join_all(tenants.iter().map(|sink| sinks.probe(sink))),
    );
    assert_eq!(probes, vec![Ok(()); 40]);
    assert_eq!(db.psql("SELECT count(*) FROM inventory_items WHERE login = cluster"), "120");
    wait_for_eq("the idle connections to close", || db.psql(CONNECTIONS), "0");
    assert_eq!(drivers[0].check().await, Check::Intact);
}

#[tokio::test]
async fn sinks_of_one_login_share_connections_but_no_session_state() {
    let Some(db) = Postgres::start() else { return };
    create_tables(&db);
    before_insert(
        &db,
        "IF current_setting('test.tenant', true) NOT IN ('', NEW.cluster) THEN RAISE 'leaked'; END IF;
         PERFORM set_config('test.tenant', NEW.cluster, false);",
    );
    let (sinks, snapshot) = (local_sinks(), three());
    let sink = |index| sink_of(&format!("t{index}"), "all", &db.dsn());
    let mut drivers = Vec::from_iter((0..40).map(|index| bind(&sinks, &sink(index))));
    join_all(drivers.iter_mut().map(|driver| driver.export(&snapshot))).await;
    assert_eq!(db.psql("SELECT count(*), count(DISTINCT pid) FROM inventory_items"), "120|10");
}

#[tokio::test]
async fn an_idle_connection_lets_in_no_wrong_password_and_no_untrusted_sink() {
    let Some(db) = Postgres::start() else { return };
    let trusted_sinks = ["a", "b"].map(|it| (SinkFamily::Database, it.into(), "all".into())).into();
    let addresses = AddressPolicy { trusted_sinks, ..AddressPolicy::default() };
    let local_files = LocalFiles::DataDir(None);
    let sinks = Sinks::new(SinkEnvironment { addresses, local_files, proxy: None });
    // A reader's connection stays open for minutes.
    let mut reader = sinks.reader(&sink_of("a", "all", &db.dsn()), home()).unwrap();
    reader.holder().await.unwrap();

    let guessing = sink_of("b", "all", &db.dsn().replace(db.password(), "wrong"));
    assert_fails(bind(&sinks, &guessing).try_export(&three()).await, Terminal, "password");
    let untrusted = sink_of("c", "all", &db.dsn());
    assert_fails(bind(&sinks, &untrusted).try_export(&three()).await, Terminal, "loopback");
    assert_eq!(db.psql(CONNECTIONS), "1");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_tenant_whose_writes_hang_leaves_connections_to_the_others() {
    let Some(db) = Postgres::start() else { return };
    create_tables(&db);
    db.psql("CREATE TABLE go ()");
    before_insert(
        &db,
        "WHILE NEW.cluster = 'slow' AND NOT EXISTS (SELECT FROM go) LOOP PERFORM pg_sleep(0.05); END LOOP;",
    );
    let sinks = local_sinks();
    let slow = Vec::from_iter((0..12).map(|index| {
        let mut driver = bind(&sinks, &sink_of("slow", &format!("s{index}"), &db.dsn()));
        tokio::spawn(async move { driver.export(&three()).await.written })
    }));
    let held = format!("{CONNECTIONS} AND wait_event = 'PgSleep'");
    wait_for_eq("the writes to hang", || db.psql(&held), "5");

    let quick = sink_of("quick", "all", &db.dsn());
    assert_eq!(bind(&sinks, &quick).export(&three()).await.written, 3);
    db.psql("INSERT INTO go DEFAULT VALUES");
    assert!(join_all(slow).await.into_iter().all(|written| written.unwrap() == 3));
}

#[tokio::test]
async fn a_long_wait_for_a_connection_is_not_blamed_on_the_server() {
    // It takes connections and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    let dsn = format!("host=127.0.0.1 port={port} user=me pool_max_conns=1 connect_timeout=600");
    let (sinks, sink, snapshot) = (local_sinks(), sink_of("shop", "all", &dsn), three());
    let (mut first, mut second) = (bind(&sinks, &sink), bind(&sinks, &sink));
    tokio::time::pause();
    let (_, waited) = futures::join!(first.try_export(&snapshot), second.try_export(&snapshot));
    assert_fails(waited, Transient, "waited 60 s for one of Kollect's own connections");
}

//! PgBouncer in transaction mode, reached over TCP and over its Unix socket.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use futures::future::join_all;
use kollect_engine::Check;
use kollect_engine::ErrorClass::Terminal;
use kollect_testbed::{Process, free_port, program};
use tempfile::TempDir;

use super::*;

struct Pooler {
    _process: Process,
    folder: TempDir,
    port: u16,
}

/// Knows the user `postgres` with the password `pooled`, if `auth_type` asks for one.
fn pooler_for(db: &Postgres, auth_type: &str) -> Option<Pooler> {
    let pgbouncer = program("pgbouncer")?;
    let (folder, port) = (TempDir::new().unwrap(), free_port());
    let (path, server_port, password) = (folder.path().display(), db.port(), db.password());
    let configuration = format!(
        "[databases]\npostgres = host=127.0.0.1 port={server_port} user=postgres password={password}\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir = {path}\n\
         auth_type = {auth_type}\nauth_file = users\n\
         pool_mode = transaction\ndefault_pool_size = 1\n"
    );
    fs::write(folder.path().join("pgbouncer.ini"), configuration).unwrap();
    fs::write(folder.path().join("users"), r#""postgres" "pooled""#).unwrap();
    let mut command = Command::new(pgbouncer);
    if folder.path().metadata().unwrap().uid() == 0 {
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        command.args(["--user", "nobody"]);
    }
    command.arg("pgbouncer.ini").current_dir(folder.path());
    let mut pooler = Process::spawn(command, folder.path().join("log"));
    let socket = folder.path().join(format!(".s.PGSQL.{port}"));
    pooler.wait_until("PgBouncer", || {
        socket.exists() && TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    Some(Pooler { _process: pooler, folder, port })
}

#[tokio::test]
async fn a_refused_login_is_terminal() {
    let Some(db) = Postgres::start() else { return };
    let Some(pooler) = pooler_for(&db, "md5") else { return };
    for (login, cause) in [
        ("password=wrong dbname=postgres", "authentication failed"),
        ("password=pooled dbname=other", "no such database"),
    ] {
        let dsn = format!("host=127.0.0.1 port={} user=postgres {login}", pooler.port);
        assert_fails(local_sinks().probe(&sink_at(&dsn, json!({}))).await, Terminal, cause);
    }
}

#[tokio::test]
async fn a_fleet_shares_one_server_connection_and_leaves_nothing_on_it() {
    let Some(db) = Postgres::start() else { return };
    let Some(pooler) = pooler_for(&db, "any") else { return };
    let (path, port) = (pooler.folder.path().display(), pooler.port);
    let run = async |(host, cluster): (String, &str)| {
        let spec = json!({ "history": { "enabled": true }, "views": true, "options": { "statement_timeout": "45s" } });
        let sink = sink_at(&format!("host={host} port={port} user=postgres dbname=postgres"), spec);
        let mut driver =
            Driver::new(local_sinks().open(&sink, destination(cluster, "all")).unwrap());
        for snapshot in [many("a"), three(), many("b")] {
            driver.export(&snapshot).await;
            assert_eq!(driver.check().await, Check::Intact);
        }
    };
    let tcp = || "127.0.0.1".to_owned();
    join_all([(tcp(), "east"), (tcp(), "west"), (path.to_string(), "north")].map(run)).await;
    assert_holds(&db, &destination("north", "all"), &many("b"));

    let leftovers = "SELECT current_setting('statement_timeout'), (SELECT count(*) FROM pg_prepared_statements),
                     (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')";
    let through_the_pooler = format!("\\connect postgres postgres 127.0.0.1 {port}\n{leftovers}");
    assert_eq!(db.psql(&through_the_pooler), "0|0|0");
}

//! A Postgres server, and `psql` to look into it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::command::{remove_variables, run, try_run};
use crate::pool::{Pool, Pooled};
use crate::unprivileged::Unprivileged;
use crate::{Process, certificates, free_port, program, temp_dir};

/// Deletes the databases, roles and settings that a test has made.
const RESET: &str = r"
SET default_transaction_read_only = off;
ALTER ROLE postgres RESET ALL;
SELECT format('DROP DATABASE %I WITH (FORCE)', datname) FROM pg_database WHERE NOT datistemplate \gexec
SELECT format('DROP ROLE %I', rolname) FROM pg_roles WHERE rolname !~ '^(pg_|postgres$)' \gexec
CREATE DATABASE postgres STRATEGY file_copy;
";

static POOL: Pool<Server> = Pool::new();

/// Postgres on 127.0.0.1. The superuser `postgres` logs in with a password (SCRAM).
///
/// The whole server is the caller's until it is dropped. Then it is emptied for another test, unless
/// it has TLS or was ever stopped: only such a server's files and system settings may be changed.
#[derive(Debug)]
pub struct Postgres(Pooled<Server>);

#[derive(Debug)]
struct Server {
    process: Option<Process>,
    folder: TempDir,
    runner: Unprivileged,
    bin: PathBuf,
    psql: PathBuf,
    port: u16,
    password: String,
    ca_file: Option<PathBuf>,
}

impl Postgres {
    /// An empty server without TLS that is ready.
    pub fn start() -> Option<Self> {
        let idle = POOL.take(|_| true).inspect(|it| _ = it.psql("template1", RESET).unwrap());
        Some(Self(POOL.lend(idle.or_else(|| Server::create(false))?)))
    }

    /// Starts a server that also offers TLS, with a certificate for `localhost` and `127.0.0.1`.
    pub fn start_with_tls() -> Option<Self> {
        let mut server = POOL.lend(Server::create(true)?);
        server.forbid_reuse();
        Some(Self(server))
    }

    /// The superuser's connection URL, with the password and without a query.
    pub fn dsn(&self) -> String {
        format!("postgres://postgres:{}@127.0.0.1:{}/postgres", self.password(), self.port())
    }

    /// The TCP port, which stays the same across restarts.
    pub fn port(&self) -> u16 {
        self.0.port
    }

    /// The superuser's password, for tests that check that it never shows.
    pub fn password(&self) -> &str {
        &self.0.password
    }

    /// The certificate authority of a server from [`Self::start_with_tls`], in PEM.
    pub fn ca_file(&self) -> &Path {
        self.0.ca_file.as_deref().expect("the server was started without TLS")
    }

    /// Runs SQL and gives one line per row, with `|` between columns. Panics on an error.
    #[track_caller]
    pub fn psql(&self, sql: &str) -> String {
        match self.try_psql(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql} failed: {error}"),
        }
    }

    /// Runs SQL and gives its rows or its error text.
    pub fn try_psql(&self, sql: &str) -> Result<String, String> {
        self.0.psql("postgres", sql)
    }

    /// Stops at once, cutting every connection. Committed data stays.
    pub fn stop(&mut self) {
        self.0.forbid_reuse();
        if let Some(mut process) = self.0.process.take() {
            process.stop_with(Signal::QUIT);
        }
    }

    /// Stops the server if it runs, then starts it on the same port and data.
    pub fn restart(&mut self) {
        self.stop();
        self.0.start();
    }

    /// Restarts the server, and copies its files meanwhile for [`Self::restore`].
    pub fn back_up(&mut self) {
        self.stop();
        run(Command::new("cp").args(["-a", "data", "backup"]).current_dir(self.0.folder.path()));
        self.0.start();
    }

    /// Restarts the server on the files of the last backup. All that was written since is lost.
    pub fn restore(&mut self) {
        self.stop();
        let [data, backup] = ["data", "backup"].map(|name| self.0.folder.path().join(name));
        fs::remove_dir_all(&data).unwrap();
        fs::rename(backup, data).unwrap();
        self.0.start();
    }
}

impl Server {
    fn create(with_tls: bool) -> Option<Self> {
        let initdb = program("initdb")?.canonicalize().unwrap();
        let mut server = Self {
            process: None,
            runner: Unprivileged::choose(),
            bin: initdb.parent().unwrap().to_owned(),
            psql: program("psql")?,
            folder: temp_dir("postgres"),
            port: free_port(),
            password: format!("pw{:016x}", fastrand::u64(..)),
            ca_file: None,
        };
        let folder = server.folder.path();
        if with_tls {
            certificates::issue(&program("openssl")?, folder);
            server.runner.hand_over(&folder.join("server.key"));
            server.ca_file = Some(folder.join("ca.crt"));
        }
        fs::write(folder.join("password"), &server.password).unwrap();
        server.runner.hand_over(&folder.join("password"));
        run(server
            .command("initdb")
            .args(["--pgdata=data", "--username=postgres", "--pwfile=password"])
            .args(["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"])
            // The default of 4,096 makes every login slow on purpose.
            .arg("--set=scram_iterations=2"));
        server.start();
        Some(server)
    }

    fn start(&mut self) {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-p", &self.port.to_string()]).args([
            "--unix_socket_directories=",
            "--dynamic_shared_memory_type=mmap",
            "--fsync=off",
        ]);
        if self.ca_file.is_some() {
            command.args([
                "--ssl=on",
                "--ssl_cert_file=../server.crt",
                "--ssl_key_file=../server.key",
            ]);
        }
        let log = self.folder.path().join("postgres.log");
        let mut process = Process::spawn_ended_by("QUIT", &mut command, log);
        process.wait_until("Postgres to be ready", || self.psql("postgres", "SELECT 1").is_ok());
        self.process = Some(process);
    }

    fn psql(&self, database: &str, sql: &str) -> Result<String, String> {
        let mut command = Command::new(&self.psql);
        remove_variables(&mut command, "PG");
        command
            .env("PGPASSWORD", &self.password)
            .env("PGCLIENTENCODING", "UTF8")
            .env("PGGSSENCMODE", "disable")
            .args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"])
            .args(["--set=ON_ERROR_STOP=1", "--host=127.0.0.1", "--username=postgres"])
            .args([&format!("--port={}", self.port), database]);
        try_run(&mut command, sql).map(|rows| rows.trim().to_owned())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.runner.command(&self.bin.join(program));
        remove_variables(&mut command, "PG");
        command.current_dir(self.folder.path()).env("TZ", "UTC").env("LC_ALL", "C");
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // SIGKILL would leave its shared memory behind. Dropping the process prints the log.
        if let Some(process) = &mut self.process {
            process.stop_with(Signal::QUIT);
        }
    }
}

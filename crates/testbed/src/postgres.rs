//! A Postgres server of one test's own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::command::{remove_variables, run, try_run};
use crate::unprivileged::Unprivileged;
use crate::{Process, certificates, free_port, program};

/// Postgres on 127.0.0.1. The superuser `postgres` logs in with a password (SCRAM).
#[derive(Debug)]
pub struct Postgres {
    server: Option<Process>,
    folder: TempDir,
    runner: Unprivileged,
    bin: PathBuf,
    psql: PathBuf,
    port: u16,
    password: String,
    ca_file: Option<PathBuf>,
}

impl Postgres {
    /// Starts an empty server without TLS and waits until it is ready.
    pub fn start() -> Option<Self> {
        let mut postgres = Self::initialise()?;
        postgres.restart();
        Some(postgres)
    }

    /// Starts a server that also offers TLS, with a certificate for `localhost` and `127.0.0.1`.
    pub fn start_with_tls() -> Option<Self> {
        let openssl = program("openssl")?;
        let mut postgres = Self::initialise()?;
        let folder = postgres.folder.path();
        certificates::issue(&openssl, folder);
        postgres.runner.hand_over(&folder.join("server.key"));
        postgres.ca_file = Some(folder.join("ca.crt"));
        postgres.restart();
        Some(postgres)
    }

    /// The superuser's connection URL, with the password and without a query.
    pub fn dsn(&self) -> String {
        format!("postgres://postgres:{}@127.0.0.1:{}/postgres", self.password, self.port)
    }

    /// The TCP port, which stays the same across restarts.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The superuser's password, for tests that check that it never shows.
    pub fn password(&self) -> &str {
        &self.password
    }

    /// The certificate authority of a server from [`Self::start_with_tls`], in PEM.
    pub fn ca_file(&self) -> &Path {
        self.ca_file.as_deref().expect("the server was started without TLS")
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
        let mut command = Command::new(&self.psql);
        remove_variables(&mut command, "PG");
        command
            .env("PGPASSWORD", &self.password)
            .env("PGCLIENTENCODING", "UTF8")
            .args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"])
            .args(["--set=ON_ERROR_STOP=1", "--host=127.0.0.1", "--username=postgres"])
            .arg(format!("--port={}", self.port));
        try_run(&mut command, sql).map(|rows| rows.trim().to_owned())
    }

    /// Stops at once, cutting every connection. Committed data stays.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.stop_with(Signal::QUIT);
        }
    }

    /// Stops the server if it runs, then starts it on the same port and data.
    pub fn restart(&mut self) {
        self.stop();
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
        let mut server = Process::spawn(command, self.folder.path().join("postgres.log"));
        server.wait_until("Postgres to be ready", || self.try_psql("SELECT 1").is_ok());
        self.server = Some(server);
    }

    fn initialise() -> Option<Self> {
        let initdb = program("initdb")?.canonicalize().unwrap();
        let psql = program("psql")?;
        let folder = TempDir::with_prefix("kollect-postgres-").unwrap();
        let postgres = Self {
            server: None,
            runner: Unprivileged::choose(),
            bin: initdb.parent().unwrap().to_owned(),
            folder,
            psql,
            port: free_port(),
            password: format!("pw{:016x}", fastrand::u64(..)),
            ca_file: None,
        };
        let password_file = postgres.folder.path().join("password");
        fs::write(&password_file, &postgres.password).unwrap();
        postgres.runner.hand_over(&password_file);
        run(postgres
            .command("initdb")
            .args(["--pgdata=data", "--username=postgres", "--pwfile=password"])
            .args(["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]));
        Some(postgres)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.runner.command(&self.bin.join(program));
        remove_variables(&mut command, "PG");
        command.current_dir(self.folder.path()).env("TZ", "UTC").env("LC_ALL", "C");
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // SIGKILL would leave its shared memory behind. Dropping the process prints the log.
        if let Some(server) = &mut self.server {
            server.stop_with(Signal::QUIT);
        }
    }
}

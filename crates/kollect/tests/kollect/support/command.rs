//! Runs the binary in a folder of its own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use kollect_testbed::{Process, temp_dir};
use serde_json::Value;
use tempfile::TempDir;

/// A working directory that is also the home, so that nothing of the user's is read or written.
pub struct Folder {
    root: TempDir,
    logs: AtomicUsize,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self { root: temp_dir("home"), logs: AtomicUsize::new(0) }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// Replaces the file in one step, so that a reader never sees half of it.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let (path, draft) = (self.path(relative), self.path(".draft"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kollect"));
        command.args(arguments.split_whitespace()).current_dir(self.root.path()).env_clear();
        command
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.root.path());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments), "")
    }

    pub fn spawn(&self, arguments: &str) -> Process {
        let log = self.path(&format!(".kollect-{}.log", self.logs.fetch_add(1, Ordering::Relaxed)));
        Process::spawn(self.command(arguments), log)
    }

    /// Queries a SQLite file with the `sqlite3` program; empty while the query fails.
    pub fn sqlite(&self, program: &Path, database: &str, sql: &str) -> String {
        let mut query = Command::new(program);
        query.args(["-readonly", "-cmd", ".timeout 5000"]).arg(self.path(database)).arg(sql);
        Run::of(&mut query, "").stdout.trim().to_owned()
    }

    /// The hex digest, by the `sha256sum` program.
    pub fn sha256(&self, text: &str) -> String {
        Run::of(&mut Command::new("sha256sum"), text).stdout[..64].to_owned()
    }

    pub fn git(&self, repository: &str, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.arg("-C").arg(self.path(repository)).args(arguments.split_whitespace());
        Run::of(&mut git, "").succeeded().stdout.trim().to_owned()
    }
}

impl Run {
    pub fn of(command: &mut Command, stdin: &str) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A command that refuses its arguments ends without reading.
        let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, 0, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn failed(self, code: i32, saying: &[&str]) -> Self {
        assert_eq!(self.code, code, "{}", self.stderr);
        for words in saying {
            assert!(self.stderr.contains(words), "{words:?} is not in: {}", self.stderr);
        }
        self
    }

    /// The items of all NDJSON records on standard output.
    pub fn items(&self) -> Vec<Value> {
        let records = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.flat_map(|record| record["envelope"]["items"].as_array().unwrap().clone()).collect()
    }

    /// Those items as `namespace/name`.
    pub fn names(&self) -> Vec<String> {
        let name = |item: &Value| {
            format!("{}/{}", item["namespace"].as_str().unwrap(), item["name"].as_str().unwrap())
        };
        self.items().iter().map(name).collect()
    }
}

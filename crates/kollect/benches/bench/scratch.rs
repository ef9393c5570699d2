//! A temporary folder that is the home and working directory of every measured command.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::api::Api;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self(TempDir::with_prefix("kollect-bench-")?))
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
        Ok(fs::write(self.path(name), content)?)
    }

    /// A file of one JSON value, or of several in a row.
    pub fn read_json(&self, name: &str) -> anyhow::Result<Vec<Value>> {
        let bytes = fs::read(self.path(name))?;
        Ok(serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<Result<_, _>>()?)
    }

    /// The rows in a file that holds the output of `kollect collect --output -`.
    pub fn read_rows(&self, name: &str) -> anyhow::Result<Vec<Value>> {
        let mut rows = Vec::new();
        for mut record in self.read_json(name)? {
            rows.append(record["envelope"]["items"].as_array_mut().context("no items")?);
        }
        Ok(rows)
    }

    /// The binary that Cargo built, or the one that `KOLLECT` names.
    pub fn kollect_alone(&self) -> Command {
        self.command(env::var_os("KOLLECT").unwrap_or(env!("CARGO_BIN_EXE_kollect").into()))
    }

    /// That binary, pointed at a cluster.
    pub fn kollect(&self, api: &Api) -> Command {
        let mut command = self.kollect_alone();
        command.env("KUBECONFIG", api.plane.kubeconfig());
        command
    }

    /// A program from `scripts/install-test-servers` or from `PATH`.
    pub fn tool(&self, name: &str) -> anyhow::Result<Command> {
        let program =
            kollect_testbed::program(name).with_context(|| format!("{name} is missing"))?;
        Ok(self.command(program))
    }

    /// Downloads a list as fast as the server can give it: in one piece, and not indented.
    pub fn curl(&self, api: &Api, path: &str) -> anyhow::Result<Command> {
        self.write("headers", format!("Authorization: Bearer {}", api.plane.admin_token()))?;
        let mut curl = self.tool("curl")?;
        curl.args(["--silent", "--show-error", "--fail", "--header", "@headers", "--cacert"]);
        curl.arg(api.plane.ca_file()).arg(format!("{}{path}?pretty=false", api.plane.url()));
        Ok(curl)
    }

    /// A command that sees none of the user's settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_clear();
        command.env("HOME", self.0.path()).env("TMPDIR", self.0.path());
        command.env("PATH", env::var_os("PATH").unwrap_or_default());
        command
    }
}

/// Runs a command to its end, and gives its standard output.
pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let ended = command.output()?;
    let (program, error) =
        (command.get_program().display(), String::from_utf8_lossy(&ended.stderr));
    ensure!(ended.status.success(), "{program} failed: {error}");
    Ok(String::from_utf8(ended.stdout)?)
}

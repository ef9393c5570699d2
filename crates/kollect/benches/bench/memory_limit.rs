//! Runs a command under the kernel's limit on memory, as a container is.

use std::fs;
use std::path::PathBuf;
use std::process::{self, Command};

use anyhow::Context;

use crate::scratch::Scratch;

/// A cgroup below this process's own with cgroup v1, and otherwise a scope of the user's systemd.
pub struct MemoryLimit {
    bytes: usize,
    cgroup: Option<PathBuf>,
}

impl MemoryLimit {
    pub fn new(bytes: usize) -> anyhow::Result<Self> {
        let own = fs::read_to_string("/proc/self/cgroup")?;
        let own = own.lines().find_map(|line| Some(line.split_once(":memory:")?.1));
        let cgroup = own.map(|own| format!("/sys/fs/cgroup/memory{own}/kollect-{}", process::id()));
        if let Some(cgroup) = &cgroup {
            fs::create_dir(cgroup).with_context(|| format!("cannot create {cgroup}"))?;
            fs::write(format!("{cgroup}/memory.limit_in_bytes"), bytes.to_string())?;
            fs::write(format!("{cgroup}/memory.swappiness"), "0")?;
        }
        Ok(Self { bytes, cgroup: cgroup.map(PathBuf::from) })
    }

    /// A command whose arguments are the program to run, and its own.
    pub fn command(&self, scratch: &Scratch) -> Command {
        let Some(cgroup) = &self.cgroup else {
            let mut command = scratch.command("systemd-run");
            command.envs(std::env::vars().filter(|(name, _)| name == "XDG_RUNTIME_DIR"));
            command.args(["--user", "--scope", "--property=MemorySwapMax=0"]);
            command.arg(format!("--property=MemoryMax={}", self.bytes));
            return command;
        };
        let mut command = scratch.command("sh");
        command.args(["-c", r#"echo $$ >"$0/cgroup.procs" && exec "$@""#]).arg(cgroup);
        command
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        let _ = self.cgroup.as_ref().map(fs::remove_dir);
    }
}

//! A running operator, watched from outside through Linux's `/proc`.

use std::fs;
use std::process::Command;

use anyhow::{Context, anyhow};
use kollect_testbed::Process;
use serde_json::json;

use crate::api::Api;
use crate::figures::Amount;
use crate::scratch::{Scratch, output};

pub struct Operator {
    process: Process,
    _scratch: Scratch,
}

impl Operator {
    pub fn install_crds(api: &Api) -> anyhow::Result<()> {
        let crds = output(Scratch::new()?.kollect(api).arg("crds"))?;
        let applied = api
            .plane
            .try_kubectl(&["apply", "--server-side", "--force-conflicts", "-f", "-"], &crds);
        applied.map_err(|error| anyhow!(error))?;
        api.plane.wait_for_crds();
        Ok(())
    }

    pub fn start(api: &Api) -> anyhow::Result<Self> {
        Self::start_with(api, &[])
    }

    pub fn start_with(api: &Api, flags: &[&str]) -> anyhow::Result<Self> {
        let scratch = Scratch::new()?;
        let mut command = scratch.kollect(api);
        command.args(["operator", "--allow-loopback-sinks"]).args(flags);
        Ok(Self::spawn(command, scratch))
    }

    /// Runs any long-lived program, from the folder that its command was made in.
    pub fn spawn(command: Command, scratch: Scratch) -> Self {
        Self { process: Process::spawn(command, scratch.path("log")), _scratch: scratch }
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// Stops it as a rollout does.
    pub fn stop(mut self) {
        self.process.terminate();
    }

    /// The CPU time of its threads so far. The scheduler's count is finer than that in `stat`.
    pub fn cpu_seconds(&self) -> anyhow::Result<f64> {
        let mut nanoseconds = 0.0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.process.pid()))? {
            let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
            nanoseconds += statistics.split(' ').next().unwrap_or_default().parse::<f64>()?;
        }
        Ok(nanoseconds / 1e9)
    }

    /// Its largest resident set so far.
    pub fn peak(&self) -> anyhow::Result<Amount> {
        memory(&self.process, "VmHWM:").map(Amount::Bytes)
    }

    pub fn resident_bytes(&self) -> anyhow::Result<f64> {
        memory(&self.process, "VmRSS:")
    }
}

/// One of the sizes in a process's `status`, in bytes.
pub fn memory(process: &Process, label: &str) -> anyhow::Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.pid()))?;
    let size = status.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
    Ok(size.with_context(|| format!("no {label} in /proc"))?.trim().parse::<f64>()? * 1024.0)
}

/// Waits on a watch, which unlike polling takes no CPU time from what is measured.
pub fn wait_for(api: &Api, condition: &str, resource: &str) {
    api.plane.kubectl(&["wait", "--timeout=5m", &format!("--for=condition={condition}"), resource]);
}

/// Deletes all resources of these kinds, with no operator there to take their finalizers off.
pub fn remove_all(api: &Api, kinds: &str) -> anyhow::Result<()> {
    let list = api.plane.get_json(&[kinds, "--all-namespaces"]);
    for mut object in list["items"].as_array().cloned().unwrap_or_default() {
        object["metadata"]["finalizers"] = json!([]);
        api.update(&object)?;
    }
    api.plane.kubectl(&["delete", kinds, "--all", "--all-namespaces", "--wait=false"]);
    Ok(())
}

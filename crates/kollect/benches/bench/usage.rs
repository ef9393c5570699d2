//! What a command costs: wall time, CPU time and peak memory, as the kernel counts them.
//!
//! A child's peak memory starts at its parent's, and the harness grows large. So each command is
//! the child of a launcher: a fresh, small copy of this program that does nothing else.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use wait4::Wait4;

use crate::figures::{Amount, median};

/// The first argument of a launcher.
pub const LAUNCH: &str = "--launch";

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Usage {
    wall: f64,
    cpu: f64,
    peak: f64,
}

impl Usage {
    /// The median of each quantity.
    pub fn median(runs: &[Self]) -> Self {
        let of = |quantity: fn(&Self) -> f64| median(runs.iter().map(quantity));
        Self { wall: of(|run| run.wall), cpu: of(|run| run.cpu), peak: of(|run| run.peak) }
    }

    pub fn wall(self) -> Amount {
        Amount::Seconds(self.wall)
    }

    /// User and system time.
    pub fn cpu(self) -> Amount {
        Amount::Seconds(self.cpu)
    }

    pub fn peak_above(self, baseline: Self) -> Amount {
        Amount::Bytes((self.peak - baseline.peak).max(0.0))
    }

    /// The largest resident set.
    pub fn peak(self) -> Amount {
        Amount::Bytes(self.peak)
    }

    /// The stages of a pipeline run at the same time, so their peaks are added.
    fn beside(self, other: Self) -> Self {
        Self {
            wall: self.wall.max(other.wall),
            cpu: self.cpu + other.cpu,
            peak: self.peak + other.peak,
        }
    }
}

/// Runs a pipeline whose last stage writes to `output`. A stage gets only the variables set on it.
pub fn measure(stages: &[&Command], output: &Path) -> anyhow::Result<Usage> {
    measure_exiting(stages, output, 0)
}

/// The same for stages that must exit with `code`.
pub fn measure_exiting(stages: &[&Command], output: &Path, code: i32) -> anyhow::Result<Usage> {
    let mut running = Vec::new();
    let mut input = Stdio::null();
    for (index, stage) in stages.iter().enumerate() {
        let report = NamedTempFile::new()?.into_temp_path();
        let mut launcher = Command::new(std::env::current_exe()?);
        launcher.arg(LAUNCH).arg(&report).arg(stage.get_program()).args(stage.get_args());
        launcher
            .env_clear()
            .envs(stage.get_envs().filter_map(|(name, value)| Some((name, value?))));
        launcher.current_dir(stage.get_current_dir().unwrap_or(Path::new(".")));
        let is_last = index + 1 == stages.len();
        launcher.stdout(if is_last { File::create(output)?.into() } else { Stdio::piped() });
        let mut child = launcher.stdin(input).spawn()?;
        input = child.stdout.take().map_or_else(Stdio::null, Stdio::from);
        running.push((stage, child, report));
    }
    let mut total = Usage::default();
    for (stage, mut child, report) in running {
        ensure!(child.wait()?.code() == Some(code), "{} failed", stage.get_program().display());
        total = total.beside(serde_json::from_slice(&fs::read(report)?)?);
    }
    Ok(total)
}

/// The launcher: runs one program, and writes its usage to the file `report`.
pub fn launch(report: &str, program: &str, arguments: &[String]) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    let child = Command::new(program).args(arguments).spawn();
    let ended = child.with_context(|| format!("cannot start {program}"))?.wait4()?;
    let usage = Usage {
        wall: started.elapsed().as_secs_f64(),
        cpu: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
        peak: ended.rusage.maxrss as f64,
    };
    fs::write(report, serde_json::to_vec(&usage)?)?;
    Ok(ExitCode::from(ended.status.code().and_then(|it| it.try_into().ok()).unwrap_or(u8::MAX)))
}

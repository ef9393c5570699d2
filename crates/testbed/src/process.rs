//! A background process that does not outlive its test.

use std::borrow::BorrowMut;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::cleanup::run_at_exit;
use crate::wait::{wait_at_most, wait_until};

/// A process that is stopped for as long as this is held.
#[derive(Debug)]
pub struct Frozen(Pid);

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::CONT);
    }
}

/// Many servers may start at once, and each takes seconds of CPU.
const START_DEADLINE: Duration = Duration::from_secs(300);
const LOG_TAIL_LINES: usize = 40;

/// A child whose output goes to a log file. Dropping it kills it, and during a panic also prints
/// the end of its log.
#[derive(Debug)]
pub struct Process {
    child: Child,
    /// Kills the child when this process ends without dropping it, as with a value in a `static`.
    watchdog: Child,
    log_path: PathBuf,
}

impl Process {
    /// Starts `command` with standard output and error appended to `log_path`.
    pub fn spawn(mut command: impl BorrowMut<Command>, log_path: impl AsRef<Path>) -> Self {
        Self::spawn_ended_by("KILL", command.borrow_mut(), log_path.as_ref().to_owned())
    }

    /// Like [`spawn`](Self::spawn), with the signal that the child gets if this process ends first.
    pub(crate) fn spawn_ended_by(signal: &str, command: &mut Command, log_path: PathBuf) -> Self {
        let log = File::options().create(true).append(true).open(&log_path).unwrap();
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{}: {error}", command.get_program().display()));
        let watchdog = run_at_exit(&format!(r#"kill -{signal} "$0""#), child.id().to_string());
        Self { child, watchdog, log_path }
    }

    /// Everything in the log file so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log_path).unwrap_or_default()).into_owned()
    }

    /// The process ID.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Whether it has not exited yet.
    pub fn is_running(&mut self) -> bool {
        let running = self.child.try_wait().unwrap().is_none();
        if !running {
            self.dismiss_watchdog();
        }
        running
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        self.dismiss_watchdog();
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Sends SIGTERM and waits for the end.
    pub fn terminate(&mut self) -> ExitStatus {
        self.stop_with(Signal::TERM)
    }

    /// Sends SIGSTOP, and SIGCONT when the value is dropped.
    pub fn freeze(&self) -> Frozen {
        let pid = Pid::from_child(&self.child);
        kill_process(pid, Signal::STOP).unwrap();
        Frozen(pid)
    }

    /// Waits until it exits by itself.
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the process to exit", || !self.is_running());
        self.child.wait().unwrap()
    }

    /// Waits for a sign that the process has started, and fails at once if it exits first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_at_most(START_DEADLINE, what, || {
            let running = self.is_running();
            let holds = condition();
            assert!(holds || running, "the process exited while waiting for {what}");
            holds
        });
    }

    pub(crate) fn stop_with(&mut self, signal: Signal) -> ExitStatus {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
        self.wait()
    }

    /// Once the child is gone its ID may pass to a stranger, whom the watchdog must not kill.
    fn dismiss_watchdog(&mut self) {
        let _ = self.watchdog.kill();
        // `wait` closes the watchdog's input, but the signal is already on its way.
        let _ = self.watchdog.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n");
            eprintln!("--- end of {} ---\n{tail}", self.log_path.display());
        }
    }
}

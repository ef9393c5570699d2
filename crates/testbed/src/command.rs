//! Runs a client program to its end.

use std::env;
use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

/// Standard output on success, standard error on failure.
pub(crate) fn try_run(command: &mut Command, stdin: &str) -> Result<String, String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        command.spawn().map_err(|error| format!("{}: {error}", command.get_program().display()))?;
    let mut input = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        // On a thread, because a child may fill its output pipe before it has read all input.
        scope.spawn(move || input.write_all(stdin.as_bytes()));
        child.wait_with_output().unwrap()
    });
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

#[track_caller]
pub(crate) fn run(command: &mut Command) -> String {
    match try_run(command, "") {
        Ok(output) => output,
        Err(error) => panic!("{command:?} failed: {error}"),
    }
}

/// Keeps the user's settings for a tool, such as `PGHOST` or `GIT_DIR`, away from `command`.
pub(crate) fn remove_variables(command: &mut Command, prefix: &str) {
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with(prefix) {
            command.env_remove(name);
        }
    }
}

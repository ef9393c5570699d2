//! Reads the exports in one commit of a repository on this machine.

use std::io::BufReader;
use std::path::Path;
use std::process::{Command, Stdio};

use jiff::Timestamp;
use kollect_engine::{SinkError, format_time};

use super::found::{Exported, RowVisitor};
use super::scan::scan;
use crate::files::Result;
use crate::files::git::{Objects, read_object};

/// Reads the exports at or below the path `inside` of a commit. With `at`, that is the one which
/// `revision` had then.
pub fn read_revision(
    repository: &Path,
    revision: &str,
    at: Option<Timestamp>,
    inside: &str,
    visit: RowVisitor<'_>,
) -> Result<Exported> {
    let failed = |cause: &dyn std::fmt::Display| {
        SinkError::terminal(format!("cannot read {revision} of {}: {cause}", repository.display()))
    };
    let mut newest = git(repository, &["rev-list", "--max-count=1", "--first-parent"]);
    newest.args(at.map(|at| format!("--min-age={}", at.as_second())));
    newest.args(["--end-of-options", &format!("{revision}^{{commit}}"), "--"]);
    let newest = newest.output().map_err(|error| failed(&error))?;
    if !newest.status.success() {
        return Err(failed(&String::from_utf8_lossy(&newest.stderr).trim()));
    }
    let commit = String::from_utf8_lossy(&newest.stdout).trim().to_owned();
    if let Some(at) = at.filter(|_| commit.is_empty()) {
        return Err(failed(&format_args!("it has no commit as old as {}", format_time(at))));
    }

    let mut reader = git(repository, &["cat-file", "--batch"]);
    reader.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = reader.spawn().map_err(|error| failed(&error))?;
    let pipes = child.stdin.take().zip(child.stdout.take().map(BufReader::new));
    let exported =
        pipes.ok_or_else(|| failed(&"git has no pipes")).and_then(|(mut input, mut output)| {
            let mut objects = Objects::new(Some(commit), |name, reader| {
                read_object(&mut input, &mut output, name, reader).map_err(|error| failed(&error))
            });
            scan(&mut objects, Path::new(""), inside.trim_matches('/'), visit)
        });
    // Both pipes are closed by now, so it ends.
    let _ = child.wait();
    exported
}

fn git(repository: &Path, arguments: &[&str]) -> Command {
    tracing::debug!(verb = arguments.first(), "running git");
    let mut command = Command::new("git");
    command.arg("-C").arg(repository).args(arguments);
    command
}

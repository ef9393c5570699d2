//! One commit of a repository on this machine as a store.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use jiff::Timestamp;
use kollect_engine::{SinkError, format_time};

use super::Exported;
use crate::files::document::{Entry, Folder, Store, read_exports, split_path};
use crate::files::git::read_object;

/// Reads the exports at or below the path `inside` of a commit. With `at`, that is the one which
/// `revision` had then.
pub fn read_revision(
    repository: &Path,
    revision: &str,
    at: Option<Timestamp>,
    inside: &str,
) -> Result<Exported, SinkError> {
    let failed = |cause: &dyn std::fmt::Display| {
        SinkError::terminal(format!("cannot read {revision} of {}: {cause}", repository.display()))
    };
    let run = |arguments: &[&str]| {
        let output = git(repository).args(arguments).output().map_err(|error| failed(&error))?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(failed(&String::from_utf8_lossy(&output.stderr).trim())),
        }
    };
    let before = at.map(|at| format!("--min-age={}", at.as_second()));
    let mut arguments = vec!["rev-list", "--max-count=1", "--first-parent"];
    arguments.extend(before.as_deref());
    let tip = format!("{revision}^{{commit}}");
    let commit = run(&[&arguments[..], &["--end-of-options", &tip, "--"]].concat())?;
    if let Some(at) = at.filter(|_| commit.is_empty()) {
        return Err(failed(&format_args!("it has no commit as old as {}", format_time(at))));
    }
    let listing = run(&["ls-tree", "-r", "-t", "-z", "--full-tree", commit.trim()])?;

    let mut command = git(repository);
    command.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().map_err(|error| failed(&error))?;
    let output = child.stdout.take().map(BufReader::new);
    let mut store = Commit { folders: HashMap::new(), ids: HashMap::new(), child, output };
    store.index(&listing);
    read_exports(&mut store, inside.trim_matches('/'))
}

fn git(repository: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(repository);
    command
}

struct Commit {
    folders: HashMap<String, Folder>,
    ids: HashMap<String, String>,
    child: Child,
    output: Option<BufReader<ChildStdout>>,
}

impl Commit {
    /// Each entry is `<mode> <type> <ID>\t<path>`.
    fn index(&mut self, listing: &str) {
        let mut folders: HashMap<&str, BTreeMap<String, Entry>> = HashMap::new();
        for (facts, path) in listing.split('\0').filter_map(|entry| entry.split_once('\t')) {
            let entry = match Vec::from_iter(facts.split(' '))[..] {
                [_, "tree", _] => Entry::Folder,
                [mode, "blob", id] if mode.starts_with("100") => {
                    self.ids.insert(path.to_owned(), id.to_owned());
                    Entry::File
                }
                _ => Entry::Other,
            };
            let (folder, name) = split_path(path);
            folders.entry(folder).or_default().insert(name.to_owned(), entry);
        }
        self.folders = folders.into_iter().map(|(path, it)| (path.into(), it.into())).collect();
    }
}

impl Store for Commit {
    fn folder(&mut self, path: &str) -> Result<Folder, SinkError> {
        Ok(self.folders.get(path).cloned().unwrap_or_default())
    }

    fn read(
        &mut self,
        path: &str,
        reader: &mut dyn FnMut(&mut dyn BufRead),
    ) -> Result<(), SinkError> {
        let Some(id) = self.ids.get(path) else { return Ok(()) };
        let read = match (&mut self.child.stdin, &mut self.output) {
            (Some(input), Some(output)) => read_object(input, output, id, reader),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        };
        read.map_err(|error| SinkError::terminal(format!("git cannot show {path}: {error}")))
    }
}

impl Drop for Commit {
    /// With both pipes closed, `git` ends.
    fn drop(&mut self) {
        self.output = None;
        let _ = self.child.wait();
    }
}

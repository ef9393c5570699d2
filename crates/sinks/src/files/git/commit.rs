//! Makes a commit in the cache with one `git fast-import`, at the cost of the files that change.

use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;
use std::process::ChildStdin;

use jiff::Timestamp;
use kollect_engine::SinkError;
use tempfile::SpooledTempFile;

use super::failure::cache_failed;
use super::repository::{Repository, Tip, WORK_REF, succeeded};

/// A file's length must be sent first. A larger file waits for that on disk.
const LARGEST_FILE_IN_MEMORY: usize = 1 << 20;

/// The changes of a commit that is being made.
pub(super) struct Edits<'a> {
    out: BufWriter<&'a mut ChildStdin>,
    cache: &'a Path,
}

impl Edits<'_> {
    pub(super) fn remove(&mut self, path: &str) -> Result<(), SinkError> {
        writeln!(self.out, "D {}", quoted(path)).map_err(cache_failed)
    }

    pub(super) fn write(
        &mut self,
        path: &str,
        fill: impl FnOnce(&mut BufWriter<&mut SpooledTempFile>) -> Result<(), SinkError>,
    ) -> Result<(), SinkError> {
        let mut spool = tempfile::spooled_tempfile_in(LARGEST_FILE_IN_MEMORY, self.cache);
        let mut content = BufWriter::new(&mut spool);
        fill(&mut content)?;
        content.into_inner().map_err(cache_failed)?;
        let mut send = || {
            let length = spool.stream_position()?;
            spool.rewind()?;
            writeln!(self.out, "M 100644 inline {}\ndata {length}", quoted(path))?;
            io::copy(&mut spool, &mut self.out)
        };
        send().map(drop).map_err(cache_failed)
    }
}

/// Gives the new commit, or `None` if the edits leave the parent's tree as it is.
pub(super) fn commit(
    repository: &Repository<'_>,
    parent: &Tip,
    message: (&str, Timestamp),
    edit: impl FnOnce(&mut Edits<'_>) -> Result<(), SinkError>,
) -> Result<Option<String>, SinkError> {
    commit_merging(repository, parent, None, message, edit)
}

/// As [`commit`]. A second parent adds only its history, and makes a commit even with no edit.
pub(super) fn commit_merging(
    repository: &Repository<'_>,
    parent: &Tip,
    second_parent: Option<&str>,
    (message, now): (&str, Timestamp),
    edit: impl FnOnce(&mut Edits<'_>) -> Result<(), SinkError>,
) -> Result<Option<String>, SinkError> {
    let mut git = repository.spawn(&["fast-import", "--quiet", "--force", "--done"])?;
    let who = format!("{} {} +0000", repository.settings.author, now.as_second().max(0));
    let mut head = format!("commit {WORK_REF}\nmark :1\nauthor {who}\ncommitter {who}\n");
    head += &format!("data {}\n{message}\n", message.len());
    let mut tail = "\nget-mark :1\n".to_owned();
    if let Some(parent) = parent {
        head += &format!("from {parent}\n");
        tail += &format!("ls :1 \"\"\nls {parent} \"\"\n");
    }
    head.extend(second_parent.map(|second| format!("merge {second}\n")));

    let mut edits =
        Edits { out: BufWriter::with_capacity(64 << 10, &mut git.stdin), cache: repository.cache };
    let sent = edits.out.write_all(head.as_bytes()).map_err(cache_failed).and_then(|()| {
        edit(&mut edits)?;
        writeln!(edits.out, "{tail}done").and_then(|()| edits.out.flush()).map_err(cache_failed)
    });
    drop(edits);
    let outcome = git.finish();
    // Without `done` it fails too, and only says that its input ended.
    let answers = match sent {
        Err(error) if outcome.stderr.contains("stream ends early") || outcome.succeeded => {
            Err(error)
        }
        _ => succeeded(outcome),
    }?;
    match answers.lines().collect::<Vec<_>>()[..] {
        [_, tree, parent_tree] if tree == parent_tree && second_parent.is_none() => Ok(None),
        [commit, ..] => Ok(Some(commit.to_owned())),
        [] => Err(cache_failed("no commit was made")),
    }
}

/// Paths hold no control character.
fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\""))
}

//! Exports on this machine, read without knowing the sinks that wrote them.

mod found;
mod loose;
mod revision;
mod scan;

use std::path::Path;
use std::{fs, io};

pub use self::found::{Exported, RowVisitor};
pub use self::revision::read_revision;
pub(super) use self::scan::{FAILED_ENDING, scan};
use super::disk::{Disk, cannot_read};
use super::protocol::RECORDS;
use crate::files::Result;

/// Reads an export, or every export below a folder.
pub fn read_path(path: &Path, visit: RowVisitor<'_>) -> Result<Exported> {
    let full = fs::canonicalize(path).map_err(|error| cannot_read(path, &error))?;
    if !full.is_dir() && !full.is_file() {
        return Err(cannot_read(path, &io::Error::other("it is neither a file nor a folder")));
    }
    // The records of a checked-out repository say what the files of its trees hold.
    let with_records = full.ancestors().find(|folder| folder.join(RECORDS).is_dir());
    let root = with_records.or(full.parent().filter(|_| full.is_file())).unwrap_or(&full);
    let inside = full.strip_prefix(root).unwrap_or(Path::new("")).to_string_lossy();
    scan(&mut Disk(root), root, &inside, visit)
}

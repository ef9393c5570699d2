//! A folder of this machine as a store.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use kollect_engine::SinkError;

use super::Exported;
use crate::files::document::{Entry, Folder, RECORDS, Store, read_exports};

/// Reads an export, or every export below a folder.
pub fn read_path(path: &Path) -> Result<Exported, SinkError> {
    let full = fs::canonicalize(path).map_err(|error| failed(path, &error))?;
    if !full.is_dir() && !full.is_file() {
        return Err(failed(path, &io::Error::other("it is neither a file nor a folder")));
    }
    // The records of a checked-out repository say what the files of its trees hold.
    let with_records = full.ancestors().find(|folder| folder.join(RECORDS).is_dir());
    let root = with_records.or(full.parent().filter(|_| full.is_file())).unwrap_or(&full);
    let inside = full.strip_prefix(root).unwrap_or(Path::new("")).to_string_lossy();
    read_exports(&mut Disk::new(root), &inside)
}

pub(crate) struct Disk {
    root: PathBuf,
    folders: HashMap<String, Folder>,
}

impl Disk {
    pub(crate) fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), folders: HashMap::new() }
    }
}

impl Store for Disk {
    fn folder(&mut self, path: &str) -> Result<Folder, SinkError> {
        if !self.folders.contains_key(path) {
            let folder = self.root.join(path);
            let entries = absent_or(list(&folder)).map_err(|error| failed(&folder, &error))?;
            self.folders.insert(path.to_owned(), entries.unwrap_or_default().into());
        }
        Ok(self.folders[path].clone())
    }

    fn has_file(&mut self, path: &str) -> Result<bool, SinkError> {
        Ok(self.root.join(path).is_file())
    }

    fn read(
        &mut self,
        path: &str,
        reader: &mut dyn FnMut(&mut dyn BufRead),
    ) -> Result<(), SinkError> {
        let path = self.root.join(path);
        if let Some(file) = absent_or(File::open(&path)).map_err(|error| failed(&path, &error))? {
            reader(&mut BufReader::new(file));
        }
        Ok(())
    }
}

/// A link to a folder is not followed, since it may lead in a circle.
fn list(folder: &Path) -> io::Result<BTreeMap<String, Entry>> {
    let entry = |found: io::Result<fs::DirEntry>| {
        let found = found?;
        let entry = match found.file_type()?.is_dir() {
            true => Entry::Folder,
            false if found.path().is_file() => Entry::File,
            false => Entry::Other,
        };
        Ok((found.file_name().to_string_lossy().into_owned(), entry))
    };
    fs::read_dir(folder)?.map(entry).collect()
}

fn absent_or<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

fn failed(path: &Path, error: &io::Error) -> SinkError {
    SinkError::terminal(format!("cannot read {}: {error}", path.display()))
}

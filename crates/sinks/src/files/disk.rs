//! A folder of this machine as a store.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::path::Path;

use kollect_engine::SinkError;

use super::protocol::{Entry, FileReader, FileView, Folder};
use crate::files::Result;

/// The files below one folder.
pub(crate) struct Disk<'a>(pub(crate) &'a Path);

impl FileView for Disk<'_> {
    fn folder(&mut self, path: &str) -> Result<Folder> {
        let folder = self.0.join(path);
        let entries = if_present(list(&folder)).map_err(|error| cannot_read(&folder, &error))?;
        Ok(entries.unwrap_or_default().into())
    }

    fn has_file(&mut self, path: &str) -> Result<bool> {
        Ok(self.0.join(path).is_file())
    }

    fn read(&mut self, path: &str, reader: FileReader<'_>) -> Result<()> {
        let path = self.0.join(path);
        let file = if_present(File::open(&path)).map_err(|error| cannot_read(&path, &error))?;
        if let Some(file) = file {
            reader(&mut BufReader::new(file));
        }
        Ok(())
    }
}

/// Lists a folder. A link to a folder is not followed, since it may lead in a circle.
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

/// Turns the error for a missing file into `None`.
pub(super) fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

pub(super) fn cannot_read(path: &Path, error: &io::Error) -> SinkError {
    SinkError::terminal(format!("cannot read {}: {error}", path.display()))
}

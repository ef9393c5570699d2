//! What planning needs to know about a repository or a bucket.

use std::collections::BTreeMap;
use std::io::{self, BufRead};
use std::rc::Rc;

use kollect_engine::SinkError;

/// What a name in a folder stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    File,
    Folder,
    /// Cannot be read or replaced, such as a submodule.
    Other,
}

/// A folder's entries by name.
pub(crate) type Folder = Rc<BTreeMap<String, Entry>>;

/// A read-only view of stored files. Paths are relative and use `/`.
pub(crate) trait Store {
    /// The entries of a folder; none if it is not one. The root is `""`.
    fn folder(&mut self, path: &str) -> Result<Folder, SinkError>;

    /// Whether a file and a folder cannot share a name.
    fn has_folders(&self) -> bool {
        true
    }

    /// Whether there is a file at this path.
    fn has_file(&mut self, path: &str) -> Result<bool, SinkError> {
        let (folder, name) = split_path(path);
        Ok(self.folder(folder)?.get(name) == Some(&Entry::File))
    }

    /// Streams a file to `reader`, which is not called if there is no such file.
    fn read(
        &mut self,
        path: &str,
        reader: &mut dyn FnMut(&mut dyn BufRead),
    ) -> Result<(), SinkError>;
}

impl dyn Store + '_ {
    pub(super) fn entry(&mut self, path: &str) -> Result<Option<Entry>, SinkError> {
        let (folder, name) = split_path(path);
        Ok(self.folder(folder)?.get(name).copied())
    }

    /// The paths that are files. A folder that has taken a file's place is someone else's.
    pub(super) fn existing(&mut self, paths: Vec<String>) -> Result<Vec<String>, SinkError> {
        let mut files = Vec::with_capacity(paths.len());
        for path in paths {
            if self.has_file(&path)? {
                files.push(path);
            }
        }
        Ok(files)
    }

    /// What `reader` makes of a file, if there is one.
    pub(super) fn parse<T>(
        &mut self,
        path: &str,
        mut reader: impl FnMut(&mut dyn BufRead) -> T,
    ) -> Result<Option<T>, SinkError> {
        let mut outcome = None;
        self.read(path, &mut |input| outcome = Some(reader(input)))?;
        Ok(outcome)
    }

    /// A file's first `limit` bytes.
    pub(super) fn bytes(&mut self, path: &str, limit: usize) -> Result<Option<Vec<u8>>, SinkError> {
        let read = |input: &mut dyn BufRead| {
            let mut bytes = Vec::new();
            io::Read::read_to_end(&mut io::Read::take(input, limit as u64), &mut bytes)
                .map(|_| bytes)
        };
        let bytes = self.parse(path, read)?.transpose();
        bytes.map_err(|error| SinkError::transient(format!("cannot read {path}: {error}")))
    }

    /// Everything but folders below a folder.
    pub(super) fn walk(&mut self, root: &str) -> Result<Vec<String>, SinkError> {
        let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
        while let Some(folder) = folders.pop() {
            for (name, entry) in self.folder(&folder)?.iter() {
                let list = if *entry == Entry::Folder { &mut folders } else { &mut files };
                list.push(join_path(&folder, name));
            }
        }
        Ok(files)
    }
}

/// The folder and the last name.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub(super) fn join_path(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The folders above a path, outermost first, without the root.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

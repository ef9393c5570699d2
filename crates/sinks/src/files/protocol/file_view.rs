//! What planning needs to know about a repository or a bucket.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::rc::Rc;

use kollect_engine::{Row, SinkError};
use serde_json::Value;

use super::format::Codec;
use super::parse;
use super::paths::{RECORDS, join_path, split_path};
use crate::files::Result;

/// No index or row's file is read past this size.
pub(crate) const LARGEST_FILE: usize = 256 << 20;

/// A function that is given a file's content.
pub(crate) type FileReader<'a> = &'a mut dyn FnMut(&mut dyn BufRead);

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
pub(crate) trait FileView {
    /// The entries of a folder; none if it is not one. The root is `""`.
    fn folder(&mut self, path: &str) -> Result<Folder>;

    /// Whether a file and a folder cannot share a name.
    fn has_folders(&self) -> bool {
        true
    }

    /// Whether there is a file at this path.
    fn has_file(&mut self, path: &str) -> Result<bool> {
        Ok(self.entry(path)? == Some(Entry::File))
    }

    /// What is at this path, if anything.
    fn entry(&mut self, path: &str) -> Result<Option<Entry>> {
        let (folder, name) = split_path(path);
        Ok(self.folder(folder)?.get(name).copied())
    }

    /// Lists the paths of all ownership records.
    fn records(&mut self) -> Result<Vec<String>> {
        self.walk(RECORDS, |_, _| true)
    }

    /// Lists all but the folders below a folder. It passes over what `wants` refuses, by name.
    fn walk(&mut self, root: &str, wants: fn(&str, Entry) -> bool) -> Result<Vec<String>> {
        let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
        while let Some(folder) = folders.pop() {
            for (name, entry) in self.folder(&folder)?.iter().filter(|it| wants(it.0, *it.1)) {
                let list = if *entry == Entry::Folder { &mut folders } else { &mut files };
                list.push(join_path(&folder, name));
            }
        }
        Ok(files)
    }

    /// Gives `visit` the messages of the commits that led to the files, the nearest first, for as
    /// long as it returns true and there are any.
    fn commit_messages(&mut self, _visit: &mut dyn FnMut(&str) -> bool) {}

    /// Streams a file to `reader`, which is not called if there is no such file.
    fn read(&mut self, path: &str, reader: FileReader<'_>) -> Result<()>;
}

impl dyn FileView + '_ {
    /// Keeps the paths that are files. A folder that has taken a file's place is someone else's.
    pub(crate) fn existing(&mut self, paths: Vec<String>) -> Result<Vec<String>> {
        let mut files = Vec::with_capacity(paths.len());
        for path in paths {
            if self.has_file(&path)? {
                files.push(path);
            }
        }
        Ok(files)
    }

    /// Runs `reader` on a file and gives its result, or `None` if there is no such file.
    pub(crate) fn parse<T>(
        &mut self,
        path: &str,
        mut reader: impl FnMut(&mut dyn BufRead) -> T,
    ) -> Result<Option<T>> {
        let mut outcome = None;
        self.read(path, &mut |input| outcome = Some(reader(input)))?;
        Ok(outcome)
    }

    /// A file's first `limit` bytes.
    pub(crate) fn bytes(&mut self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        let read = self.parse(path, |input| input.take(limit as u64).read_to_end(&mut bytes))?;
        let failed = |error| SinkError::transient(format!("cannot read {path}: {error}"));
        Ok(read.transpose().map_err(failed)?.map(|_| bytes))
    }

    /// The value in a file, or null if the file is missing or malformed.
    pub(crate) fn value(&mut self, path: &str) -> Result<Value> {
        let bytes = self.bytes(path, LARGEST_FILE)?;
        Ok(bytes.and_then(|bytes| parse::value(&bytes)).unwrap_or_default())
    }

    /// Gives `visit` the rows of a document, as far as it can be parsed.
    pub(crate) fn rows(
        &mut self,
        path: &str,
        codec: &dyn Codec,
        mut visit: impl FnMut(Row),
    ) -> Result<()> {
        let mut take = |item| Row::from_item(&item).into_iter().for_each(&mut visit);
        self.parse(path, |input| codec.read(input, &mut take)).map(drop)
    }
}

//! Reads one commit's files straight from the object store. Nothing is checked out, so no link,
//! hook, attribute or filter in the repository can act.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, Read, Write};
use std::rc::Rc;

use kollect_engine::SinkError;

use super::failure::cache_failed;
use super::process::Running;
use super::repository::{Repository, Tip};
use crate::files::document::{Entry, Folder, Store, split_path};

const ID_BYTES: usize = 20;

#[derive(Default)]
struct Tree {
    entries: Folder,
    ids: HashMap<String, [u8; ID_BYTES]>,
}

/// Loads only the folders that are asked for, so other clusters' files cost nothing.
pub(super) struct Objects<'a> {
    repository: &'a Repository<'a>,
    tip: Tip,
    reader: Option<Running>,
    trees: HashMap<String, Rc<Tree>>,
}

impl<'a> Objects<'a> {
    pub(super) fn at(repository: &'a Repository<'a>, tip: &Tip) -> Self {
        Self { repository, tip: tip.clone(), reader: None, trees: HashMap::new() }
    }

    fn tree(&mut self, path: &str) -> Result<Rc<Tree>, SinkError> {
        if let Some(tree) = self.trees.get(path) {
            return Ok(Rc::clone(tree));
        }
        let name = match path {
            "" => self.tip.as_ref().map(|tip| format!("{tip}^{{tree}}")),
            path => self.id(path, Entry::Folder)?,
        };
        let mut tree = Ok(Tree::default());
        if let Some(name) = name {
            self.stream(&name, &mut |input| tree = parse_tree(input))?;
        }
        let tree = Rc::new(tree.map_err(cache_failed)?);
        self.trees.insert(path.to_owned(), Rc::clone(&tree));
        Ok(tree)
    }

    fn id(&mut self, path: &str, wanted: Entry) -> Result<Option<String>, SinkError> {
        let (folder, name) = split_path(path);
        let tree = self.tree(folder)?;
        Ok(tree.ids.get(name).filter(|_| tree.entries.get(name) == Some(&wanted)).map(hex::encode))
    }

    fn stream(
        &mut self,
        name: &str,
        reader: &mut dyn FnMut(&mut dyn BufRead),
    ) -> Result<(), SinkError> {
        let git = match &mut self.reader {
            Some(git) => git,
            none => none.insert(self.repository.spawn(&["cat-file", "--batch"])?),
        };
        read_object(&mut git.stdin, &mut git.stdout, name, reader).map_err(cache_failed)
    }
}

/// Asks a `git cat-file --batch` for one object, and streams it to `reader`.
pub(crate) fn read_object(
    requests: &mut dyn Write,
    answers: &mut dyn BufRead,
    name: &str,
    reader: &mut dyn FnMut(&mut dyn BufRead),
) -> io::Result<()> {
    requests.write_all(format!("{name}\n").as_bytes())?;
    let mut header = String::new();
    answers.read_line(&mut header)?;
    let size = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
    let size = size.ok_or_else(|| io::Error::other(format!("{name} is missing")))?;
    let mut content = Read::take(&mut *answers, size);
    reader(&mut content);
    io::copy(&mut content, &mut io::sink())?;
    // The closing line break proves that `reader` was not given a truncated file.
    answers.read_exact(&mut [0])
}

impl Store for Objects<'_> {
    fn folder(&mut self, path: &str) -> Result<Folder, SinkError> {
        Ok(Rc::clone(&self.tree(path)?.entries))
    }

    fn read(
        &mut self,
        path: &str,
        reader: &mut dyn FnMut(&mut dyn BufRead),
    ) -> Result<(), SinkError> {
        self.id(path, Entry::File)?.map_or(Ok(()), |id| self.stream(&id, reader))
    }
}

/// Each entry is `<octal mode> <name>\0<binary ID>`.
fn parse_tree(input: &mut dyn BufRead) -> io::Result<Tree> {
    let (mut entries, mut ids) = (BTreeMap::new(), HashMap::new());
    let mut head = Vec::new();
    while input.read_until(0, &mut head)? > 0 {
        let mut id = [0; ID_BYTES];
        input.read_exact(&mut id)?;
        // No path of ours is outside UTF-8, but such a file still counts as being in its folder.
        let text = String::from_utf8_lossy(&head);
        if let Some((mode, name)) = text.trim_end_matches('\0').split_once(' ') {
            let entry = match mode.trim_start_matches('0') {
                "40000" => Entry::Folder,
                "160000" => Entry::Other,
                _ => Entry::File,
            };
            entries.insert(name.to_owned(), entry);
            ids.insert(name.to_owned(), id);
        }
        head.clear();
    }
    Ok(Tree { entries: Rc::new(entries), ids })
}

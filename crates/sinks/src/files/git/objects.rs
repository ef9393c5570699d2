//! Reads one commit's files straight from the object store. Nothing is checked out, so no link,
//! hook, attribute or filter in the repository can act.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::io::{self, BufRead, Read, Write};
use std::rc::Rc;

use super::failure::cache_failed;
use crate::files::Result;
use crate::files::protocol::{Entry, FileReader, FileView, Folder, split_path};

/// The length of the longest object ID, a SHA-256.
const LONGEST_ID: usize = 32;
/// How many commits are read at most in search of a message.
const MOST_COMMITS: usize = 100_000;

#[derive(Default)]
struct Tree {
    entries: Folder,
    ids: HashMap<String, [u8; LONGEST_ID]>,
}

/// The files of one commit. Only the folders that are asked for are loaded, so other clusters'
/// files cost nothing.
pub(crate) struct Objects<R> {
    commit: Option<String>,
    /// The length of an ID in this repository.
    id_bytes: usize,
    read_object: R,
    trees: HashMap<String, Rc<Tree>>,
}

impl<R: FnMut(&str, FileReader<'_>) -> Result<()>> Objects<R> {
    /// Opens a commit, or no files at all. `read_object` streams the object of a name.
    pub(crate) fn new(commit: Option<String>, read_object: R) -> Self {
        let id_bytes = commit.as_ref().map_or(0, |id| LONGEST_ID.min(id.len() / 2));
        Self { commit, id_bytes, read_object, trees: HashMap::new() }
    }

    fn tree(&mut self, path: &str) -> Result<Rc<Tree>> {
        if let Some(tree) = self.trees.get(path) {
            return Ok(Rc::clone(tree));
        }
        let name = match path {
            "" => self.commit.as_ref().map(|commit| format!("{commit}^{{tree}}")),
            path => self.id(path, Entry::Folder)?,
        };
        let mut tree = Ok(Tree::default());
        if let Some(name) = name {
            (self.read_object)(&name, &mut |input| tree = parse_tree(input, self.id_bytes))?;
        }
        let tree = Rc::new(tree.map_err(cache_failed)?);
        self.trees.insert(path.to_owned(), Rc::clone(&tree));
        Ok(tree)
    }

    fn id(&mut self, path: &str, wanted: Entry) -> Result<Option<String>> {
        let (folder, name) = split_path(path);
        let tree = self.tree(folder)?;
        let id = tree.ids.get(name).filter(|_| tree.entries.get(name) == Some(&wanted));
        Ok(id.map(|id| hex::encode(&id[..self.id_bytes])))
    }
}

/// Asks a `git cat-file --batch` for one object, and streams it to `reader`.
pub(crate) fn read_object(
    requests: &mut dyn Write,
    answers: &mut dyn BufRead,
    name: &str,
    reader: FileReader<'_>,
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

impl<R: FnMut(&str, FileReader<'_>) -> Result<()>> FileView for Objects<R> {
    fn folder(&mut self, path: &str) -> Result<Folder> {
        Ok(Rc::clone(&self.tree(path)?.entries))
    }

    /// Follows every parent, since a request is merged as the second.
    fn commit_messages(&mut self, visit: &mut dyn FnMut(&str) -> bool) {
        let (mut next, mut seen) = (VecDeque::from_iter(self.commit.clone()), HashSet::new());
        while let Some(id) = next.pop_front().filter(|_| seen.len() < MOST_COMMITS) {
            let mut commit = Vec::new();
            // A shallow copy lacks the parents of its oldest commits.
            let _ = (self.read_object)(&id, &mut |input| drop(input.read_to_end(&mut commit)));
            let commit = String::from_utf8_lossy(&commit);
            let Some((head, message)) = commit.split_once("\n\n") else { continue };
            if !visit(message) {
                return;
            }
            let parents = head.lines().filter_map(|line| line.strip_prefix("parent "));
            next.extend(parents.map(str::to_owned).filter(|id| seen.insert(id.clone())));
        }
    }

    fn read(&mut self, path: &str, reader: FileReader<'_>) -> Result<()> {
        self.id(path, Entry::File)?.map_or(Ok(()), |id| (self.read_object)(&id, reader))
    }
}

/// Parses a tree object, in which each entry is `<octal mode> <name>\0<binary ID>`.
fn parse_tree(input: &mut dyn BufRead, id_bytes: usize) -> io::Result<Tree> {
    let (mut entries, mut ids) = (BTreeMap::new(), HashMap::new());
    let mut head = Vec::new();
    while input.read_until(0, &mut head)? > 0 {
        let mut id = [0; LONGEST_ID];
        input.read_exact(&mut id[..id_bytes])?;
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

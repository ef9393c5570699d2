//! Finds the files of an input.

use std::collections::HashSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::support_bundle::BundleFile;
use super::warnings::Warnings;
use super::{FileError, Input, Place};

const MANIFEST_EXTENSIONS: [&str; 5] = ["yaml", "yml", "json", "ndjson", "jsonl"];
/// The file names that kustomize looks for.
pub(super) const KUSTOMIZATION_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// One file to read.
pub(super) struct InputFile {
    pub(super) input: Input,
    pub(super) name: Arc<str>,
    /// Its path without links, if it was found in a folder.
    pub(super) canonical: Option<PathBuf>,
    pub(super) in_bundle: Option<BundleFile>,
}

impl InputFile {
    pub(super) fn new(input: Input, canonical: Option<PathBuf>) -> Self {
        let in_bundle = match &input {
            Input::Path(path) => BundleFile::at(path),
            Input::Stdin => None,
        };
        Self { name: input.to_string().into(), input, canonical, in_bundle }
    }

    /// Found in a folder rather than named by the user, so it may have some other purpose.
    pub(super) fn is_from_folder(&self) -> bool {
        self.canonical.is_some()
    }

    pub(super) fn place(&self, line: u64) -> Place {
        Place { file: self.name.clone(), line }
    }

    pub(super) fn has_extension(&self, extensions: &[&str]) -> bool {
        has_extension(Path::new(&*self.name), extensions)
    }

    pub(super) fn is_named_as_json(&self) -> bool {
        self.has_extension(&["json", "ndjson", "jsonl"])
    }

    /// Whether it is named like Helm values or a kustomization, which can have a top-level `kind`
    /// without being manifests.
    pub(super) fn is_tool_settings(&self) -> bool {
        let stem = Path::new(&*self.name).file_stem().unwrap_or_default().to_string_lossy();
        let mut words = stem.split(['-', '_', '.']);
        words.any(|word| word == "values" || word.eq_ignore_ascii_case("kustomization"))
    }

    pub(super) fn read_error(&self, error: io::Error) -> FileError {
        FileError::of_io(&self.name, error)
    }
}

/// What an input consists of.
#[derive(Default)]
pub(super) struct Tree {
    pub(super) files: Vec<InputFile>,
    /// Each folder as it was found and without links, the outer before the inner.
    pub(super) folders: Vec<(PathBuf, PathBuf)>,
    /// The files and folders in it that cannot be reached.
    pub(super) failures: Vec<FileError>,
    pub(super) warnings: Warnings,
}

/// A digest of the paths, sizes and times of the files that would be read, which a change of their
/// permissions alters too. It is only comparable within one run. Standard input adds nothing to it.
pub fn fingerprint(inputs: &[Input]) -> Result<u64, FileError> {
    let mut hasher = DefaultHasher::new();
    for input in inputs {
        let tree = tree(input)?;
        tree.failures.iter().for_each(|failure| failure.to_string().hash(&mut hasher));
        for file in tree.files {
            let Input::Path(path) = &file.input else { continue };
            let metadata = fs::metadata(path).map_err(|error| read_error(path, error))?;
            // The target counts too, because a ConfigMap mount changes by swapping a link.
            let target = fs::canonicalize(path).ok();
            let times = (metadata.modified().ok(), metadata.ctime(), metadata.ctime_nsec());
            (path, target, metadata.len(), times).hash(&mut hasher);
        }
    }
    Ok(hasher.finish())
}

pub(super) fn tree(input: &Input) -> Result<Tree, FileError> {
    match input {
        Input::Path(path) if path.is_dir() => tree_under(path),
        _ => Ok(Tree { files: vec![InputFile::new(input.clone(), None)], ..Tree::default() }),
    }
}

fn tree_under(root: &Path) -> Result<Tree, FileError> {
    fs::read_dir(root).map_err(|error| read_error(root, error))?;
    let is_hidden = |path: &Path| {
        path != root && path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."))
    };
    let mut tree = Tree::default();
    let mut seen = HashSet::new();
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
    let mut entries = walk.into_iter().filter_entry(|entry| !is_hidden(entry.path()));
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.path().is_some_and(is_hidden) => continue,
            Err(error) => {
                tree.note(error, root);
                continue;
            }
        };
        let (path, file_type) = (entry.path(), entry.file_type());
        if !file_type.is_dir() && !is_read(path) {
            continue;
        }
        let canonical = match fs::canonicalize(path) {
            Ok(canonical) => canonical,
            Err(error) => {
                tree.failures.push(read_error(path, error));
                continue;
            }
        };
        // Links can lead to one place in many ways. It is read the first time only.
        let is_new = seen.insert(canonical.clone());
        if file_type.is_dir() && is_new {
            tree.folders.push((entry.into_path(), canonical));
        } else if file_type.is_dir() {
            entries.skip_current_dir();
        } else if !file_type.is_file() {
            let path = path.display();
            tree.warnings.push(format!("{path}: passed over, as it is not a regular file"));
        } else if is_new {
            tree.files.push(InputFile::new(Input::Path(entry.into_path()), Some(canonical)));
        }
    }
    Ok(tree)
}

impl Tree {
    fn note(&mut self, error: walkdir::Error, root: &Path) {
        let path = error.path().unwrap_or(root).to_owned();
        // Without a cause it is a link back to a folder that is being read, so nothing is missed.
        let Some(error) = error.into_io_error() else { return };
        let is_broken_link = path.is_symlink() && error.kind() != io::ErrorKind::PermissionDenied;
        let dead_link = FileError::DeadLink(path.display().to_string());
        if !is_broken_link || is_read(&path) {
            self.failures.push(read_error(&path, error));
        } else if path.extension().is_none() {
            self.failures.push(dead_link);
        } else {
            self.warnings.push(dead_link.to_string());
        }
    }
}

fn is_read(file: &Path) -> bool {
    has_extension(file, &MANIFEST_EXTENSIONS)
        || KUSTOMIZATION_NAMES.iter().any(|name| file.ends_with(name))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

fn read_error(path: &Path, error: io::Error) -> FileError {
    FileError::Read { file: path.display().to_string(), error }
}

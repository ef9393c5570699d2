//! Finds the files of an input.

use std::collections::HashSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use walkdir::WalkDir;

use super::warnings::Warnings;
use super::{FileError, Input, Place};

const MANIFEST_EXTENSIONS: [&str; 5] = ["yaml", "yml", "json", "ndjson", "jsonl"];

/// One file to read.
pub(super) struct InputFile {
    pub(super) input: Input,
    pub(super) name: Arc<str>,
    /// Found in a folder rather than named by the user, so it may have some other purpose.
    pub(super) is_from_folder: bool,
}

impl InputFile {
    pub(super) fn new(input: Input, is_from_folder: bool) -> Self {
        Self { name: input.to_string().into(), input, is_from_folder }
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
        stem.split(['-', '_', '.']).any(|word| word == "values" || word == "kustomization")
    }

    pub(super) fn read_error(&self, error: io::Error) -> FileError {
        error.downcast().unwrap_or_else(|error| read_error(Path::new(&*self.name), error))
    }
}

/// A digest of the paths, sizes and times of the files that would be read, which a change of their
/// permissions alters too. It is only comparable within one run. Standard input adds nothing to it.
pub fn fingerprint(inputs: &[Input]) -> Result<u64, FileError> {
    let mut hasher = DefaultHasher::new();
    for input in inputs {
        for file in files(input, &mut Warnings::default())? {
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

pub(super) fn files(input: &Input, warnings: &mut Warnings) -> Result<Vec<InputFile>, FileError> {
    match input {
        Input::Path(path) if path.is_dir() => files_under(path, warnings),
        _ => Ok(vec![InputFile::new(input.clone(), false)]),
    }
}

fn files_under(root: &Path, warnings: &mut Warnings) -> Result<Vec<InputFile>, FileError> {
    let is_hidden = |path: &Path| {
        path != root && path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."))
    };
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
    let mut entries = walk.into_iter().filter_entry(|entry| !is_hidden(entry.path()));
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.path().is_some_and(is_hidden) => continue,
            Err(error) => {
                pass_over_or_fail(error, root, warnings)?;
                continue;
            }
        };
        let (path, file_type) = (entry.path(), entry.file_type());
        if !file_type.is_dir() && !has_extension(path, &MANIFEST_EXTENSIONS) {
            continue;
        }
        // Links can lead to one place in many ways. It is read the first time only.
        let is_new = seen.insert(fs::canonicalize(path).map_err(|error| read_error(path, error))?);
        if file_type.is_dir() {
            if !is_new {
                entries.skip_current_dir();
            }
        } else if !file_type.is_file() {
            warnings.push(format!("{}: passed over, as it is not a regular file", path.display()));
        } else if is_new {
            files.push(InputFile::new(Input::Path(entry.into_path()), true));
        }
    }
    Ok(files)
}

fn pass_over_or_fail(
    error: walkdir::Error,
    root: &Path,
    warnings: &mut Warnings,
) -> Result<(), FileError> {
    let path = error.path().unwrap_or(root).to_owned();
    // Without a cause it is a link back to a folder that is being read, so nothing is missed.
    let Some(error) = error.into_io_error() else { return Ok(()) };
    let is_broken_link = path.is_symlink() && error.kind() != io::ErrorKind::PermissionDenied;
    if !is_broken_link || has_extension(&path, &MANIFEST_EXTENSIONS) {
        return Err(read_error(&path, error));
    }
    warnings.push(format!("{}: passed over, as the link leads nowhere", path.display()));
    Ok(())
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

fn read_error(path: &Path, error: io::Error) -> FileError {
    FileError::Read { file: path.display().to_string(), error }
}

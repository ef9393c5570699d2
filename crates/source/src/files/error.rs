//! Why files cannot be read. No text here quotes a file, which may hold a Secret.

use std::io;

use kollect_engine::summarize;
use kollect_extract::DecodeError;

use super::{Input, MAX_DEPTH, Place};
use crate::list_scanner::{MAX_PIECE_BYTES, ScanError};

/// Why an input cannot be read in full.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The system refused.
    #[error("cannot read {file}: {error}; check the path and its permissions")]
    Read {
        /// The file or folder.
        file: String,
        /// What the system said.
        error: io::Error,
    },
    /// Something in a file is wrong.
    #[error("{place}: {problem}")]
    Content {
        /// Where.
        place: Place,
        /// What, and what to do about it.
        problem: Problem,
    },
    /// A link that may have led to a folder leads nowhere.
    #[error("{0}: passed over, as the link leads nowhere; mend or remove it")]
    DeadLink(String),
    /// A folder is input to kustomize.
    #[error(
        "{file}: a kustomization is not rendered, so its files and bases are not read; run \
         `kubectl kustomize {} | kollect collect … --from -`",
        shell_word(folder)
    )]
    Kustomization {
        /// The kustomization.
        file: String,
        /// Its folder.
        folder: String,
    },
    /// A folder is input to Helm.
    #[error(
        "{0}: a Helm chart is not rendered, so its files are not read; run \
         `helm template {word} | kollect collect … --from -`",
        word = shell_word(.0)
    )]
    Chart(String),
    /// Every file that may hold objects is unread.
    #[error("nothing could be read: {}", first_and_others(.0))]
    NothingRead(Vec<Unread>),
    /// There is not even an empty list.
    #[error(
        "{0} holds no Kubernetes object; check the path or the command that produced it, or pass \
         an empty List if there really is none"
    )]
    NoDocument(Input),
    /// The temporary file failed.
    #[error("cannot use a temporary file: {0}; set TMPDIR to a writable folder with free space")]
    Spool(io::Error),
    /// A kind was asked for that was not kept when the input was read.
    #[error("the kind {0} was not among those read from the input")]
    KindNotRead(String),
}

impl FileError {
    /// The error that a read of `file` carries, or else the system's.
    pub(super) fn of_io(file: &str, error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::Read { file: file.to_owned(), error })
    }

    /// Whether the same read may work later, with no change to the file.
    pub(super) fn may_pass(&self) -> bool {
        matches!(self, Self::Read { error, .. } if error.kind() != io::ErrorKind::PermissionDenied)
    }
}

/// A file or folder that may hold objects or values which were not read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unread {
    /// The path as the user would write it.
    pub path: String,
    /// The place, the cause and the remedy.
    pub cause: String,
}

impl Unread {
    /// The first paths, and how many more there are.
    pub fn paths(all: &[Self]) -> String {
        summarize(all.iter().map(|it| &it.path), ", ")
    }

    /// The first causes, and then how many more there are.
    pub fn causes(all: &[Self], limit: usize) -> Vec<String> {
        let more = all.len().saturating_sub(limit);
        let more = (more > 0).then(|| format!("{more} more files or folders are not read"));
        all.iter().take(limit).map(|it| it.cause.clone()).chain(more).collect()
    }

    pub(super) fn of(error: FileError) -> Self {
        let path = match &error {
            FileError::Content { place, .. } => &*place.file,
            FileError::Read { file, .. } | FileError::Kustomization { file, .. } => file,
            FileError::DeadLink(path) | FileError::Chart(path) => path,
            _ => "",
        };
        Self { path: path.to_owned(), cause: error.to_string() }
    }
}

fn first_and_others(unread: &[Unread]) -> String {
    match unread {
        [] => String::new(),
        [only] => only.cause.clone(),
        [first, others @ ..] => format!("{}. Also unread: {}", first.cause, Unread::paths(others)),
    }
}

/// A path as one argument of a shell command.
fn shell_word(path: &str) -> String {
    if path.chars().all(|it| it.is_alphanumeric() || "/._-".contains(it)) {
        return path.to_owned();
    }
    format!("'{}'", path.replace('\'', r"'\''"))
}

/// What is wrong at one place in a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant is described by its message")]
pub enum Problem {
    #[error("invalid JSON: {0}; correct it, or move the file out of the input")]
    Json(String),
    #[error(
        "invalid YAML: {0}; correct it, render it first if it is a template, or move the file out \
         of the input"
    )]
    Yaml(String),
    #[error("this is not UTF-8 or UTF-16 text; decrypt, decompress or convert the file")]
    NotText,
    #[error("this is encrypted with SOPS; pipe in the output of `sops decrypt`")]
    Encrypted,
    #[error(
        "values that are collected are encrypted with SOPS, so their object is left out; pipe in \
         the output of `sops decrypt`"
    )]
    EncryptedValues,
    #[error(
        "the kustomization of this folder does not list this file, so `kubectl kustomize` leaves \
         it out; list it under resources, or move it out of that folder"
    )]
    NotInKustomization,
    #[error(
        "the support bundle lacks objects, for the reasons in this file; make it again with the \
         rights to list them"
    )]
    BundleErrors,
    #[error("this container's log has no END line, so the dump is truncated; produce it again")]
    LogWithoutEnd,
    #[error("the JSON ends too early, so the file is truncated; produce it again")]
    Truncated,
    #[error(
        "this is a failure Status from the API server, not objects; check the request that \
         produced it"
    )]
    FailureStatus,
    #[error(
        "this list has a continue token, so it is only one page; save the whole list, as \
         `kubectl get -o json` does"
    )]
    OnePage,
    #[error("this list has no items array; write `items: []` if it is meant to be empty")]
    ListWithoutItems,
    #[error("this object has a kind but no apiVersion; add it, or move the file out of the input")]
    MissingApiVersion,
    #[error("this object has no kind; add it, or produce the file again if it was cut short")]
    MissingKind,
    #[error(
        "this is not a Kubernetes object with an apiVersion and a kind; remove it, or check the \
         command that produced it"
    )]
    NotAnObject,
    #[error(
        "this key is given twice at the top level of one manifest; if a second manifest starts \
         here, separate the two (in YAML, with a line `---`), and otherwise remove one of the keys"
    )]
    RepeatedKey,
    #[error("metadata.{0} is not a string; put it in quotes")]
    NotAString(&'static str),
    #[error("this object has the same UID as a different one at {0}; remove or change one UID")]
    SharedUid(Place),
    #[error("this object is over the limit of {} MiB; split it up", MAX_PIECE_BYTES >> 20)]
    TooLarge,
    #[error("{}", DecodeError::TooManyValues)]
    TooManyValues,
    #[error("this is nested deeper than the limit of {MAX_DEPTH} levels; flatten it")]
    TooDeep,
    #[error("aliases expand to far more than the size of the file; write the values out")]
    TooManyAliases,
}

impl Problem {
    pub(super) fn at(self, place: Place) -> FileError {
        FileError::Content { place, problem: self }
    }
}

impl From<ScanError> for Problem {
    fn from(error: ScanError) -> Self {
        match error {
            ScanError::Expected(what) => Self::Json(format!("expected {what}")),
            ScanError::TooLarge => Self::TooLarge,
            ScanError::TooDeep => Self::TooDeep,
        }
    }
}

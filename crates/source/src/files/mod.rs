//! Reads Kubernetes objects from YAML and JSON files, folders and standard input.
//!
//! `walk` finds the files and `text` decodes them. `json` and `yaml` cut a file into values, one
//! at a time, and `objects` decides what each value is. [`Manifests`] builds on that to stand in
//! for a cluster.
//!
//! An object that is missed loses its rows, so whatever may be a damaged manifest is an error.
//! [`Manifests`] goes on past such a file in a folder, and says that it is unread.

mod decode;
mod error;
mod header;
mod json;
mod manifests;
mod objects;
mod sops;
mod spool;
mod support_bundle;
mod text;
mod tool_output;
mod unrendered;
mod walk;
mod warnings;
mod yaml;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use kollect_extract::Fields;
use serde_json::Value;

pub use error::{FileError, Problem, Unread};
pub use manifests::Manifests;
pub use walk::fingerprint;
pub use yaml::Outline;

use objects::{Objects, OnObject};
use walk::InputFile;
use warnings::Warnings;

/// The deepest nesting in an object, which is what serde_json decodes.
const MAX_DEPTH: usize = 127;

/// Where to read from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// Standard input.
    Stdin,
    /// A file, or a folder tree in name order.
    Path(PathBuf),
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdin => f.write_str("<stdin>"),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

/// One Kubernetes object. The items of a list are one document each.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// The fields that were asked for, and always `apiVersion` and `kind`.
    pub value: Value,
    /// Where it starts.
    pub place: Place,
}

/// A line in a file, shown as `file:line`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The path as the user would write it, or `<stdin>`.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// What an input held.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// How many documents were handed over.
    pub documents: u64,
    /// How many lists there were, which tells an empty list from no input at all.
    pub lists: u64,
    /// What was passed over or looks like a mistake.
    pub warnings: Vec<String>,
}

/// Hands each object of `input` to `on_document`, in order, reduced to `fields`.
///
/// After an error, the documents so far are not the whole input.
pub fn read_documents(
    input: &Input,
    fields: &Fields,
    on_document: &mut dyn FnMut(Document) -> Result<(), FileError>,
) -> Result<Summary, FileError> {
    let fields = with_paths(fields.clone(), &["apiVersion", "kind"]);
    let walk::Tree { files, failures, mut warnings, .. } = walk::tree(input)?;
    for failure in failures {
        match failure {
            FileError::DeadLink(_) => warnings.push(failure.to_string()),
            failure => return Err(failure),
        }
    }
    let mut summary = Summary::default();
    for file in &files {
        read_file(file, &fields, &mut |it, _| on_document(it), &mut summary, &mut warnings)?;
    }
    summary.warnings = warnings.into_lines();
    Ok(summary)
}

/// Hands over the objects of one file, and counts them in `summary` if all of it could be read.
fn read_file(
    file: &InputFile,
    fields: &Fields,
    on_object: OnObject<'_>,
    summary: &mut Summary,
    warnings: &mut Warnings,
) -> Result<(), FileError> {
    let mut objects = Objects::new(file, fields, on_object, warnings);
    let mut text = text::open(&file.input).map_err(|error| file.read_error(error))?;
    if let Some(line) = json::read_while_json(&mut text, &mut objects)? {
        text.get_mut().stop_recording();
        yaml::read(text, line, &mut objects)?;
    }
    objects.finish(summary)
}

fn with_paths(mut fields: Fields, dotted_paths: &[&str]) -> Fields {
    for path in dotted_paths {
        fields.add(&path.split('.').collect::<Vec<_>>());
    }
    fields
}

/// A string member, where an empty one counts as absent as it does in Kubernetes.
fn text_of(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

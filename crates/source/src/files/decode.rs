//! Parses JSON text from a file, and gives its errors their file and line.

use kollect_extract::{DecodeError, Fields, json_depth};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{FileError, MAX_DEPTH, Place, Problem};

/// Decodes the JSON text of an object that starts at `start`.
pub(super) fn decode(fields: &Fields, json: &[u8], start: &Place) -> Result<Value, FileError> {
    fields.decode(json).map_err(|error| locate(error, json, start))
}

/// Checks that text which starts at `start` is JSON.
pub(super) fn check_syntax(json: &[u8], start: &Place) -> Result<(), FileError> {
    let checked = serde_json::from_slice(json).map(|IgnoredAny| ());
    checked.map_err(|error| locate(error.into(), json, start))
}

fn locate(error: DecodeError, json: &[u8], start: &Place) -> FileError {
    let (problem, line) = match error {
        DecodeError::Syntax { line, .. } if json_depth(json) > MAX_DEPTH => {
            (Problem::TooDeep, line)
        }
        DecodeError::Syntax { cause, line, .. } => (Problem::Json(cause), line),
        DecodeError::NotAnObject(_) => (Problem::NotAnObject, 1),
        DecodeError::TooManyValues => (Problem::TooManyValues, 1),
    };
    let line = start.line + line.saturating_sub(1) as u64;
    problem.at(Place { file: start.file.clone(), line })
}

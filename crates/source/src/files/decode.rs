//! Parses JSON text from a file, and gives its errors their file and line.

use kollect_extract::{Fields, json_depth};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::{FileError, MAX_DEPTH, Place, Problem};

/// Decodes the JSON text of an object that starts at `start`.
pub(super) fn decode(fields: &Fields, json: &[u8], start: &Place) -> Result<Value, FileError> {
    fields.decode(json).or_else(|error| {
        // That error has no line to offer, so parse again for one that has.
        parse_at::<Value>(json, start)?;
        Err(Problem::Json(error.to_string()).at(start.clone()))
    })
}

/// Checks that text which starts at `start` is JSON.
pub(super) fn check_syntax(json: &[u8], start: &Place) -> Result<(), FileError> {
    parse_at(json, start).map(|IgnoredAny| ())
}

/// Parses text that starts at `start`. `T` must take any JSON: serde's message for a wrong type
/// would quote the value.
fn parse_at<T: DeserializeOwned>(json: &[u8], start: &Place) -> Result<T, FileError> {
    serde_json::from_slice(json).map_err(|error| {
        let problem = if json_depth(json) > MAX_DEPTH {
            Problem::TooDeep
        } else {
            // serde_json appends a position that counts from the start of `json`, not of the file.
            let position = format!(" at line {} column {}", error.line(), error.column());
            Problem::Json(error.to_string().replace(&position, ""))
        };
        let line = start.line + error.line().saturating_sub(1) as u64;
        problem.at(Place { file: start.file.clone(), line })
    })
}

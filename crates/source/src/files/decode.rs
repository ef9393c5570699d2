//! Parses JSON text from a file, and places its errors.

use kollect_extract::Fields;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::{FileError, Place, Problem};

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

/// `T` must take any JSON: serde's message for a wrong type would quote the value.
fn parse_at<T: DeserializeOwned>(json: &[u8], start: &Place) -> Result<T, FileError> {
    serde_json::from_slice(json).map_err(|error| {
        let message = error.to_string();
        let problem = match message.split(" at line ").next().unwrap_or_default() {
            "recursion limit exceeded" => Problem::TooDeep,
            cause => Problem::Json(cause.to_owned()),
        };
        let line = start.line + error.line().saturating_sub(1) as u64;
        problem.at(Place { file: start.file.clone(), line })
    })
}

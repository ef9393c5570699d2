//! Classifies SQLite's errors.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use kollect_engine::SinkError;
use rusqlite::{Error, ErrorCode};

use crate::tables::store::Failure;

const WRITABLE: &str = "Kollect must be able to write the file and its folder";
const ANOTHER_PATH: &str = "move away what is there, or choose another path";

/// Classifies a writer's failure.
pub(super) fn explain(failure: Failure, path: impl Display) -> SinkError {
    let kind = failure.downcast_ref().map(io::Error::kind);
    let remedy = match (kind, failure.downcast_ref().and_then(Error::sqlite_error_code)) {
        (Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem), _)
        | (_, Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied | ErrorCode::CannotOpen)) => {
            WRITABLE
        }
        (Some(ErrorKind::NotADirectory | ErrorKind::AlreadyExists), _)
        | (_, Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)) => ANOTHER_PATH,
        (_, Some(ErrorCode::Unknown | ErrorCode::ConstraintViolation)) => {
            "check the tables against the documented ones"
        }
        _ => {
            let ours = failure.downcast_ref().cloned();
            return ours.unwrap_or_else(|| SinkError::transient(format!("{path}: {failure}")));
        }
    };
    SinkError::terminal(format!("{path}: {failure}; {remedy}"))
}

/// Classifies a reader's failure.
pub(super) fn explain_read(failure: Failure, path: impl Display) -> SinkError {
    let ours = failure.downcast_ref().cloned();
    ours.unwrap_or_else(|| SinkError::terminal(format!("cannot read {path}: {failure}")))
}

/// Whether an error is about the row that was being written.
pub(super) fn is_refusal(error: &Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::ConstraintViolation | ErrorCode::TooBig))
}

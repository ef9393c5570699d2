//! Classifies SQLite's errors.

use std::io;
use std::path::Path;

use kollect_engine::SinkError;
use rusqlite::ErrorCode;

/// A failure that has yet to be told which file it is about.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    File(#[from] io::Error),
    #[error(transparent)]
    Sink(#[from] SinkError),
}

impl Failure {
    pub fn about(self, path: &Path) -> SinkError {
        let message = format!("{}: {self}", path.display());
        let remedy = match self {
            Self::Sink(error) => return error,
            Self::File(error) => match error.kind() {
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => WRITABLE,
                io::ErrorKind::NotADirectory | io::ErrorKind::AlreadyExists => ANOTHER_PATH,
                _ => return SinkError::transient(message),
            },
            Self::Database(error) => match error.sqlite_error_code() {
                Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied | ErrorCode::CannotOpen) => {
                    WRITABLE
                }
                Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => ANOTHER_PATH,
                Some(ErrorCode::Unknown | ErrorCode::ConstraintViolation) => {
                    "check the tables against the documented ones"
                }
                _ => return SinkError::transient(message),
            },
        };
        SinkError::terminal(format!("{message}; {remedy}"))
    }
}

const WRITABLE: &str = "Kollect must be able to write the file and its folder";
const ANOTHER_PATH: &str = "move away what is there, or choose another path";

/// Whether an error is about the row that was being written.
pub(super) fn is_refusal(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::ConstraintViolation | ErrorCode::TooBig))
}

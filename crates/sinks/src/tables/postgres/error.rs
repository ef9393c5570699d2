//! Classifies errors by SQLSTATE and type.
//!
//! Only a server error's primary message is shown: its detail may quote a whole row.

use std::error::Error as _;
use std::io;

use kollect_engine::SinkError;
use tokio_postgres::Error;
use tokio_postgres::error::{DbError, SqlState};

use crate::tables::store::{Failure, classify};

/// Classifies a writer's failure.
pub(super) fn explain(failure: Failure) -> SinkError {
    classify(failure, |error: &Error| {
        let message = format!("Postgres: {}", describe(error));
        match error.code() {
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => SinkError::terminal(format!(
                "{message}; the role needs SELECT, INSERT, UPDATE and DELETE on Kollect's tables, \
                 and any row-level policy must admit its rows"
            )),
            Some(code) if !may_pass(code) => SinkError::terminal(message),
            _ => SinkError::transient(message),
        }
    })
}

/// Classifies a reader's failure. It needs no right to write.
pub(super) fn explain_read(failure: Failure) -> SinkError {
    match server_error(&failure) {
        Some(cause) if *cause.code() == SqlState::INSUFFICIENT_PRIVILEGE => SinkError::terminal(
            format!("Postgres: {}; the role needs SELECT on it", cause.message()),
        ),
        _ => explain(failure),
    }
}

/// Says what the server has against a person's statement.
pub(super) fn explain_query(error: Error) -> Failure {
    let Some(cause) = error.as_db_error() else { return error.into() };
    let remedy = match *cause.code() {
        SqlState::SYNTAX_ERROR => Some("only one SELECT is run"),
        _ => cause.hint(),
    };
    let remedy = remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
    SinkError::terminal(format!("Postgres: {}{remedy}", cause.message())).into()
}

/// The server's reason, if the failure may be about one row: a bad value, a constraint, a size
/// limit, or an exception in a trigger.
pub(super) fn refusal(failure: &Failure) -> Option<&str> {
    let cause = server_error(failure)?;
    ["22", "23", "54", "P0"].contains(&class(cause.code())).then(|| cause.message())
}

fn server_error(failure: &Failure) -> Option<&DbError> {
    failure.downcast_ref().and_then(Error::as_db_error)
}

pub(super) fn connect_error(place: &str, error: &Error) -> SinkError {
    let message = format!("{place}: {}", describe(error));
    match error.code() {
        Some(code) if may_pass(code) && !is_poolers_refusal(error) => SinkError::transient(message),
        Some(_) => SinkError::terminal(format!("{message}; check the connection string")),
        None if is_tls_error(error) => {
            SinkError::terminal(format!("{message}; check sslmode and spec.tls"))
        }
        // The driver's own objections, such as a missing password, have a cause that is not I/O.
        None if error.source().is_some_and(|cause| !cause.is::<io::Error>()) => {
            SinkError::terminal(format!("{message}; check the connection string"))
        }
        None => SinkError::transient(format!("{message}; check the server and the network")),
    }
}

pub(super) fn is_tls_error(error: &Error) -> bool {
    let io_error = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    io_error.and_then(io::Error::get_ref).is_some_and(|cause| cause.is::<rustls::Error>())
}

/// Whether PgBouncer refuses the login. Only its words can tell: all its errors have one code.
fn is_poolers_refusal(error: &Error) -> bool {
    let phrases =
        ["authentication failed", "no such database", "no such user", "startup parameter"];
    error.as_db_error().is_some_and(|error| {
        *error.code() == SqlState::PROTOCOL_VIOLATION
            && phrases.iter().any(|phrase| error.message().contains(phrase))
    })
}

fn may_pass(code: &SqlState) -> bool {
    // The connection, a standby or an idle timeout, a deadlock, resources, a lock, a shutdown or
    // statement timeout, and the server's own faults.
    ["08", "25", "40", "53", "55", "57", "58", "XX"].contains(&class(code))
        // A table or its key changed under us, and the next attempt looks again.
        || [SqlState::UNDEFINED_TABLE, SqlState::INVALID_COLUMN_REFERENCE].contains(code)
}

fn class(code: &SqlState) -> &str {
    code.code().get(..2).unwrap_or_default()
}

fn describe(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => format!("{} (SQLSTATE {})", error.message(), error.code().code()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

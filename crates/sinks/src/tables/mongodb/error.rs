//! Says what the driver's and the server's errors mean.

use std::error::Error as _;
use std::fmt::Display;

use kollect_engine::SinkError;
use mongodb::error::{Error, ErrorKind, WriteFailure};

use crate::net::tls::tls_remedy;
use crate::tables::store::Failure;

pub(super) const UNAUTHORIZED: i32 = 13;
pub(super) const NAMESPACE_NOT_FOUND: i32 = 26;

/// Atlas's code for a missing privilege, and also for a full cluster.
const ATLAS_ERROR: i32 = 8000;
/// The network, a shutdown, a change of primary, a time limit, or too many requests.
const UNAVAILABLE: [i32; 10] = [6, 7, 89, 91, 189, 262, 462, 9001, 11600, 11602];

const GRANT: &str = "give the user in the URI the role readWrite on the database";

/// Whether the server refused a command with this code.
pub(super) fn has_code(failure: &Failure, wanted: i32) -> bool {
    let kind = failure.downcast_ref().map(|error: &Error| &*error.kind);
    let Some(ErrorKind::Command(refusal)) = kind else { return false };
    refusal.code == wanted || (refusal.code, wanted) == (ATLAS_ERROR, UNAUTHORIZED)
}

pub(super) fn explain(server: impl Display, error: &Error) -> SinkError {
    let place = format!("MongoDB at {server}");
    let terminal = |cause: &str| SinkError::terminal(format!("{place}: {cause}"));
    match &*error.kind {
        ErrorKind::Command(refusal) => by_code(&place, refusal.code, &refusal.code_name),
        ErrorKind::Write(WriteFailure::WriteConcernError(unmet)) => {
            by_code(&place, unmet.code, &unmet.code_name)
        }
        // The driver calls any error in the course of a login a refusal, and keeps the real one.
        ErrorKind::Authentication { .. } => {
            let answer = error.source().and_then(|it| it.downcast_ref::<Box<Error>>());
            match answer.map(|answer| &*answer.kind) {
                Some(ErrorKind::Command(busy)) if UNAVAILABLE.contains(&busy.code) => {
                    by_code(&place, busy.code, &busy.code_name)
                }
                _ => terminal(
                    "the login was refused; check the user, password and authSource in the sink's \
                     Secret",
                ),
            }
        }
        ErrorKind::InvalidTlsConfig { .. } => {
            terminal("cannot use the files in the URI's tlsCAFile and tlsCertificateKeyFile")
        }
        ErrorKind::InvalidArgument { message, .. }
        | ErrorKind::IncompatibleServer { message, .. } => terminal(message),
        ErrorKind::Io(error) => {
            let tls = error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>());
            match tls.and_then(tls_remedy) {
                Some(remedy) => terminal(&format!("{remedy} ({error})")),
                None => SinkError::transient(format!(
                    "{place}: the connection failed ({error}); if it always does, check whether \
                     the server expects TLS or a client certificate"
                )),
            }
        }
        other => SinkError::transient(format!("{place}: {other}")),
    }
}

/// Classifies a server's error. Its own message is left out, since that may quote rows.
pub(super) fn by_code(place: &str, code: i32, name: &str) -> SinkError {
    let refused = format!("{place} answered with error {code} {name}");
    let remedy = match code {
        UNAUTHORIZED => GRANT,
        ATLAS_ERROR => &format!("check the cluster's storage quota, and {GRANT}"),
        11000 => "the collection holds a key twice, so it cannot get its index; remove the copies",
        79 | 100 => "the servers cannot meet the write concern; correct `w` in the URI",
        2 | 9 | 20 | 59 | 61 | 67 | 72 | 73 | 85 | 86 | 115 | 166 | 13297 => {
            "check that the name is that of a plain collection, and the server's log"
        }
        _ => return SinkError::transient(refused.trim_end()),
    };
    SinkError::terminal(format!("{}: {remedy}", refused.trim_end()))
}

/// Why the server refuses one document, if that is what the code of a write error says.
pub(super) fn refusal(code: i32) -> Option<&'static str> {
    Some(match code {
        11000 => "a unique index has another document with its key",
        121 => "the collection's validator refuses it",
        10334 | 17419 | 17420 => "it is too large for a document",
        15 => "it is nested too deeply",
        52 | 55 | 56 | 57 => "a key has `$` or a dot, which needs MongoDB 5.0",
        2 | 171 | 201 | 16755 | 16766 | 17261 | 17262 | 17280 => {
            "an index cannot hold one of its values"
        }
        _ => return None,
    })
}

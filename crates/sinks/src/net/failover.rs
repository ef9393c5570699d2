//! The error of a sink that was given several hosts and reached none.

use kollect_engine::{ErrorClass, SinkError};

/// One error for several hosts that failed. It is transient if any of theirs is.
pub(crate) fn all_failed(failures: &[SinkError]) -> SinkError {
    let mut messages: Vec<_> = failures.iter().map(|failure| failure.message.as_str()).collect();
    messages.dedup();
    let is_transient = failures.iter().any(|error| error.class == ErrorClass::Transient);
    let message = messages.join("; ");
    if is_transient { SinkError::transient(message) } else { SinkError::terminal(message) }
}

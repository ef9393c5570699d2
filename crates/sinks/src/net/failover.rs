//! What the sinks that can be given several hosts do alike.

use kollect_engine::{ErrorClass, SinkError};

/// One error for several hosts that failed. It may pass if any of theirs may.
pub(crate) fn all_failed(failures: &[SinkError]) -> SinkError {
    let mut messages: Vec<_> = failures.iter().map(|failure| failure.message.as_str()).collect();
    messages.dedup();
    let may_pass = failures.iter().any(|error| error.class == ErrorClass::Transient);
    let message = messages.join("; ");
    if may_pass { SinkError::transient(message) } else { SinkError::terminal(message) }
}

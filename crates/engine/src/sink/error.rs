//! How an export can fail.

use std::time::Duration;

/// What a failure means for the next attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// It may pass by itself: retried soon, with backoff.
    Transient,
    /// A person must act: retried slowly, and at once when the sink or its Secret is edited.
    Terminal,
    /// Another cluster, inventory or writer owns the destination; nothing was written.
    Conflict,
}

/// A failed sink operation. The message names the cause and the remedy, and no credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SinkError {
    /// Decided from the error's type or code, never from its text.
    pub class: ErrorClass,
    /// Shown in status, Events and logs.
    pub message: String,
    /// How long the backend asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl SinkError {
    /// See [`ErrorClass::Transient`].
    pub fn transient(message: impl Into<String>) -> Self {
        Self { class: ErrorClass::Transient, message: message.into(), retry_after: None }
    }

    /// See [`ErrorClass::Terminal`].
    pub fn terminal(message: impl Into<String>) -> Self {
        Self { class: ErrorClass::Terminal, message: message.into(), retry_after: None }
    }

    /// See [`ErrorClass::Conflict`].
    pub fn conflict(message: impl Into<String>) -> Self {
        Self { class: ErrorClass::Conflict, message: message.into(), retry_after: None }
    }
}

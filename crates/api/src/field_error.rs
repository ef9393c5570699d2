//! A complaint about one field of a manifest.

use serde::{Deserialize, Serialize};

/// What is wrong with one field. Warnings have the same shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{field}: {message}")]
pub struct FieldError {
    /// The path from the top of the manifest, such as `spec.attributes[2].path`.
    pub field: String,
    /// The cause and, where it is not obvious, the remedy.
    pub message: String,
}

impl FieldError {
    /// A complaint about `field`.
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

//! What is wrong with the fields of a manifest.

/// What is wrong with one field. Warnings have the same shape.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct FieldError {
    /// The path from the top of the manifest, such as `spec.attributes[2].path`.
    pub field: String,
    /// The cause and, where it is not obvious, the remedy.
    pub message: String,
    /// The kind of fault, for programs.
    pub class: FieldErrorClass,
}

/// The kinds of fault that Kubernetes' own errors tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldErrorClass {
    /// A required value is absent, and there is no more to say.
    Missing,
    /// A required value is absent, and the message says which one or why it is needed.
    Required,
    /// An entry of a list repeats an earlier one.
    Duplicate,
    /// Any other fault.
    Invalid,
}

impl FieldError {
    /// An error of the class `Invalid`.
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into(), class: FieldErrorClass::Invalid }
    }

    pub(crate) fn missing(field: &str) -> Self {
        Self { class: FieldErrorClass::Missing, ..Self::new(field, "is required") }
    }
}

/// Everything that is wrong with a resource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// Why it is refused. Empty if it is valid.
    pub errors: Vec<FieldError>,
    /// What a valid resource does that its author may not expect. Empty if there are errors.
    pub warnings: Vec<FieldError>,
}

impl Verdict {
    /// Whether there are no errors.
    pub fn is_valid(&self) -> bool {
        self.errors.is_empty()
    }
}

//! Errors of compiling and evaluating. They quote the expression, never the object.

use std::fmt;

/// Why a path or expression does not compile: the position, the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CompileError(String);

impl CompileError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// An error at a byte offset of `source`.
    pub(crate) fn at(source: &str, offset: usize, message: impl fmt::Display) -> Self {
        let (before, after) = source.split_at(source.floor_char_boundary(offset));
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        let place = match before.matches('\n').count() {
            0 => format!("column {column}"),
            breaks => format!("line {}, column {column}", breaks + 1),
        };
        let near: String = after.chars().take_while(|c| !c.is_control()).take(16).collect();
        if near.is_empty() {
            Self(format!("{place}: {message}"))
        } else {
            Self(format!("{place}, at `{near}`: {message}"))
        }
    }
}

/// Why an expression has no value for one object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct EvalError {
    message: Box<str>,
    cost_limit: bool,
}

impl EvalError {
    /// `message` must hold nothing taken from the object, not even a key.
    #[cold]
    pub(crate) fn new(message: impl Into<Box<str>>) -> Self {
        Self { message: message.into(), cost_limit: false }
    }

    #[cold]
    pub(crate) fn cost_limit(limit: usize, unit: &str) -> Self {
        let message =
            format!("over the cost limit of {limit} {unit}; read less, or nest fewer loops");
        Self { message: message.into(), cost_limit: true }
    }

    /// Whether evaluation was stopped for taking too many steps or too much memory.
    pub fn is_cost_limit(&self) -> bool {
        self.cost_limit
    }
}

/// Why an object gives no attributes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("attribute \"{attribute}\": {cause}")]
pub struct ExtractError {
    pub(crate) attribute: String,
    pub(crate) cause: EvalError,
}

impl ExtractError {
    /// What went wrong, without the attribute's name.
    pub fn cause(&self) -> &EvalError {
        &self.cause
    }

    /// Whether evaluation was stopped for taking too many steps or too much memory.
    pub fn is_cost_limit(&self) -> bool {
        self.cause.is_cost_limit()
    }
}

/// An error or warning about one field of a profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Finding {
    /// The field, such as `spec.attributes[2].path`.
    pub field: String,
    /// What is wrong and how to fix it.
    pub message: String,
}

/// Collects everything wrong with a profile, so that one attempt reports it all.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) errors: Vec<Finding>,
    pub(crate) warnings: Vec<Finding>,
}

impl Findings {
    pub(crate) fn error(&mut self, field: String, message: impl fmt::Display) {
        self.errors.push(Finding { field, message: message.to_string() });
    }

    pub(crate) fn warn(&mut self, field: String, message: impl fmt::Display) {
        self.warnings.push(Finding { field, message: message.to_string() });
    }
}

/// Names a JSON value's type, for error texts.
pub(crate) fn type_of(value: &serde_json::Value) -> &'static str {
    use serde_json::Value;
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

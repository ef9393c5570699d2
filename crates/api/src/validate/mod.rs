//! The rules that one resource must meet on its own.
//!
//! Rules that need another resource, such as a scope, are not here. No message quotes an
//! endpoint or an option's value, since either may hold a credential.

pub(crate) mod connection_test;
mod endpoint;
pub(crate) mod inventory;
mod names;
pub(crate) mod profile;
pub(crate) mod scope;
mod selector;
pub(crate) mod sink;
mod sink_backend;
mod sink_paths;
pub(crate) mod target;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{AddressPolicy, FieldError, GoDuration, Resource, Spec};

const LONGEST_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

/// The operator's settings that decide what is valid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The most that any `maxExportBytes` may be.
    pub max_export_bytes: i64,
    /// Where sinks may write.
    pub addresses: AddressPolicy,
}

impl Limits {
    /// The default of `--max-export-bytes`: 1.5 MiB.
    pub const DEFAULT_MAX_EXPORT_BYTES: i64 = 1_572_864;
}

/// The limits of an operator that is run with no flags.
impl Default for Limits {
    fn default() -> Self {
        Self {
            max_export_bytes: Self::DEFAULT_MAX_EXPORT_BYTES,
            addresses: AddressPolicy::default(),
        }
    }
}

/// Everything that is wrong with a resource.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// Why it is refused. Empty if it is valid.
    pub errors: Vec<FieldError>,
    /// What a valid resource does that its author may not expect. Empty if there are errors.
    pub warnings: Vec<FieldError>,
}

impl<S: Spec> Resource<S> {
    /// Checks every rule that needs no other resource.
    pub fn validate(&self, limits: &Limits) -> Verdict {
        let mut verdict = Verdict::default();
        verdict.plain_name("metadata.name", &self.metadata.name);
        if !self.metadata.namespace.is_empty() {
            verdict.plain_name("metadata.namespace", &self.metadata.namespace);
        }
        S::validate(self, limits, &mut verdict);
        if !verdict.is_valid() {
            verdict.warnings.clear();
        }
        verdict
    }
}

impl Verdict {
    /// Whether there are no errors.
    pub fn is_valid(&self) -> bool {
        self.errors.is_empty()
    }

    fn error(&mut self, field: &str, message: impl ToString) {
        self.errors.push(FieldError::new(field, message.to_string()));
    }

    fn warn(&mut self, field: &str, message: impl ToString) {
        self.warnings.push(FieldError::new(field, message.to_string()));
    }

    fn interval(&mut self, field: &str, interval: Option<GoDuration>) {
        self.at_most(field, interval, LONGEST_INTERVAL);
    }

    fn at_most(&mut self, field: &str, duration: Option<GoDuration>, longest: Duration) {
        if let Some(duration) = duration.filter(|duration| duration.get() > longest) {
            self.error(
                field,
                format!("must be at most {}, not {duration}", GoDuration::from(longest)),
            );
        }
    }
}

/// The items of a list, each with its field path.
fn indexed<'a, T>(field: &'a str, items: &'a [T]) -> impl Iterator<Item = (String, &'a T)> {
    items.iter().enumerate().map(move |(index, item)| (format!("{field}[{index}]"), item))
}

//! A rule's `matchPolicy`.

use crate::expr::{Bindings, Program, Variables};
use crate::limits::{self, Budget};
use crate::{CompileError, EvalError, Fields, Subject};

/// A compiled CEL condition on an object.
#[derive(Clone, Debug)]
pub struct Predicate(Program);

impl Predicate {
    /// Compiles CEL written without the `cel:` prefix.
    pub fn compile(source: &str) -> Result<Predicate, CompileError> {
        Program::compile(source.trim(), 0, Variables::Object).map(Self)
    }

    /// The fields of the object that it reads.
    pub fn fields(&self) -> &Fields {
        &self.0.reads.fields
    }

    /// Whether it reads `namespaceObject`.
    pub fn reads_namespace(&self) -> bool {
        self.0.reads.namespace
    }

    /// Evaluates it. The result goes through CEL's `bool()`, so the string `"true"` matches.
    pub fn matches(&self, subject: &Subject<'_>) -> Result<bool, EvalError> {
        let bindings = Bindings::new(subject.object(), subject.namespace());
        self.0.test(bindings, &mut Budget::new(limits::STEPS))
    }
}

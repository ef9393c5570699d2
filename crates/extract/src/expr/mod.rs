//! CEL.
#![allow(dead_code)]

use std::borrow::Cow;

use serde_json::Value;

use crate::limits::Budget;
use crate::{CompileError, EvalError, Fields, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Variables {
    Object,
    MapEntry,
}

#[derive(Clone, Copy)]
pub(crate) struct Bindings<'a> {
    pub(crate) object: &'a Value,
    pub(crate) namespace: &'a Value,
    pub(crate) entry: Option<Entry<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub(crate) path: &'a str,
    pub(crate) key: &'a str,
    pub(crate) value: &'a Value,
}

impl<'a> Bindings<'a> {
    pub(crate) fn of(subject: &'a Subject<'_>) -> Self {
        Self { object: subject.object(), namespace: subject.namespace(), entry: None }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Program {
    fields: Fields,
}

impl Program {
    pub(crate) fn compile(_: &str, _: usize, _: Variables) -> Result<Self, CompileError> {
        Err(CompileError::new("CEL is not supported yet"))
    }
    pub(crate) fn fields(&self) -> &Fields {
        &self.fields
    }
    pub(crate) fn reads_namespace(&self) -> bool {
        false
    }
    pub(crate) fn reads_entry(&self) -> bool {
        false
    }
    pub(crate) fn top_level_keys(&self) -> impl Iterator<Item = &str> {
        std::iter::empty()
    }
    pub(crate) fn evaluate<'a>(
        &'a self,
        _: Bindings<'a>,
        _: &mut Budget,
    ) -> Result<Cow<'a, Value>, EvalError> {
        Err(EvalError::new("CEL is not supported yet"))
    }
    pub(crate) fn test(&self, _: Bindings<'_>, _: &mut Budget) -> Result<bool, EvalError> {
        Err(EvalError::new("CEL is not supported yet"))
    }
}

//! CEL.
//!
//! The `cel` crate parses; evaluation is ours. That gives maps a fixed order, bounds steps and
//! memory, compiles patterns once, and borrows from the object instead of converting it.

mod compare;
mod eval;
mod functions;
mod json;
mod loops;
mod lower;
mod node;
mod parse;
mod pattern;
mod reads;
mod value;

use std::sync::Arc;

use serde_json::Value;

use crate::limits::{self, Budget};
use crate::{CompileError, EvalError};
use eval::Evaluator;
use node::Node;
pub(crate) use reads::Reads;

/// The variables that an expression may name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Variables {
    /// `object` and `namespaceObject`.
    Object,
    /// Those and `team`.
    Attribute,
    /// Those and `path`, `key` and `value`.
    MapEntry,
}

/// The variables' values.
#[derive(Clone, Copy)]
pub(crate) struct Bindings<'a> {
    pub(crate) object: &'a Value,
    pub(crate) namespace: &'a Value,
    pub(crate) team_keys: &'a [String],
    pub(crate) entry: Option<Entry<'a>>,
}

/// The map entry that a prune predicate judges.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub(crate) path: &'a str,
    pub(crate) key: &'a str,
    pub(crate) value: &'a Value,
}

impl<'a> Bindings<'a> {
    pub(crate) fn new(object: &'a Value, namespace: &'a Value) -> Self {
        Self { object, namespace, team_keys: &[], entry: None }
    }
}

/// A compiled expression.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    root: Arc<Node>,
    pub(crate) reads: Reads,
}

impl Program {
    /// Compiles `source[start..]`. Positions in errors count from the start of `source`.
    pub(crate) fn compile(
        source: &str,
        start: usize,
        variables: Variables,
    ) -> Result<Self, CompileError> {
        limits::check_source(source)?;
        parse::with_large_stack(|| {
            let (tree, positions) = parse::parse(source, start)?;
            let root = lower::Lowering::new(&positions, variables).lower(&tree)?;
            Ok(Self { reads: Reads::of(&root), root: Arc::new(root) })
        })
    }

    /// Whether the result is something that was looked up, with or without a fallback.
    pub(crate) fn ends_in_lookup(&self) -> bool {
        let mut node: &Node = &self.root;
        while let Node::OrElse { optional, .. } = node {
            node = optional;
        }
        matches!(node, Node::Lookup { .. })
    }

    pub(crate) fn evaluate(
        &self,
        bindings: Bindings<'_>,
        budget: &mut Budget,
    ) -> Result<Value, EvalError> {
        let result = Evaluator::new(bindings, budget).eval(&self.root)?;
        json::to_json(&result, budget)
    }

    /// Evaluates as `bool(<expression>)`.
    pub(crate) fn test(
        &self,
        bindings: Bindings<'_>,
        budget: &mut Budget,
    ) -> Result<bool, EvalError> {
        let result = Evaluator::new(bindings, budget).eval(&self.root)?;
        functions::to_bool(&result).map_err(|_| value::expected("a bool", &result))
    }
}

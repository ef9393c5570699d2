//! kubectl's JSONPath dialect.

mod parse;
mod reads;
mod select;
mod template;

use std::borrow::Cow;

use serde_json::Value;

use crate::fields::Extent;
use crate::limits::Budget;
use crate::{CompileError, EvalError, Fields};
use reads::Reads;
use select::{Selector, none_if_missed};

/// A compiled path or template.
#[derive(Clone, Debug)]
pub(crate) struct JsonPath {
    pieces: Vec<Piece>,
    /// The first word that is neither a field nor a keyword. kubectl fails on it only when run.
    bare_word: Option<String>,
}

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Path(Vec<Step>),
    Range { over: Vec<Step>, body: Vec<Piece> },
}

/// Turns a list of nodes into the next.
#[derive(Clone, Debug)]
enum Step {
    Field(String),
    /// `['a.b']`: the key as a whole or, where a map lacks it, split at its dots.
    Quoted {
        whole: String,
        split: Vec<Step>,
    },
    Index(i64),
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        stride: Option<i64>,
    },
    Wildcard,
    Descend,
    Union(Vec<Step>),
    Filter {
        left: Vec<Step>,
        comparison: Option<(String, Vec<Step>)>,
    },
    Literal(Value),
    BareWord(String),
}

impl JsonPath {
    pub(crate) fn compile(source: &str) -> Result<Self, CompileError> {
        parse::parse(source)
    }

    /// Whether this selects nodes, as opposed to printing text.
    pub(crate) fn is_single_path(&self) -> bool {
        matches!(self.pieces[..], [Piece::Path(_)])
    }

    /// Whether this names its nodes, by key, index or filter, and does not take all that there are.
    pub(crate) fn names_one_node(&self) -> bool {
        use Step::{Field, Filter, Index, Quoted};
        let is_definite =
            |it: &Step| matches!(it, Field(_) | Quoted { .. } | Index(_) | Filter { .. });
        matches!(&self.pieces[..], [Piece::Path(steps)] if steps.iter().all(is_definite))
    }

    /// Why this is unlikely to do what its author meant.
    pub(crate) fn warning(&self) -> Option<String> {
        if let [Piece::Text(_)] = self.pieces[..] {
            let warning = "this is plain text, so every row gets it as is; a path starts with `$.`";
            return Some(warning.into());
        }
        self.bare_word.as_deref().map(select::bare_word_message)
    }

    /// Whether the path starts by naming a top-level key that satisfies `test`.
    pub(crate) fn starts_at(&self, test: fn(&str) -> bool) -> bool {
        fn names(step: &Step, test: fn(&str) -> bool) -> bool {
            match step {
                Step::Field(name) => test(name),
                Step::Quoted { split, .. } => split.first().is_some_and(|step| names(step, test)),
                Step::Union(members) => members.iter().any(|step| names(step, test)),
                _ => false,
            }
        }
        self.pieces.iter().any(|piece| match piece {
            Piece::Path(steps) | Piece::Range { over: steps, .. } => {
                steps.first().is_some_and(|step| names(step, test))
            }
            Piece::Text(_) => false,
        })
    }

    /// Adds what evaluation reads.
    pub(crate) fn add_reads(&self, fields: &mut Fields) {
        Reads(fields).pieces(&self.pieces, &[Vec::new()]);
    }

    /// Adds what [`JsonPath::locate`] reads: enough to find the nodes, not their content.
    pub(crate) fn add_location_reads(&self, fields: &mut Fields) {
        if let [Piece::Path(steps)] = &self.pieces[..] {
            Reads(fields).path(steps, &[Vec::new()], Extent::Shape);
        }
    }

    /// The nodes that a path selects, or the text that a template prints. A missing key gives none.
    pub(crate) fn evaluate<'a>(
        &'a self,
        object: &'a Value,
        budget: &mut Budget,
    ) -> Result<Vec<Cow<'a, Value>>, EvalError> {
        let mut selector = Selector { budget, lenient: false };
        if let [Piece::Path(steps)] = &self.pieces[..] {
            return Ok(selector
                .select_any(steps, object)?
                .into_iter()
                .map(Cow::Borrowed)
                .collect());
        }
        let mut text = Vec::new();
        let printed = selector.print(&self.pieces, object, &mut text);
        none_if_missed(printed.map(|()| vec![Cow::Owned(String::from_utf8_lossy(&text).into())]))
    }

    /// Finds nodes to prune. A part of the object that the path does not fit is passed over, so
    /// that it cannot keep the other parts from being pruned.
    pub(crate) fn locate<'a>(
        &'a self,
        object: &'a Value,
        budget: &mut Budget,
    ) -> Result<Vec<&'a Value>, EvalError> {
        let [Piece::Path(steps)] = &self.pieces[..] else { return Ok(Vec::new()) };
        Selector { budget, lenient: true }.select_any(steps, object)
    }
}

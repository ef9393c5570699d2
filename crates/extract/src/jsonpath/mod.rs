//! kubectl's JSONPath dialect.

mod parse;
mod reads;
mod select;
mod template;

use serde_json::Value;

use crate::limits::Budget;
use crate::{CompileError, EvalError, Fields};
use select::{Selector, Stop};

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

/// What a path gives for one object.
pub(crate) enum Matches<'a> {
    Nodes(Vec<&'a Value>),
    Text(String),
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
        let is_definite = |step: &Step| {
            matches!(
                step,
                Step::Field(_) | Step::Quoted { .. } | Step::Index(_) | Step::Filter { .. }
            )
        };
        matches!(&self.pieces[..], [Piece::Path(steps)] if steps.iter().all(is_definite))
    }

    /// Why this is unlikely to do what its author meant.
    pub(crate) fn warning(&self) -> Option<String> {
        if let [Piece::Text(_)] = self.pieces[..] {
            return Some(
                "this is plain text, so every row gets it as is; a path starts with `$.`".into(),
            );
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
        reads::of_pieces(&self.pieces, fields);
    }

    /// Adds what [`JsonPath::locate`] reads: enough to find the nodes, not their content.
    pub(crate) fn add_location_reads(&self, fields: &mut Fields) {
        if let [Piece::Path(steps)] = &self.pieces[..] {
            reads::of_location(steps, fields);
        }
    }

    /// A missing key gives no nodes.
    pub(crate) fn evaluate<'a>(
        &'a self,
        object: &'a Value,
        budget: &mut Budget,
    ) -> Result<Matches<'a>, EvalError> {
        let mut selector = Selector::strict(budget);
        let matches = match &self.pieces[..] {
            [Piece::Path(steps)] => selector.select(steps, object).map(Matches::Nodes),
            pieces => template::render(pieces, object, &mut selector).map(Matches::Text),
        };
        match matches {
            Ok(matches) => Ok(matches),
            Err(Stop::Miss) => Ok(Matches::Nodes(Vec::new())),
            Err(Stop::Error(error)) => Err(error),
        }
    }

    /// Finds nodes to prune. A part of the object that the path does not fit is passed over, so
    /// that it cannot keep the other parts from being pruned.
    pub(crate) fn locate<'a>(
        &'a self,
        object: &'a Value,
        budget: &mut Budget,
    ) -> Result<Vec<&'a Value>, EvalError> {
        let [Piece::Path(steps)] = &self.pieces[..] else { return Ok(Vec::new()) };
        match Selector::lenient(budget).select(steps, object) {
            Ok(nodes) => Ok(nodes),
            Err(Stop::Miss) => Ok(Vec::new()),
            Err(Stop::Error(error)) => Err(error),
        }
    }
}

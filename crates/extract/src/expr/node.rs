//! The tree that is evaluated: names resolved, macros recognised, patterns compiled.

use std::sync::Arc;

use super::functions::Function;
use super::pattern::Pattern;

#[derive(Debug)]
pub(super) enum Node {
    Constant(Constant),
    Global(Global),
    /// A macro's variable, counted from the outermost.
    Local(usize),
    /// `a.b`, `a[b]`, `a.?b` and `a[?b]`.
    Lookup {
        operand: Box<Node>,
        key: Box<Node>,
        optional: bool,
    },
    Has {
        operand: Box<Node>,
        field: String,
    },
    /// `||` if `decider` is true, `&&` if it is false.
    Logic {
        decider: bool,
        left: Box<Node>,
        right: Box<Node>,
    },
    Conditional {
        condition: Box<Node>,
        then: Box<Node>,
        otherwise: Box<Node>,
    },
    List(Vec<Element>),
    Map(Vec<(Node, Element)>),
    Loop(Box<Loop>),
    Bind {
        kind: BindKind,
        value: Box<Node>,
        body: Box<Node>,
    },
    /// `orValue` if it `unwraps`, else `or`. The fallback runs only when it is needed.
    OrElse {
        optional: Box<Node>,
        fallback: Box<Node>,
        unwraps: bool,
    },
    /// A regular expression that is known only at run time.
    Pattern(Box<Node>),
    /// A receiver comes first in `args`.
    Call {
        function: &'static Function,
        args: Vec<Node>,
    },
}

#[derive(Debug)]
pub(super) enum Constant {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(String),
    Bytes(Arc<[u8]>),
    Type(&'static str),
    Pattern(Arc<Pattern>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Global {
    Object,
    Namespace,
    Team,
    EntryPath,
    EntryKey,
    EntryValue,
}

/// A value in a literal. One marked `?` is an optional, left out when empty.
#[derive(Debug)]
pub(super) struct Element {
    pub(super) value: Node,
    pub(super) optional: bool,
}

#[derive(Debug)]
pub(super) struct Loop {
    pub(super) kind: LoopKind,
    pub(super) range: Node,
    /// Binds an index or key and its value, not a list's element or a map's key alone.
    pub(super) two_variables: bool,
    pub(super) guard: Option<Node>,
    pub(super) body: Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    Filter,
    ToList,
    ToMap,
    MergeMaps,
    SortBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BindKind {
    /// `cel.bind`.
    Plain,
    OptMap,
    OptFlatMap,
}

impl Node {
    pub(super) fn string(text: &str) -> Self {
        Self::Constant(Constant::String(text.to_owned()))
    }

    pub(super) fn as_string(&self) -> Option<&str> {
        match self {
            Self::Constant(Constant::String(text)) => Some(text),
            _ => None,
        }
    }
}

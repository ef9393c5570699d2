//! Runs the `cel` crate's parser, and words its errors for our users.

use std::fmt::Display;
use std::thread;

use cel::common::ast::SourceInfo;
use cel::{Env, IdedExpr, ParseError};

use crate::{CompileError, limits};

/// Only the pages that are touched take memory.
const PARSER_STACK_BYTES: usize = 128 << 20;

/// Runs `compile` on a thread of its own. The generated parser takes tens of kilobytes of stack
/// per level of nesting, far more in all than a caller's thread has.
pub(super) fn with_large_stack<T: Send>(
    compile: impl FnOnce() -> Result<T, CompileError> + Send,
) -> Result<T, CompileError> {
    thread::scope(|scope| {
        thread::Builder::new()
            .name("cel-compile".to_owned())
            .stack_size(PARSER_STACK_BYTES)
            .spawn_scoped(scope, compile)
            .map_err(|error| CompileError::new(format!("cannot start the CEL parser: {error}")))?
            .join()
            .unwrap_or_else(|_| Err(CompileError::new("the CEL parser failed; check the syntax")))
    })
}

/// Maps the parser's nodes back to the source.
pub(super) struct Positions<'a> {
    source: &'a str,
    start: usize,
    info: SourceInfo,
}

impl Positions<'_> {
    fn offset(&self, expr: &IdedExpr) -> usize {
        self.start + self.info.offset_for(expr.id).map_or(0, |(offset, _)| offset as usize)
    }

    pub(super) fn error(&self, expr: &IdedExpr, message: impl Display) -> CompileError {
        CompileError::at(self.source, self.offset(expr), message)
    }

    /// Whether `expr` looks like the tail of a key, as `center` in `labels.cost-center`.
    pub(super) fn continues_a_key(&self, expr: &IdedExpr) -> bool {
        self.source.get(..self.offset(expr)).is_some_and(|before| before.ends_with(['-', '/']))
    }
}

pub(super) fn parse(source: &str, start: usize) -> Result<(IdedExpr, Positions<'_>), CompileError> {
    let text = &source[start..];
    if text.trim().is_empty() {
        let message = "the expression is empty; write one such as `object.spec.replicas`";
        return Err(CompileError::new(message));
    }
    // The default environment expands no macros, which leaves them to `lower/macros.rs`.
    let parsed = Env::default()
        .parser()
        .enable_optional_syntax(true)
        .enable_ident_escape_syntax(true)
        .max_recursion_depth(limits::CEL_DEPTH)
        .error_recovery_limit(1)
        .parse_with_source_info(text);
    match parsed {
        Ok((tree, info)) => Ok((tree, Positions { source, start, info })),
        Err(failure) if failure.errors.iter().any(is_about_depth) => {
            Err(CompileError::new(too_deep()))
        }
        Err(failure) => {
            let first =
                failure.errors.iter().find(|error| error.pos.0 > 0).or(failure.errors.first());
            let offset = first.map_or(0, |error| offset_of(text, error));
            let cause = first.map_or("syntax error", |error| cause(&error.msg));
            let message = format!("{cause}; {}", fix(text, offset));
            Err(CompileError::at(source, start + offset, message))
        }
    }
}

pub(super) fn too_deep() -> String {
    format!("nested deeper than the limit of {}; split the expression", limits::CEL_DEPTH)
}

fn is_about_depth(error: &ParseError) -> bool {
    format!("{} {:?}", error.msg, error.source).to_lowercase().contains("recursion")
}

/// The parser counts lines and characters from 1.
fn offset_of(text: &str, error: &ParseError) -> usize {
    let [line, column] = [error.pos.0, error.pos.1].map(|n| usize::try_from(n - 1).unwrap_or(0));
    let line_start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    text[line_start..].char_indices().nth(column).map_or(text.len(), |(at, _)| line_start + at)
}

/// The generated parser's own messages list token names, which help nobody.
fn cause(message: &str) -> &str {
    if message.contains("<EOF>'") {
        "the expression ends too early"
    } else if message.starts_with("Syntax error") {
        "syntax error"
    } else {
        message
    }
}

fn fix(text: &str, offset: usize) -> &'static str {
    let (before, rest) = text.split_at(offset);
    let starts_with_any = |text: &str, starts: &[&str]| starts.iter().any(|s| text.starts_with(s));
    if text.trim_start().starts_with("cel:") {
        "leave out this `cel:`"
    } else if starts_with_any(text.trim_start(), &["$", "{."]) {
        "this looks like JSONPath; in CEL, start with `object.`"
    } else if text.contains("?.") {
        "optional selection is written `.?`, as in `object.spec.?replicas.orValue(1)`"
    } else if rest.starts_with('=') {
        "compare with `==`, or match with `.matches('…')`"
    } else if starts_with_any(rest, &["and ", "or ", "&", "|"]) {
        "join conditions with `&&` or `||`"
    } else if rest.starts_with('*') && before.ends_with('[') {
        "visit a list with `.map(item, item.field)`"
    } else if rest.starts_with(['"', '\'']) {
        r"close the string, and write a backslash as `\\` or use `r'…'`"
    } else {
        "check the brackets, quotes and operands here"
    }
}

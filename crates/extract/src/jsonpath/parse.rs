//! Parses paths and templates.

use std::fmt::Display;

use serde_json::Value;

use super::{JsonPath, Piece, Step};
use crate::{CompileError, limits};

type Parsed<T> = Result<T, CompileError>;

pub(super) fn parse(source: &str) -> Parsed<JsonPath> {
    let mut parser = Parser { source, offset: 0, filter_depth: 0, bare_word: None };
    let is_template =
        source.contains('{') && !source.starts_with("$.") && !source.starts_with("$[");
    let starts_with_name = !source.starts_with(['$', '@', '.', '[']);
    let is_prose = starts_with_name && source.contains(' ') && !source.contains('[');
    let pieces = if is_template || is_prose {
        parser.pieces(0)?
    } else {
        let mut steps = Vec::from_iter(starts_with_name.then(|| parser.field()));
        steps.extend(parser.steps()?);
        if parser.peek().is_some() {
            return parser.fail("this `}` closes nothing; remove it");
        }
        vec![Piece::Path(steps)]
    };
    Ok(JsonPath { pieces, bare_word: parser.bare_word })
}

struct Parser<'a> {
    source: &'a str,
    offset: usize,
    filter_depth: usize,
    bare_word: Option<String>,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.offset..]
    }

    fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.offset += if found { token.len() } else { 0 };
        found
    }

    fn take_while(&mut self, mut keep: impl FnMut(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !keep(c)).unwrap_or(rest.len());
        self.offset += length;
        &rest[..length]
    }

    /// Takes text up to a character that `ends` it and has no backslash before it.
    fn take_escaped(&mut self, ends: impl Fn(char) -> bool) -> &'a str {
        let mut escaped = false;
        self.take_while(|c| {
            let keep = escaped || !ends(c);
            escaped = !escaped && c == '\\';
            keep
        })
    }

    fn fail<T>(&self, message: impl Display) -> Parsed<T> {
        self.fail_at(self.offset, message)
    }

    fn fail_at<T>(&self, offset: usize, message: impl Display) -> Parsed<T> {
        Err(CompileError::at(self.source, offset, message))
    }

    fn check_depth(&self, depth: usize) -> Parsed<()> {
        let limit = limits::JSONPATH_DEPTH;
        if depth > limit {
            return self
                .fail(format_args!("nested deeper than the limit of {limit}; simplify the path"));
        }
        Ok(())
    }

    /// Text and actions, up to the end of the source or of the enclosing range.
    fn pieces(&mut self, range_depth: usize) -> Parsed<Vec<Piece>> {
        self.check_depth(range_depth)?;
        let mut pieces = Vec::new();
        loop {
            let text = self.take_while(|c| c != '{');
            if !text.is_empty() {
                pieces.push(Piece::Text(text.to_owned()));
            }
            let start = self.offset;
            if !self.eat("{") {
                return Ok(pieces);
            }
            let is_range = self.keyword("range");
            let is_end = !is_range && range_depth > 0 && self.keyword("end");
            let steps = self.steps()?;
            if !self.eat("}") {
                return self.fail_at(start, "this `{` is never closed; add `}`");
            }
            if is_end {
                return Ok(pieces);
            }
            pieces.push(match is_range {
                true => Piece::Range { over: steps, body: self.pieces(range_depth + 1)? },
                false => Piece::Path(steps),
            });
        }
    }

    fn keyword(&mut self, word: &str) -> bool {
        self.take_while(|c| c == ' ');
        let after = self.rest().strip_prefix(word);
        after.is_some_and(|after| after.starts_with(|c| ends_name(c, false))) && self.eat(word)
    }

    /// Steps up to a `}` or the end, or in a filter up to its operator or `)`.
    fn steps(&mut self) -> Parsed<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            self.take_while(|c| matches!(c, ' ' | '$' | '@'));
            let Some(next) = self.peek() else { return Ok(steps) };
            let step = match next {
                '}' => return Ok(steps),
                ')' | '!' | '<' | '>' | '=' if self.filter_depth > 0 => return Ok(steps),
                '.' if self.eat("..") => {
                    if matches!(steps.last(), Some(Step::Descend)) {
                        return self.fail_at(self.offset - 2, "`..` is repeated; write it once");
                    }
                    steps.push(Step::Descend);
                    if !self.peek().is_some_and(|c| c.is_alphanumeric() || c == '_' || c == '*') {
                        continue;
                    }
                    self.field()
                }
                '.' => {
                    self.eat(".");
                    self.field()
                }
                '[' if self.eat("[?(") => self.filter()?,
                '[' => self.brackets()?,
                '"' | '\'' => self.string(next)?,
                '+' | '-' | '0'..='9' => self.number()?,
                c if c.is_alphanumeric() || c == '_' => self.word(),
                '&' | '|' | '~' => return self.unsupported_operator(),
                '\n' | '\r' => return self.fail("a path cannot hold a line break; join the lines"),
                _ => {
                    return self
                        .fail("unexpected character; write a step such as `.name` or `[0]`");
                }
            };
            steps.push(step);
        }
    }

    fn unsupported_operator<T>(&self) -> Parsed<T> {
        self.fail(
            "JSONPath has no `&&`, `||`, `!` or `=~`; \
             use CEL, as in `cel:object.items.filter(i, i.a == 1 && i.b.matches('^x'))`",
        )
    }

    fn name(&mut self) -> &'a str {
        let in_filter = self.filter_depth > 0;
        self.take_escaped(|c| ends_name(c, in_filter))
    }

    fn field(&mut self) -> Step {
        field_step(self.name())
    }

    fn word(&mut self) -> Step {
        let word = self.name();
        word.parse().map(|flag| Step::Literal(Value::Bool(flag))).unwrap_or_else(|_| {
            self.bare_word.get_or_insert_with(|| word.to_owned());
            Step::BareWord(word.to_owned())
        })
    }

    fn number(&mut self) -> Parsed<Step> {
        let start = self.offset;
        let _ = self.eat("+") || self.eat("-");
        self.take_while(|c| c.is_ascii_digit() || c == '.');
        let text = &self.source[start..self.offset];
        let integer = text.parse::<i64>().map(Value::from).or(text.parse::<u64>().map(Value::from));
        match integer.or(text.parse::<f64>().map(Value::from)) {
            Ok(number @ Value::Number(_)) => Ok(Step::Literal(number)),
            _ => self.fail_at(start, "not a number; put text in quotes"),
        }
    }

    /// The text between quotes, with its backslashes.
    fn quoted(&mut self, quote: char) -> Parsed<&'a str> {
        let start = self.offset;
        self.offset += 1;
        let text = self.take_escaped(|c| c == quote || c == '\n');
        if self.peek() != Some(quote) {
            return self.fail_at(start, format_args!("this string is never closed; add {quote}"));
        }
        self.offset += 1;
        Ok(text)
    }

    fn string(&mut self, quote: char) -> Parsed<Step> {
        let start = self.offset;
        match super::template::unescape(self.quoted(quote)?) {
            Some(text) => Ok(Step::Literal(Value::String(text))),
            None => {
                self.fail_at(start, r"unknown escape in this string; write a backslash as `\\`")
            }
        }
    }

    fn filter(&mut self) -> Parsed<Step> {
        let start = self.offset - "[?(".len();
        self.filter_depth += 1;
        self.check_depth(self.filter_depth)?;
        if self.peek() == Some('!') {
            return self.unsupported_operator();
        }
        let left = self.steps()?;
        let operator = self.take_while(|c| "!<>=".contains(c));
        let mut comparison = None;
        if !operator.is_empty() {
            if self.peek() == Some(')') {
                return self.fail("nothing to compare with; add a value after the operator");
            }
            comparison = Some((operator.to_owned(), self.steps()?));
        }
        if !self.eat(")]") {
            return self.fail_at(start, "this filter is not closed; write `[?(@.key==\"value\")]`");
        }
        self.filter_depth -= 1;
        Ok(Step::Filter { left, comparison })
    }

    fn brackets(&mut self) -> Parsed<Step> {
        let start = self.offset;
        self.eat("[");
        let mut members = Vec::new();
        loop {
            self.take_while(|c| c == ' ');
            members.push(match self.peek() {
                Some(quote @ ('"' | '\'')) => quoted_step(self.quoted(quote)?),
                _ => self.index()?,
            });
            self.take_while(|c| c == ' ');
            if self.eat("]") {
                break;
            }
            if !self.eat(",") {
                return self.fail_at(start, "this `[` is never closed; add `]`");
            }
        }
        Ok(if members.len() == 1 { members.remove(0) } else { Step::Union(members) })
    }

    fn index(&mut self) -> Parsed<Step> {
        let start = self.offset;
        let text = self.take_while(|c| !",]}".contains(c)).trim_end();
        let bound = |part: &str| if part.is_empty() { Ok(None) } else { part.parse().map(Some) };
        let bounds: Result<Vec<Option<i64>>, _> = text.split(':').map(bound).collect();
        match bounds.as_deref() {
            _ if text == "*" => Ok(Step::Slice { start: None, end: None, stride: None }),
            Ok(&[index]) => Ok(Step::Index(index.unwrap_or(0))),
            Ok(&[start, end]) => Ok(Step::Slice { start, end, stride: None }),
            Ok(&[start, end, stride]) => Ok(Step::Slice { start, end, stride }),
            _ => self
                .fail_at(start, "not an index; write `[0]`, `[1:3]`, `[*]`, `['key']` or `[?(…)]`"),
        }
    }
}

fn ends_name(c: char, in_filter: bool) -> bool {
    " \t\r\n.,[]$@{}".contains(c) || (in_filter && ")!<>=&|".contains(c))
}

fn field_step(name: &str) -> Step {
    if name == "*" { Step::Wildcard } else { Step::Field(name.replace('\\', "")) }
}

fn quoted_step(key: &str) -> Step {
    let mut escaped = false;
    let is_separator = |c| {
        let separates = !escaped && c == '.';
        escaped = !escaped && c == '\\';
        separates
    };
    let mut split: Vec<Step> = key.split(is_separator).map(field_step).collect();
    let whole = key.replace('\\', "");
    match split[..] {
        [Step::Field(_)] => split.remove(0),
        _ => Step::Quoted { whole, split },
    }
}

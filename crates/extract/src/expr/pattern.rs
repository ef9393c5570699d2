//! Regular expressions, with RE2's meaning, charged to the evaluation's budget.

use regex::{Regex, RegexBuilder};

use crate::EvalError;
use crate::limits::Budget;

/// A search takes at worst the text's length times the compiled pattern's size. The `regex`
/// crate does not tell that size, so it is found by raising the limit until the pattern fits.
const WEIGHTS: [usize; 4] = [1, 8, 64, 512];
const BYTES_PER_WEIGHT: usize = 4096;
const COMPILE_STEPS_PER_WEIGHT: usize = 200;
/// Ignoring case in a class that spans Unicode visits every code point, which takes milliseconds.
const STEPS_PER_WIDE_FOLD: usize = 50_000;

#[derive(Debug)]
pub(super) struct Pattern {
    regex: Regex,
    weight: usize,
}

impl Pattern {
    /// The error does not quote `source`, which may come from the object.
    pub(super) fn compile(source: &str, budget: &mut Budget) -> Result<Self, EvalError> {
        budget.step(source.len() * 8)?;
        let source = from_re2(source);
        budget.step(wide_folds(&source) * STEPS_PER_WIDE_FOLD)?;
        for weight in WEIGHTS {
            budget.step(weight * COMPILE_STEPS_PER_WEIGHT)?;
            let size = weight * BYTES_PER_WEIGHT;
            match RegexBuilder::new(&source).octal(true).size_limit(size).build() {
                Ok(regex) => return Ok(Self { regex, weight }),
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(error) => {
                    // The last line is the cause alone; those before it draw the pattern.
                    let report = error.to_string();
                    let cause =
                        report.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    return Err(EvalError::new(format!(
                        "invalid regular expression: {cause}; use RE2 syntax"
                    )));
                }
            }
        }
        Err(EvalError::new("the regular expression is too large; lower its repeat counts"))
    }

    /// Charges for one search of `text`.
    pub(super) fn for_text(&self, text: &str, budget: &mut Budget) -> Result<&Regex, EvalError> {
        budget.step(text.len().saturating_mul(self.weight) / 2)?;
        Ok(&self.regex)
    }
}

/// At most how many classes beyond ASCII the pattern matches without regard to case.
fn wide_folds(source: &str) -> usize {
    let sets_flag =
        |group: &str| group.chars().take_while(|c| !":)<".contains(*c)).any(|c| c == 'i');
    if !source.split("(?").skip(1).any(sets_flag) {
        return 0;
    }
    let named =
        ["[:^", r"\p", r"\P", r"\x{", r"\u", r"\U"].map(|start| source.matches(start).count());
    let ranges = source
        .split('-')
        .skip(1)
        .filter(|end| end.trim_start().starts_with(|c: char| !c.is_ascii()));
    named.iter().sum::<usize>() + ranges.count()
}

/// Rewrites what RE2 and the `regex` crate read differently: in RE2 the Perl classes are ASCII,
/// `\Q…\E` quotes, a stray `{` is literal, and classes neither nest nor have set operators.
fn from_re2(source: &str) -> String {
    let mut out = String::new();
    let mut rest = source;
    let mut in_class = false;
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let length = match first {
            '\\' if rest.starts_with(r"\Q") => through(r"\E"),
            '\\' if [r"\p{", r"\P{", r"\x{"].iter().any(|start| rest.starts_with(start)) => {
                through("}")
            }
            '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            '[' if in_class && rest.starts_with("[:") && rest.contains(":]") => through(":]"),
            '[' if !in_class => {
                ["[^]", "[]"].iter().find(|s| rest.starts_with(**s)).map_or(1, |s| s.len())
            }
            '{' if !in_class => repeat_length(rest).unwrap_or(1),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        match token {
            r"\d" => out.push_str("[[:digit:]]"),
            r"\D" => out.push_str("[[:^digit:]]"),
            r"\w" => out.push_str("[[:word:]]"),
            r"\W" => out.push_str("[[:^word:]]"),
            r"\s" => out.push_str(r"[\t\n\f\r ]"),
            r"\S" => out.push_str(r"[[:^space:]\v]"),
            r"\b" | r"\B" => out.extend(["(?-u:", token, ")"]),
            r"\<" | r"\>" => out.push_str(&token[1..]),
            "{" => out.push_str(r"\{"),
            "[" | "&" | "~" if in_class => out.extend(["\\", token]),
            _ => match token.strip_prefix(r"\Q") {
                Some(quoted) => {
                    out.push_str(&regex::escape(quoted.strip_suffix(r"\E").unwrap_or(quoted)))
                }
                None => out.push_str(token),
            },
        }
        in_class = if in_class { token != "]" } else { first == '[' };
        rest = after;
    }
    out
}

/// The length of a leading `{2}`, `{2,}` or `{2,5}`.
fn repeat_length(text: &str) -> Option<usize> {
    let counts = text.strip_prefix('{')?;
    let end = counts.find(|c: char| !c.is_ascii_digit() && c != ',')?;
    (counts.starts_with(|c: char| c.is_ascii_digit()) && counts[end..].starts_with('}'))
        .then_some(end + 2)
}

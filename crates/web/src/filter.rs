//! The tests that a row must pass to be in an answer.

use std::cmp::Ordering;
use std::sync::OnceLock;

use kollect_engine::Row;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::field::{Comparable, Field, natural_key};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Filter {
    /// Holds if any of the field's texts passes; if negated, if none does.
    Field { field: Field, test: Test, negated: bool },
    /// A word that must be in the object's namespace, name or kind, or in an attribute's value.
    Search(SearchText),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Test {
    Equals(String),
    Contains(SearchText),
    Compares { with: String, wanted: Ordering, or_equal: bool },
}

/// Text to look for, in any case.
#[derive(Clone, Debug)]
pub(crate) struct SearchText {
    text: String,
    /// The search, compiled at first use so that a caller who is refused costs nothing.
    pattern: OnceLock<Option<Regex>>,
    /// Whether JSON writes it as it is, so that a row whose JSON lacks it need not be parsed.
    is_plain: bool,
}

impl SearchText {
    pub fn new(text: &str) -> Self {
        let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_.:/@".contains(c));
        Self { text: text.to_owned(), pattern: OnceLock::new(), is_plain }
    }

    fn is_match(&self, text: &str) -> bool {
        let compile =
            || RegexBuilder::new(&regex::escape(&self.text)).case_insensitive(true).build();
        match self.pattern.get_or_init(|| compile().ok()) {
            Some(pattern) => pattern.is_match(text),
            None => text.to_lowercase().contains(&self.text.to_lowercase()),
        }
    }

    fn is_in_row(&self, row: &Row) -> bool {
        let (object, attributes) = (row.object(), row.attributes_json());
        let identity = [object.name(), object.namespace(), &row.gvk().kind];
        identity.into_iter().any(|text| self.is_match(text))
            || (!self.is_plain || self.is_match(attributes))
                && match serde_json::from_str(attributes) {
                    // The names of attributes are in every row, so they do not count.
                    Ok(Value::Object(members)) => members.values().any(|value| self.is_in(value)),
                    _ => false,
                }
    }

    fn is_in(&self, value: &Value) -> bool {
        match value {
            Value::Null => false,
            Value::String(text) => self.is_match(text),
            Value::Array(values) => values.iter().any(|value| self.is_in(value)),
            Value::Object(members) => {
                members.iter().any(|(key, value)| self.is_match(key) || self.is_in(value))
            }
            other => self.is_match(&other.to_string()),
        }
    }
}

impl PartialEq for SearchText {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Filter {
    pub fn equals(field: &str, value: &str) -> Self {
        Self::Field { field: Field::named(field), test: Test::Equals(value.into()), negated: false }
    }

    /// Reads `FIELD OPERATOR VALUE`.
    pub fn parse(text: &str) -> Result<Self> {
        let malformed = || {
            Error::bad_request(format!(
                "filter {text:?}: write a field, one of = != ~ !~ < <= > >=, and a value, \
                 such as image~nginx"
            ))
        };
        let at = text.find(['=', '!', '~', '<', '>']).filter(|at| *at > 0).ok_or_else(malformed)?;
        let (name, rest) = text.split_at(at);
        let (operator, value) = (["==", "!=", "!~", "<=", ">=", "=", "~", "<", ">"].into_iter())
            .find_map(|operator| Some((operator, rest.strip_prefix(operator)?)))
            .ok_or_else(malformed)?;
        let test = match operator {
            "=" | "==" | "!=" => Test::Equals(value.trim().to_owned()),
            "~" | "!~" => Test::Contains(SearchText::new(value.trim())),
            _ => Test::Compares {
                with: value.trim().to_owned(),
                wanted: if operator.starts_with('<') { Ordering::Less } else { Ordering::Greater },
                or_equal: operator.ends_with('='),
            },
        };
        let negated = operator.starts_with('!');
        Ok(Self::Field { field: Field::named(name.trim()), test, negated })
    }

    pub fn passes(&self, row: &Row) -> bool {
        match self {
            Self::Field { field, test, negated } => {
                field.texts(row).iter().any(|text| test.passes(text)) != *negated
            }
            Self::Search(wanted) => wanted.is_in_row(row),
        }
    }
}

impl Test {
    fn passes(&self, text: &str) -> bool {
        match self {
            Self::Equals(value) => text.trim() == value,
            Self::Contains(wanted) => wanted.is_match(text),
            Self::Compares { with, wanted, or_equal } => {
                let order = match (Comparable::of(text), Comparable::of(with)) {
                    (Comparable::Number(a), Comparable::Number(b)) => a.total_cmp(&b),
                    _ => natural_key(text).cmp(&natural_key(with)),
                };
                !text.is_empty() && (order == *wanted || *or_equal && order.is_eq())
            }
        }
    }
}

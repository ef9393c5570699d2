//! The tests that a row must pass to be in an answer.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{LazyLock, OnceLock};

use jiff::Timestamp;
use jiff::civil::DateTime;
use kollect_answers::containers::{ImagePattern, Match};
use kollect_engine::Row;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::field::{Comparable, Field, natural_key};

/// So many hex digits are meant as a digest's, and fewer as a word.
const DIGEST_DIGITS: usize = 7;
static DIGITS_OF_DIGEST: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new("sha(256|384|512):[0-9a-f]+").ok());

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
    Compares {
        with: String,
        wanted: Ordering,
        or_equal: bool,
    },
    /// A comparison with an image, which is about the versions of its repository.
    Versions(Versions),
}

#[derive(Clone)]
pub(crate) struct Versions(ImagePattern);

impl Versions {
    /// Reads `nginx:1.27`, and gives `None` for what is no image with a version.
    fn parse(operator: &str, value: &str) -> Option<Self> {
        let (name, version) = value.rsplit_once(':')?;
        let is_time = value.parse::<DateTime>().is_ok() || value.parse::<Timestamp>().is_ok();
        let is_name = !is_time && name.contains(char::is_alphabetic);
        // A variant such as `-alpine` is no part of the version.
        let numbers = version.split(['-', '_']).next()?;
        format!("{name}{operator}{numbers}").parse().ok().filter(|_| is_name).map(Self)
    }
}

impl PartialEq for Versions {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_string() == other.0.to_string()
    }
}

impl fmt::Debug for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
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
            Value::String(text) => self.is_match(text) && self.is_beside_digests(text),
            Value::Array(values) => values.iter().any(|value| self.is_in(value)),
            Value::Object(members) => {
                let is_entry = |key: &str, value: &Value| {
                    self.text.split_once('=').is_some_and(|(own_key, own)| {
                        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                        own_key.eq_ignore_ascii_case(key) && own.eq_ignore_ascii_case(&text)
                    })
                };
                (members.iter()).any(|(key, value)| {
                    self.is_match(key) || self.is_in(value) || is_entry(key, value)
                })
            }
            other => self.is_match(&other.to_string()),
        }
    }

    /// Whether a match in this text is not just by chance, inside a digest.
    fn is_beside_digests(&self, text: &str) -> bool {
        let is_for_digests = self.text.len() >= DIGEST_DIGITS || self.text.contains([':', '@']);
        let digests = DIGITS_OF_DIGEST.as_ref().filter(|_| !is_for_digests);
        digests.is_none_or(|it| self.is_match(&it.replace_all(text, "sha$1:")))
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
            _ if let Some(versions) = Versions::parse(operator, value.trim()) => {
                Test::Versions(versions)
            }
            _ => Test::Compares {
                with: value.trim().to_owned(),
                wanted: if operator.starts_with('<') { Ordering::Less } else { Ordering::Greater },
                or_equal: operator.ends_with('='),
            },
        };
        let negated = operator.starts_with('!');
        Ok(Self::Field { field: Field::named(name.trim()), test, negated })
    }

    /// Text that the JSON of every row which passes has in it, in some case.
    pub fn word(&self) -> Option<&str> {
        match self {
            Self::Search(wanted)
            | Self::Field { test: Test::Contains(wanted), negated: false, .. } => {
                Some(&wanted.text)
            }
            Self::Field { test: Test::Equals(text), negated: false, .. } => Some(text),
            Self::Field { .. } => None,
        }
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
            Self::Versions(Versions(pattern)) => pattern.judge_image(text) == Match::Yes,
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

#[cfg(test)]
mod tests {
    use kollect_api::Gvk;
    use kollect_engine::{ObjectId, Origin};
    use serde_json::json;

    use super::*;

    fn row(attributes: Value) -> Row {
        let gvk = Gvk { group: String::new(), version: "v1".into(), kind: "Pod".into() };
        Row::new(&Origin::new("a", "t", gvk), ObjectId::new("a", "web", "1"), &attributes)
    }

    #[test]
    fn a_comparison_with_an_image_is_about_its_repository() {
        for (filter, value, passes) in [
            ("v<nginx:1.27", "nginx:1.9.3", true),
            ("v<nginx:1.27", "mirror.example/library/nginx:1.26-alpine", true),
            ("v<nginx:1.27-alpine", "nginx:1.26", true),
            ("v<nginx:1.27", "nginx:1.27.3", false),
            ("v<nginx:1.27", "busybox:1.0", false),
            ("v<nginx:1.27", "nginx:latest", false),
            ("v>=nginx:1.27", "redis:7", false),
            ("v>=nginx:1.27", "nginx:1.27.0", true),
            ("v<2027-01-01T00:00:00Z", "2026-05-01T10:00:00Z", true),
            ("v<2027-01-01T00:00", "2026-05-01T10:00:00Z", true),
        ] {
            let found = Filter::parse(filter).unwrap().passes(&row(json!({"v": value})));
            assert_eq!(found, passes, "{value} by {filter}");
        }
    }

    #[test]
    fn a_search_finds_a_label_as_it_is_shown_and_no_short_word_in_a_digest() {
        let row = row(json!({"labels": {"tier": "cache"}, "images": ["app@sha256:00db1234ab"]}));
        for (word, passes) in [
            ("tier=cache", true),
            ("Tier=Cache", true),
            ("tier=cac", false),
            ("db", false),
            ("app", true),
            ("sha256", true),
            ("sha256:00d", true),
            ("00db123", true),
        ] {
            assert_eq!(Filter::Search(SearchText::new(word)).passes(&row), passes, "{word}");
        }
    }

    #[test]
    fn a_field_reaches_into_maps_and_the_elements_of_lists() {
        let row = row(json!({"labels": {"a": "b"}, "ports": [{"port": 80}, {"port": 443}]}));
        assert_eq!(Field::named("ports.port").texts(&row), ["80", "443"]);
        assert!(Filter::parse("labels=a=b").unwrap().passes(&row));
    }
}

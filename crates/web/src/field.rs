//! The values in a row that callers filter, sort and count by.

use std::borrow::Cow;
use std::cmp::Ordering;

use kollect_engine::{Column, Row};
use kollect_extract::Fields;
use serde_json::{Value, json};

pub(crate) const ATTRIBUTE_PREFIX: &str = "attributes.";
/// How much of a value counts for sorting, which holds one key per row.
const SORT_KEY_BYTES: usize = 256;

type Getter = fn(&Row) -> &str;

/// The members of an item, but for its attributes.
pub(crate) const IDENTITY: [(&str, Getter); 8] = [
    ("targetNamespace", Row::target_namespace),
    ("targetName", Row::target_name),
    ("namespace", |row| row.object().namespace()),
    ("name", |row| row.object().name()),
    ("group", |row| &row.gvk().group),
    ("version", |row| &row.gvk().version),
    ("kind", |row| &row.gvk().kind),
    ("uid", |row| row.object().uid()),
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Field {
    /// A position in [`IDENTITY`].
    Identity(usize),
    /// An attribute's name, and the fields that decode only that attribute.
    Attribute(String, Fields),
}

impl Field {
    /// Reads a field's name. An attribute needs its prefix only if a member of the item has its
    /// name.
    pub fn named(name: &str) -> Self {
        if let Some(position) = IDENTITY.iter().position(|(known, _)| *known == name) {
            return Self::Identity(position);
        }
        let name = name.strip_prefix(ATTRIBUTE_PREFIX).unwrap_or(name);
        let mut fields = Fields::default();
        fields.add(&[name]);
        name.rsplit_once('.').into_iter().for_each(|(list, _)| fields.add(&[list]));
        Self::Attribute(name.to_owned(), fields)
    }

    /// Its name, unless it is an attribute.
    pub fn identity_name(&self) -> Option<&'static str> {
        if let Self::Identity(position) = self { Some(IDENTITY[*position].0) } else { None }
    }

    /// The value as text: one per element of a list or entry of a map, and the empty one if there is
    /// no value. `list.key` stands for that key of each element, unless an attribute is called so.
    pub fn texts<'a>(&self, row: &'a Row) -> Vec<Cow<'a, str>> {
        let (name, fields) = match self {
            Self::Identity(position) => return vec![IDENTITY[*position].1(row).into()],
            Self::Attribute(name, fields) => (name, fields),
        };
        let mut attributes = fields.decode(row.attributes_json().as_bytes()).unwrap_or_default();
        let value = attributes.get_mut(name).map(Value::take).or_else(|| {
            let (list, key) = name.rsplit_once('.')?;
            Some(
                attributes[list].as_array()?.iter().filter_map(|it| it.get(key).cloned()).collect(),
            )
        });
        let texts: Vec<Cow<'_, str>> = match value.unwrap_or_default() {
            Value::Array(values) => values.into_iter().map(|value| text(value).into()).collect(),
            Value::Object(entries) => entries
                .into_iter()
                .map(|(key, value)| format!("{key}={}", text(value)).into())
                .collect(),
            value => vec![text(value).into()],
        };
        if texts.is_empty() { vec![Cow::default()] } else { texts }
    }

    /// What the row sorts by, or `None` if it has no value. A list sorts by its first element.
    pub fn sort_key(&self, row: &Row) -> Option<Comparable> {
        let first = self.texts(row).into_iter().next().filter(|text| !text.is_empty())?;
        Some(Comparable::of(&first[..first.floor_char_boundary(SORT_KEY_BYTES)]))
    }
}

/// An attribute's name, type and fields, as callers get them.
pub(crate) fn column_json(column: &Column) -> Value {
    let mut object = json!({"name": column.name, "type": column.type_});
    if !column.fields.is_empty() {
        object["fields"] = column.fields.iter().map(column_json).collect();
    }
    object
}

fn text(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Text in the order that people expect: `9` before `10`, and `v1.9` before `v1.10`.
///
/// Numbers come first. `1.9` and `1.10` are numbers, and so in the other order.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub(crate) enum Comparable {
    Number(f64),
    /// Its [`natural_key`].
    Text(Vec<u8>),
}

impl Comparable {
    pub fn of(text: &str) -> Self {
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        number.map_or_else(|| Self::Text(natural_key(text)), Self::Number)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        // Every number is finite, so there is always an order.
        self.partial_cmp(other).unwrap_or(Ordering::Equal)
    }
}

/// The order of two rows by their keys. One without a value comes last either way.
pub(crate) fn compare_keys(
    a: &Option<Comparable>,
    b: &Option<Comparable>,
    is_descending: bool,
) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) if is_descending => b.compare(a),
        (Some(a), Some(b)) => a.compare(b),
        (a, b) => a.is_none().cmp(&b.is_none()),
    }
}

/// Bytes that sort like the text, but for runs of digits, which sort as numbers.
pub(crate) fn natural_key(text: &str) -> Vec<u8> {
    let mut key = Vec::with_capacity(text.len() + 8);
    for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            // A number ranks as the character `0` among others, and then by its length.
            let digits = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
            key.extend([b'0', u8::try_from(digits.len()).unwrap_or(u8::MAX)]);
            key.extend_from_slice(digits);
        } else {
            key.extend_from_slice(run);
        }
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_versions_sort_by_their_value() {
        let sorted = ["-3", "0.5", "9", "10", "1.9.0", "1.10.0", "NaN", "a-2", "a-010", "a1", "ab"];
        let mut texts = sorted;
        texts.reverse();
        texts.sort_by(|a, b| Comparable::of(a).compare(&Comparable::of(b)));
        assert_eq!(texts, sorted);
    }
}

//! Parses JSON, building values only for the fields that are read.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::Fields;
use crate::limits::{DECODED_VALUES, VALUES_PER_MAP};

/// Why some bytes cannot be decoded as one JSON object. It never quotes the content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// They are not JSON.
    #[error("cannot decode JSON: {cause} at line {line} column {column}")]
    Syntax {
        /// What the parser found wrong.
        cause: String,
        /// Counted from 1.
        line: usize,
        /// Counted from 1.
        column: usize,
    },
    /// They are a value of this other type.
    #[error("expected a JSON object, found {0}")]
    NotAnObject(&'static str),
    /// Their values would take too much memory.
    #[error(
        "the fields that are read have too many values, over the limit of {DECODED_VALUES}; read \
         fewer fields, or split the object up"
    )]
    TooManyValues,
}

impl From<serde_json::Error> for DecodeError {
    fn from(error: serde_json::Error) -> Self {
        let (line, column) = (error.line(), error.column());
        let cause = error.to_string().replace(&format!(" at line {line} column {column}"), "");
        Self::Syntax { cause, line, column }
    }
}

impl Fields {
    /// Parses one JSON object, skipping what is not read.
    pub fn decode(&self, json: &[u8]) -> Result<Value, DecodeError> {
        let (mut parser, built) = (serde_json::Deserializer::from_slice(json), Cell::new(0));
        // The visitors accept every type, so serde never builds a message that quotes a value.
        let value = Pruned { fields: self, in_list: false, built: &built }
            .deserialize(&mut parser)
            .and_then(|value| parser.end().map(|()| value));
        match value {
            _ if built.get() > DECODED_VALUES => Err(DecodeError::TooManyValues),
            Ok(value) if !value.is_object() => {
                Err(DecodeError::NotAnObject(crate::error::type_of(&value)))
            }
            value => Ok(value?),
        }
    }
}

#[derive(Clone, Copy)]
struct Pruned<'a> {
    fields: &'a Fields,
    in_list: bool,
    /// How many values have been built.
    built: &'a Cell<usize>,
}

impl Pruned<'_> {
    fn count<E: de::Error>(self, values: usize) -> Result<(), E> {
        self.built.set(self.built.get() + values);
        if self.built.get() > DECODED_VALUES { Err(E::custom("too many values")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Pruned<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        self.count(1)?;
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Pruned<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(Pruned { in_list: true, ..self })? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(entry) = entries.next_key_seed(Key(self))? {
            if !matches!(entry, Entry::Skip) {
                self.count(if map.is_empty() { 1 + VALUES_PER_MAP } else { 1 })?;
            }
            if let Entry::Read(key, fields) = entry {
                let inner = Pruned { fields, in_list: false, ..self };
                map.insert(key, entries.next_value_seed(inner)?);
                continue;
            }
            entries.next_value::<IgnoredAny>()?;
            if let Entry::KeyOnly(key) = entry {
                self.count(1)?;
                map.insert(key, Value::Null);
            }
        }
        Ok(Value::Object(map))
    }
}

enum Entry<'a> {
    Read(String, &'a Fields),
    KeyOnly(String),
    Skip,
}

/// Decides whether a map's key is read, without allocating one that is skipped.
struct Key<'a>(Pruned<'a>);

impl<'de, 'a> DeserializeSeed<'de> for Key<'a> {
    type Value = Entry<'a>;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Entry<'a>, D::Error> {
        parser.deserialize_str(self)
    }
}

impl<'a> Visitor<'_> for Key<'a> {
    type Value = Entry<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Entry<'a>, E> {
        Ok(match self.0.fields.child(key) {
            Some(fields) => Entry::Read(key.to_owned(), fields),
            None if self.0.fields.keeps_all_keys(self.0.in_list) => Entry::KeyOnly(key.to_owned()),
            None => Entry::Skip,
        })
    }
}

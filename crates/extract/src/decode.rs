//! Parses JSON, building values only for the fields that are read.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::Fields;

/// Why some bytes are not one JSON object. Gives the position, never the content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);

impl Fields {
    /// Parses one JSON object, skipping what is not read.
    pub fn decode(&self, json: &[u8]) -> Result<Value, DecodeError> {
        self.decode_at_most(json, usize::MAX)
    }

    /// Also refuses to build more than `values` values, each many times the size of its JSON.
    pub(crate) fn decode_at_most(&self, json: &[u8], values: usize) -> Result<Value, DecodeError> {
        let mut parser = serde_json::Deserializer::from_slice(json);
        // The visitors accept every type, so serde never builds a message that quotes a value.
        let value = Pruned { fields: self, in_list: false, allowance: &Cell::new(values) }
            .deserialize(&mut parser)
            .and_then(|value| parser.end().map(|()| value))
            .map_err(|error| DecodeError(format!("cannot decode JSON: {error}")))?;
        if !value.is_object() {
            let found = crate::error::type_of(&value);
            return Err(DecodeError(format!("expected a JSON object, found {found}")));
        }
        Ok(value)
    }
}

#[derive(Clone, Copy)]
struct Pruned<'a> {
    fields: &'a Fields,
    in_list: bool,
    allowance: &'a Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for Pruned<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        let left = self.allowance.get().checked_sub(1);
        self.allowance.set(left.ok_or_else(|| de::Error::custom("too many values"))?);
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
            if let Entry::Read(key, fields) = entry {
                let inner = Pruned { fields, in_list: false, ..self };
                map.insert(key, entries.next_value_seed(inner)?);
                continue;
            }
            entries.next_value::<IgnoredAny>()?;
            if let Entry::KeyOnly(key) = entry {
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

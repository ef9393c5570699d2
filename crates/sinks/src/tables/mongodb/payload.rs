//! Turns a row's JSON into BSON and back.
//!
//! It is done by hand: the library would read a key such as `$date` as extended JSON.

use kollect_engine::Row;
use mongodb::bson::raw::CString;
use mongodb::bson::{RawArrayBuf, RawBson, RawBsonRef, RawDocumentBuf};
use serde_json::{Number, Value};

use crate::tables::json::has_value;

/// MongoDB's limit for a document, of which the payload is the second level.
const MAX_DEPTH: usize = 100;
const TOO_DEEP: &str = "it is nested more than 100 levels deep";

/// The `payload` of a row's document, or why there can be none.
pub(super) fn encode(row: &Row) -> Result<RawBson, &'static str> {
    // A row's JSON is valid, so only its depth can stop the parser.
    let item = serde_json::from_str(&row.json()).map_err(|_| TOO_DEEP)?;
    to_bson(storable(item), 2)
}

/// Reads a stored payload. What is not JSON, such as a date, reads as its type's name.
pub(super) fn decode(stored: RawBsonRef<'_>) -> Value {
    to_json(stored, 2)
}

/// Whether `stored`, the text of a decoded payload, is the value of the row.
pub(super) fn holds(stored: &str, row: &Row) -> bool {
    has_value(stored, serde_json::from_str(&row.json()).ok().map(storable))
}

/// Puts U+FFFD for U+0000 in keys, which it would end in BSON. Values keep it.
fn storable(value: Value) -> Value {
    let entry = |(key, value): (String, Value)| match key.contains('\0') {
        true => (key.replace('\0', "\u{fffd}"), storable(value)),
        false => (key, storable(value)),
    };
    match value {
        Value::Array(items) => items.into_iter().map(storable).collect(),
        Value::Object(map) => map.into_iter().map(entry).collect(),
        other => other,
    }
}

fn to_bson(value: Value, depth: usize) -> Result<RawBson, &'static str> {
    Ok(match value {
        Value::Array(_) | Value::Object(_) if depth > MAX_DEPTH => return Err(TOO_DEEP),
        Value::Null => RawBson::Null,
        Value::Bool(value) => value.into(),
        Value::Number(value) => number(&value),
        Value::String(value) => value.into(),
        Value::Array(items) => {
            let mut array = RawArrayBuf::new();
            for item in items {
                array.push(to_bson(item, depth + 1)?);
            }
            array.into()
        }
        Value::Object(map) => {
            let mut document = RawDocumentBuf::new();
            for (key, value) in map {
                let key = CString::try_from(key).map_err(|_| "a key has U+0000")?;
                document.append(key, to_bson(value, depth + 1)?);
            }
            document.into()
        }
    })
}

/// The narrowest type that holds the number exactly.
fn number(value: &Number) -> RawBson {
    if let Some(integer) = value.as_i64() {
        return i32::try_from(integer).map_or(RawBson::Int64(integer), RawBson::Int32);
    }
    match value.as_u64().and_then(|large| large.to_string().parse().ok()) {
        Some(decimal) => RawBson::Decimal128(decimal),
        None => RawBson::Double(value.as_f64().unwrap_or_default()),
    }
}

fn to_json(stored: RawBsonRef<'_>, depth: usize) -> Value {
    let foreign = || Value::String(format!("({:?})", stored.element_type()));
    match stored {
        RawBsonRef::Null => Value::Null,
        RawBsonRef::Boolean(value) => value.into(),
        RawBsonRef::String(value) => value.into(),
        RawBsonRef::Int32(value) => value.into(),
        RawBsonRef::Int64(value) => value.into(),
        // The Go operator stored every number as a double. A whole one equals the integer.
        RawBsonRef::Double(value) if value.fract() == 0.0 => {
            Number::from_i128(value as i128).map_or_else(|| value.into(), Value::Number)
        }
        RawBsonRef::Double(value) if value.is_finite() => value.into(),
        RawBsonRef::Decimal128(value) => {
            value.to_string().parse().map_or_else(|_| foreign(), Value::Number)
        }
        RawBsonRef::Array(items) if depth <= MAX_DEPTH => {
            items.into_iter().map_while(Result::ok).map(|item| to_json(item, depth + 1)).collect()
        }
        RawBsonRef::Document(document) if depth <= MAX_DEPTH => {
            let entries = document.iter().map_while(Result::ok);
            entries.map(|(key, value)| (key.as_str(), to_json(value, depth + 1))).collect()
        }
        _ => foreign(),
    }
}

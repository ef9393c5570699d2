//! What `jsonb` does to a row's JSON.

use std::borrow::Cow;

use kollect_engine::Row;
use serde_json::{Number, Value};

const NUL: &str = r"\u0000";

/// The row's JSON with U+FFFD for U+0000, which `jsonb` cannot hold.
pub(super) fn storable(row: &Row) -> Cow<'_, str> {
    let json = row.json();
    if !json.contains(NUL) {
        return json.into();
    }
    // Between escaped backslashes, every backslash starts an escape.
    let pieces: Vec<_> = json.split(r"\\").map(|piece| piece.replace(NUL, "\u{fffd}")).collect();
    pieces.join(r"\\").into()
}

/// Whether `stored` is what Postgres makes of the row. A wrong "no" costs no write, because the
/// upsert compares again on the server.
pub(super) fn holds(stored: &str, row: &Row) -> bool {
    match (serde_json::from_str(stored), serde_json::from_str(&storable(row))) {
        (Ok(stored), Ok(wanted)) => same(&stored, &wanted),
        _ => false,
    }
}

fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => {
            left == right || is_zero(left) && is_zero(right)
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(l, r)| same(l, r))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, l)| right.get(key).is_some_and(|r| same(l, r)))
        }
        _ => left == right,
    }
}

/// `jsonb` has no negative zero.
fn is_zero(number: &Number) -> bool {
    number.as_f64() == Some(0.0)
}

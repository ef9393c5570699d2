//! Compares a row with what a database gives back for it.

use serde_json::Value;

/// Whether JSON text has the `wanted` value. Databases keep neither its spelling, nor the order of
/// its keys, nor the sign of zero.
pub(crate) fn has_value(stored: &str, wanted: Option<Value>) -> bool {
    serde_json::from_str(stored).ok().zip(wanted).is_some_and(|(left, right)| same(&left, &right))
}

fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(l, r)| same(l, r))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, l)| right.get(key).is_some_and(|r| same(l, r)))
        }
        _ => left == right || left.as_f64() == Some(0.0) && right.as_f64() == Some(0.0),
    }
}

//! Compares a row with what a database gives back for it.

use serde_json::{Number, Value};

/// Equality, but for the sign of zero, which databases drop.
pub(crate) fn same_json(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => {
            left == right || is_zero(left) && is_zero(right)
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(l, r)| same_json(l, r))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, l)| right.get(key).is_some_and(|r| same_json(l, r)))
        }
        _ => left == right,
    }
}

fn is_zero(number: &Number) -> bool {
    number.as_f64() == Some(0.0)
}

//! Number handling that JSONPath and CEL share.

use std::cmp::Ordering;

/// An integer of either sign, or a float.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Numeric {
    Integer(i128),
    Float(f64),
}

impl Numeric {
    /// Compares by exact value: an integer above 2^53 is never rounded to a float.
    pub(crate) fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(&b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(&b),
            (Self::Integer(a), Self::Float(b)) => {
                Some(a.cmp(&(b as i128)).then(b.trunc().partial_cmp(&b)?))
            }
            (Self::Float(_), Self::Integer(_)) => other.compare(self).map(Ordering::reverse),
        }
    }
}

impl From<&serde_json::Number> for Numeric {
    fn from(number: &serde_json::Number) -> Self {
        let float = || Self::Float(number.as_f64().unwrap_or(f64::NAN));
        number.as_i128().map_or_else(float, Self::Integer)
    }
}

/// Go's `%g`: the shortest digits, with a two-digit exponent below 1e-4 and from 1e6.
pub(crate) fn general_format(float: f64) -> String {
    if float.is_infinite() {
        return if float > 0.0 { "+Inf" } else { "-Inf" }.to_owned();
    }
    if float.is_nan() || float == 0.0 || (1e-4..1e6).contains(&float.abs()) {
        return float.to_string();
    }
    with_go_exponent(&format!("{float:e}"))
}

/// Rewrites Rust's `1.5e3` as `1.5e+03`.
pub(crate) fn with_go_exponent(scientific: &str) -> String {
    let (digits, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

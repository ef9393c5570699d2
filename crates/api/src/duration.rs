//! Durations as Kubernetes manifests write them: `500ms`, `1h30m`, `1.5h`.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const MICROSECOND: u128 = 1_000;
const MILLISECOND: u128 = 1_000 * MICROSECOND;
const SECOND: u128 = 1_000 * MILLISECOND;
const MINUTE: u128 = 60 * SECOND;
const HOUR: u128 = 60 * MINUTE;
/// Go counts nanoseconds in a signed 64-bit integer.
const LONGEST: u128 = i64::MAX as u128;
/// Later digits are worth far less than a nanosecond in any unit.
const FRACTION_DIGITS: usize = 20;

/// A duration that is read and written in the syntax of Go's `time.ParseDuration`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GoDuration(Duration);

/// Why a text is not a duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    /// It is not a row of numbers with units.
    #[error("not a duration: write one such as 30s or 1h30m, in the units h, m, s, ms, us and ns")]
    Syntax,
    /// It is below zero.
    #[error("a duration must not be negative")]
    Negative,
    /// It does not fit in 63 bits of nanoseconds.
    #[error("a duration must be under 292 years")]
    TooLong,
}

impl GoDuration {
    /// The length of time.
    pub const fn get(self) -> Duration {
        self.0
    }
}

impl From<Duration> for GoDuration {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl FromStr for GoDuration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
        match rest {
            "" => return Err(DurationError::Syntax),
            "0" => return Ok(Self::default()),
            _ => {}
        }
        let in_number = |c: char| c.is_ascii_digit() || c == '.';
        let mut total = 0;
        while !rest.is_empty() {
            let (number, tail) = rest.split_at(rest.find(|c| !in_number(c)).unwrap_or(rest.len()));
            let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
            total += nanoseconds(number, unit)?;
            if total > LONGEST {
                return Err(DurationError::TooLong);
            }
            rest = tail;
        }
        if text.starts_with('-') && total > 0 {
            return Err(DurationError::Negative);
        }
        Ok(Self(Duration::from_nanos_u128(total)))
    }
}

/// The value of one term. `number` holds only digits and dots.
fn nanoseconds(number: &str, unit: &str) -> Result<u128, DurationError> {
    let unit = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        _ => return Err(DurationError::Syntax),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return Err(DurationError::Syntax);
    }
    let whole: u64 = format!("0{whole}").parse().map_err(|_| DurationError::TooLong)?;
    let digits = fraction.bytes().take(FRACTION_DIGITS).map(|digit| u128::from(digit - b'0'));
    let (parts, scale) = digits.fold((0, 1), |(parts, scale), d| (parts * 10 + d, scale * 10));
    Ok(u128::from(whole) * unit + parts * unit / scale)
}

/// Writes the shortest usual form: `1h30m`, `1.5s`, `20ms`, `0s`.
impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.0.as_nanos();
        match total {
            0 => return f.write_str("0s"),
            1..MICROSECOND => return write!(f, "{total}ns"),
            MICROSECOND..MILLISECOND => return write_term(f, total, MICROSECOND, "us"),
            MILLISECOND..SECOND => return write_term(f, total, MILLISECOND, "ms"),
            _ => {}
        }
        write_term(f, total / HOUR, 1, "h")?;
        write_term(f, total % HOUR / MINUTE, 1, "m")?;
        write_term(f, total % MINUTE, SECOND, "s")
    }
}

/// Writes `amount / scale` as a decimal, or nothing if it is zero. `scale` is a power of ten.
fn write_term(f: &mut fmt::Formatter<'_>, amount: u128, scale: u128, unit: &str) -> fmt::Result {
    match (amount / scale, amount % scale) {
        (0, 0) => Ok(()),
        (whole, 0) => write!(f, "{whole}{unit}"),
        (whole, fraction) => {
            let digits = format!("{fraction:0width$}", width = scale.ilog10() as usize);
            write!(f, "{whole}.{}{unit}", digits.trim_end_matches('0'))
        }
    }
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for GoDuration {
    fn schema_name() -> Cow<'static, str> {
        "GoDuration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}

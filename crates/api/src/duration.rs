//! Durations as Kubernetes manifests write them: `500ms`, `1h30m`, `1.5h`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use kollect_extract::parse_go_duration;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const MICROSECOND: u128 = 1_000;
const MILLISECOND: u128 = 1_000 * MICROSECOND;
const SECOND: u128 = 1_000 * MILLISECOND;
const MINUTE: u128 = 60 * SECOND;
const HOUR: u128 = 60 * MINUTE;

/// A duration that is read and written in the syntax of Go's `time.ParseDuration`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
pub struct GoDuration(#[schemars(with = "String")] Duration);

/// Why a text is not a duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    /// It is not a sequence of numbers with units.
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
        let nanoseconds = parse_go_duration(text).ok_or(DurationError::Syntax)?;
        let nanoseconds = i64::try_from(nanoseconds).map_err(|_| DurationError::TooLong)?;
        let nanoseconds = u64::try_from(nanoseconds).map_err(|_| DurationError::Negative)?;
        Ok(Self(Duration::from_nanos(nanoseconds)))
    }
}

/// Writes the shortest usual form: `1h30m`, `1.5s`, `20ms`, `0s`.
impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.0.as_nanos();
        match total {
            0 => f.write_str("0s"),
            1..MICROSECOND => write!(f, "{total}ns"),
            MICROSECOND..MILLISECOND => write_term(f, total, MICROSECOND, "us"),
            MILLISECOND..SECOND => write_term(f, total, MILLISECOND, "ms"),
            SECOND.. => {
                write_term(f, total / HOUR, 1, "h")?;
                write_term(f, total % HOUR / MINUTE, 1, "m")?;
                write_term(f, total % MINUTE, SECOND, "s")
            }
        }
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

//! Kubernetes quantities.

const UNIT: i128 = 1_000_000_000;

/// An amount such as `500m` or `2Gi`, exact to a billionth, which is what Kubernetes keeps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::expr) struct Quantity {
    pub nanos: i128,
}

impl From<i64> for Quantity {
    fn from(int: i64) -> Self {
        Self { nanos: i128::from(int) * UNIT }
    }
}

impl Quantity {
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = &unsigned[..unsigned.len() - suffix.len()];
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = [whole, fraction].concat().parse().ok()?;
        let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
        let (factor, exponent) = if let Some(index) =
            position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])
        {
            (1024 << (10 * index), 0)
        } else if let Some(index) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
            (1, 3 * index as i64 - 9)
        } else {
            (1, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())
        };
        let digits = digits.checked_mul(factor)?;
        let exponent = exponent + 9 - fraction.len() as i64;
        let scale = 10_i128.checked_pow(exponent.unsigned_abs().try_into().ok()?);
        // Anything finer rounds away from zero, so that asking for a little never gives none.
        let nanos = match exponent {
            0.. => digits.checked_mul(scale?)?,
            _ => scale.map_or(digits.signum(), |scale| digits / scale + (digits % scale).signum()),
        };
        Some(Self { nanos: if text.starts_with('-') { -nanos } else { nanos } })
    }

    pub fn to_int(self) -> Option<i64> {
        (self.nanos / UNIT).try_into().ok().filter(|_| self.nanos % UNIT == 0)
    }

    pub fn to_float(self) -> f64 {
        self.to_int().map_or(self.nanos as f64 / UNIT as f64, |int| int as f64)
    }
}

//! Kubernetes quantities, such as `500m` and `2Gi`.

use super::operators::overflow;
use super::{Fault, Function, Outcome, fault, global, method};
use crate::expr::value::Val;

const UNIT: i128 = 1_000_000_000;

pub(super) const FUNCTIONS: &[Function] = &[
    global("quantity", 1..=1, |args, _| {
        let parsed = match &args[0] {
            // YAML such as `cpu: 2` gives a number where the API server would give a string.
            Val::Int(int) => Some(Quantity::from(*int)),
            Val::Double(double) => Quantity::parse(&double.to_string()),
            other => Quantity::parse(other.as_str()?),
        };
        parsed
            .map(Val::Quantity)
            .ok_or_else(|| fault("not a quantity such as `500m`; test with `isQuantity()`"))
    }),
    global("isQuantity", 1..=1, |args, _| {
        Ok(Val::Bool(Quantity::parse(args[0].as_str()?).is_some()))
    }),
    global("sign", 1..=1, |args, _| Ok(Val::Int(receiver(args)?.nanos.signum() as i64))),
    method("sign", 0..=0, |args, _| Ok(Val::Int(receiver(args)?.nanos.signum() as i64))),
    method("isInteger", 0..=0, |args, _| Ok(Val::Bool(receiver(args)?.to_int().is_some()))),
    method("asInteger", 0..=0, |args, _| {
        let int = receiver(args)?.to_int().map(Val::Int);
        int.ok_or_else(|| fault("the quantity is not a 64-bit integer; use `asApproximateFloat()`"))
    }),
    method("asApproximateFloat", 0..=0, |args, _| Ok(Val::Double(receiver(args)?.to_float()))),
    method("add", 1..=1, |args, _| combine(args, i128::checked_add)),
    method("sub", 1..=1, |args, _| combine(args, i128::checked_sub)),
];

/// Exact to a billionth, which is the precision that Kubernetes keeps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::expr) struct Quantity {
    nanos: i128,
}

impl From<i64> for Quantity {
    fn from(int: i64) -> Self {
        Self { nanos: i128::from(int) * UNIT }
    }
}

impl Quantity {
    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let (digits, decimals) = parse_decimal(&unsigned[..unsigned.len() - suffix.len()])?;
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
        let exponent = exponent + 9 - i64::from(decimals);
        let scale = 10_i128.checked_pow(exponent.unsigned_abs().try_into().ok()?);
        // Anything finer rounds away from zero, so that asking for a little never gives none.
        let nanos = match exponent {
            0.. => digits.checked_mul(scale?)?,
            _ => scale.map_or(digits.signum(), |scale| digits / scale + (digits % scale).signum()),
        };
        Some(Self { nanos: if text.starts_with('-') { -nanos } else { nanos } })
    }

    pub(in crate::expr) fn to_int(self) -> Option<i64> {
        (self.nanos / UNIT).try_into().ok().filter(|_| self.nanos % UNIT == 0)
    }

    pub(in crate::expr) fn to_float(self) -> f64 {
        self.to_int().map_or(self.nanos as f64 / UNIT as f64, |int| int as f64)
    }
}

/// Reads unsigned `12.50` as its digits, 1250, and the number of decimals, 2.
pub(super) fn parse_decimal(text: &str) -> Option<(i128, u32)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    Some(([whole, fraction].concat().parse().ok()?, fraction.len().try_into().ok()?))
}

fn receiver(args: &[Val<'_>]) -> Outcome<Quantity> {
    if let Val::Quantity(quantity) = args[0] { Ok(quantity) } else { Err(Fault::Mismatch) }
}

fn combine<'a>(args: &[Val<'a>], operation: fn(i128, i128) -> Option<i128>) -> Outcome<Val<'a>> {
    let other = receiver(&args[1..]).or_else(|_| args[1].as_int().map(Quantity::from))?;
    let nanos = operation(receiver(args)?.nanos, other.nanos).ok_or_else(overflow)?;
    Ok(Val::Quantity(Quantity { nanos }))
}

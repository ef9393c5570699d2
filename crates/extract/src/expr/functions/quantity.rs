//! Functions on Kubernetes quantities.

use super::operators::overflow;
use super::{Fault, Function, Outcome, fault, global, method};
use crate::expr::value::{Quantity, Val};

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

fn receiver(args: &[Val<'_>]) -> Outcome<Quantity> {
    if let Val::Quantity(quantity) = args[0] { Ok(quantity) } else { Err(Fault::Mismatch) }
}

fn combine<'a>(args: &[Val<'a>], operation: fn(i128, i128) -> Option<i128>) -> Outcome<Val<'a>> {
    let other = receiver(&args[1..]).or_else(|_| args[1].as_int().map(Quantity::from))?;
    let nanos = operation(receiver(args)?.nanos, other.nanos).ok_or_else(overflow)?;
    Ok(Val::Quantity(Quantity { nanos }))
}

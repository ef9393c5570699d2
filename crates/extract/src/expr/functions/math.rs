//! The `math.` functions.

use std::cmp::Ordering;

use super::{Fault, Function, Outcome, fault, global};
use crate::expr::compare::order;
use crate::expr::value::Val;
use crate::limits::Budget;

pub(super) const FUNCTIONS: &[Function] = &[
    global("math.greatest", 1..=8, |args, budget| extreme(args, Ordering::Greater, budget)),
    global("math.least", 1..=8, |args, budget| extreme(args, Ordering::Less, budget)),
    global("math.ceil", 1..=1, |args, _| Ok(Val::Double(args[0].as_double()?.ceil()))),
    global("math.floor", 1..=1, |args, _| Ok(Val::Double(args[0].as_double()?.floor()))),
    global("math.round", 1..=1, |args, _| Ok(Val::Double(args[0].as_double()?.round()))),
    global("math.trunc", 1..=1, |args, _| Ok(Val::Double(args[0].as_double()?.trunc()))),
    global("math.sqrt", 1..=1, |args, _| Ok(Val::Double(args[0].as_double()?.sqrt()))),
    global("math.isNaN", 1..=1, |args, _| Ok(Val::Bool(args[0].as_double()?.is_nan()))),
    global("math.isInf", 1..=1, |args, _| Ok(Val::Bool(args[0].as_double()?.is_infinite()))),
    global("math.isFinite", 1..=1, |args, _| Ok(Val::Bool(args[0].as_double()?.is_finite()))),
    global("math.abs", 1..=1, |args, _| match args[0] {
        Val::Int(int) => int.checked_abs().map(Val::Int).ok_or_else(|| fault("integer overflow")),
        Val::Uint(uint) => Ok(Val::Uint(uint)),
        Val::Double(double) => Ok(Val::Double(double.abs())),
        _ => Err(Fault::Mismatch),
    }),
    global("math.sign", 1..=1, |args, _| match args[0] {
        Val::Int(int) => Ok(Val::Int(int.signum())),
        Val::Uint(uint) => Ok(Val::Uint(uint.min(1))),
        Val::Double(double) => Ok(Val::Double(if double == 0.0 { 0.0 } else { double.signum() })),
        _ => Err(Fault::Mismatch),
    }),
];

/// The greatest or least of the arguments, or of the elements of a single list.
fn extreme<'a>(args: &[Val<'a>], wanted: Ordering, budget: &mut Budget) -> Outcome<Val<'a>> {
    let numbers = match args {
        [list @ Val::List(_)] => list.elements(budget)?,
        _ => args.to_vec(),
    };
    let mut best =
        numbers.first().ok_or_else(|| fault("the list is empty; check its size first"))?;
    for number in &numbers {
        number.as_double()?;
        if order(number, best, budget)? == wanted {
            best = number;
        }
    }
    Ok(best.clone())
}

//! Arithmetic, comparison and membership.

use std::cmp::Ordering;

use cel::common::ast::operators as names;

use super::{Fault, Function, Outcome, fault, global, method};
use crate::expr::compare::{contains, equal, order};
use crate::expr::value::Val;
use crate::limits::Budget;

pub(super) const FUNCTIONS: &[Function] = &[
    global(names::ADD, 2..=2, |args, budget| add(&args[0], &args[1], budget)),
    global(names::SUBSTRACT, 2..=2, |args, _| subtract(&args[0], &args[1])),
    global(names::MULTIPLY, 2..=2, |args, _| {
        arithmetic(&args[0], &args[1], i128::checked_mul, |a, b| a * b)
    }),
    global(names::DIVIDE, 2..=2, |args, _| divide(&args[0], &args[1], i128::checked_div)),
    global(names::MODULO, 2..=2, |args, _| match args[0] {
        Val::Double(_) => Err(Fault::Mismatch),
        _ => divide(&args[0], &args[1], i128::checked_rem),
    }),
    global(names::NEGATE, 1..=1, |args, _| match args[0] {
        Val::Int(int) => int.checked_neg().map(Val::Int).ok_or_else(overflow),
        Val::Double(double) => Ok(Val::Double(-double)),
        _ => Err(Fault::Mismatch),
    }),
    global(names::LOGICAL_NOT, 1..=1, |args, _| Ok(Val::Bool(!args[0].as_bool()?))),
    global(names::EQUALS, 2..=2, |args, budget| Ok(Val::Bool(equal(&args[0], &args[1], budget)?))),
    global(names::NOT_EQUALS, 2..=2, |args, budget| {
        Ok(Val::Bool(!equal(&args[0], &args[1], budget)?))
    }),
    global(names::LESS, 2..=2, |args, budget| ordered(args, Ordering::is_lt, budget)),
    global(names::LESS_EQUALS, 2..=2, |args, budget| ordered(args, Ordering::is_le, budget)),
    global(names::GREATER, 2..=2, |args, budget| ordered(args, Ordering::is_gt, budget)),
    global(names::GREATER_EQUALS, 2..=2, |args, budget| ordered(args, Ordering::is_ge, budget)),
    global(names::IN, 2..=2, |args, budget| match &args[1] {
        Val::List(list) => Ok(Val::Bool(contains(list, &args[0], budget)?)),
        Val::Map(map) => Ok(Val::Bool(map.get(&args[0]).is_some())),
        _ => Err(Fault::Mismatch),
    }),
    global("size", 1..=1, |args, _| size(&args[0])),
    method("size", 0..=0, |args, _| size(&args[0])),
    method("isLessThan", 1..=1, |args, budget| Ok(Val::Bool(compare_to(args, budget)? < 0))),
    method("isGreaterThan", 1..=1, |args, budget| Ok(Val::Bool(compare_to(args, budget)? > 0))),
    method("compareTo", 1..=1, |args, budget| compare_to(args, budget).map(Val::Int)),
];

pub(super) fn overflow() -> Fault {
    fault("the result overflows; convert the operands with `double()`")
}

/// Whether the order of two operands passes the test.
fn ordered<'a>(
    args: &[Val<'a>],
    test: fn(Ordering) -> bool,
    budget: &mut Budget,
) -> Outcome<Val<'a>> {
    Ok(Val::Bool(test(order(&args[0], &args[1], budget)?)))
}

pub(super) fn add<'a>(a: &Val<'a>, b: &Val<'a>, budget: &mut Budget) -> Outcome<Val<'a>> {
    match (a, b) {
        (Val::String(a), Val::String(b)) => Ok(Val::string([&**a, b].concat())),
        (Val::Bytes(a), Val::Bytes(b)) => Ok(Val::Bytes([&**a, b].concat().into())),
        (Val::List(a), Val::List(b)) => {
            budget.step(a.len() + b.len())?;
            Ok(Val::list(a.iter().chain(b.iter()).collect()))
        }
        (Val::Duration(a), Val::Duration(b)) => {
            a.checked_add(*b).map(Val::Duration).ok_or_else(overflow)
        }
        (Val::Timestamp(time), Val::Duration(nanos))
        | (Val::Duration(nanos), Val::Timestamp(time)) => {
            Ok(Val::Timestamp(time.shifted((*nanos).into())?))
        }
        _ => arithmetic(a, b, i128::checked_add, |a, b| a + b),
    }
}

fn subtract<'a>(a: &Val<'a>, b: &Val<'a>) -> Outcome<Val<'a>> {
    match (a, b) {
        (Val::Duration(a), Val::Duration(b)) => {
            a.checked_sub(*b).map(Val::Duration).ok_or_else(overflow)
        }
        (Val::Timestamp(time), Val::Duration(nanos)) => {
            Ok(Val::Timestamp(time.shifted(-i128::from(*nanos))?))
        }
        (Val::Timestamp(a), Val::Timestamp(b)) => {
            let nanos = a.utc().duration_since(b.utc()).as_nanos().try_into();
            nanos.map(Val::Duration).map_err(|_| fault("a duration holds at most 292 years"))
        }
        _ => arithmetic(a, b, i128::checked_sub, |a, b| a - b),
    }
}

fn divide<'a>(a: &Val<'a>, b: &Val<'a>, whole: fn(i128, i128) -> Option<i128>) -> Outcome<Val<'a>> {
    if matches!((a, b), (Val::Int(_), Val::Int(0)) | (Val::Uint(_), Val::Uint(0))) {
        return Err(fault("division by zero; test the divisor first"));
    }
    arithmetic(a, b, whole, |a, b| a / b)
}

/// Both operands must have the same type.
fn arithmetic<'a>(
    a: &Val<'a>,
    b: &Val<'a>,
    whole: fn(i128, i128) -> Option<i128>,
    float: fn(f64, f64) -> f64,
) -> Outcome<Val<'a>> {
    match (a, b) {
        (&Val::Int(a), &Val::Int(b)) => narrow(whole(a.into(), b.into())).map(Val::Int),
        (&Val::Uint(a), &Val::Uint(b)) => narrow(whole(a.into(), b.into())).map(Val::Uint),
        (&Val::Double(a), &Val::Double(b)) => Ok(Val::Double(float(a, b))),
        _ => Err(Fault::Mismatch),
    }
}

/// An exact result as a 64-bit integer, unless it overflows.
fn narrow<T: TryFrom<i128>>(exact: Option<i128>) -> Outcome<T> {
    exact.and_then(|exact| exact.try_into().ok()).ok_or_else(overflow)
}

fn size<'a>(value: &Val<'a>) -> Outcome<Val<'a>> {
    let size = match value {
        Val::String(text) => text.chars().count(),
        Val::Bytes(bytes) => bytes.len(),
        Val::List(list) => list.len(),
        Val::Map(map) => map.len(),
        _ => return Err(Fault::Mismatch),
    };
    Ok(Val::Int(size as i64))
}

fn compare_to(args: &[Val<'_>], budget: &mut Budget) -> Outcome<i64> {
    match args {
        [a @ (Val::Quantity(_) | Val::Semver(_)), b] => Ok(order(a, b, budget)? as i64),
        _ => Err(Fault::Mismatch),
    }
}

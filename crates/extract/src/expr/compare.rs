//! Equality and order of CEL values.

use std::cmp::Ordering;

use super::value::{List, Val};
use crate::EvalError;
use crate::limits::Budget;
use crate::number::Numeric;

/// Values of unlike types are unequal, except that all numbers compare by value.
pub(super) fn equal<'a>(a: &Val<'a>, b: &Val<'a>, budget: &mut Budget) -> Result<bool, EvalError> {
    charge(a, b, budget)?;
    Ok(match (a, b) {
        (Val::List(a), Val::List(b)) if a.len() == b.len() => {
            for (a, b) in a.iter().zip(b.iter()) {
                if !equal(&a, &b, budget)? {
                    return Ok(false);
                }
            }
            true
        }
        (Val::Map(a), Val::Map(b)) if a.len() == b.len() => {
            for (key, a) in a.entries(budget)? {
                budget.scan(key.text_bytes())?;
                if !b.get(&key).map_or(Ok(false), |b| equal(&a, &b, budget))? {
                    return Ok(false);
                }
            }
            true
        }
        (Val::Optional(Some(a)), Val::Optional(Some(b))) => equal(a, b, budget)?,
        (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => true,
        (Val::Type(a), Val::Type(b)) => a == b,
        (Val::Url(a), Val::Url(b)) => a.as_str() == b.as_str(),
        (Val::Ip(a), Val::Ip(b)) => a == b,
        (Val::Cidr(a), Val::Cidr(b)) => a == b,
        _ => partial_order(a, b) == Some(Ordering::Equal),
    })
}

pub(super) fn order<'a>(
    a: &Val<'a>,
    b: &Val<'a>,
    budget: &mut Budget,
) -> Result<Ordering, EvalError> {
    charge(a, b, budget)?;
    partial_order(a, b).ok_or_else(|| {
        let (a, b) = (a.type_name(), b.type_name());
        EvalError::new(format!("this {a} and this {b} have no order; convert one, as with `int()`"))
    })
}

pub(super) fn contains<'a>(
    list: &List<'a>,
    wanted: &Val<'a>,
    budget: &mut Budget,
) -> Result<bool, EvalError> {
    Ok(position(list.iter(), wanted, budget)?.is_some())
}

pub(super) fn position<'a>(
    items: impl Iterator<Item = Val<'a>>,
    wanted: &Val<'a>,
    budget: &mut Budget,
) -> Result<Option<usize>, EvalError> {
    for (index, item) in items.enumerate() {
        if equal(&item, wanted, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Sorts values by their keys, keeping the order of equals.
pub(super) fn sort<'a>(
    mut keyed: Vec<(Val<'a>, Val<'a>)>,
    budget: &mut Budget,
) -> Result<Val<'a>, EvalError> {
    let rounds = keyed.len().max(1).ilog2() as usize;
    for (key, _) in &keyed {
        // If each key has an order with the first, then all have one with each other.
        order(key, &keyed[0].0, budget)?;
        budget.step(rounds)?;
        budget.scan(rounds * key.text_bytes())?;
    }
    keyed.sort_by(|(a, _), (b, _)| partial_order(a, b).unwrap_or(Ordering::Equal));
    Ok(Val::list(keyed.into_iter().map(|(_, value)| value).collect()))
}

fn charge(a: &Val<'_>, b: &Val<'_>, budget: &mut Budget) -> Result<(), EvalError> {
    budget.step(1)?;
    budget.scan(a.text_bytes().min(b.text_bytes()))
}

fn partial_order<'a>(a: &Val<'a>, b: &Val<'a>) -> Option<Ordering> {
    Some(match (a, b) {
        (Val::Bool(a), Val::Bool(b)) => a.cmp(b),
        (Val::String(a), Val::String(b)) => a.cmp(b),
        (Val::Bytes(a), Val::Bytes(b)) => a.cmp(b),
        (Val::Timestamp(a), Val::Timestamp(b)) => a.utc().cmp(&b.utc()),
        (Val::Duration(a), Val::Duration(b)) => a.cmp(b),
        (Val::Quantity(a), Val::Quantity(b)) => a.cmp(b),
        (Val::Semver(a), Val::Semver(b)) => a.cmp_precedence(b),
        _ => numeric(a)?.compare(numeric(b)?)?,
    })
}

fn numeric(value: &Val<'_>) -> Option<Numeric> {
    match value {
        Val::Double(double) => Some(Numeric::Float(*double)),
        _ => value.as_whole_number().map(Numeric::Integer),
    }
}

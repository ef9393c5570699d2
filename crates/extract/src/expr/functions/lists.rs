//! Lists, and lists as sets.

use std::cmp::Ordering;

use super::operators::add;
use super::{Fault, Function, Outcome, fault, global, method};
use crate::expr::compare::{contains, order, position, sort};
use crate::expr::value::{List, Val};
use crate::limits::Budget;

pub(super) const FUNCTIONS: &[Function] = &[
    method("sum", 0..=0, sum),
    method("min", 0..=0, |args, budget| extreme(&args[0], Ordering::Less, budget)),
    method("max", 0..=0, |args, budget| extreme(&args[0], Ordering::Greater, budget)),
    method("isSorted", 0..=0, |args, budget| {
        let mut sorted = true;
        for pair in args[0].elements(budget)?.windows(2) {
            sorted &= order(&pair[0], &pair[1], budget)?.is_le();
        }
        Ok(Val::Bool(sorted))
    }),
    method("sort", 0..=0, |args, budget| {
        let keyed = args[0].elements(budget)?.into_iter().map(|item| (item.clone(), item));
        Ok(sort(keyed.collect(), budget)?)
    }),
    method("reverse", 0..=0, |args, budget| match &args[0] {
        Val::String(text) => Ok(Val::string(text.chars().rev().collect::<String>())),
        list => Ok(Val::list(list.elements(budget)?.into_iter().rev().collect())),
    }),
    method("distinct", 0..=0, |args, budget| {
        let mut kept = Vec::new();
        for item in args[0].as_list()?.iter() {
            if position(kept.iter().cloned(), &item, budget)?.is_none() {
                kept.push(item);
            }
        }
        Ok(Val::list(kept))
    }),
    method("slice", 2..=2, |args, budget| {
        let items = args[0].elements(budget)?;
        let part = items.get(count(&args[1])?..count(&args[2])?);
        let outside = || fault("the slice is outside the list; test `size()` first");
        Ok(Val::list(part.ok_or_else(outside)?.to_vec()))
    }),
    method("flatten", 0..=1, |args, budget| {
        let mut items = Vec::new();
        flatten(args[0].as_list()?, args.get(1).map_or(Ok(1), count)?, &mut items, budget)?;
        Ok(Val::list(items))
    }),
    global("lists.range", 1..=1, |args, budget| {
        let length = count(&args[0])?;
        budget.step(length)?;
        Ok(Val::list((0..).take(length).map(Val::Int).collect()))
    }),
    global("sets.contains", 2..=2, |args, budget| {
        is_subset(&args[1], &args[0], budget).map(Val::Bool)
    }),
    global("sets.equivalent", 2..=2, |args, budget| {
        Ok(Val::Bool(
            is_subset(&args[0], &args[1], budget)? && is_subset(&args[1], &args[0], budget)?,
        ))
    }),
    global("sets.intersects", 2..=2, |args, budget| {
        Ok(Val::Bool(shared(&args[0], &args[1], budget)? > 0))
    }),
];

fn count(value: &Val<'_>) -> Outcome<usize> {
    value.as_int()?.try_into().map_err(|_| fault("an index, depth or length cannot be negative"))
}

fn sum<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let mut items = args[0].elements(budget)?.into_iter();
    let mixed = || fault("`sum` needs numbers of one type; convert with `.map(x, double(x))`");
    let first = items.next().unwrap_or(Val::Int(0));
    if !matches!(first, Val::Int(_) | Val::Uint(_) | Val::Double(_) | Val::Duration(_)) {
        return Err(mixed());
    }
    match items.try_fold(first, |total, item| add(&total, &item, budget)) {
        Err(Fault::Mismatch) => Err(mixed()),
        total => total,
    }
}

fn extreme<'a>(list: &Val<'a>, wanted: Ordering, budget: &mut Budget) -> Outcome<Val<'a>> {
    let list = list.as_list()?;
    let empty = || fault("an empty list has no `min` or `max`; test `size()` first");
    let first = list.get(0).ok_or_else(empty)?;
    list.iter().try_fold(first, |best, item| {
        Ok(if order(&item, &best, budget)? == wanted { item } else { best })
    })
}

fn flatten<'a>(
    list: &List<'a>,
    depth: usize,
    out: &mut Vec<Val<'a>>,
    budget: &mut Budget,
) -> Outcome<()> {
    budget.step(list.len())?;
    for item in list.iter() {
        match item {
            Val::List(inner) if depth > 0 => flatten(&inner, depth - 1, out, budget)?,
            other => out.push(other),
        }
    }
    Ok(())
}

/// How many elements of `a` are in `b`.
fn shared<'a>(a: &Val<'a>, b: &Val<'a>, budget: &mut Budget) -> Outcome<usize> {
    let b = b.as_list()?;
    a.elements(budget)?.iter().map(|item| Ok(usize::from(contains(b, item, budget)?))).sum()
}

fn is_subset<'a>(a: &Val<'a>, b: &Val<'a>, budget: &mut Budget) -> Outcome<bool> {
    Ok(shared(a, b, budget)? == a.as_list()?.len())
}

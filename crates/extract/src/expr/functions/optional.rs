//! Optional values. `or`, `orValue`, `optMap` and `optFlatMap` are macros.

use super::{Function, Outcome, fault, global, method};
use crate::expr::value::{Val, content};
use crate::limits::Budget;

pub(super) const FUNCTIONS: &[Function] = &[
    global("optional.none", 0..=0, |_, _| Ok(Val::Optional(None))),
    global("optional.of", 1..=1, |args, _| Ok(Val::optional(Some(args[0].clone())))),
    global("optional.ofNonZeroValue", 1..=1, |args, _| {
        Ok(Val::optional((!is_zero(&args[0])).then(|| args[0].clone())))
    }),
    global("optional.unwrap", 1..=1, present_values),
    method("unwrapOpt", 0..=0, present_values),
    method("hasValue", 0..=0, |args, _| Ok(Val::Bool(content(&args[0])?.is_some()))),
    method("value", 0..=0, |args, _| {
        content(&args[0])?.ok_or_else(|| fault("the optional is empty; use `orValue()`"))
    }),
    method("first", 0..=0, |args, _| Ok(Val::optional(args[0].as_list()?.get(0)))),
    method("last", 0..=0, |args, _| {
        let list = args[0].as_list()?;
        Ok(Val::optional(list.get(list.len().saturating_sub(1))))
    }),
];

fn present_values<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let mut values = Vec::new();
    for optional in args[0].elements(budget)? {
        values.extend(content(&optional)?);
    }
    Ok(Val::list(values))
}

fn is_zero(value: &Val<'_>) -> bool {
    match value {
        Val::Null | Val::Bool(false) | Val::Duration(0) => true,
        Val::String(_) | Val::Bytes(_) => value.text_bytes() == 0,
        Val::List(list) => list.len() == 0,
        Val::Map(map) => map.len() == 0,
        _ => value.as_whole_number() == Some(0),
    }
}

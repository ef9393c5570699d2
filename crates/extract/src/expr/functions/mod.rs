//! The function library: one table per family.
//!
//! [`Function::call`] charges for the text of the arguments and the size of the result. A
//! function charges more itself if it walks a list, or if its result can dwarf its arguments.

mod convert;
mod format;
mod lists;
mod math;
mod network;
mod operators;
mod optional;
mod quantity;
mod strings;
mod time;
mod url;
mod version;
mod workload;

use std::ops::RangeInclusive;

pub(super) use convert::{to_bool, to_text};
pub(super) use workload::fields_read_by;

use super::value::{List, Val};
use crate::EvalError;
use crate::limits::Budget;

const FAMILIES: [&[Function]; 13] = [
    operators::FUNCTIONS,
    convert::FUNCTIONS,
    strings::FUNCTIONS,
    format::FUNCTIONS,
    lists::FUNCTIONS,
    math::FUNCTIONS,
    optional::FUNCTIONS,
    time::FUNCTIONS,
    quantity::FUNCTIONS,
    url::FUNCTIONS,
    network::FUNCTIONS,
    version::FUNCTIONS,
    workload::FUNCTIONS,
];

/// As many as any function takes.
const PARAMETERS: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

type Outcome<T> = Result<T, Fault>;
/// Gets as many arguments as its table entry allows, a receiver first.
type Body = for<'a> fn(&[Val<'a>], &mut Budget) -> Outcome<Val<'a>>;

pub(super) enum Fault {
    /// The arguments' types fit no form of the function.
    Mismatch,
    Error(EvalError),
}

impl From<EvalError> for Fault {
    fn from(error: EvalError) -> Self {
        Self::Error(error)
    }
}

/// An error with a fixed text, so that no argument can end up in it.
fn fault(message: &'static str) -> Fault {
    Fault::Error(EvalError::new(message))
}

#[derive(Debug)]
pub(super) struct Function {
    pub(super) name: &'static str,
    is_method: bool,
    /// The number of arguments between the parentheses.
    arity: RangeInclusive<usize>,
    body: Body,
}

const fn global(name: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, is_method: false, arity, body }
}

const fn method(name: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, is_method: true, arity, body }
}

pub(super) fn all() -> impl Iterator<Item = &'static Function> {
    FAMILIES.into_iter().flatten()
}

/// `operands` counts the receiver too.
pub(super) fn find(name: &str, is_method: bool, operands: usize) -> Option<&'static Function> {
    let arity = operands - usize::from(is_method);
    all().find(|f| f.name == name && f.is_method == is_method && f.arity.contains(&arity))
}

impl Function {
    pub(super) fn call<'a>(
        &self,
        args: &[Val<'a>],
        budget: &mut Budget,
    ) -> Result<Val<'a>, EvalError> {
        budget.scan(args.iter().map(Val::text_bytes).sum())?;
        match (self.body)(args, budget) {
            Ok(result) => result.charged(budget),
            Err(Fault::Error(error)) => Err(error),
            Err(Fault::Mismatch) => {
                let name = self.name.trim_matches(['_', '@']);
                let types = args.iter().map(Val::type_name).collect::<Vec<_>>().join(", ");
                let fix = "check the types, or convert as with `string()` or `double()`";
                Err(EvalError::new(format!("`{name}` does not apply to ({types}); {fix}")))
            }
        }
    }

    /// Whether the second operand is a regular expression.
    pub(super) fn takes_pattern(&self) -> bool {
        matches!(self.name, "matches" | "find" | "findAll")
    }

    /// The ways to call it, such as `x.split(a, b)`.
    pub(super) fn usages(&self) -> impl Iterator<Item = String> {
        let receiver = if self.is_method { "x." } else { "" };
        let usage =
            move |count| format!("`{receiver}{}({})`", self.name, PARAMETERS[..count].join(", "));
        self.arity.clone().map(usage)
    }
}

/// Arguments of an expected type.
impl<'a> Val<'a> {
    fn as_str(&self) -> Outcome<&str> {
        if let Self::String(text) = self { Ok(text) } else { Err(Fault::Mismatch) }
    }

    fn as_int(&self) -> Outcome<i64> {
        if let Self::Int(int) = self { Ok(*int) } else { Err(Fault::Mismatch) }
    }

    /// Any number. Integers count too: JSON writes the double `2.0` as `2`.
    fn as_double(&self) -> Outcome<f64> {
        match *self {
            Self::Double(double) => Ok(double),
            Self::Int(int) => Ok(int as f64),
            Self::Uint(uint) => Ok(uint as f64),
            _ => Err(Fault::Mismatch),
        }
    }

    fn as_bool(&self) -> Outcome<bool> {
        if let Self::Bool(flag) = self { Ok(*flag) } else { Err(Fault::Mismatch) }
    }

    fn as_list(&self) -> Outcome<&List<'a>> {
        if let Self::List(list) = self { Ok(list) } else { Err(Fault::Mismatch) }
    }

    /// A list's elements, at a step each.
    fn elements(&self, budget: &mut Budget) -> Outcome<Vec<Val<'a>>> {
        let list = self.as_list()?;
        budget.step(list.len())?;
        Ok(list.iter().collect())
    }
}

/// An index, or -1 for none.
fn index_value<'a>(index: Option<usize>) -> Val<'a> {
    Val::Int(index.map_or(-1, |index| index as i64))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_function_and_macro() {
        let manual = include_str!("../../../../../docs/extraction.md");
        let macros = crate::expr::lower::macros::USAGE.iter().map(|(name, _)| *name);
        for name in super::all().map(|function| function.name).chain(macros) {
            let is_operator = !name.starts_with(char::is_alphabetic);
            let is_listed =
                ['`', '.'].iter().any(|before| manual.contains(&format!("{before}{name}(")));
            assert!(is_operator || is_listed, "docs/extraction.md lacks {name}");
        }
    }
}

//! `'%s has %d'.format([name, count])`.

use super::convert::to_text;
use super::{Fault, Function, Outcome, fault, method};
use crate::expr::value::Val;
use crate::limits::Budget;
use crate::number::with_go_exponent;

pub(super) const FUNCTIONS: &[Function] = &[method("format", 1..=1, format)];

const DEFAULT_PRECISION: usize = 6;

fn format<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let mut rest = args[0].as_str()?;
    let mut values = args[1].as_list()?.iter();
    let mut out = String::new();
    while let Some((plain, clause)) = rest.split_once('%') {
        budget.step(1)?;
        out.push_str(plain);
        let (precision, clause) = precision(clause)?;
        let mut characters = clause.chars();
        let mut value =
            || values.next().ok_or_else(|| fault("`format` has more clauses than values"));
        match characters.next().ok_or_else(bad_clause)? {
            '%' => out.push('%'),
            's' => write_text(&mut out, &value()?, budget)?,
            verb => {
                let value = value()?;
                budget.allocate(precision + 2 * value.text_bytes())?;
                out.push_str(&number(verb, precision, &value)?);
            }
        }
        rest = characters.as_str();
    }
    Ok(Val::string(out + rest))
}

fn bad_clause() -> Fault {
    fault(
        "a `format` clause is unknown or does not fit its value; use %s, %d, %.2f, %e, %x, %o or %b",
    )
}

fn precision(clause: &str) -> Outcome<(usize, &str)> {
    let Some(digits) = clause.strip_prefix('.') else { return Ok((DEFAULT_PRECISION, clause)) };
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    let precision: u8 = digits[..digits.len() - rest.len()].parse().map_err(|_| bad_clause())?;
    Ok((precision.into(), rest))
}

fn number(verb: char, precision: usize, value: &Val<'_>) -> Outcome<String> {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(match (verb, value) {
        ('X', _) => number('x', precision, value)?.to_uppercase(),
        ('x', Val::String(text)) => hex(text.as_bytes()),
        ('x', Val::Bytes(bytes)) => hex(bytes),
        ('b', Val::Bool(flag)) => u8::from(*flag).to_string(),
        ('d' | 'f' | 'e', Val::Double(double)) if !double.is_finite() => {
            double.to_string().replace("inf", "Infinity")
        }
        ('d', Val::Double(double)) => double.to_string(),
        ('f', Val::Int(_) | Val::Uint(_) | Val::Double(_)) => {
            format!("{:.precision$}", value.as_double()?)
        }
        ('e', Val::Int(_) | Val::Uint(_) | Val::Double(_)) => {
            with_go_exponent(&format!("{:.precision$e}", value.as_double()?))
        }
        (_, Val::Int(_) | Val::Uint(_)) => {
            let whole = value.as_whole_number().unwrap_or_default();
            let (sign, digits) = (if whole < 0 { "-" } else { "" }, whole.unsigned_abs());
            match verb {
                'd' => format!("{sign}{digits}"),
                'x' => format!("{sign}{digits:x}"),
                'o' => format!("{sign}{digits:o}"),
                'b' => format!("{sign}{digits:b}"),
                _ => return Err(bad_clause()),
            }
        }
        _ => return Err(bad_clause()),
    })
}

fn write_text(out: &mut String, value: &Val<'_>, budget: &mut Budget) -> Outcome<()> {
    budget.step(1)?;
    budget.allocate(value.text_bytes())?;
    match value {
        Val::List(list) => {
            out.push('[');
            for (index, item) in list.iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                write_text(out, &item, budget)?;
            }
            out.push(']');
        }
        Val::Map(map) => {
            out.push('{');
            for (index, (key, item)) in map.entries(budget)?.iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                write_text(out, key, budget)?;
                out.push_str(": ");
                write_text(out, item, budget)?;
            }
            out.push('}');
        }
        scalar => out.push_str(&to_text(scalar).ok_or_else(bad_clause)?),
    }
    Ok(())
}

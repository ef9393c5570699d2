//! Strings and regular expressions. Positions count code points.

use super::{Fault, Function, Outcome, fault, global, index_value, method};
use crate::expr::compare::position;
use crate::expr::pattern::Pattern;
use crate::expr::value::{SLOT_BYTES, Val};
use crate::limits::Budget;

pub(super) const FUNCTIONS: &[Function] = &[
    method("contains", 1..=1, |args, _| test(args, |text, part| text.contains(part))),
    method("startsWith", 1..=1, |args, _| test(args, |text, part| text.starts_with(part))),
    method("endsWith", 1..=1, |args, _| test(args, |text, part| text.ends_with(part))),
    method("lowerAscii", 0..=0, |args, _| Ok(Val::string(args[0].as_str()?.to_ascii_lowercase()))),
    method("upperAscii", 0..=0, |args, _| Ok(Val::string(args[0].as_str()?.to_ascii_uppercase()))),
    method("trim", 0..=0, |args, _| Ok(Val::string(args[0].as_str()?.trim()))),
    method("charAt", 1..=1, |args, _| {
        let text = args[0].as_str()?;
        Ok(Val::string(String::from_iter(text[offset(text, &args[1])?..].chars().next())))
    }),
    method("substring", 1..=2, |args, _| {
        let text = args[0].as_str()?;
        let end = args.get(2).map_or(Ok(text.len()), |end| offset(text, end))?;
        let part = text.get(offset(text, &args[1])?..end);
        part.map(Val::string).ok_or_else(|| fault("a substring cannot end before it starts"))
    }),
    method("indexOf", 1..=2, index_of),
    method("lastIndexOf", 1..=2, last_index_of),
    method("replace", 2..=3, replace),
    method("split", 1..=2, split),
    method("join", 0..=1, join),
    global("strings.quote", 1..=1, |args, _| Ok(Val::string(quote(args[0].as_str()?)))),
    global("matches", 2..=2, matches),
    method("matches", 1..=1, matches),
    method("find", 1..=1, |args, budget| {
        let (text, pattern) = search(args)?;
        Ok(Val::string(
            pattern.for_text(text, budget)?.find(text).map_or("", |found| found.as_str()),
        ))
    }),
    method("findAll", 1..=2, find_all),
];

/// Tests one string against another.
fn test<'a>(args: &[Val<'a>], holds: fn(&str, &str) -> bool) -> Outcome<Val<'a>> {
    Ok(Val::Bool(holds(args[0].as_str()?, args[1].as_str()?)))
}

/// The byte offset of a position, which may be the end.
fn offset(text: &str, position: &Val<'_>) -> Outcome<usize> {
    let mut offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    let found = usize::try_from(position.as_int()?).ok().and_then(|position| offsets.nth(position));
    found.ok_or_else(|| fault("the position is outside the string; test `size()` first"))
}

/// An optional count, where a negative one means no limit.
fn limit(count: Option<&Val<'_>>) -> Outcome<usize> {
    Ok(count.map_or(Ok(-1), Val::as_int)?.try_into().unwrap_or(usize::MAX))
}

fn index_of<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    if let [Val::List(list), wanted] = args {
        return Ok(index_value(position(list.iter(), wanted, budget)?));
    }
    let text = args[0].as_str()?;
    let start = args.get(2).map_or(Ok(0), |start| offset(text, start))?;
    let found = text[start..].find(args[1].as_str()?);
    Ok(index_value(found.map(|at| text[..start + at].chars().count())))
}

fn last_index_of<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    if let [Val::List(list), wanted] = args {
        let from_end = position(args[0].elements(budget)?.into_iter().rev(), wanted, budget)?;
        return Ok(index_value(from_end.map(|index| list.len() - 1 - index)));
    }
    let (text, wanted) = (args[0].as_str()?, args[1].as_str()?);
    let last_start = args.get(2).map_or(Ok(text.len()), |start| offset(text, start))?;
    let found = text[..text.floor_char_boundary(last_start + wanted.len())].rfind(wanted);
    Ok(index_value(found.map(|at| text[..at].chars().count())))
}

fn replace<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let (text, old, new) = (args[0].as_str()?, args[1].as_str()?, args[2].as_str()?);
    let count = text.matches(old).take(limit(args.get(3))?).count();
    budget.step(count)?;
    budget.allocate(count.saturating_mul(new.len()))?;
    Ok(Val::string(text.replacen(old, new, count)))
}

fn split<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let (text, separator, limit) = (args[0].as_str()?, args[1].as_str()?, limit(args.get(2))?);
    if !separator.is_empty() {
        return string_list(text.splitn(limit, separator), budget);
    }
    let characters = text.char_indices().take(limit).enumerate();
    let part = |(index, (at, c)): (usize, (usize, char))| {
        if index + 1 == limit { &text[at..] } else { &text[at..at + c.len_utf8()] }
    };
    string_list(characters.map(part), budget)
}

fn string_list<'a, 't>(
    parts: impl Iterator<Item = &'t str>,
    budget: &mut Budget,
) -> Outcome<Val<'a>> {
    let mut items = Vec::new();
    for part in parts {
        budget.step(1)?;
        budget.allocate(SLOT_BYTES + part.len())?;
        items.push(Val::string(part));
    }
    Ok(Val::list(items))
}

fn join<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let separator = args.get(1).map_or(Ok(""), Val::as_str)?;
    let items = args[0].elements(budget)?;
    let parts = items.iter().map(Val::as_str).collect::<Outcome<Vec<_>>>();
    let parts =
        parts.map_err(|_| fault("`join` needs strings; convert with `.map(x, string(x))`"))?;
    budget.allocate(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    Ok(Val::string(parts.join(separator)))
}

fn quote(text: &str) -> String {
    const ESCAPED: &str = "\x07\x08\x0c\n\r\t\x0b\\\"";
    const LETTERS: &[u8] = b"abfnrtv\\\"";
    let mut out = String::from('"');
    for c in text.chars() {
        match ESCAPED.find(c) {
            Some(index) => out.extend(['\\', LETTERS[index].into()]),
            None => out.push(c),
        }
    }
    out + "\""
}

fn search<'v>(args: &'v [Val<'_>]) -> Outcome<(&'v str, &'v Pattern)> {
    match args {
        [Val::String(text), Val::Pattern(pattern), ..] => Ok((text, pattern)),
        _ => Err(Fault::Mismatch),
    }
}

fn matches<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let (text, pattern) = search(args)?;
    Ok(Val::Bool(pattern.for_text(text, budget)?.is_match(text)))
}

fn find_all<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let (text, pattern) = search(args)?;
    let mut parts = Vec::new();
    for found in pattern.for_text(text, budget)?.find_iter(text).take(limit(args.get(2))?) {
        // Settling on a match can take a scan of all the rest, though it seldom does.
        budget.scan((text.len() - found.end()) / 4)?;
        parts.push(found.as_str());
    }
    string_list(parts.into_iter(), budget)
}

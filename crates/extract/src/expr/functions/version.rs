//! Semantic versions.

use std::rc::Rc;

use semver::Version;

use super::operators::overflow;
use super::{Fault, Function, Outcome, fault, global, method};
use crate::expr::value::Val;

pub(super) const FUNCTIONS: &[Function] = &[
    global("semver", 1..=2, |args, _| {
        let version = parse(args)?.map(|version| Val::Semver(Rc::new(version)));
        version.ok_or_else(|| fault("not a semantic version; `semver(x, true)` also takes `v1.2`"))
    }),
    global("isSemver", 1..=2, |args, _| Ok(Val::Bool(parse(args)?.is_some()))),
    method("major", 0..=0, |args, _| part(&args[0], |version| version.major)),
    method("minor", 0..=0, |args, _| part(&args[0], |version| version.minor)),
    method("patch", 0..=0, |args, _| part(&args[0], |version| version.patch)),
];

fn parse(args: &[Val<'_>]) -> Outcome<Option<Version>> {
    let text = args[0].as_str()?;
    if args.get(1).map_or(Ok(false), Val::as_bool)? {
        return Ok(normalize(text).and_then(|text| text.parse().ok()));
    }
    Ok(text.parse().ok())
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalize(text: &str) -> Option<String> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, tags) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let numbers: Vec<u64> =
        core.splitn(3, '.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let number = |index: usize| numbers.get(index).unwrap_or(&0);
    (numbers.len() == 3 || tags.is_empty())
        .then(|| format!("{}.{}.{}{tags}", number(0), number(1), number(2)))
}

fn part<'a>(value: &Val<'a>, get: fn(&Version) -> u64) -> Outcome<Val<'a>> {
    let Val::Semver(version) = value else { return Err(Fault::Mismatch) };
    get(version).try_into().map(Val::Int).map_err(|_| overflow())
}

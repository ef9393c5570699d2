//! Functions on URLs.

use std::collections::BTreeMap;
use std::rc::Rc;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{Fault, Function, Outcome, fault, global, method};
use crate::expr::value::{Key, SLOT_BYTES, Text, Url, Val};
use crate::limits::Budget;

/// What Go escapes in a path, besides all that is not ASCII.
const ESCAPED_IN_PATH: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

pub(super) const FUNCTIONS: &[Function] = &[
    global("url", 1..=1, |args, _| {
        let url = Url::parse(args[0].as_str()?).map(|url| Val::Url(Rc::new(url)));
        url.ok_or_else(|| fault("not an absolute URL or path; test with `isURL()`"))
    }),
    global("isURL", 1..=1, |args, _| Ok(Val::Bool(Url::parse(args[0].as_str()?).is_some()))),
    method("getScheme", 0..=0, |args, _| {
        Ok(Val::string(receiver(args)?.scheme.to_ascii_lowercase()))
    }),
    method("getHost", 0..=0, |args, _| Ok(Val::string(&*receiver(args)?.host))),
    method("getHostname", 0..=0, |args, _| {
        Ok(Val::string(receiver(args)?.name_and_port().0.trim_matches(['[', ']'])))
    }),
    method("getPort", 0..=0, |args, _| Ok(Val::string(receiver(args)?.name_and_port().1))),
    method("getEscapedPath", 0..=0, |args, _| {
        Ok(Val::string(utf8_percent_encode(&receiver(args)?.path, ESCAPED_IN_PATH).to_string()))
    }),
    method("getQuery", 0..=0, query),
];

fn receiver<'v>(args: &'v [Val<'_>]) -> Outcome<&'v Url> {
    if let Val::Url(url) = &args[0] { Ok(url) } else { Err(Fault::Mismatch) }
}

fn query<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let mut values: BTreeMap<Key<'a>, Vec<Val<'a>>> = BTreeMap::new();
    for (key, value) in form_urlencoded::parse(receiver(args)?.query.as_bytes()) {
        budget.allocate(4 * SLOT_BYTES + key.len() + value.len())?;
        values.entry(Key::String(Text::Shared(key.into()))).or_default().push(Val::string(value));
    }
    Ok(Val::map(values.into_iter().map(|(key, values)| (key, Val::list(values))).collect()))
}

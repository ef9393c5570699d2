//! URLs, split as Kubernetes splits them.
//!
//! The `url` crate would normalise (it drops `:443` and adds a `/`) and refuses a bare path.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::rc::Rc;

use super::{Fault, Function, Outcome, fault, global, method};
use crate::expr::value::{Key, SLOT_BYTES, Text, Val};
use crate::limits::Budget;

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
        Ok(Val::string(split_port(&receiver(args)?.host).0.trim_matches(['[', ']'])))
    }),
    method("getPort", 0..=0, |args, _| Ok(Val::string(split_port(&receiver(args)?.host).1))),
    method("getEscapedPath", 0..=0, |args, _| Ok(Val::string(escape(&receiver(args)?.path)))),
    method("getQuery", 0..=0, query),
];

pub(in crate::expr) struct Url {
    text: String,
    scheme: String,
    /// With the port, without the user.
    host: String,
    path: String,
    query: String,
}

impl Url {
    fn parse(text: &str) -> Option<Self> {
        let rest = text.split('#').next()?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (scheme, rest) = match rest.starts_with('/') {
            true => ("", rest),
            false => rest.split_once(':').filter(|(scheme, _)| is_scheme(scheme))?,
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", if rest.starts_with('/') { rest } else { "" }),
        };
        let host = authority.rsplit('@').next()?;
        let is_escape =
            |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        let is_valid = !text.contains(|c: char| c.is_ascii_control())
            && !authority.contains([' ', '\\', '^', '`', '{', '|', '}'])
            && host.starts_with('[') == host.contains(']')
            && split_port(host).1.bytes().all(|byte| byte.is_ascii_digit())
            && path.split('%').skip(1).all(is_escape);
        let [text, scheme, host, path, query] =
            [text, scheme, host, path, query].map(str::to_owned);
        is_valid.then_some(Self { text, scheme, host, path, query })
    }

    pub(in crate::expr) fn as_str(&self) -> &str {
        &self.text
    }
}

fn receiver<'v>(args: &'v [Val<'_>]) -> Outcome<&'v Url> {
    if let Val::Url(url) = &args[0] { Ok(url) } else { Err(Fault::Mismatch) }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""))
}

fn escape(path: &str) -> String {
    let mut out = String::new();
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@/[]%".contains(&byte) {
            out.push(byte.into());
        } else {
            let _ = write!(out, "%{byte:02X}");
        }
    }
    out
}

fn query<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let mut values: BTreeMap<Key<'a>, Vec<Val<'a>>> = BTreeMap::new();
    for (key, value) in form_urlencoded::parse(receiver(args)?.query.as_bytes()) {
        budget.allocate(4 * SLOT_BYTES + key.len() + value.len())?;
        values.entry(Key::String(Text::Shared(key.into()))).or_default().push(Val::string(value));
    }
    Ok(Val::map(values.into_iter().map(|(key, values)| (key, Val::list(values))).collect()))
}

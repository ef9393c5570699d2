//! Finds credentials that their own form gives away.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

use super::names::Redact;
use super::references::is_reference;
use super::values;
use super::words::span;

/// No token is shorter, with its prefix.
pub(super) const SHORTEST: usize = 20;

/// Prefixes that at least so many letters and digits follow. The formats of both tables are those
/// that gitleaks' rules recognise.
const BEFORE_ALPHANUMERICS: [(&str, usize); 9] = [
    ("AKIA ASIA ABIA ACCA sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", 16),
    ("LTAI", 20),
    ("ghp_ gho_ ghu_ ghs_ ghr_ hf_ api_org_ npm_ pnu_ glsa_ glc_ dapi", 30),
    ("shpat_ shpca_ shppa_ shpss_ sk-", 32),
    ("lin_api_ pul- dp.pt. ntn_ pplx- rubygems_ sntrys_ sntryu_", 40),
    ("dop_v1_ doo_v1_ dor_v1_ xkeysib- AGE-SECRET-KEY-1 AKCp cmVmd", 58),
    ("eyJrIjoi ops_eyJ", 60),
    ("PMAK- dt0c01.", 24),
    ("github_pat_", 20),
];
/// Prefixes that at least so many letters, digits, `-`, `_` and `.` follow.
const BEFORE_ANY: [(&str, usize); 5] = [
    ("glpat- gldt- glrt- glptt- glcbt- glft- glffct- glimt- glsoat- glagent- gloas- GR1348941", 20),
    ("xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxe- xoxe. xapp-1- hvs. hvb. sq0atp-", 20),
    ("AIza pscale_tkn_ pscale_pw_ pscale_oauth_ sk-ant- sk-proj- sk-svcacct- sk-admin-", 32),
    ("sha256~ HRKU-AA pypi-AgE", 43),
    ("SG.", 60),
];
/// Both tables in order, each prefix with its length and whether that is of alphanumerics alone.
static PREFIXES: LazyLock<Vec<(&str, usize, bool)>> = LazyLock::new(|| {
    let each = |table: &'static [(&str, usize)], is_strict: bool| {
        table.iter().flat_map(move |&(all, n)| all.split(' ').map(move |it| (it, n, is_strict)))
    };
    let mut all = Vec::from_iter(each(&BEFORE_ALPHANUMERICS, true).chain(each(&BEFORE_ANY, false)));
    all.sort_unstable();
    all
});
/// After these, the rest of a URL is all that a caller needs.
const WEBHOOKS: [&str; 7] = [
    "hooks.slack.com/services/",
    "hooks.slack.com/workflows/",
    "hooks.slack.com/triggers/",
    ".webhook.office.com/webhookb2/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    "api.telegram.org/bot",
];
/// `-----BEGIN` in base64.
const ENCODED_PEM: &str = "LS0tLS1CRUdJTi";

/// Whether a byte can be part of a token's word.
#[inline]
pub(super) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'~')
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')
}

/// Whether a word is a JWT, or has a known prefix.
fn is_token(word: &str) -> bool {
    // Most long words are names, and no token lacks both digits and capitals.
    if word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-' || byte == b'.') {
        return false;
    }
    let initial = |prefix: &str| prefix.bytes().next();
    let alike = &PREFIXES[PREFIXES.partition_point(|it| initial(it.0) < initial(word))..];
    let fits = |&(prefix, length, is_strict): &(&str, usize, bool)| {
        let body = word.strip_prefix(prefix).and_then(|body| body.get(..length));
        body.is_some_and(|body| !is_strict || body.bytes().all(|it| it.is_ascii_alphanumeric()))
    };
    alike.iter().take_while(|it| initial(it.0) == initial(word)).any(fits)
        || word.starts_with("eyJ") && word.matches('.').count() >= 2
}

/// The credential that starts with the word at `word`, or follows it.
pub(super) fn at_word(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let (name, rest) = (&text[word.clone()], &text[word.start..]);
    match name {
        "Bearer" | "bearer" | "Basic" if text[word.end..].starts_with(' ') => {
            after_scheme(text, word)
        }
        "-----BEGIN" => private_key(rest).map(|length| word.start..word.start + length),
        _ if name.len() < SHORTEST => None,
        _ if name.starts_with(ENCODED_PEM) && !text[..word.start].ends_with(['+', '/']) => {
            let end = span(text, span(text, word.start, is_base64), |it| it == b'=');
            decoded(&text[word.start..end])?.contains("PRIVATE KEY").then_some(word.start..end)
        }
        // Within base64, any short prefix turns up sooner or later.
        _ if is_token(name) && !is_within_base64(&text[..word.start]) => {
            let is_encoded =
                ["glc_", "sntrys_", "ops_", "eyJr"].iter().any(|it| name.starts_with(it));
            let end =
                span(text, word.end, |it| is_encoded && (is_base64(it) || b"=_".contains(&it)));
            Some(word.start..word.start + text[word.start..end].trim_end_matches('.').len())
        }
        _ => None,
    }
}

/// The credential after the word `Bearer` or `Basic`.
fn after_scheme(text: &str, scheme: Range<usize>) -> Option<Range<usize>> {
    let start = scheme.end + 1;
    let end = span(text, start, |it| !b" \t\r\n\"'`\\,;)".contains(&it));
    let value = &text[start..end];
    // In a sentence, a plain word follows.
    let is_plain = value.trim_end_matches(['.', ':']).bytes().all(|it| it.is_ascii_alphabetic());
    let is_whole = scheme.start == 0 && end == text.len();
    let is_quoted =
        text[..scheme.start].ends_with(['"', '\'']) && text[end..].starts_with(['"', '\'', '\\']);
    let is_credential = match &text[scheme.clone()] {
        "Basic" => decoded(value).is_some_and(|login| login.contains(':')),
        _ if !value.starts_with(char::is_alphanumeric) => false,
        _ if is_whole || is_quoted => !value.eq_ignore_ascii_case("token"),
        _ => value.len() >= 6 && (!is_plain || values::is_random(value)),
    };
    (is_credential && Redact::Always.covers(value)).then_some(start..end)
}

fn is_within_base64(before: &str) -> bool {
    before.len() >= 40 && before.bytes().rev().take(40).all(is_base64)
}

fn decoded(base64: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD_NO_PAD.decode(base64.trim_end_matches('=')).ok()?).ok()
}

/// The length of the PEM private key that `text` starts with. One that is cut off counts too.
fn private_key(text: &str) -> Option<usize> {
    let mut dashes = text.match_indices("-----").map(|(at, it)| at + it.len()).skip(1);
    let body = dashes.next().filter(|&end| text[..end].contains("PRIVATE KEY"))?;
    let has_body = text[body..].bytes().take(80).filter(|&it| is_base64(it)).count() > 3;
    has_body.then(|| dashes.nth(1).unwrap_or(text.len()))
}

/// The credentials of the URL whose `://` ends at `start`.
pub(super) fn in_url(text: &str, start: usize) -> [Option<Range<usize>>; 2] {
    let bytes = text.as_bytes();
    let ends = |&at: &usize| {
        b" \t\r\n\"'\\".contains(&bytes[at])
            || matches!(bytes[at..], [b':', b'/', b'/', ..] | [b'<', b'/', ..])
    };
    let url = &text[start..(start..text.len()).find(ends).unwrap_or(text.len())];
    let authority = url.find(['/', '?', '#']).map_or(url, |end| &url[..end]);
    let at = authority.rfind('@').or_else(|| {
        // What is no port is the start of a password whose `/` or `#` was not escaped.
        let (host, port) = authority.split_once(':')?;
        let is_port = port.starts_with(['$', '{'])
            || port
                .split([',', ';'])
                .next()
                .is_some_and(|it| !it.is_empty() && values::is_digits(it));
        url.find('@').filter(|_| !is_port && !host.starts_with('['))
    });
    // A password may have an `@` before its `#` or `?`.
    let at = at.and_then(|at| Some(at + url[at..].split('/').next()?.rfind('@')?));
    let Some(at) = at.filter(|&at| !url[at..].starts_with("@sha256:")) else {
        let hook = WEBHOOKS.iter().find_map(|hook| Some(url.find(hook)? + hook.len()));
        let hook = hook.filter(|&at| {
            url[at..].starts_with(char::is_alphanumeric) && !is_reference(&url[at..])
        });
        return [hook.map(|at| start + at..start + url.len()), None];
    };
    let (user, password) = url[..at].split_once(':').unwrap_or((&url[..at], ""));
    let is_alone = password.is_empty() || password == "x-oauth-basic";
    let is_web = text[..start].ends_with("http://") || text[..start].ends_with("https://");
    let is_no_name = user.len() >= SHORTEST
        || !values::is_words(user)
        || ["token", "secret"].iter().any(|it| user.contains(it));
    let user_is_token = is_alone
        && Redact::Always.covers(user)
        && (values::is_random(user) || is_web && is_no_name && !user.contains(['@', '%']));
    let has_password = !is_alone && !is_reference(password);
    [
        user_is_token.then_some(start..start + user.len()),
        has_password.then_some(start + at - password.len()..start + at),
    ]
}

/// The password of `user:password@tcp(host)`, as Go's MySQL driver writes it, or of Oracle's
/// `jdbc:oracle:thin:user/password@host`, or of `user:password@host.example/path`. `at` is the `@`.
pub(super) fn in_database_address(text: &str, at: usize) -> Option<Range<usize>> {
    let (_, password) = if text[at..].starts_with("@tcp(") {
        let login = text[..at].rsplit([' ', '\n', '"', '\'', '(']).next()?;
        login.rsplit("://").next()?.split_once(':')?
    } else {
        let login = text[..at].rsplit([' ', '\n', '@']).next()?;
        let host = text[at + 1..]
            .split(|c: char| !c.is_ascii_alphanumeric() && !".-:".contains(c))
            .next()?;
        let has_path = host.contains('.') && text[at + 1 + host.len()..].starts_with('/');
        match login.split_once("jdbc:oracle:") {
            Some((_, rest)) => rest.split_once('/')?,
            None => login
                .split_once(':')
                .filter(|_| has_path && !login.contains(['/', '"', '\'', '=']))?,
        }
    };
    (!password.is_empty() && !is_reference(password) && !password.ends_with(')'))
        .then_some(at - password.len()..at)
}

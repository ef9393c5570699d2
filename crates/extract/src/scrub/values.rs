//! What a value looks like, where its name alone does not decide.

use super::words::WordList;

/// Values of switches, and words for a value that is not given.
static SWITCHES: WordList = WordList::new(
    "0 1 true false yes no on off enabled disabled none null nil auto required optional always \
    never string placeholder unused unset generate",
);
/// Names of ways to log in, other modes, and keys for a service that wants none.
static MODES: WordList = WordList::new(
    "default anonymous basic bearer oidc oauth oauth2 ldap saml jwt tls kubernetes include omit \
    htpasswd form compat plain bcrypt active dummy not-needed sha256 sha512 debug info warn error",
);

/// A boolean, a word such as `none`, or nothing but punctuation.
pub(super) fn is_switch(value: &str) -> bool {
    !value.contains(char::is_alphanumeric)
        || value == "not set"
        || SWITCHES.all().iter().any(|known| known.eq_ignore_ascii_case(value))
}

/// A switch, a small number, a fraction, a duration or a mode.
pub(super) fn is_setting(value: &str) -> bool {
    let value = value.strip_prefix('-').unwrap_or(value);
    let number = value.trim_end_matches(['s', 'm', 'h', 'd']);
    let most_digits = if number.len() < value.len() { 6 } else { 3 };
    is_switch(value)
        || (1..=most_digits).contains(&number.len()) && is_digits(number)
        || value.contains(['.', '-']) && value.parse::<f64>().is_ok()
        || MODES.all().iter().any(|known| known.eq_ignore_ascii_case(value))
}

pub(super) fn is_url(value: &str) -> bool {
    value.split_once("://").is_some_and(|(scheme, _)| is_words(scheme))
}

/// What follows `Bearer`, `Basic` or `Token` in an `Authorization` header.
pub(super) fn without_scheme(value: &str) -> &str {
    let is_scheme = |word: &str| {
        ["bearer", "basic", "token", "apikey"].iter().any(|it| it.eq_ignore_ascii_case(word))
    };
    value.split_once(' ').filter(|(word, _)| is_scheme(word)).map_or(value, |it| it.1.trim_start())
}

/// Words and what joins them, as in `kube-system`, `s3.accessKey` or `a,b`, but not `hunter2`.
pub(super) fn is_words(value: &str) -> bool {
    let is_word = |part: &str| {
        part.bytes().all(|byte| byte.is_ascii_alphabetic())
            || (part.len() <= 3 || part == "oauth2" || part == "sha256")
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    value.split(['-', '_', '.', '/', ',', ':', '+', ' ', '\\']).all(is_word) && !is_random(value)
}

/// A name that a Kubernetes object is likely to have: `db` or `db-2`, but not `hunter2`.
pub(super) fn is_name(value: &str) -> bool {
    let is_joint = |byte: u8| b"-._/".contains(&byte);
    (value.contains(['-', '.', '_']) || is_words(value))
        && value.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || is_joint(it))
        && !is_random(value)
}

/// Lines of YAML or of another format, whose entries are judged one by one.
pub(super) fn is_document(value: &str) -> bool {
    value.contains('\n') && [": ", ":\n", " = "].into_iter().any(|it| value.contains(it))
}

/// One word, in some part of which digits, capitals and small letters alternate as in a token.
pub(super) fn is_random(value: &str) -> bool {
    let alternates = |part: &str| {
        let pairs = || part.as_bytes().windows(2);
        let digits = pairs().filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit()).count();
        let capitals =
            pairs().filter(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase()).count();
        part.len() >= 8 && digits >= 3 || part.len() >= 16 && (digits + capitals) * 5 > part.len()
    };
    let capitals = || value.bytes().filter(u8::is_ascii_uppercase).count();
    let is_base64 = value.len() >= 16
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        && (value.len() / 3..value.len() * 3 / 4).contains(&capitals());
    is_base64
        || !value.contains(char::is_whitespace)
            && value.split(|c: char| !c.is_ascii_alphanumeric()).any(alternates)
}

/// Has signs that a generated password has, and that names, paths and simple code lack.
pub(super) fn is_noise(value: &str) -> bool {
    value.contains(['!', '@', '#', '%', '^', '&', '*', '?', '~'])
        && !value.contains(char::is_whitespace)
}

pub(super) fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

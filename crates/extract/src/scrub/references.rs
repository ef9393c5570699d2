//! Values that say where a credential is, or stand in for one.

use super::REDACTED;
use super::values::{is_name, is_noise, is_random, is_words, without_scheme};
use super::words::WordList;

/// How values start that a tool replaces, or that are encrypted.
static STARTS: WordList = WordList::new(
    "$( ${ $$( $${ $__ ` ENC[ ENC( vault: ref+ arn: urn: ocid1. env: file: os.environ/ projects/ \
    secret/ secret: pullsecret:",
);
/// How the names of files and of TLS Secrets end.
static ENDINGS: WordList =
    WordList::new(".conf .crt .jks .json .key .p12 .pem .sh .txt .yaml .yml -cert -certs -tls");
/// How placeholders start.
static PROMPTS: WordList =
    WordList::new("REDACTED REPLACE INSERT_ PLACEHOLDER YOUR_ YOUR/ your- your_ sk-no-");

/// Whether a value is a variable, a template, a placeholder, a file or ciphertext.
pub(super) fn is_reference(value: &str) -> bool {
    let value = without_scheme(value);
    value.starts_with(REDACTED)
        || STARTS.all().iter().any(|start| value.starts_with(start))
        || ENDINGS.all().iter().any(|end| value.ends_with(end))
            && (is_name(value) || is_words(value))
        || has_variable(value)
        || is_placeholder(value)
        || is_path(value)
        || is_sealed(value)
}

/// `$(A)`, `${A}`, `{{ .a }}`, `{% a %}`, `{.a}`, `$a`, or `$TOKEN` among other words.
fn has_variable(value: &str) -> bool {
    let has = |(open, close): (&str, &str)| {
        let inside = value.split_once(open).map(|it| it.1).filter(|rest| rest.contains(close));
        inside.is_some_and(|rest| value.starts_with(open) || !is_noise(rest))
    };
    let is_of_shell = |word: &str| {
        let word = word.trim_start_matches(['"', '\'']);
        let name = word
            .strip_prefix("$$")
            .or(word.strip_prefix('$'))
            .map(|name| name.trim_end_matches(['"', '\'', ')', ';']));
        name.is_some_and(|it| it.len() > 2 && !it.contains(char::is_lowercase) && is_words(it))
    };
    [("$(", ")"), ("${", "}"), ("{{", ""), ("{%", "%}"), ("{.", "}"), ("#{", "}"), ("<< ", " >>")]
        .into_iter()
        .any(has)
        || value.strip_prefix("$$").or(value.strip_prefix(['$', '%'])).is_some_and(is_words)
        || !value.contains('\n') && value.split([' ', ':']).any(is_of_shell)
}

/// `REPLACE_ME`, `your-token`, `<the token>`, or a name between marks, such as `@TOKEN@`.
fn is_placeholder(value: &str) -> bool {
    let is_between = |open: char, close: char| value.starts_with(open) && value.ends_with(close);
    let is_mark = |letter: char| "@%#{}[]_".contains(letter);
    let is_marked = value.starts_with(is_mark) && value.ends_with(is_mark);
    let is_prompt = PROMPTS.all().iter().any(|start| value.starts_with(start))
        || value.ends_with("_PLACEHOLDER");
    (is_between('<', '>') || is_between('{', '}')) && !value.contains(['"', '\n'])
        || (is_marked || is_prompt) && is_words(value.trim_matches(is_mark))
}

/// `/run/token` or `ext:./login`. Base64 may start with a slash too, but not with a folder's name.
fn is_path(value: &str) -> bool {
    let value = value.split_once(':').filter(|it| is_words(it.0)).map_or(value, |it| it.1);
    let path = ["/", "./", "../", "~/"].into_iter().find_map(|start| value.strip_prefix(start));
    path.is_some_and(|path| match path.split_once('/') {
        Some(("", _)) => false,
        Some((folder, _)) if folder.len() > 2 && is_name(folder) => true,
        _ => !is_random(path) && !path.contains(['+', '=']) && !is_noise(path),
    })
}

/// What a SealedSecret holds: base64 that starts with the length of an RSA block.
fn is_sealed(value: &str) -> bool {
    value.len() > 680 && value.starts_with("Ag") && !value.contains(char::is_whitespace)
}

//! Tells code, prose and the names of a Secret's keys from credentials, in embedded text.

use super::names::names_credential;
use super::tokens::is_in_word;
use super::values;
use super::words::{WordList, span};

/// Common words that tell a sentence from a passphrase.
static GRAMMAR: WordList = WordList::new("and be by for from if not of or the to when will with");

/// An ExternalSecret's `secretKey` and the entries of a chart's `secretKeys` name keys of a Secret.
pub(super) fn names_key(text: &str, at: usize, name: &str, value: &str) -> bool {
    let near = &text[text.floor_char_boundary(at.saturating_sub(400))..at];
    let mut lines = near.rsplit('\n');
    let depth = lines.next().map_or(0, str::len);
    let parent = lines.find(|line| span(line, 0, |it| it == b' ') < depth.min(line.len()));
    let around = &text[at - near.len()..text.floor_char_boundary(at + 400)];
    parent.is_some_and(|it| it.trim_end().ends_with("ecretKeys:")) && names_credential(value)
        || name == "secretKey" && around.contains("remoteRef") && values::is_words(value)
}

/// `the password of the user`, or a label such as `Forgot password?`, but not a passphrase.
pub(super) fn is_prose(value: &str, is_literal: bool) -> bool {
    let is_label = value.starts_with(char::is_uppercase)
        && values::is_words(value.trim_end_matches(['?', '!']))
        && value
            .split_once(' ')
            .is_some_and(|it| names_credential(it.1.trim_end_matches(['?', '!'])));
    let is_sentence = !is_literal
        && !value.contains('\n')
        && value.split(' ').count() > 2
        && value.split(' ').take(2).all(values::is_words)
        && value.split(' ').any(|word| GRAMMAR.has(word));
    is_label || is_sentence
}

/// Whether an unquoted value is a part of a program, where a credential would have quotes.
pub(super) fn is_code(separator: &str, value: &str, after: &str) -> bool {
    let variable = value.trim_start_matches('@').trim_end_matches([',', ')', ':']);
    let is_field =
        variable.contains('.') && names_credential(variable.rsplit('.').next().unwrap_or(""));
    let is_identifier = is_field || !variable.contains(['-', ' ']) && values::is_words(variable);
    let is_listed = after.starts_with(", ") || after.starts_with(",\n");
    let is_closed = value.ends_with([',', ')']) || value.ends_with("):");
    is_call(value)
        || is_identifier && is_closed
        || is_field && (is_listed || separator.contains(" = "))
        || is_identifier && is_listed && separator == "=" && names_credential(variable)
}

/// `read_token()` or `env["TOKEN"]`.
fn is_call(value: &str) -> bool {
    value.split_once(['(', '[']).is_some_and(|(name, rest)| {
        let name = name.trim_start_matches('@');
        let is_identifier = name.bytes().all(|it| is_in_word(it) && it != b'-' && it != b'~')
            && (rest.is_empty()
                || name.bytes().filter(u8::is_ascii_uppercase).count() * 4 <= name.len())
            && !values::is_random(name);
        let is_closed = rest.len() < 2 || rest.contains([')', ']', '(', '[', '{']);
        is_identifier
            && (is_closed || name.is_empty() || name.contains('.'))
            && !values::is_noise(rest)
    })
}

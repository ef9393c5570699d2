//! Redacts the credentials inside a string.

use std::ops::Range;

use super::entries::Entries;
use super::words::{Prefilter, span};
use super::{REDACTED, tokens};

/// What separates a name from its value. A text with none can hold only a long token.
static SEPARATORS: Prefilter = Prefilter::new(&["=", ":", " ", "\t", "\n", "\"", "'", ">"]);

/// `text` with each credential replaced, or `None` if it has none.
pub(super) fn redact(text: &str) -> Option<String> {
    if text.len() < tokens::SHORTEST && !SEPARATORS.passes(text) {
        return None;
    }
    let mut found = find(text);
    found.first()?;
    found.sort_unstable_by_key(|range| range.start);
    let (mut redacted, mut copied) = (String::new(), 0);
    for range in found {
        if range.start >= copied {
            redacted.extend([&text[copied..range.start], REDACTED]);
        }
        copied = copied.max(range.end);
    }
    Some(redacted + &text[copied..])
}

/// An element of a list of arguments without its credentials, judged as a part of its command.
pub(super) fn redact_argument(program: &str, flag: &str, argument: &str) -> Option<String> {
    let before = format!("{program} {flag} ");
    Some(redact(&format!("{before}{argument}"))?.strip_prefix(&before)?.to_owned())
}

/// Finds the credentials, word by word. Every range starts and ends beside an ASCII byte.
fn find(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut found, mut at) = (text.as_bytes(), Vec::new(), 0);
    let mut entries = Entries::new(text);
    while let Some(&byte) = bytes.get(at) {
        if !tokens::is_in_word(byte) {
            match byte {
                b':' if bytes[at..].starts_with(b"://") => {
                    found.extend(tokens::in_url(text, at + 3).into_iter().flatten());
                }
                b'@' => found.extend(tokens::in_database_address(text, at)),
                // The letter of an escape is not part of the next word.
                b'\\' if matches!(bytes.get(at + 1), Some(b'n' | b't' | b'r')) => at += 1,
                b'\\' if bytes[at..].starts_with(b"\\u00") => at += 5,
                _ => {}
            }
            at += 1;
            continue;
        }
        let word = at..span(text, at, tokens::is_in_word);
        // Ciphertext of SOPS, whose base64 may spell anything.
        if text[at..].starts_with("ENC[AES256_GCM,") {
            at = span(text, at, |it| it != b']' && !it.is_ascii_whitespace());
            continue;
        }
        let credential =
            tokens::at_word(text, word.clone()).or_else(|| entries.value_after(word.clone()));
        at = credential.as_ref().map_or(word.end, |it| it.end.max(word.end));
        found.extend(credential);
    }
    found
}

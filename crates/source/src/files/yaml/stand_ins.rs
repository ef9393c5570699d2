//! Gets two characters past the parser where it would refuse them: the dash of `[a, -]`, which
//! kubectl reads, and the first star of `***HIDDEN***`, which a support bundle has for a redacted value.
//!
//! The parser is given a noncharacter, which Unicode sets aside for use inside programs.

const DASH: char = '\u{fdd0}';
const STAR: char = '\u{fdd1}';

/// The stand-in for a character between these parts of its line, if it needs one.
pub(super) fn stand_in(before: &str, character: char, after: &str) -> Option<char> {
    let starts_a_value = || before.is_empty() || before.ends_with([' ', '\t', '[', '{', ',', ':']);
    match character {
        '-' if after.starts_with([',', ']', '}']) && starts_a_value() => Some(DASH),
        '*' if after.starts_with("**HIDDEN***") => Some(STAR),
        _ => None,
    }
}

/// A scalar as it was written, if it has a stand-in.
pub(super) fn restore(text: &str) -> Option<String> {
    text.contains([DASH, STAR]).then(|| text.replace(DASH, "-").replace(STAR, "*"))
}

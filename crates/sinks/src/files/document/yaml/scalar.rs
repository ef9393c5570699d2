//! Writes a string so that YAML 1.1 and 1.2 parsers both read back the same string.

use super::pad;

/// A line is folded at the first space past this column.
const WIDTH: usize = 80;

const RESERVED_WORDS: [&str; 14] =
    ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "~", "<<", "=", ".nan", ".inf"];

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// Must stay on one line.
    Key,
    /// May go on in further lines, at this indentation.
    Value { indent: usize },
}

pub(super) fn write_string(out: &mut String, text: &str, place: Place) {
    if let Place::Value { indent } = place
        && fits_literal_block(text)
    {
        write_literal_block(out, text, indent);
    } else if text.contains(needs_escape) || reads_as_another_type(text) {
        write_folded(out, &double_quoted(text), place);
    } else if reads_as_syntax(text) {
        write_folded(out, &format!("'{}'", text.replace('\'', "''")), place);
    } else {
        write_folded(out, text, place);
    }
}

/// YAML 1.1 takes U+0085, U+2028 and U+2029 for line breaks, and 1.2 does not.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}'..)
}

/// Blocks whose white space an editor or a reader would miss are quoted instead.
fn fits_literal_block(text: &str) -> bool {
    text.contains('\n')
        && !text.contains(|c| c != '\n' && needs_escape(c))
        && !text.starts_with([' ', '\n'])
        && !text.ends_with(' ')
        && !text.ends_with("\n\n")
        && !text.contains(" \n")
}

fn write_literal_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|" } else { "|-" });
    for line in text.lines() {
        out.push('\n');
        if !line.is_empty() {
            pad(out, indent);
            out.push_str(line);
        }
    }
}

/// Errs on the side of quoting: parsers disagree about the edges of numbers and dates.
fn reads_as_another_type(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['+', '-']);
    if text.is_empty() || RESERVED_WORDS.iter().any(|word| word.eq_ignore_ascii_case(unsigned)) {
        return true;
    }
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == '_') {
        return false;
    }
    let number = unsigned.replace('_', "").to_ascii_lowercase();
    let has_radix = ["0x", "0o", "0b"].iter().any(|prefix| number.starts_with(prefix));
    let is_base_60 =
        number.contains(':') && number.chars().all(|c| matches!(c, '0'..='9' | ':' | '.'));
    let is_date = number.split_once('-').is_some_and(|(year, rest)| {
        year.len() == 4
            && year.bytes().all(|byte| byte.is_ascii_digit())
            && rest.starts_with(|c: char| c.is_ascii_digit())
    });
    matches!(number.as_str(), "" | ".")
        || number.parse::<f64>().is_ok()
        || has_radix
        || is_base_60
        || is_date
}

fn reads_as_syntax(text: &str) -> bool {
    let opens_with = |mark| {
        text.strip_prefix(mark).is_some_and(|rest: &str| rest.is_empty() || rest.starts_with(' '))
    };
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || text.starts_with("---")
        || text.starts_with("...")
        || opens_with('-')
        || opens_with('?')
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}

fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            '\u{10000}'.. => quoted += &format!("\\U{:08X}", u32::from(c)),
            _ if needs_escape(c) => quoted += &format!("\\u{:04X}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// A parser reads a line break inside a scalar as one space, so only a lone space is replaced.
fn write_folded(out: &mut String, scalar: &str, place: Place) {
    let (Place::Value { indent }, true) = (place, scalar.contains(' ')) else {
        return out.push_str(scalar);
    };
    let mut column = out.chars().rev().take_while(|c| *c != '\n').count();
    let bytes = scalar.as_bytes();
    for (at, c) in scalar.char_indices() {
        let is_lone_inner_space = c == ' '
            && at > 1
            && at + 2 < bytes.len()
            && bytes[at - 1] != b' '
            && bytes[at + 1] != b' ';
        if is_lone_inner_space && column > WIDTH {
            out.push('\n');
            pad(out, indent);
            column = indent;
        } else {
            out.push(c);
            column += 1;
        }
    }
}

//! Block-style YAML, laid out as the Go operator's so that taking over does not reflow a file.

mod scalar;

use kollect_extract::write_canonical;
use serde_json::{Map, Value};

use scalar::{Place, write_string};

/// Longer keys take the `? key` form, since parsers bound the length of an implicit one.
const LONGEST_IMPLICIT_KEY: usize = 128;

/// Appends the JSON text as a document of its own.
pub(super) fn write_document(out: &mut String, json: &str) {
    match serde_json::from_str(json) {
        Ok(Value::Object(map)) if !map.is_empty() => write_map(out, &map, 0),
        // JSON is YAML too, which also serves a value nested past the parser's limit.
        _ => out.extend([json, "\n"]),
    }
}

/// Appends the JSON text as one element of a top-level list.
pub(super) fn write_element(out: &mut String, json: &str) {
    match serde_json::from_str(json) {
        Ok(value) => write_list(out, &[value], 0),
        Err(_) => out.extend(["- ", json, "\n"]),
    }
}

/// The first line's indentation is already written.
fn write_map(out: &mut String, map: &Map<String, Value>, indent: usize) {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_by(|(a, _), (b, _)| tokens(a).cmp(tokens(b)));
    for (index, (key, value)) in entries.into_iter().enumerate() {
        if index > 0 {
            pad(out, indent);
        }
        if key.len() > LONGEST_IMPLICIT_KEY {
            out.push_str("? ");
            write_string(out, key, Place::Key);
            out.push('\n');
            pad(out, indent);
        } else {
            write_string(out, key, Place::Key);
        }
        out.push(':');
        match value {
            Value::Object(map) if !map.is_empty() => {
                out.push('\n');
                pad(out, indent + 2);
                write_map(out, map, indent + 2);
            }
            Value::Array(list) if !list.is_empty() => {
                out.push('\n');
                pad(out, indent);
                write_list(out, list, indent);
            }
            _ => {
                out.push(' ');
                write_leaf(out, value, indent + 2);
            }
        }
    }
}

/// The first line's indentation is already written.
fn write_list(out: &mut String, list: &[Value], indent: usize) {
    for (index, value) in list.iter().enumerate() {
        if index > 0 {
            pad(out, indent);
        }
        out.push_str("- ");
        match value {
            Value::Object(map) if !map.is_empty() => write_map(out, map, indent + 2),
            Value::Array(list) if !list.is_empty() => write_list(out, list, indent + 2),
            _ => write_leaf(out, value, indent + 2),
        }
    }
}

fn write_leaf(out: &mut String, value: &Value, indent: usize) {
    if let Value::String(text) = value {
        write_string(out, text, Place::Value { indent });
    } else {
        let mut json = Vec::new();
        match value.as_f64().filter(|float| value.is_f64() && float.abs() >= i64::MAX as f64) {
            // Its plain digits would read as an integer that is too large.
            Some(float) => json.extend(format!("{float:e}").replace('e', "e+").bytes()),
            None => write_canonical(&mut json, value),
        }
        let json = String::from_utf8_lossy(&json);
        match json.split_once('e') {
            // YAML 1.1 reads an exponent without a decimal point as text.
            Some((digits, exponent)) if value.is_number() && !digits.contains('.') => {
                out.extend([digits, ".0e", exponent]);
            }
            _ => out.push_str(&json),
        }
    }
    out.push('\n');
}

fn pad(out: &mut String, indent: usize) {
    out.extend(std::iter::repeat_n(' ', indent));
}

/// A piece of a key. The derived order puts `a-b` before `a2`, `a10` and `ab`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Token<'a> {
    Symbol(char),
    Number { length: usize, digits: &'a str, leading_zeros: usize },
    Letter(char),
}

fn tokens(mut key: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let first = key.chars().next()?;
        if !first.is_ascii_digit() {
            key = &key[first.len_utf8()..];
            return Some(if first.is_alphabetic() {
                Token::Letter(first)
            } else {
                Token::Symbol(first)
            });
        }
        let (run, rest) = key.split_at(key.bytes().take_while(u8::is_ascii_digit).count());
        key = rest;
        let digits = run.trim_start_matches('0');
        Some(Token::Number {
            length: digits.len(),
            digits,
            leading_zeros: run.len() - digits.len(),
        })
    })
}

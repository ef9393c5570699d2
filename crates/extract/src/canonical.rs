//! The one JSON encoding that checksums are taken over. It equals Go's `encoding/json`.

use std::io::Write;

use serde_json::{Map, Number, Value};

/// Appends `value` as compact JSON with sorted keys, HTML-safe strings and shortest floats.
pub fn write_canonical(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(true) => out.extend_from_slice(b"true"),
        Value::Bool(false) => out.extend_from_slice(b"false"),
        Value::Number(number) => write_number(out, number),
        Value::String(text) => write_canonical_str(out, text),
        Value::Array(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_canonical(out, item);
            }
            out.push(b']');
        }
        Value::Object(map) => {
            out.push(b'{');
            for (index, (key, item)) in sorted_entries(map).enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_canonical_str(out, key);
                out.push(b':');
                write_canonical(out, item);
            }
            out.push(b'}');
        }
    }
}

/// Appends `text` as a quoted JSON string, escaped as [`write_canonical`] does.
pub fn write_canonical_str(out: &mut Vec<u8>, text: &str) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let bytes = text.as_bytes();
    let mut copied = 0;
    out.reserve(bytes.len() + 2);
    out.push(b'"');
    for (index, &byte) in bytes.iter().enumerate() {
        let numeric;
        let (escape, width): (&[u8], usize) = match byte {
            b'"' => (b"\\\"", 1),
            b'\\' => (b"\\\\", 1),
            0x08 => (b"\\b", 1),
            0x0c => (b"\\f", 1),
            b'\n' => (b"\\n", 1),
            b'\r' => (b"\\r", 1),
            b'\t' => (b"\\t", 1),
            0..0x20 | b'<' | b'>' | b'&' => {
                let (high, low) = (HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]);
                numeric = [b'\\', b'u', b'0', b'0', high, low];
                (&numeric, 1)
            }
            0xe2 if text[index..].starts_with('\u{2028}') => (b"\\u2028", 3),
            0xe2 if text[index..].starts_with('\u{2029}') => (b"\\u2029", 3),
            _ => continue,
        };
        out.extend_from_slice(&bytes[copied..index]);
        out.extend_from_slice(escape);
        copied = index + width;
    }
    out.extend_from_slice(&bytes[copied..]);
    out.push(b'"');
}

fn write_number(out: &mut Vec<u8>, number: &Number) {
    // Writing to a `Vec` cannot fail.
    let _ = match number.as_f64().filter(|_| number.is_f64()) {
        None => write!(out, "{number}"),
        Some(float) if float == 0.0 || (1e-6..1e21).contains(&float.abs()) => {
            write!(out, "{float}")
        }
        Some(float) if float.abs() < 1.0 => write!(out, "{float:e}"),
        Some(float) => out.write_all(format!("{float:e}").replace('e', "e+").as_bytes()),
    };
}

/// A map's entries by key. Any crate in a build can turn on serde_json's `preserve_order`, so
/// the map's own order is checked, not trusted.
pub(crate) fn sorted_entries(map: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    let in_order = map.keys().is_sorted().then(|| map.iter());
    let mut reordered = Vec::new();
    if in_order.is_none() {
        reordered.extend(map);
        reordered.sort_unstable_by_key(|&(key, _)| key);
    }
    in_order.into_iter().flatten().chain(reordered)
}

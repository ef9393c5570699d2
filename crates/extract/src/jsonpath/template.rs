//! Prints a template of several pieces as kubectl does.

use serde_json::Value;

use super::Piece;
use super::select::{Selector, Stop};
use crate::number::general_format;
use crate::{limits, write_canonical};

impl Selector<'_> {
    /// Appends the text of the pieces, whose paths start at `root`.
    pub(super) fn print(
        &mut self,
        pieces: &[Piece],
        root: &Value,
        out: &mut Vec<u8>,
    ) -> Result<(), Stop> {
        for piece in pieces {
            self.budget.step(1)?;
            match piece {
                Piece::Text(text) => out.extend_from_slice(text.as_bytes()),
                Piece::Path(steps) => {
                    for (index, node) in self.select(steps, root)?.into_iter().enumerate() {
                        out.extend((index > 0).then_some(b' '));
                        print_node(node, out);
                        limits::check_output(out.len())?;
                    }
                }
                Piece::Range { over, body } => {
                    for node in self.select(over, root)? {
                        self.print(body, node, out)?;
                    }
                }
            }
            limits::check_output(out.len())?;
        }
        Ok(())
    }
}

fn print_node(node: &Value, out: &mut Vec<u8>) {
    match (node, node.as_f64().filter(|_| node.is_f64())) {
        (Value::String(text), _) => out.extend_from_slice(text.as_bytes()),
        (_, Some(float)) => out.extend_from_slice(general_format(float).as_bytes()),
        _ => write_canonical(out, node),
    }
}

/// Resolves Go's escapes in a string literal.
pub(super) fn unescape(text: &str) -> Option<String> {
    let mut out = Vec::new();
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        out.extend_from_slice(plain.as_bytes());
        let number = |digits, radix| u32::from_str_radix(escape.get(digits)?, radix).ok();
        let mut length = 1;
        match *escape.as_bytes().first()? {
            b'a' => out.push(0x07),
            b'b' => out.push(0x08),
            b'f' => out.push(0x0c),
            b'n' => out.push(b'\n'),
            b'r' => out.push(b'\r'),
            b't' => out.push(b'\t'),
            b'v' => out.push(0x0b),
            itself @ (b'\\' | b'"' | b'\'') => out.push(itself),
            kind @ (b'x' | b'0'..=b'7') => {
                length = 3;
                let byte = if kind == b'x' { number(1..3, 16) } else { number(0..3, 8) };
                out.push(u8::try_from(byte?).ok()?);
            }
            kind @ (b'u' | b'U') => {
                length = if kind == b'u' { 5 } else { 9 };
                let character = char::from_u32(number(1..length, 16)?)?;
                out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
            _ => return None,
        }
        rest = escape.get(length..)?;
    }
    out.extend_from_slice(rest.as_bytes());
    Some(String::from_utf8_lossy(&out).into_owned())
}

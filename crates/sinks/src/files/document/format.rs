//! The three encodings of a file.

use std::io::{self, Write};

use kollect_api::{Compression, SinkSpec};
use kollect_engine::{Envelope, Row, SinkError};
use serde_json::Value;

use super::{parse, yaml};

/// How files are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Yaml,
    Json,
    Ndjson,
}

impl Format {
    /// The format that a sink asks for, if files can have it.
    pub(crate) fn of(spec: &SinkSpec) -> Result<Self, SinkError> {
        let compression = spec.serialization.as_ref().and_then(|block| block.compression);
        if compression.is_some_and(|compression| compression != Compression::None) {
            return Err(SinkError::terminal(
                "spec.serialization.compression: Git compresses by itself, and cannot show changes in \
             a compressed file; remove the field",
            ));
        }
        match spec.format() {
            kollect_api::Format::Yaml => Ok(Self::Yaml),
            kollect_api::Format::Json => Ok(Self::Json),
            kollect_api::Format::Ndjson => Ok(Self::Ndjson),
            other => Err(SinkError::terminal(format!(
                "spec.serialization.format: Git cannot hold {other}; use yaml, json or ndjson"
            ))),
        }
    }

    /// With its dot.
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Yaml => ".yaml",
            Self::Json => ".json",
            Self::Ndjson => ".ndjson",
        }
    }

    /// Writes rows as one document, a row at a time. Only JSON shows the envelope.
    pub(super) fn write_rows(
        self,
        envelope: &Envelope<'_>,
        rows: &[Row],
        out: &mut impl Write,
    ) -> io::Result<()> {
        match self {
            Self::Json => envelope.write(rows.iter(), out),
            Self::Ndjson => rows.iter().try_for_each(|row| writeln!(out, "{}", row.json())),
            Self::Yaml if rows.is_empty() => out.write_all(b"[]\n"),
            Self::Yaml => {
                let mut text = String::new();
                rows.iter().try_for_each(|row| {
                    text.clear();
                    yaml::write_element(&mut text, row.json());
                    out.write_all(text.as_bytes())
                })
            }
        }
    }

    /// The file that holds one value, given as compact JSON.
    pub(super) fn encode(self, json: &str) -> String {
        let mut text = String::with_capacity(json.len() * 2);
        match self {
            Self::Yaml => yaml::write_document(&mut text, json),
            Self::Json => write_indented(&mut text, json),
            Self::Ndjson => text.extend([json, "\n"]),
        }
        text
    }

    /// Whether a stored file needs no rewriting. YAML writers differ in quoting and folding, so
    /// there the values count.
    pub(super) fn is_same(self, stored: &[u8], wanted: &str) -> bool {
        let same_values = || {
            let wanted: Option<Value> = parse::value(wanted.as_bytes());
            wanted.is_some() && parse::value(stored) == wanted
        };
        stored == wanted.as_bytes()
            || self == Self::Yaml && !stored.starts_with(b"{") && same_values()
    }
}

/// Works on the text, which keeps the order of fields and the canonical escapes.
fn write_indented(out: &mut String, json: &str) {
    let new_line = |out: &mut String, depth: usize| {
        out.push('\n');
        out.extend(std::iter::repeat_n("  ", depth));
    };
    let (mut depth, mut in_string) = (0, false);
    let mut chars = json.chars().peekable();
    while let Some(c) = chars.next() {
        if !in_string && matches!(c, '}' | ']') {
            depth -= 1;
            new_line(out, depth);
        }
        out.push(c);
        match c {
            '"' => in_string = !in_string,
            '\\' => out.extend(chars.next()),
            _ if in_string => {}
            '{' | '[' if matches!(chars.peek(), Some('}' | ']')) => out.extend(chars.next()),
            '{' | '[' => {
                depth += 1;
                new_line(out, depth);
            }
            ',' => new_line(out, depth),
            ':' => out.push(' '),
            _ => {}
        }
    }
    out.push('\n');
}

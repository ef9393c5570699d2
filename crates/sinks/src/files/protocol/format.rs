//! How rows become the bytes of a file.

use std::fmt::Debug;
use std::io::{self, BufRead, Write};

use kollect_api::{Compression, SinkSpec};
use kollect_engine::{Envelope, Row, SinkError};
use serde_json::Value;

use super::parse::{self, Head, Take};
use crate::files::Result;

/// Writes and reads documents in one encoding.
pub(crate) trait Codec: Debug + Send + Sync {
    /// What `{extension}` stands for, with its dot.
    fn extension(&self) -> &str;

    /// Whether documents show their envelope. All parts of such an export must carry one time.
    fn shows_envelope(&self) -> bool;

    /// Writes rows that are in export order, without holding the document whole.
    fn write(&self, envelope: &Envelope<'_>, rows: &[Row], out: &mut dyn Write) -> io::Result<()>;

    /// Gives each item to `take`. It also reads what the sink wrote under other settings. A syntax
    /// error has the kind `InvalidData` and quotes no content.
    fn read(&self, input: &mut dyn BufRead, take: Take<'_>) -> io::Result<DocumentInfo>;
}

/// What a stored document holds besides its items.
#[derive(Debug)]
pub(crate) struct DocumentInfo {
    /// Whether it has the encoding of the codec that read it.
    pub(crate) is_alike: bool,
    /// The envelope's fields, if it shows them.
    pub(crate) head: Option<Head>,
}

/// The text formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Yaml,
    Json,
    Ndjson,
}

impl Format {
    /// The format that a Git sink asks for, if a repository can hold it.
    pub(crate) fn of(spec: &SinkSpec) -> Result<Self> {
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

    /// The text of a file that holds one value, which is given as compact JSON.
    pub(super) fn encode(self, json: &str) -> String {
        let mut text = String::with_capacity(json.len() * 2);
        match self {
            Self::Yaml => write_yaml(&mut text, json, false),
            Self::Json => write_indented(&mut text, json),
            Self::Ndjson => text.extend([json, "\n"]),
        }
        text
    }

    /// The value in a file, if the file is in this format.
    pub(super) fn decode(self, file: &[u8]) -> Option<Value> {
        match self {
            Self::Yaml if file.starts_with(b"{") => None,
            Self::Yaml => parse::value(file),
            Self::Ndjson if file.trim_ascii().contains(&b'\n') => None,
            // A YAML parser would also take JSON that is broken, as by a comma at the end.
            Self::Json | Self::Ndjson => serde_json::from_slice(file).ok(),
        }
    }
}

impl Codec for Format {
    fn extension(&self) -> &str {
        match self {
            Self::Yaml => ".yaml",
            Self::Json => ".json",
            Self::Ndjson => ".ndjson",
        }
    }

    fn shows_envelope(&self) -> bool {
        *self == Self::Json
    }

    fn write(
        &self,
        envelope: &Envelope<'_>,
        rows: &[Row],
        mut out: &mut dyn Write,
    ) -> io::Result<()> {
        match self {
            Self::Json => envelope.write(rows.iter(), &mut out),
            Self::Ndjson => rows.iter().try_for_each(|row| writeln!(out, "{}", row.json())),
            Self::Yaml if rows.is_empty() => out.write_all(b"[]\n"),
            Self::Yaml => {
                let mut text = String::new();
                rows.iter().try_for_each(|row| {
                    write_yaml(&mut text, &row.json(), true);
                    out.write_all(text.as_bytes())
                })
            }
        }
    }

    fn read(&self, input: &mut dyn BufRead, take: Take<'_>) -> io::Result<DocumentInfo> {
        if !parse::starts_as_json(input)? {
            parse::yaml_document(input, take)?;
            return Ok(DocumentInfo { is_alike: *self == Self::Yaml, head: None });
        }
        let head = parse::json_document(input, take)?;
        let format = if head.is_some() { Self::Json } else { Self::Ndjson };
        Ok(DocumentInfo { is_alike: format == *self, head })
    }
}

/// Replaces `out` with the JSON text as YAML: a document, or one element of a top-level list.
fn write_yaml(out: &mut String, json: &str, is_element: bool) {
    use serde_saphyr::to_fmt_writer_with_options as write;
    // In a folded line, one changed word would move all that follow it.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    out.clear();
    let is_written = match serde_json::from_str::<Value>(json) {
        Ok(value) if is_element => write(out, &std::slice::from_ref(&value), options).is_ok(),
        Ok(value) => write(out, &value, options).is_ok(),
        Err(_) => false,
    };
    // JSON is YAML too, which serves a value that is nested past the parser's limit.
    if !is_written {
        *out = format!("{}{json}\n", if is_element { "- " } else { "" });
    }
}

/// Indents compact JSON. It works on the text, which keeps the order of fields and the escapes.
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

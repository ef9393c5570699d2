//! Prints the answer of a command, as text, JSON or YAML.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::ValueEnum;
use kollect_runtime::difference::{FieldChange, Verdict};
use serde::Serialize;
use serde_json::{Value, json};

use super::lines::Lines;
use super::table::table;
use super::{SafeJson, printable, yaml};

/// The exit code of every error, which is never taken for an answer.
pub const COULD_NOT_TELL: u8 = 2;

/// What the help of a command that answers a question ends with.
pub const EXIT_CODES: &str = "\
Exit codes:
  0  the answer is whole
  1  rows may be missing or old; standard error says which
  2  there is no answer";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// Lines for people
    #[value(alias = "table")]
    Text,
    /// One document for scripts
    Json,
    /// The same document as YAML
    Yaml,
}

pub fn exit_code(verdict: Verdict) -> ExitCode {
    ExitCode::from(match verdict {
        Verdict::Equal => 0,
        Verdict::Different => 1,
        Verdict::Unknown => COULD_NOT_TELL,
    })
}

/// Writes one changed value. `join` makes a text of the earlier and the later one.
pub fn write_change(
    change: &FieldChange,
    out: &mut dyn Write,
    join: fn(&str, &str) -> String,
) -> io::Result<()> {
    let text = |value: &Option<Value>| value.as_ref().map_or("(none)".into(), Value::to_string);
    let values = join(&text(&change.before), &text(&change.after));
    writeln!(out, "      {}", printable(&format!("{}: {values}", change.path)))
}

/// Writes to standard output. A closed pipe is no error, so the exit code still gives the answer.
pub fn show(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = super::stdout();
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Shows a table.
pub fn show_table<const N: usize>(
    heading: [&str; N],
    lines: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let lines = [heading.map(str::to_owned)].into_iter().chain(lines);
    show(|out| table(Lines::of(lines.map(Vec::from))?, out))
}

pub fn show_json(document: &impl Serialize) -> io::Result<()> {
    show(|out| {
        serde_json::to_writer_pretty(SafeJson(&mut *out), document)?;
        writeln!(out)
    })
}

pub fn show_yaml(document: &Value) -> io::Result<()> {
    let text = yaml(document)?;
    show(|out| out.write_all(text.as_bytes()))
}

/// Shows a document for scripts: as YAML if that is the format, and else as JSON.
pub fn show_document(format: Format, document: &Value) -> io::Result<()> {
    if format == Format::Yaml { show_yaml(document) } else { show_json(document) }
}

/// Shows manifests as one JSON document that `kubectl apply` takes.
pub fn show_manifest_list(items: Vec<Value>) -> io::Result<()> {
    show_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}))
}

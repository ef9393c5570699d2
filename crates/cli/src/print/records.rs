//! One record per target: its place, and its envelope.

use std::io::{self, Write};

use jiff::Timestamp;
use kollect_engine::{Envelope, Row, checksum};
use kollect_extract::write_canonical_str;
use kollect_runtime::config::TARGET_PATH;
use serde_json::{Value, json};

use super::SafeJson;
use super::cells::Batch;
use super::yaml::block_yaml;

pub(super) fn write_json(batches: &[Batch], out: &mut impl Write) -> io::Result<()> {
    let mut indented = Indenter::new(out);
    indented.write_all(b"[")?;
    for (index, batch) in batches.iter().enumerate() {
        indented.write_all(if index > 0 { b"," } else { b"" })?;
        record(batch, batch.snapshot.rows(), &mut indented)?;
    }
    indented.write_all(b"]\n")
}

/// Writes each record without its rows, and those one at a time in the place of the empty list.
pub(super) fn write_yaml(batches: &[Batch], out: &mut impl Write) -> anyhow::Result<()> {
    for batch in batches {
        let mut json = Vec::new();
        record(batch, std::iter::empty(), &mut json)?;
        let mut head: Value = serde_json::from_slice(&json)?;
        head["envelope"]["checksum"] = checksum(batch.snapshot.rows()).into();
        head["envelope"]["itemCount"] = batch.snapshot.len().into();
        let head = block_yaml(&head)?;
        writeln!(out, "---")?;
        let Some((start, end)) = head.as_ref().and_then(|it| it.split_once("\n  items: []\n"))
        else {
            write_lines(std::slice::from_ref(batch), out)?;
            continue;
        };
        writeln!(out, "{start}\n  items:{}", if batch.snapshot.is_empty() { " []" } else { "" })?;
        batch.snapshot.rows().try_for_each(|row| write_yaml_row(row, out))?;
        out.write_all(end.as_bytes())?;
    }
    Ok(())
}

/// Writes an element of `envelope.items`. The depth decides where long lines are folded.
fn write_yaml_row(row: &Row, out: &mut impl Write) -> io::Result<()> {
    let mut nested = json!({"envelope": {"items": [null]}});
    nested["envelope"]["items"][0] = serde_json::from_str(&row.json())?;
    match block_yaml(&nested)?.as_ref().and_then(|it| it.strip_prefix("envelope:\n  items:\n")) {
        Some(lines) => out.write_all(lines.as_bytes()),
        None => writeln!(SafeJson(out), "  - {}", row.json()),
    }
}

pub(super) fn write_lines(batches: &[Batch], out: &mut impl Write) -> io::Result<()> {
    batches.iter().try_for_each(|batch| {
        record(batch, batch.snapshot.rows(), out).and_then(|()| out.write_all(b"\n"))
    })
}

fn record<'r>(
    batch: &Batch,
    rows: impl Iterator<Item = &'r Row> + Clone,
    out: &mut impl Write,
) -> io::Result<()> {
    let out = &mut SafeJson(out);
    unclosed_record(batch, rows, out)?;
    for (index, failed) in batch.failed.iter().enumerate() {
        out.write_all(if index > 0 { b"}," } else { br#","failed":["# })?;
        unclosed_record(failed, failed.snapshot.rows(), out)?;
    }
    out.write_all(if batch.failed.is_empty() { b"}" } else { b"}]}" })
}

fn unclosed_record<'r>(
    batch: &Batch,
    rows: impl Iterator<Item = &'r Row> + Clone,
    out: &mut impl Write,
) -> io::Result<()> {
    let targets = batch.snapshot.coverage(|_| false).into_iter();
    let coverage = targets.map(|(name, coverage)| (name, coverage.as_sample())).collect();
    let envelope = Envelope {
        generation: 0,
        part: None,
        exported_at: Timestamp::now(),
        cluster: &batch.cluster,
        incomplete: &Envelope::incomplete_of(&coverage),
        coverage: Some(&coverage),
    };
    let (namespace, name) = (batch.target.stored_namespace(), batch.target.name.as_str());
    let path = TARGET_PATH.replace("{namespace}", namespace).replace("{name}", name);
    let mut head = Vec::new();
    for (key, value) in [
        (r#"{"context":"#, batch.context.as_str()),
        (r#","targetNamespace":"#, namespace),
        (r#","targetName":"#, name),
        (r#","path":"#, &path),
    ] {
        head.extend_from_slice(key.as_bytes());
        write_canonical_str(&mut head, value);
    }
    head.extend_from_slice(br#","envelope":"#);
    out.write_all(&head)?;
    envelope.write(rows, out)
}

/// Indents compact JSON as it passes, leaving the order of fields and every number as they are.
struct Indenter<W> {
    out: W,
    depth: usize,
    in_string: bool,
    escaped: bool,
    just_opened: bool,
}

impl<W: Write> Indenter<W> {
    fn new(out: W) -> Self {
        Self { out, depth: 0, in_string: false, escaped: false, just_opened: false }
    }

    fn break_line(&mut self) -> io::Result<()> {
        write!(self.out, "\n{:1$}", "", self.depth * 2)
    }

    fn pass(&mut self, byte: u8) -> io::Result<()> {
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
            return self.out.write_all(&[byte]);
        }
        let closes = matches!(byte, b'}' | b']');
        self.depth = self.depth.saturating_sub(closes.into());
        // An empty list or map stays on one line.
        if std::mem::take(&mut self.just_opened) != closes {
            self.break_line()?;
        }
        self.out.write_all(&[byte])?;
        match byte {
            b'{' | b'[' => (self.depth, self.just_opened) = (self.depth + 1, true),
            b'"' => self.in_string = true,
            b':' => self.out.write_all(b" ")?,
            b',' => self.break_line()?,
            _ => {}
        }
        Ok(())
    }
}

impl<W: Write> Write for Indenter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        bytes.iter().try_for_each(|&byte| self.pass(byte))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

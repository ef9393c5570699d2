//! Rows as CSV that is safe to open in a spreadsheet.

use std::io::{self, IsTerminal, Write};

use kollect_sinks::looks_like_formula;
use serde_json::Value;

use super::cells::{self, Batch};
use super::text::{is_active, spelled_out};

const IDENTITY: [&str; 9] = [
    "cluster",
    "targetNamespace",
    "targetName",
    "namespace",
    "name",
    "group",
    "version",
    "kind",
    "uid",
];

pub(super) struct Sheet<'a> {
    pub columns: &'a [String],
    pub watching: bool,
}

impl Sheet<'_> {
    pub fn write(&self, batches: &[Batch], header: bool, out: &mut impl Write) -> io::Result<()> {
        let mut csv = Csv::new(out);
        let mut write = |change: &str, identity: [&str; 9], values: Vec<String>| {
            let leading = self.watching.then_some(change).into_iter().chain(identity).map(as_text);
            csv.line(leading.chain(values))
        };
        if header {
            // An attribute called `name` must not pass for the object's.
            let title = |name: &String| match IDENTITY.contains(&name.as_str()) || name == "change"
            {
                true => format!("attributes.{name}"),
                false => as_text(name),
            };
            write("change", IDENTITY, self.columns.iter().map(title).collect())?;
        }
        let changes =
            batches.iter().flat_map(|batch| batch.changes().into_iter().map(move |it| (batch, it)));
        for (batch, change) in changes {
            let (change, row, values) = cells::unpack(&change);
            let (object, gvk) = (row.object(), row.gvk());
            let (target_namespace, target) = (row.target_namespace(), row.target_name());
            let identity = [
                &batch.cluster,
                target_namespace,
                target,
                object.namespace(),
                object.name(),
                &gvk.group,
                &gvk.version,
                &gvk.kind,
                object.uid(),
            ];
            write(change, identity, self.columns.iter().map(|name| cell(&values[name])).collect())?;
        }
        csv.flush()
    }
}

/// Writes lines of CSV that cannot steer a terminal.
pub struct Csv<W: Write> {
    writer: csv::Writer<W>,
    on_terminal: bool,
}

impl<W: Write> Csv<W> {
    pub fn new(out: W) -> Self {
        Self { writer: csv::Writer::from_writer(out), on_terminal: io::stdout().is_terminal() }
    }

    pub fn values(&mut self, values: &[Value]) -> io::Result<()> {
        self.line(values.iter().map(cell))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    fn line(&mut self, cells: impl Iterator<Item = String>) -> io::Result<()> {
        // A file keeps the layout of a value's text.
        let is_unwanted =
            |c| is_active(c) && (self.on_terminal || !matches!(c, '\t' | '\n' | '\r'));
        let cells = cells.map(|cell| spelled_out(&cell, is_unwanted).into_owned());
        self.writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => as_text(text),
        other => other.to_string(),
    }
}

fn as_text(text: &str) -> String {
    if looks_like_formula(text) { format!("'{text}") } else { text.to_owned() }
}

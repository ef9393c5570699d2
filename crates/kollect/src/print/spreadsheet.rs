//! Rows as CSV that is safe to open in a spreadsheet.

use std::io::{self, IsTerminal, Write};

use kollect_sinks::looks_like_formula;
use serde_json::Value;

use super::{Batch, cells};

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
    pub cluster: &'a str,
    pub columns: &'a [String],
    pub watching: bool,
}

impl Sheet<'_> {
    pub fn write(
        &self,
        batches: &[Batch<'_>],
        header: bool,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let on_terminal = io::stdout().is_terminal();
        let mut csv = csv::Writer::from_writer(out);
        let mut write = |change: &str, identity: [&str; 9], values: Vec<String>| {
            let leading = self.watching.then_some(change).into_iter().chain(identity).map(as_text);
            let cells = leading
                .chain(values)
                .map(|cell| if on_terminal { cells::printable(&cell).into_owned() } else { cell });
            csv.write_record(cells).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            })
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
        for (change, row, values) in
            batches.iter().flat_map(|batch| &batch.changes).map(cells::unpack)
        {
            let (object, gvk) = (row.object(), row.gvk());
            let (target_namespace, target) = (row.target_namespace(), row.target_name());
            let identity = [
                self.cluster,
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

//! Rows as one table per target.

use std::collections::BTreeMap;
use std::io::{self, Write};

use kollect_engine::Key;

use super::cells::{self, Batch};
use super::{printable, table, value_text};

pub(super) struct Layout {
    pub titled: bool,
    pub several_contexts: bool,
    pub watching: bool,
}

impl Layout {
    pub fn write(&self, batches: &[Batch], out: &mut impl Write) -> io::Result<()> {
        let mut by_target: BTreeMap<&Key, Vec<&Batch>> = BTreeMap::new();
        batches.iter().for_each(|batch| by_target.entry(&batch.target).or_default().push(batch));
        for (target, batches) in by_target {
            if self.titled {
                writeln!(out, "# {}", printable(&target.to_string()))?;
            }
            table(self.lines(&batches), out)?;
            if self.titled {
                writeln!(out)?;
            }
        }
        Ok(())
    }

    fn lines(&self, batches: &[&Batch]) -> Vec<Vec<String>> {
        let attributes = cells::columns(batches.iter().map(|batch| &batch.snapshot));
        let rows = || batches.iter().flat_map(|batch| batch.snapshot.rows());
        let namespaced =
            rows().next().is_none() || rows().any(|row| !row.object().namespace().is_empty());
        let mixed = rows().zip(rows().skip(1)).any(|(row, next)| row.gvk() != next.gvk());
        let shown = [self.watching, self.several_contexts, namespaced, mixed, true];
        let line = |identity: [&str; 5], values: Vec<String>| {
            let identity = identity.into_iter().zip(shown).filter(|(_, shown)| *shown);
            identity.map(|(cell, _)| cell.to_owned()).chain(values).collect()
        };
        let mut lines = vec![line(
            ["CHANGE", "CONTEXT", "NAMESPACE", "KIND", "NAME"],
            attributes.iter().map(|name| name.to_uppercase()).collect(),
        )];
        for batch in batches {
            for (change, row, values) in batch.changes().iter().map(cells::unpack) {
                let (object, kind) = (row.object(), &row.gvk().kind);
                let identity = [change, &batch.context, object.namespace(), kind, object.name()];
                let values = attributes.iter().map(|name| value_text(&values[name]));
                lines.push(line(identity, values.collect()));
            }
        }
        lines
    }
}

//! Rows as one table per target.

use std::collections::BTreeMap;
use std::io::{self, Write};

use kollect_engine::{Column, Key};
use kollect_sinks::OWNER;

use super::cells::{self, Batch, Content};
use super::lines::Lines;
use super::narrow::{Need, table_by_need};
use super::table::table;
use super::{printable, value_text};

const IDENTITY: [(&str, Need); 5] = [
    ("CHANGE", Need::Always),
    ("CONTEXT", Need::Always),
    ("NAMESPACE", Need::Always),
    ("KIND", Need::Attribute),
    ("NAME", Need::Always),
];

/// The fields that CEL's `image()` makes of the field `image`.
const IMAGE_PARTS: [&str; 4] = ["registry", "repository", "tag", "digest"];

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
            let snapshots = batches.iter().map(|batch| &batch.snapshot);
            let columns = cells::columns(snapshots, cells::first_list);
            let (lines, needs) = self.lines(&batches, &columns)?;
            // Only rows changed that have no line.
            if lines.count == 1 && batches.iter().all(|batch| !batch.earlier.is_empty()) {
                continue;
            }
            if self.titled {
                writeln!(out, "# {}", printable(&target.to_string()))?;
            }
            let has_fields = columns.iter().any(|it| matches!(it, Content::Field { .. }));
            if has_fields {
                table_by_need(lines, &needs, out)?
            } else {
                table(lines, out)?
            }
            if self.titled {
                writeln!(out)?;
            }
        }
        Ok(())
    }

    /// The heading and the lines, and how much each column is needed.
    fn lines(&self, batches: &[&Batch], columns: &[Content]) -> io::Result<(Lines, Vec<Need>)> {
        let rows = || batches.iter().flat_map(|batch| batch.snapshot.rows());
        let namespaced =
            rows().next().is_none() || rows().any(|row| !row.object().namespace().is_empty());
        let mixed = rows().zip(rows().skip(1)).any(|(row, next)| row.gvk() != next.gvk());
        let shown = [self.watching, self.several_contexts, namespaced, mixed, true];
        let targets = batches.iter().flat_map(|batch| batch.snapshot.targets.values());
        let declared = Vec::from_iter(targets.flat_map(|target| target.columns.iter()));
        let identity = only(IDENTITY, shown).map(|(title, need)| (title.to_owned(), need));
        let others = columns.iter().map(|it| (title(it, columns), need(it, columns, &declared)));
        let (heading, needs) = identity.chain(others).unzip();
        let mut lines = Lines::of([heading])?;
        for batch in batches {
            batch.each_line(columns, cells::first_list, |change, row, values| {
                let (object, kind) = (row.object(), &row.gvk().kind);
                let identity = [change, &batch.context, object.namespace(), kind, object.name()];
                let identity = only(identity, shown).map(str::to_owned);
                lines.push(identity.chain(values.into_iter().map(value_text)))
            })?;
        }
        Ok((lines, needs))
    }
}

fn only<T>(identity: [T; 5], shown: [bool; 5]) -> impl Iterator<Item = T> {
    identity.into_iter().zip(shown).filter_map(|(cell, shown)| shown.then_some(cell))
}

fn title(content: &Content, columns: &[Content]) -> String {
    let is_taken = |key: &str| {
        IDENTITY.iter().any(|(title, _)| title.eq_ignore_ascii_case(key))
            || key == "workload"
            || columns.contains(&Content::Attribute(key.to_owned()))
    };
    match content {
        Content::Workload => "WORKLOAD".to_owned(),
        Content::Field { list, key } if is_taken(key) => format!("{list}.{key}").to_uppercase(),
        Content::Attribute(name) | Content::Field { key: name, .. } => name.to_uppercase(),
    }
}

/// An element is known by its `image` if it has one, and else by its first field.
fn need(content: &Content, columns: &[Content], declared: &[&Column]) -> Need {
    let mut keys = columns.iter().filter_map(|column| match column {
        Content::Field { key, .. } => Some(key.as_str()),
        _ => None,
    });
    let main = keys.clone().find(|key| *key == "image").or_else(|| keys.next());
    let is_list = |name: &str| declared.iter().any(|it| it.name == name && it.type_ == "list");
    match content {
        Content::Workload => Need::Workload,
        Content::Field { key, .. } if main == Some(key) => Need::Always,
        Content::Field { key, .. } if main == Some("image") && IMAGE_PARTS.contains(&&**key) => {
            Need::Detail
        }
        Content::Field { .. } => Need::Field,
        Content::Attribute(name) if name == OWNER || is_list(name) => Need::Detail,
        Content::Attribute(_) => Need::Attribute,
    }
}

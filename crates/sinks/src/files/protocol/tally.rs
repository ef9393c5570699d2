//! Counts what a step does to rows, and describes the first few.

use std::collections::{BTreeMap, BTreeSet};

use kollect_engine::Row;
use serde_json::value::RawValue;

const DESCRIBED_ROWS: usize = 50;
const NAMED_ATTRIBUTES: usize = 8;

/// The rows that a step adds, changes and removes.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) written: u64,
    pub(crate) deleted: u64,
    lines: Vec<String>,
}

impl Tally {
    pub(crate) fn added(&mut self, row: &Row) {
        self.written += 1;
        self.describe("Added", row, String::new);
    }

    /// Counts a changed row. `before` is absent where the stored file does not hold the whole row.
    pub(super) fn changed(&mut self, before: Option<&Row>, after: &Row) {
        self.written += 1;
        self.describe("Changed", after, || {
            before.map(|before| changed_attributes(before, after)).unwrap_or_default()
        });
    }

    pub(super) fn removed(&mut self, row: &Row) {
        self.deleted += 1;
        self.describe("Removed", row, String::new);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.written + self.deleted == 0
    }

    /// Describes the step in a line per row, up to a limit. It names attributes but shows no value.
    pub(crate) fn description(&self) -> String {
        let mut lines = self.lines.clone();
        lines.sort();
        let rest = self.written + self.deleted - lines.len() as u64;
        if rest > 0 {
            lines.push(format!("and {rest} more"));
        }
        lines.join("\n")
    }

    fn describe(&mut self, verb: &str, row: &Row, details: impl FnOnce() -> String) {
        if self.lines.len() < DESCRIBED_ROWS {
            let line = format!("{verb} {} {}{}", row.gvk().kind, row.object(), details());
            self.lines.push(line.replace(char::is_control, " "));
        }
    }
}

fn changed_attributes(before: &Row, after: &Row) -> String {
    let [before, after] = [before, after].map(attributes);
    let differs = |name: &&String| {
        before.get(*name).map(|value| value.get()) != after.get(*name).map(|value| value.get())
    };
    let names: BTreeSet<_> = before.keys().chain(after.keys()).filter(differs).collect();
    let mut shown: Vec<_> = names.iter().take(NAMED_ATTRIBUTES).map(|name| name.as_str()).collect();
    if names.len() > shown.len() {
        shown.push("...");
    }
    if shown.is_empty() { String::new() } else { format!(" ({})", shown.join(", ")) }
}

/// A row's attributes, each still as canonical JSON.
pub(super) fn attributes(row: &Row) -> BTreeMap<String, &RawValue> {
    serde_json::from_str(row.attributes_json()).unwrap_or_default()
}

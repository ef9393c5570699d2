//! Rows as aligned columns.

use std::io::{self, IsTerminal, Write};

use serde_json::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Batch, cells};

/// On a terminal a longer cell is cut. In a pipe it is whole, and only widens its own line.
const WIDEST_COLUMN: usize = 72;
const GAP: usize = 3;

pub(super) fn write(
    batches: &[Batch<'_>],
    titled: bool,
    watching: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let cut = io::stdout().is_terminal();
    for batch in batches {
        if titled {
            writeln!(out, "# {}", cells::printable(&batch.target.to_string()))?;
        }
        write_lines(&lines(batch, watching), cut, out)?;
        if titled {
            writeln!(out)?;
        }
    }
    Ok(())
}

fn lines(batch: &Batch<'_>, watching: bool) -> Vec<Vec<String>> {
    let attributes = cells::columns(std::slice::from_ref(&batch.snapshot));
    let rows = || batch.snapshot.rows();
    let namespaced =
        batch.snapshot.is_empty() || rows().any(|row| !row.object().namespace().is_empty());
    let mixed = rows().zip(rows().skip(1)).any(|(row, next)| row.gvk() != next.gvk());
    let shown = [watching, namespaced, mixed, true];
    let line = |identity: [&str; 4], values: Vec<String>| {
        let identity = identity
            .into_iter()
            .zip(shown)
            .filter(|(_, shown)| *shown)
            .map(|(cell, _)| cell.to_owned());
        identity.chain(values).map(|cell| cells::printable(&cell).into_owned()).collect()
    };
    let mut lines = vec![line(
        ["CHANGE", "NAMESPACE", "KIND", "NAME"],
        attributes.iter().map(|name| name.to_uppercase()).collect(),
    )];
    for (change, row, values) in batch.changes.iter().map(cells::unpack) {
        let identity = [change, row.object().namespace(), &row.gvk().kind, row.object().name()];
        lines.push(line(identity, attributes.iter().map(|name| text(&values[name])).collect()));
    }
    lines
}

/// Flat lists and maps are written as kubectl writes them; nested ones as JSON.
fn text(value: &Value) -> String {
    let is_flat = |value: &Value| !value.is_array() && !value.is_object();
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(list) if !list.is_empty() && list.iter().all(is_flat) => {
            list.iter().map(text).collect::<Vec<_>>().join(",")
        }
        Value::Object(map) if !map.is_empty() && map.values().all(is_flat) => map
            .iter()
            .map(|(key, value)| format!("{key}={}", text(value)))
            .collect::<Vec<_>>()
            .join(","),
        other => other.to_string(),
    }
}

fn write_lines(lines: &[Vec<String>], cut: bool, out: &mut impl Write) -> io::Result<()> {
    let mut widths = vec![0; lines.first().map_or(0, Vec::len)];
    for (column, cell) in lines.iter().flat_map(|line| line.iter().enumerate()) {
        widths[column] = cell.width().min(WIDEST_COLUMN).max(widths[column]);
    }
    for line in lines {
        let mut padding = 0;
        for (cell, width) in line.iter().zip(&widths) {
            let cell = if cut { shortened(cell) } else { cell.clone() };
            write!(out, "{:padding$}{cell}", "")?;
            padding = width.saturating_sub(cell.width()) + GAP;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn shortened(cell: &str) -> String {
    if cell.width() <= WIDEST_COLUMN {
        return cell.to_owned();
    }
    let mut width = 0;
    let fits = |c: &char| {
        width += c.width().unwrap_or(0);
        width < WIDEST_COLUMN
    };
    cell.chars().take_while(fits).chain(['…']).collect()
}

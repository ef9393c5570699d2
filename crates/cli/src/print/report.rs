//! Prints the answer to a question in any format, with what it covers.

use std::io::Write;
use std::process::ExitCode;

use kollect_answers::Answered;
use serde::Serialize;
use serde_json::Value;

use super::answer::{show, show_json, show_yaml};
use super::lines::Lines;
use super::narrow::{Need, table_by_need};
use super::output::{Format, Output, markdown_table, markdown_text};
use super::{Level, coverage, note, printable};

/// An answer as people read it.
#[derive(Default)]
pub struct Table {
    /// Each heading, and how much a narrow terminal needs its column.
    pub columns: Vec<(String, Need)>,
    pub lines: Vec<Vec<String>>,
}

impl Table {
    /// Makes a table of the columns in which any line has something to say.
    pub fn new<const N: usize>(
        columns: [(&str, Need); N],
        lines: impl Iterator<Item = [Option<String>; N]>,
    ) -> Self {
        let lines = Vec::from_iter(lines);
        let used = Vec::from_iter((0..N).filter(|it| lines.iter().any(|line| line[*it].is_some())));
        let cells = |mut line: [Option<String>; N]| {
            used.iter().map(|it| line[*it].take().unwrap_or_else(|| "-".to_owned())).collect()
        };
        let lines = lines.into_iter().map(cells).collect();
        Self {
            columns: used.iter().map(|it| (columns[*it].0.to_owned(), columns[*it].1)).collect(),
            lines,
        }
    }
}

/// A cell that is left out if it is empty.
pub fn cell(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// Prints an answer, and gives the exit code. `members` are those of a row's JSON, in order.
pub fn report<R: Serialize>(
    format: Format,
    answered: &Answered<R>,
    members: &[&str],
    table: impl FnOnce() -> Table,
) -> anyhow::Result<ExitCode> {
    let Answered { coverage: covered, summary, rows } = answered;
    match format {
        Format::Json => show_json(answered)?,
        Format::Yaml => show_yaml(&serde_json::to_value(answered)?)?,
        Format::Csv | Format::Ndjson => {
            let cells = |row: &R| {
                let mut row = serde_json::to_value(row).unwrap_or_default();
                members.iter().map(|it| row.get_mut(it).map_or(Value::Null, Value::take)).collect()
            };
            Output::all(format, members, rows.iter().map(cells))?;
            if rows.is_empty() {
                note(Level::Info, summary);
            }
        }
        Format::Table | Format::Markdown => show(|out| {
            if !rows.is_empty() {
                write_table(format, table(), out)?;
            }
            if format == Format::Table {
                return writeln!(out, "{}", printable(summary));
            }
            // Standard error does not get into the ticket.
            let lines = [summary.clone()].into_iter().chain(coverage::lines("", covered, true));
            writeln!(
                out,
                "{}",
                Vec::from_iter(lines.map(|it| markdown_text(it.trim()))).join("\n\n")
            )
        })?,
    }
    coverage::report("", covered, true);
    Ok(coverage::exit_code(covered))
}

fn write_table(format: Format, table: Table, out: &mut dyn Write) -> std::io::Result<()> {
    let (headings, needs): (Vec<_>, Vec<_>) = table.columns.into_iter().unzip();
    let lines = Vec::from_iter([headings].into_iter().chain(table.lines));
    match format {
        Format::Markdown => markdown_table(lines, out)?,
        _ => table_by_need(Lines::of(lines)?, &needs, out)?,
    }
    writeln!(out)
}

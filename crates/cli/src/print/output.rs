//! Prints the rows of an answer. Only a table waits for the last row, in a temporary file.

use std::io::{self, BufWriter, Stdout, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use clap::ValueEnum;
use kollect_sinks::{Answer, Listener};
use serde_json::{Value, json};

use super::lines::Lines;
use super::table::table;
use super::{Csv, SafeJson, printable, value_text, write_yaml_item, yaml};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// Aligned columns
    Table,
    /// A table for a ticket or a wiki
    Markdown,
    /// A heading, and one line per row
    Csv,
    /// One document
    Json,
    /// One object per line
    Ndjson,
    /// The document of json, as YAML
    Yaml,
}

pub struct Output(Arc<Mutex<State>>);

struct State {
    format: Format,
    out: BufWriter<Stdout>,
    csv: Csv<Stdout>,
    columns: Vec<String>,
    rows: usize,
    table: Lines,
    failure: Option<io::Error>,
}

impl Output {
    pub fn new(format: Format) -> Self {
        let (out, csv) = (BufWriter::new(io::stdout()), Csv::new(io::stdout()));
        let (columns, table) = (Vec::new(), Lines::new());
        let state = State { format, out, csv, columns, rows: 0, table, failure: None };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Prints rows that are all at hand.
    pub fn all(
        format: Format,
        columns: &[&str],
        rows: impl Iterator<Item = Vec<Value>>,
    ) -> anyhow::Result<()> {
        let heading = Answer::Columns(columns.iter().map(|&name| name.to_owned()).collect());
        let output = Self::new(format);
        let _ = [heading].into_iter().chain(rows.map(Answer::Row)).try_for_each(output.listener());
        output.finish()
    }

    pub fn listener(&self) -> Listener {
        let state = Arc::clone(&self.0);
        Box::new(move |answer| {
            let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
            state.failure = state.take(answer).err();
            if state.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }

    /// Ends the answer. A closed pipe is no error, so the exit code still says whether it was whole.
    pub fn finish(self) -> anyhow::Result<()> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match state.failure.take().map_or_else(|| state.end(), Err) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }
}

impl State {
    fn take(&mut self, answer: Answer) -> io::Result<()> {
        match (answer, self.format) {
            (Answer::Columns(names), Format::Table) => {
                self.table.push(names.iter().map(|name| name.to_uppercase()))?;
            }
            (Answer::Columns(names), Format::Markdown) => {
                markdown_table(vec![names], &mut self.out)?
            }
            (Answer::Columns(names), Format::Csv) => {
                self.csv.values(&Vec::from_iter(names.into_iter().map(Value::String)))?;
            }
            (Answer::Columns(names), Format::Json | Format::Ndjson | Format::Yaml) => {
                // An object cannot have one key twice.
                for mut name in names {
                    while self.columns.contains(&name) {
                        name.push('_');
                    }
                    self.columns.push(name);
                }
            }
            (Answer::Row(cells), Format::Table) => self.table.push(cells.iter().map(value_text))?,
            (Answer::Row(cells), Format::Markdown) => {
                writeln!(self.out, "{}", markdown_line(cells.iter().map(value_text)))?;
            }
            (Answer::Row(cells), Format::Csv) => self.csv.values(&cells)?,
            (Answer::Row(cells), Format::Json) => {
                self.out.write_all(if self.rows == 0 { b"[\n  " } else { b",\n  " })?;
                self.rows += 1;
                self.write_object(&cells)?;
            }
            (Answer::Row(cells), Format::Ndjson) => {
                self.write_object(&cells)?;
                writeln!(self.out)?;
            }
            (Answer::Row(cells), Format::Yaml) => {
                self.rows += 1;
                // One member at a time, to keep the order of the columns.
                let members = self.columns.iter().zip(cells);
                let members = members.map(|(name, cell)| yaml(&json!({name: cell})));
                write_yaml_item(&members.collect::<io::Result<String>>()?, &mut self.out)?;
            }
        }
        Ok(())
    }

    /// Writes a row as a JSON object, by hand to keep the order of the columns.
    fn write_object(&mut self, cells: &[Value]) -> io::Result<()> {
        let member = |(name, cell): (&String, &Value)| format!("{}:{cell}", Value::from(&**name));
        let members = Vec::from_iter(self.columns.iter().zip(cells).map(member));
        write!(SafeJson(&mut self.out), "{{{}}}", members.join(","))
    }

    fn end(&mut self) -> io::Result<()> {
        match self.format {
            Format::Table => {
                table(std::mem::replace(&mut self.table, Lines::new()), &mut self.out)?
            }
            Format::Json => self.out.write_all(if self.rows == 0 { b"[]\n" } else { b"\n]\n" })?,
            Format::Csv => self.csv.flush()?,
            Format::Yaml if self.rows == 0 => self.out.write_all(b"[]\n")?,
            Format::Markdown | Format::Ndjson | Format::Yaml => {}
        }
        self.out.flush()
    }
}

/// Writes the lines, of which the first is the heading, as a Markdown table.
pub(super) fn markdown_table(lines: Vec<Vec<String>>, out: &mut dyn Write) -> io::Result<()> {
    for (index, line) in lines.into_iter().enumerate() {
        let rule = (index == 0).then(|| format!("\n{}|", "| --- ".repeat(line.len())));
        writeln!(out, "{}{}", markdown_line(line.into_iter()), rule.unwrap_or_default())?;
    }
    Ok(())
}

fn markdown_line(cells: impl Iterator<Item = String>) -> String {
    cells.fold("|".to_owned(), |line, cell| format!("{line} {} |", markdown_text(&cell)))
}

/// Text that cannot end a cell or make a link, an image or a tag.
pub(super) fn markdown_text(text: &str) -> String {
    let escaped = |c| "\\|`*[]<>&~".contains(c).then_some('\\').into_iter().chain([c]);
    printable(text).chars().flat_map(escaped).collect()
}

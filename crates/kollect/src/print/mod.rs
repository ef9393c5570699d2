//! Terminal output: rows on standard output, everything else on standard error.

mod cells;
mod records;
mod spreadsheet;
mod table;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufWriter, Write};

use clap::ValueEnum;
use kollect_engine::{Change, Collector, Key, Snapshot};

pub use records::PER_TARGET_PATH;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// Aligned columns, one table per target
    Table,
    /// One line per row, one column per attribute
    Csv,
    /// One record per target and line
    Ndjson,
    /// An array of records
    Json,
    /// One record per document
    Yaml,
}

/// Writes a line to standard error. Cluster data may be in it, so it cannot steer the terminal.
pub fn note(message: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{}", cells::printable(&message.to_string()));
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints each target's rows, and on later calls what changed.
pub struct Printer {
    format: Format,
    context: String,
    cluster: String,
    watching: bool,
    printed: BTreeMap<Key, Snapshot>,
    csv_columns: Option<Vec<String>>,
}

/// One target with something to print.
struct Batch<'a> {
    target: &'a Key,
    snapshot: Snapshot,
    changes: Vec<Change>,
}

impl Printer {
    pub fn new(format: Format, context: &str, cluster: &str, watching: bool) -> Self {
        let (context, cluster) = (context.to_owned(), cluster.to_owned());
        Self { format, context, cluster, watching, printed: BTreeMap::new(), csv_columns: None }
    }

    /// `all` are the targets that may ever be printed; `ready` those that can be now.
    pub fn print(
        &mut self,
        collector: &Collector,
        all: &[Key],
        ready: &[Key],
    ) -> anyhow::Result<()> {
        let batches: Vec<Batch<'_>> =
            ready.iter().filter_map(|target| self.batch(collector, target)).collect();
        if self.watching && batches.is_empty() {
            return Ok(());
        }
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        match self.format {
            Format::Table => table::write(&batches, all.len() > 1, self.watching, &mut out)?,
            Format::Csv => {
                let header = self.csv_columns.is_none();
                let columns = self.csv_columns.get_or_insert_with(|| {
                    cells::columns(&Vec::from_iter(
                        all.iter().map(|key| collector.snapshot(std::slice::from_ref(key))),
                    ))
                });
                spreadsheet::Sheet { cluster: &self.cluster, columns, watching: self.watching }
                    .write(&batches, header, &mut out)?;
            }
            Format::Ndjson | Format::Json | Format::Yaml => {
                records::write(&batches, self.format, &self.context, &self.cluster, &mut out)?;
            }
        }
        Ok(out.flush()?)
    }

    fn batch<'a>(&mut self, collector: &Collector, target: &'a Key) -> Option<Batch<'a>> {
        let snapshot = collector.snapshot(std::slice::from_ref(target));
        let earlier = self.printed.insert(target.clone(), snapshot.clone());
        let changes = snapshot.changes_since(earlier.as_ref().unwrap_or(&Snapshot::default()));
        (earlier.is_none() || !changes.is_empty()).then_some(Batch { target, snapshot, changes })
    }
}

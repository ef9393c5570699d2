//! The lines of a table, which wait until the width of each column is known.

use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use tempfile::SpooledTempFile;
use unicode_width::UnicodeWidthStr;

use super::printable;

/// How many bytes of lines wait in memory. More wait in a temporary file.
const IN_MEMORY_BYTES: usize = 8 << 20;

/// Lines of printable cells, of which the first is the heading.
pub(super) struct Lines {
    /// The width of each column's widest cell.
    pub widths: Vec<usize>,
    pub count: usize,
    /// Tabs and line breaks part the cells, which have none of their own.
    text: BufWriter<SpooledTempFile>,
}

impl Lines {
    pub fn new() -> Self {
        let text = BufWriter::new(SpooledTempFile::new(IN_MEMORY_BYTES));
        Self { widths: Vec::new(), count: 0, text }
    }

    pub fn of(all: impl IntoIterator<Item = Vec<String>>) -> io::Result<Self> {
        let mut lines = Self::new();
        all.into_iter().try_for_each(|line| lines.push(line)).map(|()| lines)
    }

    /// Adds a line, whose cells may hold anything.
    pub fn push(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        for (column, cell) in cells.into_iter().enumerate() {
            let cell = printable(cell.as_ref());
            match self.widths.get_mut(column) {
                Some(width) => *width = cell.width().max(*width),
                None => self.widths.push(cell.width()),
            }
            write!(self.text, "{cell}\t").map_err(explain)?;
        }
        self.count += 1;
        writeln!(self.text).map_err(explain)
    }

    /// Gives `visit` each line's number and cells, once all are added.
    pub fn each(
        &mut self,
        mut visit: impl FnMut(usize, Vec<&str>) -> io::Result<()>,
    ) -> io::Result<()> {
        self.text.rewind().map_err(explain)?;
        for (index, line) in BufReader::new(self.text.get_mut()).lines().enumerate() {
            visit(index, line.map_err(explain)?.split_terminator('\t').collect())?;
        }
        Ok(())
    }
}

fn explain(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot keep the table in a temporary file: {error}; set TMPDIR to a writable folder with \
         free space, or print csv or ndjson"
    ))
}

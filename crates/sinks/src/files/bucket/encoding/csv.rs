//! CSV that a spreadsheet only shows, and that reads back exactly.

use std::io::{self, Read, Write};

use kollect_engine::Row;

use super::table::{Page, Table};
use crate::files::looks_like_formula;
use crate::files::protocol::{Take, invalid};

pub(super) fn write(page: &Page<'_>, rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
    let mut sheet = csv::Writer::from_writer(out);
    sheet.write_record(page.columns().iter().map(|column| &column.name))?;
    for row in rows {
        for column in page.columns() {
            let cell = page.cell(column, row);
            if needs_apostrophe(&cell) {
                sheet.write_field(format!("'{cell}"))?;
            } else {
                sheet.write_field(&*cell)?;
            }
        }
        sheet.write_record(None::<&[u8]>)?;
    }
    sheet.flush()
}

/// Gives each item to `take`, and says whether the object is as [`write`] would make it.
pub(super) fn read(table: &Table, input: &mut impl Read, take: Take<'_>) -> io::Result<bool> {
    let malformed = |error: csv::Error| {
        if error.is_io_error() {
            return invalid(error.to_string());
        }
        let line = error.position().map_or(1, csv::Position::line);
        invalid(format!("it is not JSON, Parquet or CSV from line {line} on"))
    };
    let mut sheet = csv::Reader::from_reader(input);
    let mut reading = table.reading(&Vec::from_iter(sheet.headers().map_err(malformed)?))?;
    let mut record = csv::StringRecord::new();
    while sheet.read_record(&mut record).map_err(malformed)? {
        let cells = record.iter().map(|cell| cell.strip_prefix('\'').unwrap_or(cell));
        take(reading.item(&cells.collect::<Vec<_>>())?);
    }
    Ok(reading.is_alike)
}

/// Whether a cell must start with an apostrophe. One that has its own gets another, so that a
/// reader can always drop the first.
fn needs_apostrophe(cell: &str) -> bool {
    let is_number = || cell.starts_with('-') && cell.parse().is_ok_and(f64::is_finite);
    cell.starts_with('\'') || looks_like_formula(cell) && !is_number()
}

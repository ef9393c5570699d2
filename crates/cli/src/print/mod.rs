//! Terminal output: data on standard output, everything else on standard error.
//!
//! Cluster data reaches either only through [`note`], [`table::table`], [`printable`], [`SafeJson`] or
//! [`yaml`].

pub mod answer;
mod cells;
pub mod coverage;
mod lines;
mod narrow;
mod notes;
pub mod output;
mod printer;
mod progress;
mod records;
pub mod report;
mod rows;
mod spreadsheet;
mod style;
mod table;
mod text;
mod yaml;

use std::io::{self, BufWriter, StdoutLock};

pub use narrow::Need;
pub use notes::{Level, note, start_log};
pub use printer::{Format, Printer};
pub use progress::{show_progress, with_progress};
pub use spreadsheet::Csv;
pub use style::Style;
pub use table::keep_tables_whole;
#[cfg(feature = "cluster")]
pub use table::shortened;
pub use text::{SafeJson, printable, value_text};
pub use yaml::{write_yaml_item, yaml};

/// Standard output, buffered, so flush it. Pass its errors up as they are, and a closed pipe ends the run quietly.
pub fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    kind.or_else(|| error.downcast_ref::<serde_json::Error>()?.io_error_kind())
        == Some(io::ErrorKind::BrokenPipe)
}

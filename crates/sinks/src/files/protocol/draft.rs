//! What planning starts from, and what a layout makes of it.

use std::collections::{BTreeMap, BTreeSet};

use kollect_engine::{Export, Row};

use super::diff::merge;
use super::layout::Layout;
use super::record::{Files, Holds};
use super::shape::Shape;
use super::tally::Tally;
use crate::files::Result;
use crate::parts::{Piece, split};

/// What one export is planned from.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    pub(super) layout: &'a Layout,
    pub(super) shape: Shape,
    pub(super) export: &'a Export<'a>,
    /// The files that the inventory owns before the export.
    pub(super) previous: &'a Files,
}

impl Inputs<'_> {
    /// Splits the snapshot's rows and the carried ones into parts.
    pub(super) fn pieces(self, carried: &[Row]) -> Result<Vec<Piece>> {
        let (rows, limit) =
            (merge(self.export.snapshot, carried), self.layout.destination.max_part_bytes);
        split(rows, self.layout.envelope(self.export, None), limit)
    }
}

/// What a file will hold. It is encoded only while it is written.
#[derive(Debug)]
pub(crate) enum Content {
    Document(Piece),
    Row(Row),
    Text(String),
    Record,
}

/// The files of one export, before they are checked against what others own.
#[derive(Debug, Default)]
pub(super) struct Draft {
    /// Every file to own afterwards.
    pub(super) files: Files,
    pub(super) writes: Vec<(String, Content)>,
    pub(super) tally: Tally,
    pub(super) rows: StoredRows,
}

/// What is known about the rows in the files, beyond the snapshot.
#[derive(Debug, Default)]
pub(super) struct StoredRows {
    /// Unknown rows that are written into the documents again.
    pub(super) carried: Vec<Row>,
    /// The number of unknown rows whose files stay as they are.
    pub(super) kept: u64,
    /// The targets of those rows.
    pub(super) kept_targets: BTreeSet<String>,
    /// The checksums of parts, by path.
    pub(super) checksums: BTreeMap<String, String>,
}

impl Draft {
    /// Leaves the file of an unknown row as it is.
    pub(super) fn keep_row(&mut self, path: &str, holds: &Holds) {
        self.files.insert(path.to_owned(), holds.clone());
        self.rows.kept += 1;
        self.rows.kept_targets.extend(holds.row().map(|row| row.target_name().to_owned()));
    }
}

impl StoredRows {
    /// The targets of all unknown rows.
    pub(super) fn targets(&self) -> BTreeSet<&str> {
        let kept = self.kept_targets.iter().map(String::as_str);
        self.carried.iter().map(Row::target_name).chain(kept).collect()
    }
}

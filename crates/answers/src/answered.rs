//! What every command that answers a question gives.

use serde::Serialize;

use crate::AnswerCoverage;

/// An answer. Its JSON is what `--format json` prints.
#[derive(Serialize)]
pub struct Answered<R> {
    /// What it covers.
    pub coverage: AnswerCoverage,
    /// A line for people: the totals or that there are no rows, and how much it covers.
    pub summary: String,
    /// In the order in which they are printed.
    pub rows: Vec<R>,
}

impl<R> Answered<R> {
    /// `totals` is a sentence about the rows, without its full stop.
    pub fn new(rows: Vec<R>, totals: &str, coverage: AnswerCoverage) -> Self {
        Self { summary: coverage.closing_line(totals), coverage, rows }
    }
}

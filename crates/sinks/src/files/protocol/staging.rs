//! Orders a plan's edits for a store that cannot make them all at once.
//!
//! The record lists a file from before it is written until after it is removed. So wherever an
//! export stops, the next one finds every file of this one, and every row that was carried. Its
//! coverage gets worse before the rows are written, and better or newer only after.

use std::io;

use super::draft::Content;
use super::plan::Plan;
use super::record::{Holds, Record};

/// The moments at which the record is stored, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    BeforeWriting,
    BeforeRemoving,
    Done,
}

impl Plan {
    /// The documents to write, with their paths.
    pub(crate) fn documents(&self) -> impl Iterator<Item = &(String, Content)> {
        self.writes.iter().filter(|(_, content)| !matches!(content, Content::Record))
    }

    /// The files to remove once the documents are written.
    pub(crate) fn superseded(&self) -> impl Iterator<Item = &String> {
        self.removals.iter().filter(|path| self.leaving.contains_key(*path))
    }

    /// The record that this plan's takes the place of, as after the sink was renamed.
    pub(crate) fn replaced_record(&self) -> Option<&str> {
        self.removals.iter().find(|path| !self.leaving.contains_key(*path)).map(String::as_str)
    }

    /// The record's content at a stage.
    pub(crate) fn record_at(&self, stage: Stage) -> io::Result<Vec<u8>> {
        let Record { header, coverage, files, .. } = &self.state.record;
        let documents = self.documents().count();
        let coverage = match stage {
            Stage::BeforeWriting if documents > 0 || self.superseded().next().is_some() => {
                coverage.while_writing(&self.stored_coverage, documents > 1)
            }
            _ => coverage.clone(),
        };
        let mut record = Record { coverage, ..Record::new(header.clone(), files.clone()) };
        for path in self.superseded() {
            let holds = match stage {
                Stage::BeforeWriting => self.leaving[path].clone(),
                Stage::BeforeRemoving => Holds::Archive,
                Stage::Done => break,
            };
            record.files.insert(path.clone(), holds);
        }
        // A row that moves from one part to another is in neither between the two writes.
        if stage == Stage::BeforeWriting && (self.resumes_transit || documents > 1) {
            record.in_transit = self.carried().to_vec();
        }
        let mut content = Vec::new();
        record.write(&mut content).map(|()| content)
    }
}

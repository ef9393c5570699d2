//! Works out which files an export writes and removes.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Bound;

use kollect_engine::{Change, Export, Receipt, Row, SinkError, Step};

use super::layout::Layout;
use super::ownership::{admit, find_record};
use super::record::{Files, Header, Holds, RECORDS, Record};
use super::shape::{Mode, Shape};
use super::store::{Store, ancestors};
use super::{Tally, adoption, claims, tree, whole};
use crate::parts::Piece;

/// What a file will hold. It is encoded only while it is written.
#[derive(Debug)]
pub(crate) enum Content {
    Document(Piece),
    Row(Row),
    Text(String),
    Record,
}

/// The checksums of parts, by path.
pub(super) type Checksums = BTreeMap<String, String>;

/// What a layout makes of a snapshot.
#[derive(Debug, Default)]
pub(super) struct Draft {
    /// Every file to own afterwards.
    pub(super) files: Files,
    pub(super) writes: Vec<(String, Content)>,
    /// Unknown rows that are written into the documents again.
    pub(super) carried: Vec<Row>,
    /// The number of unknown rows whose files stay as they are.
    pub(super) kept: u64,
    pub(super) tally: Tally,
    pub(super) checksums: Checksums,
}

impl Draft {
    pub(super) fn keep_row(&mut self, path: &str, holds: &Holds) {
        self.files.insert(path.to_owned(), holds.clone());
        self.kept += 1;
    }
}

/// What the destination holds after an export. It spares the next one from reading.
#[derive(Debug)]
pub(crate) struct Held {
    pub(super) record: Record,
    checksums: Checksums,
    generation: i64,
    carried: Vec<Row>,
    kept: u64,
    unseen: u64,
    notes: Vec<String>,
}

impl Held {
    /// The paths of the files that are owned.
    #[cfg(feature = "buckets")]
    pub(crate) fn files(&self) -> impl Iterator<Item = &String> {
        self.record.files.keys()
    }

    /// Who the record says writes the files.
    #[cfg(feature = "http")]
    pub(crate) fn owner(&self) -> &kollect_engine::Owner {
        &self.record.header.owner
    }

    /// Whether a change to this path by someone else makes this knowledge stale.
    pub(crate) fn depends_on(&self, layout: &Layout, path: &str) -> bool {
        let files = &self.record.files;
        let inside = format!("{path}/");
        let next = files.range::<str, _>((Bound::Included(&*inside), Bound::Unbounded)).next();
        path == layout.record_path
            || ancestors(path).chain([path]).any(|path| files.contains_key(path))
            || next.is_some_and(|(file, _)| file.starts_with(&inside))
    }
}

/// The edits of one export. Removals come first.
#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) removals: Vec<String>,
    pub(crate) writes: Vec<(String, Content)>,
    pub(crate) tally: Tally,
    /// True once the edits are stored.
    pub(crate) held: Held,
    /// What the files that are given up held.
    #[cfg(feature = "buckets")]
    pub(super) leaving: Files,
    /// Whether it rests on what other records claim.
    read_records: bool,
    /// An earlier export stopped with carried rows that only its record holds.
    pub(super) resumes_transit: bool,
}

impl Plan {
    /// Plans an export. `held` must be true of `store`.
    pub(crate) fn new(
        layout: &Layout,
        export: &Export<'_>,
        held: Option<Held>,
        store: &mut dyn Store,
    ) -> Result<Self, SinkError> {
        let still_applies = |held: &Held| {
            let shape = held.record.header.shape;
            held.generation == export.generation
                && layout.shape(export.snapshot, Some(shape)) == shape
                // Files of another layout are left to the comparison, which can clear them away.
                && (shape.mode != Mode::Document || held.kept == 0)
        };
        match (export.step, held.filter(still_applies)) {
            (Step::Changes(changes), Some(held)) => {
                Self::follow(layout, export, changes, held, store)
            }
            _ => Self::compare(layout, export, store),
        }
    }

    fn follow(
        layout: &Layout,
        export: &Export<'_>,
        changes: &[Change],
        mut held: Held,
        store: &mut dyn Store,
    ) -> Result<Self, SinkError> {
        let shape = held.record.header.shape;
        let files = &mut held.record.files;
        let draft = if shape.mode == Mode::Document {
            whole::apply(layout, export, changes, (files, &held.carried, &held.checksums))?
        } else if let Some(draft) = tree::apply(layout, shape, export, changes, files)? {
            return Ok(Self {
                removals: Vec::new(),
                writes: draft.writes,
                tally: draft.tally,
                held,
                #[cfg(feature = "buckets")]
                leaving: Files::new(),
                read_records: false,
                resumes_transit: false,
            });
        } else {
            tree::compare(layout, shape, export, files, store)?
        };
        let Held { record: previous, notes, .. } = held;
        let mut plan = Self::from_draft(export, draft, previous.header.clone(), &previous.files);
        plan.held.notes = notes;
        if !plan.held.record.is_same(&previous) {
            plan.writes.push((layout.record_path.clone(), Content::Record));
            let is_new = |path: &&String| !previous.files.contains_key(*path);
            let new = plan.held.record.files.keys().filter(is_new);
            for path in new.clone() {
                claims::check_room(path, &plan.removals, store)?;
            }
            plan.read_records = claims::check_new(layout, new, store)?;
            if plan.read_records {
                let records = [layout.record_path.as_str()];
                claims::check_all(&records, &plan.held.record.files, &mut plan.removals, store)?;
            }
        }
        Ok(plan)
    }

    fn compare(
        layout: &Layout,
        export: &Export<'_>,
        store: &mut dyn Store,
    ) -> Result<Self, SinkError> {
        let found = find_record(layout, store)?;
        let shape =
            layout.shape(export.snapshot, found.as_ref().map(|(_, found)| found.header.shape));
        let adopted;
        let previous = if let Some((_, record)) = &found {
            &record.files
        } else {
            adopted = adoption::adopt(layout, shape, export.generation, store)?;
            claims::check_new(layout, adopted.keys(), store)?;
            &adopted
        };
        let owner = found.as_ref().map(|(_, found)| &found.header.owner);
        let header = admit(layout, shape, export, (owner, previous), store)?;
        let draft = match shape.mode {
            Mode::Document => {
                let in_transit = found.as_ref().map_or(&[][..], |(_, found)| &found.in_transit);
                whole::compare(layout, export, (previous, in_transit), store)?
            }
            Mode::PerResource | Mode::Split => {
                tree::compare(layout, shape, export, previous, store)?
            }
        };

        let mut plan = Self::from_draft(export, draft, header, previous);
        plan.read_records = true;
        plan.resumes_transit =
            found.as_ref().is_some_and(|(_, found)| !found.in_transit.is_empty());
        plan.removals = store.existing(plan.removals)?;
        let is_moved = found.as_ref().is_some_and(|(path, _)| *path != layout.record_path);
        // A restart alone is no reason for a commit.
        if let Some(owner) = owner.filter(|_| plan.is_empty() && !is_moved) {
            plan.held.record.header.owner.process.clone_from(&owner.process);
        }
        let record = &plan.held.record;
        let found_path = found.as_ref().map_or(&layout.record_path, |(path, _)| path);
        let records = [layout.record_path.as_str(), found_path];
        if !found.as_ref().is_some_and(|(_, found)| found.is_same(record)) {
            plan.writes.push((layout.record_path.clone(), Content::Record));
        }
        if !plan.writes.is_empty() || !plan.removals.is_empty() {
            claims::check_all(&records, &record.files, &mut plan.removals, store)?;
            let new = record.files.keys().filter(|path| !previous.contains_key(*path));
            claims::check_new(layout, new, store)?;
            for (path, _) in &plan.writes {
                claims::check_room(path, &plan.removals, store)?;
            }
        }
        if is_moved {
            plan.removals.push(found_path.clone());
        }
        if shape.mode != Mode::Document {
            plan.held.notes = claims::leftovers(layout, &record.files, &plan.removals, store)?;
        }
        Ok(plan)
    }

    fn from_draft(export: &Export<'_>, draft: Draft, header: Header, previous: &Files) -> Self {
        let Draft { files, writes, carried, kept, tally, checksums } = draft;
        let leaving = previous.iter().filter(|(path, _)| !files.contains_key(*path));
        let leaving: Files = leaving.map(|(path, holds)| (path.clone(), holds.clone())).collect();
        let unseen =
            export.snapshot.count_unseen(files.values().filter_map(Holds::row).chain(&carried));
        let (record, generation) = (Record::new(header, files), export.generation);
        Self {
            removals: leaving.keys().cloned().collect(),
            writes,
            tally,
            held: Held { record, checksums, generation, carried, kept, unseen, notes: Vec::new() },
            #[cfg(feature = "buckets")]
            leaving,
            read_records: false,
            resumes_transit: false,
        }
    }

    /// Whether the destination is already right.
    pub(crate) fn is_empty(&self) -> bool {
        self.removals.is_empty() && self.writes.is_empty()
    }

    /// Whether a change to this path by someone else calls for a new plan.
    pub(crate) fn depends_on(&self, layout: &Layout, path: &str) -> bool {
        self.held.depends_on(layout, path)
            || self.read_records && ancestors(path).next() == Some(RECORDS)
            || self.removals.iter().any(|removed| removed == path)
    }

    /// Encodes one of this plan's files.
    pub(crate) fn write(
        &self,
        layout: &Layout,
        export: &Export<'_>,
        content: &Content,
        out: &mut impl Write,
    ) -> Result<(), SinkError> {
        let written: io::Result<()> = match content {
            Content::Document(piece) => {
                layout.codec.write(&layout.envelope(export, piece.part), &piece.rows, out)
            }
            Content::Row(row) => {
                let json = self.shape().content_of(row, export.snapshot)?;
                out.write_all(layout.format.encode(json).as_bytes())
            }
            Content::Text(text) => out.write_all(text.as_bytes()),
            Content::Record => self.held.record.write(out),
        };
        written.map_err(|error| SinkError::transient(format!("cannot write a file: {error}")))
    }

    fn shape(&self) -> Shape {
        self.held.record.header.shape
    }

    /// The rows that the documents hold besides the snapshot's.
    pub(crate) fn carried(&self) -> &[Row] {
        &self.held.carried
    }

    /// The number of rows that the destination holds afterwards.
    pub(crate) fn row_count(&self, export: &Export<'_>) -> u64 {
        (export.snapshot.len() + self.held.carried.len()) as u64 + self.held.kept
    }

    /// The receipt, with the document's path or the tree's folder as its location.
    pub(crate) fn receipt(&self, layout: &Layout) -> Receipt {
        let counted = |count| if self.is_empty() { 0 } else { count };
        Receipt {
            written: counted(self.tally.written),
            deleted: counted(self.tally.deleted),
            carried: self.held.carried.len() as u64 + self.held.kept,
            unseen: self.held.unseen,
            refused: Vec::new(),
            notes: self.held.notes.clone(),
            location: layout.location(self.shape(), self.held.generation),
        }
    }
}

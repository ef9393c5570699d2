//! Works out which files an export writes and removes.

use std::io::{self, Write};
use std::ops::Bound;

use kollect_api::LayoutMode;
use kollect_engine::{Change, Export, Receipt, Row, SinkError, Step};

use super::draft::{Content, Draft, Inputs, StoredRows};
use super::file_view::FileView;
use super::layout::Layout;
use super::ownership::{admit, find_record};
use super::paths::{RECORDS, ancestors};
use super::record::{Files, Header, Holds, Record};
use super::{Tally, adoption, claims, confirmations, documents, tree};
use crate::coverage::InventoryCoverage;
use crate::files::Result;

/// What the destination holds after an export. It spares the next one from reading.
#[derive(Debug)]
pub(crate) struct StoredState {
    pub(super) record: Record,
    generation: i64,
    rows: StoredRows,
    unseen: u64,
    notes: Vec<String>,
}

impl StoredState {
    /// The paths of the files that are owned.
    pub(crate) fn files(&self) -> impl Iterator<Item = &String> {
        self.record.files.keys()
    }

    /// Who the record says writes the files.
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
    /// What the destination holds once the edits are stored.
    pub(crate) state: StoredState,
    /// The coverage before the edits.
    pub(crate) stored_coverage: InventoryCoverage,
    /// The files that are no longer owned, with what they hold.
    pub(super) leaving: Files,
    /// Whether the plan rests on what other records claim.
    read_records: bool,
    /// Whether an earlier export stopped with carried rows that only its record holds.
    pub(super) resumes_transit: bool,
}

impl Plan {
    /// Plans an export. With `state`, which must be true of `store`, a step of changes reads no row.
    pub(crate) fn new(
        layout: &Layout,
        export: &Export<'_>,
        state: Option<StoredState>,
        store: &mut dyn FileView,
    ) -> Result<Self> {
        let still_applies = |state: &StoredState| {
            let shape = state.record.header.shape;
            state.generation == export.generation
                && layout.shape(export.snapshot, Some(shape)) == shape
                // Files of another layout are left to the comparison, which can clear them away.
                && (shape.mode != LayoutMode::Document || state.rows.kept == 0)
        };
        // A comparison reads the carried rows anew, so those of the state are dropped first.
        let state = state.filter(|it| matches!(export.step, Step::Changes(_)) && still_applies(it));
        let mut plan = match (export.step, state) {
            (Step::Changes(changes), Some(state)) => {
                Self::follow(layout, export, changes, state, store)
            }
            _ => Self::compare(layout, export, store),
        }?;
        if plan.is_empty() {
            // Newer confirmations alone are not stored.
            plan.state.record.coverage.clone_from(&plan.stored_coverage);
        }
        let (writes, removals) = (plan.writes.len(), plan.removals.len());
        tracing::debug!(writes, removals, "planned the export");
        Ok(plan)
    }

    /// Plans from the changes since the last export.
    fn follow(
        layout: &Layout,
        export: &Export<'_>,
        changes: &[Change],
        mut state: StoredState,
        store: &mut dyn FileView,
    ) -> Result<Self> {
        let (shape, stored) = (state.record.header.shape, state.record.coverage.clone());
        if shape.mode != LayoutMode::Document
            && let Some(draft) =
                tree::apply(layout, shape, export, changes, &mut state.record.files)?
        {
            let mut plan = Self::writing(draft.writes, draft.tally, state);
            if plan.set_coverage(export, stored) {
                plan.writes.push((layout.record_path.clone(), Content::Record));
            }
            return Ok(plan);
        }
        let StoredState { record: previous, rows, notes, .. } = state;
        let inputs = Inputs { layout, shape, export, previous: &previous.files };
        let draft = match shape.mode {
            LayoutMode::Document => documents::apply(inputs, changes, rows)?,
            LayoutMode::PerResource | LayoutMode::Split => tree::compare(inputs, store)?,
        };
        let mut plan = Self::from_draft(inputs, draft, previous.header.clone());
        plan.state.notes = notes;
        plan.set_coverage(export, stored);
        let record = &plan.state.record;
        if !record.is_same(&previous) {
            plan.writes.push((layout.record_path.clone(), Content::Record));
            let new = record.files.keys().filter(|path| !previous.files.contains_key(*path));
            for path in new.clone() {
                claims::check_room(path, &plan.removals, store)?;
            }
            plan.read_records = claims::check_new(layout, new, store)?;
            if plan.read_records {
                plan.check_claims(layout, store)?;
            }
        }
        Ok(plan)
    }

    /// Plans by reading all that is stored.
    fn compare(layout: &Layout, export: &Export<'_>, store: &mut dyn FileView) -> Result<Self> {
        tracing::debug!("comparing the stored files with the snapshot");
        let (found_path, found) = find_record(layout, store)?.unzip();
        let (found_path, found) =
            (found_path.as_ref().unwrap_or(&layout.record_path), found.as_ref());
        let shape = layout.shape(export.snapshot, found.map(|it| it.header.shape));
        let adopted;
        let previous = if let Some(record) = found {
            &record.files
        } else {
            adopted = adoption::adopt(layout, shape, export.generation, store)?;
            claims::check_new(layout, adopted.keys(), store)?;
            &adopted
        };
        let inputs = Inputs { layout, shape, export, previous };
        let owner = found.map(|it| &it.header.owner);
        let header = admit(inputs, owner, store)?;
        let in_transit = found.map_or(&[][..], |it| &it.in_transit);
        let draft = match shape.mode {
            LayoutMode::Document => documents::compare(inputs, in_transit, store)?,
            LayoutMode::PerResource | LayoutMode::Split => tree::compare(inputs, store)?,
        };

        let mut plan = Self::from_draft(inputs, draft, header);
        plan.read_records = true;
        plan.resumes_transit = !in_transit.is_empty();
        plan.removals = store.existing(plan.removals)?;
        let is_moved = *found_path != layout.record_path;
        let has_new_state =
            plan.set_coverage(export, found.map(|it| it.coverage.clone()).unwrap_or_default());
        // A restart alone is no reason for a commit.
        if let Some(owner) = owner.filter(|_| plan.is_empty() && !is_moved && !has_new_state) {
            plan.state.record.header.owner.process.clone_from(&owner.process);
        }
        let record = &plan.state.record;
        if !found.is_some_and(|found| found.is_same(record)) {
            plan.writes.push((layout.record_path.clone(), Content::Record));
        }
        if !plan.is_empty() {
            let records = [layout.record_path.as_str(), found_path];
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
        if shape.mode != LayoutMode::Document {
            plan.state.notes = claims::leftovers(layout, &record.files, &plan.removals, store)?;
        }
        Ok(plan)
    }

    fn from_draft(inputs: Inputs<'_>, draft: Draft, header: Header) -> Self {
        let Inputs { export, previous, .. } = inputs;
        let Draft { files, writes, tally, rows } = draft;
        let leaving = previous.iter().filter(|(path, _)| !files.contains_key(*path));
        let leaving: Files = leaving.map(|(path, holds)| (path.clone(), holds.clone())).collect();
        let stored = files.values().filter_map(Holds::row).chain(&rows.carried);
        let unseen = export.snapshot.count_unseen(stored);
        let (record, generation) = (Record::new(header, files), export.generation);
        let state = StoredState { record, generation, rows, unseen, notes: Vec::new() };
        let removals = leaving.keys().cloned().collect();
        Self { removals, leaving, ..Self::writing(writes, tally, state) }
    }

    /// A plan that removes nothing.
    fn writing(writes: Vec<(String, Content)>, tally: Tally, state: StoredState) -> Self {
        let (removals, stored_coverage, leaving) = Default::default();
        Self {
            removals,
            writes,
            tally,
            state,
            stored_coverage,
            leaving,
            read_records: false,
            resumes_transit: false,
        }
    }

    /// Works out the coverage that follows the `stored` one, and says whether its state differs.
    fn set_coverage(&mut self, export: &Export<'_>, stored: InventoryCoverage) -> bool {
        let carried = self.state.rows.targets();
        self.state.record.coverage = stored.after_export(export.snapshot, &carried);
        self.stored_coverage = stored;
        !self.coverage().has_the_state_of(&self.stored_coverage)
    }

    /// The coverage after the edits.
    pub(crate) fn coverage(&self) -> &InventoryCoverage {
        &self.state.record.coverage
    }

    /// The trailer with the confirmations, for a commit of the edits.
    pub(crate) fn trailer(&self, layout: &Layout, export: &Export<'_>) -> Option<String> {
        confirmations::trailer(&layout.record_path, self.coverage(), export.snapshot)
    }

    /// Fails if another record claims one of this plan's files, and removes none that it claims.
    /// Two writers that each ask after storing their record cannot both pass.
    pub(crate) fn check_claims(&mut self, layout: &Layout, store: &mut dyn FileView) -> Result<()> {
        let files = &self.state.record.files;
        claims::check_all(&[&layout.record_path], files, &mut self.removals, store)
    }

    /// Whether the destination is already right.
    pub(crate) fn is_empty(&self) -> bool {
        self.removals.is_empty() && self.writes.is_empty()
    }

    /// Whether a change to this path by someone else calls for a new plan.
    pub(crate) fn depends_on(&self, layout: &Layout, path: &str) -> bool {
        self.state.depends_on(layout, path)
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
    ) -> Result<()> {
        let written: io::Result<()> = match content {
            Content::Document(piece) => {
                layout.codec.write(&layout.envelope(export, piece.part), &piece.rows, out)
            }
            Content::Row(row) => {
                let json = self.state.record.header.shape.content_of(row, export.snapshot)?;
                out.write_all(layout.format.encode(&json).as_bytes())
            }
            Content::Text(text) => out.write_all(text.as_bytes()),
            Content::Record => self.state.record.write(out),
        };
        written.map_err(|error| SinkError::transient(format!("cannot write a file: {error}")))
    }

    /// The rows that the documents hold besides the snapshot's.
    pub(crate) fn carried(&self) -> &[Row] {
        &self.state.rows.carried
    }

    /// The number of rows that the destination holds afterwards.
    pub(crate) fn row_count(&self, export: &Export<'_>) -> u64 {
        (export.snapshot.len() + self.state.rows.carried.len()) as u64 + self.state.rows.kept
    }

    /// The receipt, with the document's path or the tree's folder as its location.
    pub(crate) fn receipt(&self, layout: &Layout) -> Receipt {
        let counted = |count| if self.is_empty() { 0 } else { count };
        Receipt {
            written: counted(self.tally.written),
            deleted: counted(self.tally.deleted),
            carried: self.state.rows.carried.len() as u64 + self.state.rows.kept,
            unseen: self.state.unseen,
            refused: Vec::new(),
            stalled: None,
            notes: self.state.notes.clone(),
            location: layout.location(self.state.record.header.shape, self.state.generation),
        }
    }
}

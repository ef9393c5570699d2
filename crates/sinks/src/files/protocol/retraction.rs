//! Works out which files go when an inventory is deleted.

use jiff::Timestamp;
use kollect_engine::{Holder, Snapshot};

use super::ownership::find_record;
use super::record::{Files, Holds};
use super::{FileView, Layout, Tally, adoption, claims};
use crate::files::Result;

/// The files to remove when an inventory is deleted.
#[derive(Debug, Default)]
pub(crate) struct Retraction {
    pub(crate) removals: Vec<String>,
    pub(crate) tally: Tally,
    pub(crate) notes: Vec<String>,
}

impl Retraction {
    /// Plans a retraction. It removes only what this writer's record lists, and the record last.
    pub(crate) fn new(layout: &Layout, now: Timestamp, store: &mut dyn FileView) -> Result<Self> {
        let mut retraction = Self::default();
        let Some((path, record)) = find_record(layout, store)? else {
            // With no record, nothing says which cluster wrote a file at this inventory's path.
            let shape = layout.shape(&Snapshot::default(), None);
            let unproven = adoption::adopt(layout, shape, 0, store)?.into_keys().next();
            retraction
                .notes
                .extend(unproven.map(|path| format!("left {path}: no record lists it")));
            return Ok(retraction);
        };
        let holder = Holder::Recorded(record.header.owner);
        if let Some(reason) = layout.destination.reason_to_keep(&holder, false, now) {
            retraction.notes.push(format!("{path}: {reason}"));
            return Ok(retraction);
        }
        retraction.removals = store.existing(record.files.keys().cloned().collect())?;
        claims::check_all(&[&path], &Files::new(), &mut retraction.removals, store)?;
        let tally = &mut retraction.tally;
        for file in &retraction.removals {
            match &record.files[file] {
                Holds::Row(row) | Holds::UnreadRow(row) => tally.removed(row),
                // A damaged document goes all the same; only its rows are not counted.
                Holds::Document => store.rows(file, &*layout.codec, |row| tally.removed(&row))?,
                Holds::Archive | Holds::Listing | Holds::SomeRow => {}
            }
        }
        retraction.removals.push(path);
        Ok(retraction)
    }
}

//! Works out which files go when an inventory is deleted.

use jiff::Timestamp;
use kollect_engine::{Holder, Row, SinkError, Snapshot};

use super::ownership::find_record;
use super::record::{Files, Holds};
use super::{Layout, Store, Tally, adoption, claims};

/// The files to remove when an inventory is deleted.
#[derive(Debug, Default)]
pub(crate) struct Retraction {
    pub(crate) removals: Vec<String>,
    pub(crate) tally: Tally,
    pub(crate) notes: Vec<String>,
}

impl Retraction {
    /// Only what this writer's record lists is removed.
    pub(crate) fn new(
        layout: &Layout,
        now: Timestamp,
        store: &mut dyn Store,
    ) -> Result<Self, SinkError> {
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
                Holds::Document => store.read(file, &mut |input| {
                    // A damaged document goes all the same; only its rows are not counted.
                    let _ = layout.codec.read(input, &mut |item| {
                        Row::from_item(&item).inspect(|row| tally.removed(row));
                    });
                })?,
                Holds::Archive | Holds::Listing | Holds::SomeRow => {}
            }
        }
        retraction.removals.push(path);
        Ok(retraction)
    }
}

//! Keeps only the current revisions of each Helm release among a target's rows.
//!
//! Helm marks a revision `superseded` only after a clean upgrade. One that failed, or was deployed
//! beside another, keeps its status for good, and only a later revision shows that it is past.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeBounds;

use serde_json::Value;

use crate::metadata::label;
use crate::{ObjectId, Row, TargetRows};

/// What Helm's labels say of the Secret or ConfigMap that stores a revision.
pub(super) struct Revision {
    release: String,
    number: u64,
    status: String,
}

impl Revision {
    /// `None` for an object that lacks those labels.
    pub fn of(object: &Value) -> Option<Self> {
        Some(Self {
            release: label(object, "name")?.to_owned(),
            number: label(object, "version")?.parse().ok()?,
            status: label(object, "status")?.to_owned(),
        })
    }
}

/// The row of every revision. A past one is held because deleting a later one makes it current.
#[derive(Default)]
pub(super) struct HelmRevisions(BTreeMap<ObjectId, (Revision, Row)>);

impl HelmRevisions {
    /// Adds or replaces a revision, and says whether that changed `rows`.
    pub fn put(&mut self, revision: Revision, row: Row, rows: &mut TargetRows) -> bool {
        let (object, release) = (row.object().clone(), revision.release.clone());
        let earlier = self.0.insert(object.clone(), (revision, row));
        let left = earlier.filter(|(earlier, _)| earlier.release != release);
        left.is_some_and(|(earlier, _)| self.choose(&object, &earlier.release, rows))
            | self.choose(&object, &release, rows)
    }

    /// Forgets a revision, and says whether that changed the `rows` of the others.
    pub fn forget(&mut self, object: &ObjectId, rows: &mut TargetRows) -> bool {
        self.0.remove(object).is_some_and(|(it, _)| self.choose(object, &it.release, rows))
    }

    /// The rows in a range, past ones too.
    pub fn range(&self, range: impl RangeBounds<ObjectId>) -> impl Iterator<Item = &Row> {
        self.0.range(range).map(|(_, (_, row))| row)
    }

    /// Leaves in `rows` the newest revision of a release that is stored beside `object`, and the
    /// newest that is deployed. None from before an uninstall counts.
    fn choose(&self, object: &ObjectId, release: &str, rows: &mut TargetRows) -> bool {
        let beside = self.0.range(ObjectId::namespace_range(object.namespace()));
        let mut own = Vec::from_iter(beside.map(|(_, it)| it).filter(|it| it.0.release == release));
        own.sort_by_key(|(revision, _)| Reverse(revision.number));
        let (mut changed, mut are_past) = (false, false);
        for (index, (revision, row)) in own.into_iter().enumerate() {
            let is_deployed = revision.status == "deployed";
            are_past |= revision.status == "uninstalled";
            changed |= match !are_past && (index == 0 || is_deployed) {
                true => rows.put(row.clone()),
                false => rows.remove(row.object()),
            };
            are_past |= is_deployed;
        }
        changed
    }
}

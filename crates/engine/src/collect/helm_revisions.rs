//! Keeps only the current revisions of each Helm release among a target's rows.
//!
//! Helm marks a revision `superseded` only after a clean upgrade. One that failed, or was deployed
//! beside another, keeps its status for good, and only a later revision shows that it is past.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use serde_json::Value;

use crate::metadata::label;
use crate::{ObjectId, Row, TargetRows};

/// What Helm's labels say of the Secret or ConfigMap that stores a revision.
pub struct HelmRevision {
    release: String,
    number: u64,
    status: String,
}

impl HelmRevision {
    /// `None` for an object that lacks those labels.
    pub fn of(object: &Value) -> Option<Self> {
        Some(Self {
            release: label(object, "name")?.to_owned(),
            number: label(object, "version")?.parse().ok()?,
            status: label(object, "status")?.to_owned(),
        })
    }

    /// Whether it is past, given the revisions in its namespace. Only a release's newest revision
    /// and its newest that is deployed are current, and none from an uninstall back.
    pub fn is_past<'a>(&self, beside: impl IntoIterator<Item = &'a Self>) -> bool {
        let ends_it = |later: &Self| {
            self.status != "deployed" || ["deployed", "uninstalled"].contains(&&*later.status)
        };
        let mut own = beside.into_iter().filter(|other| other.release == self.release);
        self.status == "uninstalled" || own.any(|it| it.number > self.number && ends_it(it))
    }
}

/// The row of every revision. A past one is held because deleting a later one makes it current.
#[derive(Default)]
pub(super) struct HelmRevisions {
    all: BTreeMap<ObjectId, (HelmRevision, Row)>,
    bytes: u64,
}

impl HelmRevisions {
    /// Adds or replaces a revision, and says whether that changed `rows`.
    pub fn put(&mut self, revision: HelmRevision, row: Row, rows: &mut TargetRows) -> bool {
        let (object, release) = (row.to_key(), revision.release.clone());
        self.bytes += row.json_len() as u64;
        let earlier = self.all.insert(object.clone(), (revision, row));
        self.bytes -= earlier.as_ref().map_or(0, |(_, row)| row.json_len() as u64);
        let left = earlier.filter(|(earlier, _)| earlier.release != release);
        left.is_some_and(|(earlier, _)| self.choose(&object, &earlier.release, rows))
            | self.choose(&object, &release, rows)
    }

    /// Forgets a revision, and says whether that changed the `rows` of the others.
    pub fn forget(&mut self, object: &ObjectId, rows: &mut TargetRows) -> bool {
        let Some((revision, row)) = self.all.remove(object) else { return false };
        self.bytes -= row.json_len() as u64;
        self.choose(object, &revision.release, rows)
    }

    /// The size of its rows as JSON.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The rows in a range, past ones too.
    pub fn range(&self, range: impl RangeBounds<ObjectId>) -> impl Iterator<Item = &Row> {
        self.all.range(range).map(|(_, (_, row))| row)
    }

    /// Leaves in `rows` the current revisions of a release that is stored beside `object`.
    fn choose(&self, object: &ObjectId, release: &str, rows: &mut TargetRows) -> bool {
        let beside = self.all.range(ObjectId::namespace_range(object.namespace())).map(|it| it.1);
        let own = Vec::from_iter(beside.filter(|(revision, _)| revision.release == release));
        let mut changed = false;
        for (revision, row) in &own {
            changed |= match revision.is_past(own.iter().map(|(other, _)| other)) {
                true => rows.remove(row.object()),
                false => rows.put(row.clone()),
            };
        }
        changed
    }
}

//! Stores and deletes a target's rows, and the failures of its objects.

use std::ops::RangeBounds;
use std::sync::atomic::Ordering;

use kollect_extract::SecretAccess;

use super::TargetState;
use crate::collect::KindId;
use crate::collect::demand::Part;
use crate::collect::observed::Outcome;
use crate::{GroupKind, ObjectId};

impl TargetState {
    /// Stores, deletes or keeps an object's row, and says whether a sink could notice.
    pub fn record(&mut self, part: &Part, object: &ObjectId, outcome: Outcome) -> bool {
        let (feed, kind) = (&part.feed, part.feed.origin.kind());
        if !matches!(outcome, Outcome::Absent) && !part.may_have_rows.swap(true, Ordering::Relaxed)
        {
            self.recorded_kinds.insert(kind.clone());
        }
        match outcome {
            Outcome::Row { row, embedded_nothing, revision } => {
                self.embeds_nothing |= embedded_nothing;
                let Self { helm_revisions, aliases, rows, .. } = self;
                let changed = match revision {
                    Some(revision) => helm_revisions.put(revision, row, rows),
                    None => helm_revisions.forget(object, rows) | aliases.put(row, rows),
                };
                self.clear_failure(object) | changed
            }
            Outcome::Absent => self.delete(kind, object),
            Outcome::Failed(problem) => {
                // A stored row may date from when the opt-in was given, and must not outlive it.
                if !(feed.access == SecretAccess::Guarded && feed.reads_secret_data()) {
                    self.rows.unknown.objects.insert(object.uid().into());
                    self.rows.failing.insert(object.clone());
                }
                let failure = (kind.clone(), problem);
                self.failures.insert(object.clone(), failure).is_none()
            }
        }
    }

    pub fn delete_in(&mut self, namespace: &str, goes: impl Fn(&GroupKind, &ObjectId) -> bool) {
        self.delete_within(ObjectId::namespace_range(namespace), goes);
    }

    /// Deletes a kind's rows from before it became namespaced or cluster-scoped. That happens only
    /// when its CRD is removed, and its objects with it.
    pub fn delete_other_scope(&mut self, id: &KindId, namespaced: bool) {
        self.delete_within(.., |kind, object| {
            *kind == id.kind && object.namespace().is_empty() == namespaced
        });
    }

    /// Deletes the rows and failures of the objects in a range for which `goes` holds.
    pub(super) fn delete_within(
        &mut self,
        range: impl RangeBounds<ObjectId> + Clone,
        goes: impl Fn(&GroupKind, &ObjectId) -> bool,
    ) {
        let rows = self.rows.range(range.clone()).chain(self.helm_revisions.range(range.clone()));
        let rows =
            rows.chain(self.aliases.range(range.clone())).map(|row| (row.kind(), row.object()));
        let failures = self.failures.range(range).map(|(object, (kind, _))| (kind, object));
        let objects = rows.chain(failures).filter(|(kind, object)| goes(kind, object));
        for (kind, object) in Vec::from_iter(objects.map(|(kind, it)| (kind.clone(), it.clone()))) {
            self.delete(&kind, &object);
        }
    }

    /// Deletes an object's row and failure, and says whether it had either.
    fn delete(&mut self, kind: &GroupKind, object: &ObjectId) -> bool {
        self.clear_failure(object)
            | self.helm_revisions.forget(object, &mut self.rows)
            | self.aliases.delete(kind, object, &mut self.rows)
    }

    fn clear_failure(&mut self, object: &ObjectId) -> bool {
        let failed = self.failures.remove(object).is_some();
        if failed {
            self.rows.unknown.objects.remove(object.uid());
            self.rows.failing.remove(object);
        }
        failed
    }
}

//! Keeps one row for an object that several groups serve, such as an Event.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use crate::{GroupKind, ObjectId, Row, TargetRows};

/// The rows that give way to the same object's row of another kind. They are held because that
/// kind may stop being collected.
#[derive(Default)]
pub(super) struct Aliases(BTreeMap<ObjectId, Vec<Row>>);

/// Orders kinds so that Kubernetes' own come first, whichever is listed first.
fn rank(row: &Row) -> (bool, bool, &GroupKind) {
    let group = row.kind().group();
    (group.contains('.'), !group.ends_with(".k8s.io"), row.kind())
}

impl Aliases {
    /// Adds or replaces a kind's row of an object, and says whether that changed `rows`.
    pub fn put(&mut self, row: Row, rows: &mut TargetRows) -> bool {
        let Some(shown) = rows.get(row.object()).filter(|shown| shown.kind() != row.kind()) else {
            return rows.put(row);
        };
        let hidden = self.0.entry(row.to_key()).or_default();
        hidden.retain(|other| other.kind() != row.kind());
        if rank(shown) < rank(&row) {
            hidden.push(row);
            return false;
        }
        hidden.push(shown.clone());
        rows.put(row)
    }

    /// Deletes a kind's row of an object, and says whether that changed `rows`.
    pub fn delete(&mut self, kind: &GroupKind, object: &ObjectId, rows: &mut TargetRows) -> bool {
        let changed = rows.get(object).is_some_and(|it| it.kind() == kind) && rows.remove(object);
        for row in self.0.remove(object).into_iter().flatten().filter(|row| row.kind() != kind) {
            self.put(row, rows);
        }
        changed
    }

    /// The rows in a range that give way.
    pub fn range(&self, range: impl RangeBounds<ObjectId>) -> impl Iterator<Item = &Row> {
        self.0.range(range).flat_map(|(_, hidden)| hidden)
    }
}

//! A large difference between two views, walked in batches so that no stream holds all of it.

use kollect_engine::{Change, ObjectId, Row, TargetRows};

use crate::view::View;

/// The most changes that a stream holds at a time.
pub(crate) const BATCH: usize = 1024;

/// The changes that a stream has yet to send. It shares its rows with the views.
pub(crate) struct Backlog {
    /// One per target and direction, taken from the end.
    passes: Vec<Pass>,
    /// How far the next pass has come.
    after: Option<ObjectId>,
}

/// The rows of `walked` that `other` lacks or has with another value.
struct Pass {
    walked: TargetRows,
    other: TargetRows,
    finds_removals: bool,
}

impl Backlog {
    pub fn between(earlier: &View, now: &View) -> Self {
        let mut passes = Vec::new();
        for (walked, other, finds_removals) in [(now, earlier, false), (earlier, now, true)] {
            passes.extend(walked.targets().map(|(key, rows)| {
                let snapshot = other.snapshots.get(&key.namespace);
                let other = snapshot.and_then(|snapshot| snapshot.targets.get(&key.name)).cloned();
                Pass { walked: rows.clone(), other: other.unwrap_or_default(), finds_removals }
            }));
        }
        Self { passes, after: None }
    }

    /// The changes among the next rows, which may be none; `None` at the end.
    pub fn next_batch(&mut self) -> Option<Vec<Change>> {
        let pass = self.passes.last()?;
        let rows = Vec::from_iter(pass.walked.rows_after(self.after.as_ref()).take(BATCH));
        let changes = rows.iter().filter_map(|row| pass.change(row)).collect();
        self.after = rows.get(BATCH - 1).map(|last| last.object().clone());
        if self.after.is_none() {
            self.passes.pop();
        }
        Some(changes)
    }
}

impl Pass {
    fn change(&self, row: &Row) -> Option<Change> {
        match (self.other.get(row.object()), self.finds_removals) {
            (None, true) => Some(Change::Removed(row.clone())),
            (None, false) => Some(Change::Added(row.clone())),
            (Some(before), false) if before != row => {
                Some(Change::Changed { before: before.clone(), after: row.clone() })
            }
            (Some(_), _) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use kollect_api::Gvk;
    use kollect_engine::Origin;
    use serde_json::json;

    use super::*;
    use crate::query::Selection;

    fn view(random: &mut fastrand::Rng, targets: [&str; 2]) -> View {
        let gvk = Gvk { group: String::new(), version: "v1".into(), kind: "Pod".into() };
        let mut view = View::default();
        for target in targets {
            let origin = Origin::new("a", target, gvk.clone());
            let snapshot = view.snapshots.entry("a".into()).or_default();
            let rows = snapshot.targets.entry(target.into()).or_default();
            while rows.len() < 2 * BATCH {
                let name = random.usize(..3 * BATCH).to_string();
                let object = ObjectId::new("a", &name, &name);
                rows.put(Row::new(&origin, object, &json!({"n": random.bool()})));
            }
        }
        view
    }

    #[test]
    fn the_batches_add_up_to_the_difference() {
        let random = &mut fastrand::Rng::with_seed(1);
        let (earlier, now) = (view(random, ["gone", "kept"]), view(random, ["kept", "new"]));
        let mut backlog = Backlog::between(&earlier, &now);
        let mut walked = Vec::from_iter(std::iter::from_fn(|| backlog.next_batch()).flatten());
        let mut expected = now.changes_since(&earlier, &Selection::default(), usize::MAX);
        for changes in [&mut walked, &mut expected] {
            changes.sort_by_key(|change| change.row().json());
        }
        assert!(walked == expected && walked.len() > 4 * BATCH);
        assert_eq!(now.changes_since(&earlier, &Selection::default(), 3).len(), 3);
    }
}

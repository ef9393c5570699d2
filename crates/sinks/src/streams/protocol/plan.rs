//! Decides which row events take consumers to a snapshot.

use std::collections::HashSet;

use kollect_engine::{Change, Comparison, Row, RowKey, RowStatus, Snapshot};

use super::cloud_event::Item;

/// An item that consumers were sent.
pub(super) struct Published {
    pub item: Item,
    /// Whether they will still have it after the next `synced` event, whatever is unknown.
    pub is_current: bool,
}

/// The events of one step. No key is in two of its lists, so they may be stored in any order.
#[derive(Default)]
pub(super) struct Plan {
    pub upserts: Vec<Row>,
    pub deletes: Vec<Item>,
    /// Keys that lack only their tombstone.
    pub tombstones: Vec<String>,
    /// Items that stay, because the snapshot does not know whether their objects exist.
    pub carried: Vec<Published>,
}

impl Plan {
    pub fn of_changes(changes: &[Change]) -> Self {
        let (mut upserts, mut removed) = (Vec::new(), Vec::new());
        for change in changes {
            match change {
                Change::Added(row) | Change::Changed { after: row, .. } => {
                    upserts.push(row.clone());
                }
                Change::Removed(row) => removed.push(row),
            }
        }
        if !removed.is_empty() {
            // A renamed object keeps its key.
            let kept: HashSet<_> = upserts.iter().map(RowKey::of).collect();
            removed.retain(|row| !kept.contains(&RowKey::of(row)));
        }
        let deletes = removed.into_iter().cloned().map(Item::Row).collect();
        Self { upserts, deletes, ..Self::default() }
    }

    pub fn of_comparison(
        snapshot: &Snapshot,
        published: impl IntoIterator<Item = Published>,
    ) -> Self {
        let (mut plan, mut comparison) = (Self::default(), Comparison::new(snapshot));
        for Published { item, is_current } in published {
            match comparison.meet(&item.stored()) {
                RowStatus::Live(row) if is_current && row.json() == item.json() => {}
                RowStatus::Live(row) => plan.upserts.push(row.clone()),
                RowStatus::Gone => plan.deletes.push(item),
                RowStatus::Unknown => plan.carried.push(Published { item, is_current }),
            }
        }
        plan.upserts.extend(comparison.missing().cloned());
        plan
    }
}

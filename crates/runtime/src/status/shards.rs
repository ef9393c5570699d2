//! The per-namespace summary of cluster inventories. Its checksums read every row, so it is worked
//! out again only when the rows have changed.

use std::collections::BTreeMap;

use kollect_api::NamespaceShard;
use kollect_engine::{Key, Plan, Snapshot};

/// The last summary of each cluster inventory, with the rows that it was made from.
#[derive(Default)]
pub struct Shards(BTreeMap<Key, (Snapshot, Vec<NamespaceShard>)>);

impl Shards {
    /// Forgets the inventories that are not in the plan.
    pub fn keep_to(&mut self, plan: &Plan) {
        self.0.retain(|inventory, _| plan.inventories.contains_key(inventory));
    }

    pub(super) fn of(&mut self, inventory: &Key, snapshot: &Snapshot) -> Vec<NamespaceShard> {
        let (rows, shards) = self.0.entry(inventory.clone()).or_default();
        if !snapshot.has_the_rows_of(rows) {
            *shards = snapshot.shards();
        }
        rows.clone_from(snapshot);
        shards.clone()
    }
}

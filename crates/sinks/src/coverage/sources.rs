//! Gathers the coverage of all that shares a sink.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kollect_engine::{Coverage, CoverageState, SourceCoverage};

use super::inventory::InventoryCoverage;

/// The coverage that a reader has found, by cluster label and inventory.
#[derive(Default)]
pub(crate) struct Sources(BTreeMap<String, BTreeMap<String, InventoryCoverage>>);

impl Sources {
    /// Adds what one export records. Where two record the same target, the worse counts.
    pub fn add(&mut self, cluster: &str, inventory: &str, coverage: &InventoryCoverage) {
        let rank = |it: &Coverage| {
            (it.state != CoverageState::Unrecorded, it.state, Reverse(it.confirmed_at))
        };
        let known = self.of(cluster, inventory);
        for (target, coverage) in coverage.iter() {
            let coverage = coverage.clone().as_sample();
            if known.get(target).is_none_or(|known| rank(known) < rank(&coverage)) {
                known.insert(target.clone(), coverage);
            }
        }
    }

    /// Notes a target that has a row. It is `unrecorded` unless an export records it.
    pub fn note_target(&mut self, cluster: &str, inventory: &str, target: &str) {
        // This runs for every row, so it first looks without copying the names.
        match self.0.get_mut(cluster).and_then(|it| it.get_mut(inventory)) {
            Some(known) => known.note_target(target),
            None => self.of(cluster, inventory).note_target(target),
        }
    }

    /// An entry for each target, in order. An export that names no target has one without a name.
    pub fn finish(self) -> Vec<SourceCoverage> {
        let mut sources = Vec::new();
        for (cluster, inventories) in self.0 {
            for (inventory, mut targets) in inventories {
                if targets.is_unrecorded() {
                    targets.note_target("");
                }
                sources.extend(targets.iter().map(|(target, coverage)| SourceCoverage {
                    cluster: cluster.clone(),
                    inventory: inventory.clone(),
                    target: target.clone(),
                    coverage: coverage.clone().as_sample(),
                }));
            }
        }
        sources
    }

    fn of(&mut self, cluster: &str, inventory: &str) -> &mut InventoryCoverage {
        self.0.entry(cluster.to_owned()).or_default().entry(inventory.to_owned()).or_default()
    }
}

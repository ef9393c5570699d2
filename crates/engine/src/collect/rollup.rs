//! A cluster inventory's rows, derived from its targets' at a cost that follows the changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::rows::Rollup;
use crate::{CoverageState, Gap, ObjectId, Snapshot, reason};

#[derive(Default)]
pub(super) struct RollupRows {
    rollup: Arc<Rollup>,
    /// The targets' rows that `rows` was derived from.
    source: Snapshot,
    rows: Snapshot,
}

impl RollupRows {
    /// Applies what changed in the targets' rows or in the rollup, and gives the inventory's rows.
    pub fn follow(&mut self, rollup: &Arc<Rollup>, source: Snapshot) -> Snapshot {
        if rollup.one_row_per_object != self.rollup.one_row_per_object {
            *self = Self::default();
        }
        let changes = source.changes_since(&self.source);
        let mut touched: BTreeSet<&ObjectId> =
            changes.iter().map(|change| change.row().object()).collect();
        if !Arc::ptr_eq(rollup, &self.rollup) {
            for namespace in rollup.namespaces.symmetric_difference(&self.rollup.namespaces) {
                let rows = source.targets.values().flat_map(|rows| rows.in_namespace(namespace));
                touched.extend(rows.map(|row| row.object()));
            }
        }

        self.rows.targets.retain(|name, _| source.targets.contains_key(name));
        for (name, from) in &source.targets {
            let rows = self.rows.targets.entry(name.clone()).or_default();
            rows.copy_all_but_rows(from);
            rows.unknown.narrow_to(rollup);
            rows.coverage.narrow(|namespace| rollup.namespaces.contains(namespace));
            if !rollup.limits.is_empty() {
                Arc::make_mut(&mut rows.coverage.limits).extend(&rollup.limits);
            }
            rows.awaits_list &= !rows.unknown.is_empty();
        }
        if rollup.one_row_per_object {
            self.limit_coverage_by_later_targets();
        }
        for object in touched {
            let mut wanted = rollup.namespaces.contains(object.namespace());
            // With `dedupe`, the target whose name sorts last keeps the row.
            for (from, rows) in source.targets.values().zip(self.rows.targets.values_mut()).rev() {
                match from.get(object).filter(|_| wanted) {
                    Some(row) => {
                        rows.put(row.clone());
                        wanted = !rollup.one_row_per_object;
                    }
                    None => drop(rows.remove(object)),
                }
            }
        }
        (self.rollup, self.source) = (Arc::clone(rollup), source);
        self.rows.clone()
    }

    /// With `dedupe`, a target lacks the rows that later targets hold. So its rows are right only
    /// as far as theirs are.
    fn limit_coverage_by_later_targets(&mut self) {
        let mut targets = Vec::from_iter(&mut self.rows.targets);
        let mut rest = targets.as_mut_slice();
        while let [(_, own), later @ ..] = rest {
            for (name, rows) in later.iter() {
                if own.coverage.state >= CoverageState::Stale
                    || !own.unknown.may_share_a_kind(&rows.unknown)
                {
                    continue;
                }
                if rows.coverage.state.is_whole() {
                    own.coverage.confirmed_at =
                        own.coverage.confirmed_at.min(rows.coverage.confirmed_at);
                } else {
                    let message =
                        format!("dedupe may give rows to target {name}, which is not whole");
                    own.coverage.add_gap(Gap::new(reason::PARTIAL, message));
                    break;
                }
            }
            rest = later;
        }
    }
}

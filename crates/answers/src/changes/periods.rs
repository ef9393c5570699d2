//! What the history of coverage says about the changes of a window.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kollect_engine::{
    Change, Coverage, CoverageState, Gap, Period, Row, SourceCoverage, format_time, reason,
};
use kollect_sinks::{Entry, Field, Filter, StoredCoverage, Window};

use crate::coverage::lies_in;

/// The periods of each cluster, inventory and target, oldest first.
#[derive(Default)]
pub(super) struct Periods(BTreeMap<[String; 3], Vec<Period>>);

/// How a change came to be stored.
pub(super) enum Seen {
    /// As it happened, as far as anyone knows.
    AtOnce,
    /// After a gap or at a sample. The old value was last confirmed at this time.
    After(Timestamp),
    /// The object was there when Kollect first looked, which is no change.
    FirstLook,
    /// Its target stopped reporting, which is no change either.
    LastLook,
}

impl Periods {
    pub fn new(entries: Vec<Entry<(String, Period)>>) -> Self {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for Entry { cluster, inventory, value: (target, period) } in entries {
            all.entry([cluster, inventory, target]).or_default().push(period);
        }
        Self(all)
    }

    pub fn judge(&self, cluster: &str, inventory: &str, time: Timestamp, change: &Change) -> Seen {
        let row = change.row();
        let source = [cluster, inventory, row.target_name()].map(str::to_owned);
        let periods = self.0.get(&source).map_or(&[][..], Vec::as_slice);
        let begun = &periods[..periods.partition_point(|it| it.valid_from <= time)];
        match begun.last() {
            Some(last) if last.contains(time) => {}
            Some(last) if last.valid_to == Some(time) && matches!(change, Change::Removed(_)) => {
                return Seen::LastLook;
            }
            // No coverage was kept of that time.
            _ => return Seen::AtOnce,
        }
        // A change is stored with the report that begins a period, so the one before it counts.
        let (mut end, mut is_late) = (time, false);
        for period in begun.iter().rev().filter(|it| it.valid_from < time) {
            if period.valid_to.is_some_and(|to| to < end) {
                break;
            }
            let coverage = &period.coverage;
            match coverage.confirmed_at.filter(|_| !leaves_out(coverage, row)) {
                Some(_)
                    if !is_late && !coverage.is_sample && coverage.state < CoverageState::Stale =>
                {
                    return Seen::AtOnce;
                }
                Some(confirmed) => return Seen::After(confirmed.min(time)),
                None => (end, is_late) = (period.valid_from, true),
            }
        }
        if matches!(change, Change::Added(_)) { Seen::FirstLook } else { Seen::AtOnce }
    }

    /// Adds to the coverage of the window's end a gap for each source that had one within it. A
    /// change that was undone in such a time is in no history.
    pub fn add_gaps(&self, window: Window, filter: &Filter, to: &mut StoredCoverage) {
        for SourceCoverage { cluster, inventory, target, coverage } in &mut to.sources {
            let of = |target: &str| self.0.get(&[&**cluster, inventory, target].map(str::to_owned));
            // Before its first confirmation a source had not begun to report.
            let own =
                of(target).into_iter().flatten().filter(|it| it.coverage.confirmed_at.is_some());
            let faulty = own.chain(of("").into_iter().flatten()).filter(|period| {
                let mut coverage = period.coverage.clone();
                coverage.narrow(|namespace| filter.admits(&Field::Namespace, namespace));
                !coverage.state.is_whole() && period.valid_to.is_some_and(|end| end > window.since)
            });
            let spans =
                faulty.filter_map(|it| Some((it.valid_from.max(window.since), it.valid_to?)));
            let spans = Vec::from_iter(spans);
            let (Some(from), Some(until)) = (spans.iter().min(), spans.iter().map(|it| it.1).max())
            else {
                continue;
            };
            let [from, until] = [from.0, until].map(format_time);
            let message = format!(
                "it was not whole between {from} and {until}, so a change that was undone then is \
                 missing; `kollect status --at` tells why"
            );
            coverage.add_gap(Gap::new(reason::GAP_IN_HISTORY, message));
        }
    }
}

/// Whether a row lies in a gap of coverage that is otherwise confirmed.
fn leaves_out(coverage: &Coverage, row: &Row) -> bool {
    let is_narrow = |gap: &Gap| gap.namespace.is_some() || gap.kind.is_some();
    coverage.limits.leaves_out(row.object().namespace()) && !row.object().namespace().is_empty()
        || coverage.gaps.iter().any(|gap| {
            lies_in(row, gap) && (is_narrow(gap) || coverage.state == CoverageState::Partial)
        })
}

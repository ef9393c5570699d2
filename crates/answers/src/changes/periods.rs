//! What the history of coverage says about the changes of a window.

use std::collections::{BTreeMap, BTreeSet};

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
    /// The history lacks the versions before it, so nobody can tell what it was.
    Lost,
}

impl Periods {
    pub fn new(entries: Vec<Entry<(String, Period)>>, filter: &Filter) -> Self {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for Entry { cluster, inventory, value: (target, period) } in entries {
            if filter.admits(&Field::Cluster, &cluster)
                && (target.is_empty() || filter.admits(&Field::Target, &target))
            {
                all.entry([cluster, inventory, target]).or_default().push(period);
            }
        }
        Self(all)
    }

    fn of(&self, cluster: &str, inventory: &str, target: &str) -> &[Period] {
        self.0.get(&[cluster, inventory, target].map(str::to_owned)).map_or(&[], Vec::as_slice)
    }

    /// The clusters with a target whose first period began within a window, and when.
    pub fn beginnings(&self, window: Window) -> BTreeMap<String, Timestamp> {
        let firsts =
            self.0.iter().filter_map(|(source, it)| Some((source, it.first()?.valid_from)));
        let within = firsts.filter(|(_, time)| window.since < *time && *time <= window.until);
        within.map(|([cluster, ..], time)| (cluster.clone(), time)).collect()
    }

    /// The clusters that were not followed in full at a window's end, and the time in which they
    /// then stored what may have happened before it.
    pub fn stored_late(&self, window: Window) -> Option<(BTreeSet<String>, Window)> {
        let is_unseen =
            |it: &Period| it.contains(window.until) && it.coverage.state != CoverageState::Current;
        let late = self.0.iter().filter(|(_, periods)| periods.iter().any(is_unseen));
        let ends = late.clone().filter_map(|(_, periods)| periods.last()).map(|it| it.valid_from);
        let until = ends.max().filter(|end| *end > window.until)?;
        let clusters = late.map(|([cluster, ..], _)| cluster.clone()).collect();
        Some((clusters, Window { since: window.until, until, ..window }))
    }

    pub fn judge(&self, cluster: &str, inventory: &str, time: Timestamp, change: &Change) -> Seen {
        let row = change.row();
        if self.of(cluster, inventory, "").iter().any(|lost| lost.valid_to >= Some(time)) {
            return Seen::Lost;
        }
        let periods = self.of(cluster, inventory, row.target_name());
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
            // A silence is dated from the last confirmation, but its writer still stored this.
            let is_silence = coverage.gaps.iter().any(|it| it.reason == reason::WRITER_SILENT);
            let is_followed = !coverage.is_sample && coverage.state < CoverageState::Stale
                || is_silence && period.contains(time);
            match coverage.confirmed_at.filter(|_| !leaves_out(coverage, row)) {
                Some(_) if is_followed && !is_late => return Seen::AtOnce,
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
            let is_within =
                |it: &&Period| it.valid_from <= window.until && it.valid_to > Some(window.since);
            let is_faulty = |period: &&Period| {
                let mut coverage = period.coverage.clone();
                coverage.narrow(|namespace| filter.admits(&Field::Namespace, namespace));
                // Before its first confirmation a source had not begun to report.
                !coverage.state.is_whole() && coverage.confirmed_at.is_some()
            };
            if let Some(end) =
                self.of(cluster, inventory, "").iter().filter(is_within).find_map(|it| it.valid_to)
            {
                let message = format!(
                    "the history before {} has expired or is lost; ask about a later time",
                    format_time(end)
                );
                coverage.add_gap(Gap::new(reason::GAP_IN_HISTORY, message));
            }
            let mut faulty =
                self.of(cluster, inventory, target).iter().filter(is_within).filter(is_faulty);
            let Some(first) = faulty.next() else { continue };
            let until = faulty.next_back().unwrap_or(first).valid_to.unwrap_or(window.until);
            let [from, until] = [first.valid_from.max(window.since), until].map(format_time);
            let message = format!(
                "it was not whole between {from} and {until}, so a change that was undone then is \
                 missing; `kollect status --at` a time in between tells why"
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

//! What a sink holds: rows, their coverage, and in a table the history of both.
//!
//! A table keeps coverage as `kollect-sinks` does in `tables/status.rs` and `tables/sql/`. A tree
//! keeps a sample, which it writes only when a row or a state has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fastrand::Rng;
use jiff::Timestamp;
use kollect_engine::{Coverage, Holder, Period, Row, Snapshot};

use crate::clock;
use crate::manifests::{SinkKind, TARGETS};
use crate::model::RowKey;
use crate::timeline::Timeline;

pub type Rows = BTreeMap<RowKey, Row>;
/// The rows to store, and with `None` those to delete.
pub type RowWrites = Vec<(RowKey, Option<Row>)>;

/// One transaction or commit.
pub struct Write {
    pub rows: RowWrites,
    pub now: Timestamp,
    pub report: Option<Report>,
}

/// The coverage that goes with a write.
pub struct Report {
    pub snapshot: Snapshot,
    pub started: Option<Timestamp>,
    /// Whether a writer that is new to the rows had to correct them.
    pub was_repaired: bool,
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.rows)?;
        for (name, rows) in self.report.iter().flat_map(|report| &report.snapshot.targets) {
            write!(f, "; {name} is {}", describe(&rows.coverage))?;
        }
        Ok(())
    }
}

pub fn describe(coverage: &Coverage) -> String {
    let gaps = Vec::from_iter(coverage.gaps.iter().map(|gap| (&gap.namespace, &gap.reason)));
    let time = coverage.confirmed_at.map(clock::seconds);
    format!("{} as of {time:.3?} but for {gaps:?}", coverage.state)
}

/// One inventory's data in one sink.
#[derive(Default)]
pub struct Store {
    pub rows: Rows,
    /// The rows after each write.
    pub history: Timeline<Rows>,
    /// By target, as it was last written.
    pub coverage: BTreeMap<String, Coverage>,
    /// By target, oldest first.
    pub periods: BTreeMap<&'static str, Vec<Period>>,
    /// How often a tree's sample was written.
    pub commits: usize,
    /// When the tree's sample was written, unless rows have been written without one since.
    pub sampled_at: Option<Timestamp>,
    pub holder: Holder,
    /// Rows that the engine has had a reason to delete since it last exported them.
    pub excused: BTreeSet<RowKey>,
    /// So many of the next calls meet a fault.
    pub faults: u8,
    /// A write that was sent and has not landed.
    pub in_flight: Option<Write>,
    /// A former leader's write has landed since the last comparison.
    pub disturbed: bool,
    /// Counts the calls after which no earlier write can land.
    pub fence: u32,
    /// Its own, so that the order in which bindings wake decides nothing.
    pub random: Rng,
}

impl Store {
    pub fn commit(&mut self, kind: SinkKind, Write { rows, now, report }: Write) {
        let has_changed = !rows.is_empty();
        for (key, row) in rows {
            match row {
                Some(row) => self.rows.insert(key, row),
                None => self.rows.remove(&key),
            };
        }
        if has_changed && kind != SinkKind::Hook {
            // A tree's revisions are in the order in which they landed.
            let time = if kind == SinkKind::Table { now } else { clock::now() };
            self.history.record(time, self.rows.clone());
            self.sampled_at = None;
        }
        match (kind, report) {
            (SinkKind::Table, Some(report)) => self.report(&report, now),
            (SinkKind::Tree, Some(report)) => self.sample(&report.snapshot, has_changed),
            _ => {}
        }
    }

    /// A target's coverage at a past time, or `None` if it was not in the table then.
    pub fn coverage_at(&self, target: &str, time: Timestamp) -> Option<Coverage> {
        let period = self.periods.get(target)?.iter().rfind(|period| period.valid_from <= time)?;
        period.contains(time).then(|| period.coverage_at(time, clock::now()))
    }

    fn coverage_of(&self, snapshot: &Snapshot) -> BTreeMap<String, Coverage> {
        let count = |name: &str| self.rows.keys().filter(|key| key.0 == name).count();
        snapshot.coverage(|name| count(name) > snapshot.targets[name].len())
    }

    fn report(&mut self, report: &Report, now: Timestamp) {
        let mut reported = self.coverage_of(&report.snapshot);
        for target in TARGETS {
            let coverage = reported.remove(target);
            if coverage.is_none() && report.snapshot.other_targets_unknown {
                continue;
            }
            let periods = self.periods.entry(target).or_default();
            let mut open = periods.pop_if(|period| period.valid_to.is_none());
            if let Some(open) = open.as_mut().filter(|_| report.was_repaired) {
                open.writer_started_at = None;
            }
            match (open, coverage.clone().map(|it| Period::new(it, report.started, now))) {
                (Some(open), Some(next)) => periods.extend(open.followed_by(next)),
                (Some(open), None) => periods.extend(open.closed_by(report.started, now)),
                (None, next) => periods.extend(next),
            }
            let earlier = self.coverage.remove(target).and_then(|it| it.confirmed_at);
            self.coverage.extend(coverage.map(|it| (target.to_owned(), it.after(earlier))));
        }
    }

    fn sample(&mut self, snapshot: &Snapshot, has_changed: bool) {
        let samples = self.coverage_of(snapshot).into_iter();
        let samples = BTreeMap::from_iter(samples.map(|(name, it)| (name, it.as_sample())));
        let mut pairs = samples.values().zip(self.coverage.values());
        if has_changed
            || !samples.keys().eq(self.coverage.keys())
            || !pairs.all(|(new, old)| new.has_the_state_of(old))
        {
            (self.coverage, self.commits) = (samples, self.commits + 1);
            self.sampled_at = (!self.disturbed).then(clock::now);
        }
    }
}

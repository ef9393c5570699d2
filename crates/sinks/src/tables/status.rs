//! What the status table says, as it is written and as it is read.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kollect_engine::{
    Coverage, CoverageState, Gap, Owner, Snapshot, SourceCoverage, Writer, reason,
};

use crate::coverage::without_targets;

/// The states of a writer without coverage that mean that only some rows may be wrong.
pub(crate) const PARTIAL_STATES: [&str; 3] =
    [reason::PARTIAL, reason::EXTRACTION_FAILED, reason::ROW_TOO_LARGE];
/// The interval that such a writer records when none was declared.
pub(crate) const UNDECLARED_INTERVAL: f64 = 30.0;

/// The number of stored rows, by target.
pub(crate) type RowCounts = BTreeMap<String, i64>;

/// The status of one binding.
pub(crate) struct Report<'a> {
    pub owner: &'a Owner,
    /// An inventory without targets has one with an empty name, so that its writer is on record.
    pub targets: Vec<TargetStatus>,
    /// Whether the rows about other targets stay, because those may yet appear.
    pub keeps_other_targets: bool,
    /// Versions that closed before this time are deleted.
    pub expiry: Option<Timestamp>,
    /// Whether the rows were wrong, for no one knows how long since the last confirmation.
    pub was_repaired: bool,
}

/// One row of the status table.
pub(crate) struct TargetStatus {
    pub name: String,
    pub row_count: i64,
    pub state: &'static str,
    pub coverage: Coverage,
}

impl<'a> Report<'a> {
    /// `refusing` are the targets of which the table refuses a row.
    pub fn new(
        owner: &'a Owner,
        snapshot: &Snapshot,
        counts: &RowCounts,
        refusing: &BTreeSet<String>,
    ) -> Self {
        let count = |name: &str| counts.get(name).copied().unwrap_or_default();
        let coverage = snapshot.coverage(|name| count(name) > snapshot.targets[name].len() as i64);
        let status = |(name, mut coverage): (String, Coverage)| {
            if refusing.contains(&name) {
                let message = "the table refuses some rows; the inventory's status names them";
                coverage.add_gap(Gap::new(reason::ROWS_REFUSED, message));
            }
            let state = match snapshot.targets[&name].state {
                reason::COLLECTING if coverage.state == CoverageState::Partial => reason::PARTIAL,
                state => state,
            };
            TargetStatus { row_count: count(&name), name, state, coverage }
        };
        let mut targets = Vec::from_iter(coverage.into_iter().map(status));
        if targets.is_empty() {
            targets.push(TargetStatus {
                name: String::new(),
                row_count: 0,
                state: "",
                coverage: without_targets(),
            });
        }
        let keeps_other_targets = snapshot.other_targets_unknown;
        Self { owner, targets, keeps_other_targets, expiry: None, was_repaired: false }
    }
}

/// One row of the status table, as any release may have written it.
///
/// The view `<table>_coverage` works out the same state in SQL.
#[derive(Default)]
pub(crate) struct StoredStatus {
    pub writer: String,
    pub state: String,
    pub last_contact: Option<Timestamp>,
    pub checked_at: Option<Timestamp>,
    pub check_interval_seconds: f64,
    /// `None` if whoever wrote the row last does not record coverage.
    pub coverage: Option<Coverage>,
}

impl StoredStatus {
    /// The coverage at a time that is not before the last check.
    pub fn coverage_at(&self, time: Timestamp) -> Coverage {
        let mut coverage = self.coverage.clone().unwrap_or_else(|| self.implied_coverage());
        coverage.confirmed_at = self.last_contact.min(self.checked_at);
        if coverage.state == CoverageState::Failed && coverage.confirmed_at.is_some() {
            coverage.state = CoverageState::Stale;
        }
        coverage.at(time)
    }

    /// What the state and the interval tell by themselves.
    fn implied_coverage(&self) -> Coverage {
        let state = match self.state.as_str() {
            "" => return without_targets(),
            reason::COLLECTING => CoverageState::Current,
            reason::SUSPENDED => CoverageState::Stale,
            state if PARTIAL_STATES.contains(&state) => CoverageState::Partial,
            _ => CoverageState::Failed,
        };
        let gap = Gap::new(&self.state, "the target's status, or its writer's output, says more");
        let gaps = Vec::from_iter((state != CoverageState::Current).then_some(gap));
        let mut coverage = Coverage { state, gaps, ..Coverage::default() };
        let is_run = self.writer == Writer::CommandLineAdopting.id();
        if is_run {
            coverage = coverage.as_sample();
        }
        coverage.interval_seconds = Some(self.check_interval_seconds)
            .filter(|seconds| !is_run || *seconds != UNDECLARED_INTERVAL);
        coverage
    }
}

/// Names a source by the columns `inventory_namespace`, `inventory_name`, `cluster` and
/// `target_name`.
pub(crate) fn source_of(
    [namespace, name, cluster, target]: [&str; 4],
    coverage: Coverage,
) -> SourceCoverage {
    let (cluster, target) = (cluster.to_owned(), target.to_owned());
    SourceCoverage { cluster, inventory: format!("{namespace}/{name}"), target, coverage }
}

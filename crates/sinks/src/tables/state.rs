//! What a sink remembers between steps.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kollect_engine::{
    Admission, Change, Export, Holder, Receipt, RowKey, SinkError, Snapshot, Step,
};

use super::plan::{Findings, Outcome, Plan};
use super::settings::TableSettings;
use super::status::RowCounts;
use super::takeover::Scope;

/// The longest pause between two deletions of expired versions. Finding them reads the history's
/// index, so it is not done at every check.
const LONGEST_PRUNE_PAUSE: Duration = Duration::from_secs(3600);

/// The tables as the last committed step left them.
#[derive(Clone)]
pub(crate) struct State {
    pub settings: Arc<TableSettings>,
    pub has_written: bool,
    /// The notes of the last export.
    pub notes: Vec<String>,
    /// Stored rows less the snapshot's. `None` while only a comparison can tell what is stored.
    surplus: Option<i64>,
    /// Those of the last comparison.
    findings: Findings,
    refused: BTreeMap<RowKey, String>,
    reported_at: Option<Timestamp>,
    reported_states: Vec<(String, &'static str)>,
    pruned_at: Option<Timestamp>,
}

impl State {
    pub fn new(settings: Arc<TableSettings>) -> Self {
        Self {
            settings,
            has_written: false,
            notes: Vec::new(),
            surplus: None,
            findings: Findings::default(),
            refused: BTreeMap::new(),
            reported_at: None,
            reported_states: Vec::new(),
            pruned_at: None,
        }
    }

    /// Forgets every step.
    pub fn reset(&mut self) {
        *self = Self::new(Arc::clone(&self.settings));
    }

    /// Decides whether this sink may export.
    pub fn admit(&self, holder: &Holder, now: Timestamp) -> Result<Admission, SinkError> {
        self.settings.destination.admit(holder, self.has_written, now)
    }

    /// The rows to look at: the Go operator's parts too, until a comparison has found none.
    pub fn scope(&self) -> Scope {
        if self.has_written && !self.findings.has_parts { Scope::Own } else { Scope::WithParts }
    }

    /// The changes to apply, or `None` if the step must compare everything.
    pub fn changes<'a>(&self, export: &Export<'a>) -> Option<&'a [Change]> {
        // With parts or duplicates, a list of changes could delete the wrong row, or miss one.
        let Findings { has_parts, duplicates, .. } = &self.findings;
        let is_known = self.surplus.is_some() && !has_parts && duplicates.is_empty();
        match export.step {
            Step::Changes(changes) if is_known => Some(changes),
            _ => None,
        }
    }

    /// Whether an export must also write the status. Steady churn leaves no time for checks.
    pub fn is_report_due(&self, snapshot: &Snapshot, now: Timestamp) -> bool {
        let reported = self.reported_states.iter().map(|(name, state)| (name, *state));
        has_passed(self.reported_at, self.settings.destination.check_interval, now)
            || !reported.eq(snapshot.targets.iter().map(|(name, rows)| (name, rows.state)))
    }

    /// The time before which closed versions are to be deleted, if that is due.
    pub fn expiry(&self, now: Timestamp) -> Option<Timestamp> {
        let retention = self.settings.retention?;
        let due = has_passed(self.pruned_at, retention.min(LONGEST_PRUNE_PAUSE), now);
        now.checked_sub(retention).ok().filter(|expiry| due && *expiry > Timestamp::UNIX_EPOCH)
    }

    /// Whether the table has as many rows as the last step left.
    pub fn expects(&self, counts: &Option<RowCounts>, snapshot: &Snapshot) -> bool {
        self.surplus == Some(surplus(counts, snapshot))
    }

    /// Notes the counts at the end of an export. A comparison's are right; others may show drift.
    pub fn note_counts(&mut self, compared: bool, counts: &Option<RowCounts>, snapshot: &Snapshot) {
        let is_trusted = compared || self.expects(counts, snapshot);
        self.surplus = is_trusted.then(|| surplus(counts, snapshot));
    }

    /// Notes that the status was written, and expired versions deleted.
    pub fn note_report(&mut self, snapshot: &Snapshot, now: Timestamp) {
        if self.expiry(now).is_some() {
            self.pruned_at = Some(now);
        }
        self.reported_at = Some(now);
        self.reported_states =
            snapshot.targets.iter().map(|(name, rows)| (name.clone(), rows.state)).collect();
    }

    /// Notes a committed export, and gives its receipt.
    pub fn note_export(&mut self, plan: &Plan<'_>, done: Outcome, notes: Vec<String>) -> Receipt {
        self.has_written = true;
        self.notes = notes;
        if plan.compared {
            self.findings.clone_from(&plan.findings);
            self.refused.clear();
        } else if !self.refused.is_empty() {
            for write in &plan.writes {
                self.refused.remove(&write.key().into_owned());
            }
        }
        self.refused.extend(done.refused);
        Receipt {
            written: done.written,
            deleted: done.deleted,
            carried: self.findings.carried,
            unseen: self.findings.unseen,
            refused: self.refused.values().chain(&self.findings.duplicates).cloned().collect(),
            notes: self.notes.clone(),
            ..Receipt::default()
        }
    }
}

/// Whether `pause` has passed since a time. A clock that went back counts as time that passed.
fn has_passed(since: Option<Timestamp>, pause: Duration, now: Timestamp) -> bool {
    since.is_none_or(|since| now.duration_since(since).unsigned_abs() >= pause)
}

fn surplus(counts: &Option<RowCounts>, snapshot: &Snapshot) -> i64 {
    counts.as_ref().map_or(0, |counts| counts.values().sum::<i64>() - snapshot.len() as i64)
}

//! What a sink remembers between steps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kollect_engine::{
    Admission, Change, Coverage, Export, Holder, Owner, Receipt, RowKey, SinkError, Snapshot, Step,
};

use super::plan::{Findings, Outcome, Plan};
use super::recent::RecentWrites;
use super::settings::TableSettings;
use super::status::{Report, RowCounts};
use super::takeover::Scope;

/// The longest pause between two deletions of expired versions. Finding them reads the history's
/// index, so it is not done at every check.
const LONGEST_PRUNE_PAUSE: Duration = Duration::from_secs(3600);

const HISTORY_NOTE: &str = "the history lacked the stored rows, as when it is new or was emptied; \
    it starts again now, and no answer about an earlier time is whole";

/// The tables as the last committed step left them.
#[derive(Clone)]
pub(crate) struct State {
    pub settings: Arc<TableSettings>,
    pub has_written: bool,
    /// The notes of the last export.
    pub notes: Vec<String>,
    pub recent_writes: RecentWrites,
    /// How the tables were found changed by someone else, if they have not been compared since.
    drift: Option<String>,
    /// What the last comparison had to put right.
    repairs: Vec<String>,
    /// Stored rows less the snapshot's. `None` while only a comparison can tell what is stored.
    surplus: Option<i64>,
    /// Those of the last comparison.
    findings: Findings,
    refused: BTreeMap<RowKey, String>,
    reported_at: Option<Timestamp>,
    reported_states: Vec<(String, &'static str, Coverage)>,
    reported_refusing: BTreeSet<String>,
    pruned_at: Option<Timestamp>,
}

impl State {
    pub fn new(settings: Arc<TableSettings>) -> Self {
        Self {
            settings,
            has_written: false,
            notes: Vec::new(),
            recent_writes: RecentWrites::default(),
            drift: None,
            repairs: Vec::new(),
            surplus: None,
            findings: Findings::default(),
            refused: BTreeMap::new(),
            reported_at: None,
            reported_states: Vec::new(),
            reported_refusing: BTreeSet::new(),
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
        let mut states = self.reported_states.iter().zip(&snapshot.targets);
        has_passed(self.reported_at, self.settings.destination.check_interval, now)
            || self.reported_refusing != self.refusing()
            || self.reported_states.len() != snapshot.targets.len()
            || !states.all(|((reported, state, coverage), (name, rows))| {
                (reported, *state) == (name, rows.state) && !rows.coverage.outdates(coverage)
            })
    }

    /// The status to write for a snapshot whose rows are stored.
    pub fn report<'a>(
        &self,
        owner: &'a Owner,
        snapshot: &Snapshot,
        counts: &RowCounts,
        now: Timestamp,
    ) -> Report<'a> {
        Report {
            expiry: self.expiry(now),
            ..Report::new(owner, snapshot, counts, &self.refusing())
        }
    }

    /// The targets of which the table refuses a row.
    fn refusing(&self) -> BTreeSet<String> {
        let duplicated = self.findings.duplicates.iter().map(|(target, _)| target);
        self.refused.keys().map(|key| &key.target_name).chain(duplicated).cloned().collect()
    }

    /// Notes that someone else has changed the tables, so that only a comparison can tell how.
    pub fn note_drift(&mut self, cause: &str) {
        let note = format!("the tables were not as the last export left them: {cause}");
        tracing::warn!("{note}; comparing every row");
        (self.drift, self.surplus) = (Some(note), None);
        self.recent_writes.clear();
    }

    /// Whether the rows may have been wrong for a while, should a comparison have to write any.
    pub fn may_be_behind(&self) -> bool {
        self.drift.is_some() || !self.has_written
    }

    /// The time before which closed versions are to be deleted, if that is due.
    fn expiry(&self, now: Timestamp) -> Option<Timestamp> {
        let retention = self.settings.retention?;
        let due = has_passed(self.pruned_at, retention.min(LONGEST_PRUNE_PAUSE), now);
        now.checked_sub(retention).ok().filter(|expiry| due && *expiry > Timestamp::UNIX_EPOCH)
    }

    /// Whether the table has as many rows as the last step left.
    pub fn expects(&self, counts: &Option<RowCounts>, snapshot: &Snapshot) -> bool {
        self.surplus == Some(surplus(counts, snapshot))
    }

    /// Notes the counts at the end of a comparison.
    pub fn note_counts(&mut self, counts: &Option<RowCounts>, snapshot: &Snapshot) {
        self.surplus = Some(surplus(counts, snapshot));
    }

    /// Notes that the status was written, and expired versions deleted.
    pub fn note_report(&mut self, snapshot: &Snapshot, now: Timestamp) {
        if self.expiry(now).is_some() {
            self.pruned_at = Some(now);
        }
        self.reported_at = Some(now);
        self.reported_refusing = self.refusing();
        let targets = snapshot.targets.iter();
        self.reported_states =
            targets.map(|(name, rows)| (name.clone(), rows.state, rows.coverage.clone())).collect();
    }

    /// Notes the writes of an export.
    pub fn note_writes(&mut self, plan: &Plan<'_>, done: &Outcome, now: Timestamp) {
        self.has_written = true;
        self.recent_writes.note(plan, done, now);
        if plan.compared {
            self.findings.clone_from(&plan.findings);
            self.refused.clear();
            self.repairs = Vec::from_iter(done.lacked_history.then(|| HISTORY_NOTE.to_owned()));
            self.repairs.extend(self.drift.take());
        } else if !self.refused.is_empty() {
            for write in &plan.writes {
                self.refused.remove(&write.key().into_owned());
            }
        }
        self.refused.extend(done.refused.clone());
        if done.lacked_history {
            tracing::warn!("{HISTORY_NOTE}");
        }
    }

    /// The receipt of an export that has been committed.
    pub fn receipt(&self, done: &Outcome) -> Receipt {
        let duplicates = self.findings.duplicates.iter().map(|(_, refusal)| refusal);
        Receipt {
            written: done.written,
            deleted: done.deleted,
            carried: self.findings.carried,
            unseen: self.findings.unseen,
            refused: self.refused.values().chain(duplicates).cloned().collect(),
            notes: [&self.notes[..], &self.repairs].concat(),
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

//! What a sink remembers between steps.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use kollect_engine::{Change, Export, Receipt, SinkError, Snapshot, Step};

use super::{Plan, TableSettings, Write};

/// Finding a refused row takes several statements, and this many point at the table itself.
const MAX_REFUSED: usize = 1000;

/// Looking for expired versions reads the history's index, so it is not done at every check.
const LONGEST_PRUNE_PAUSE: Duration = Duration::from_secs(3600);

/// The number of stored rows, by target.
pub(crate) type RowCounts = BTreeMap<String, i64>;

/// `namespace/name: cause`, by target and UID.
type Refusals = BTreeMap<(String, String), String>;

/// What the writes of one transaction did.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    pub written: u64,
    pub deleted: u64,
    refused: Refusals,
}

impl Outcome {
    /// Counts the rows that a write, or a batch that starts with it, affected.
    pub fn count(&mut self, write: &Write<'_>, rows: u64) {
        match write {
            Write::Delete(_) => self.deleted += rows,
            _ => self.written += rows,
        }
    }

    /// Records a write that the database refused, and fails once there are too many.
    pub fn refuse(&mut self, write: &Write<'_>, cause: &str) -> Result<(), SinkError> {
        let refusal = format!("{}: {cause}", write.object());
        if self.refused.len() == MAX_REFUSED {
            return Err(SinkError::terminal(format!(
                "the table refuses more than {MAX_REFUSED} rows, so the export failed; check its \
                 key, constraints and triggers. The last was {refusal}"
            )));
        }
        self.refused.insert(owned(write.key()), refusal);
        Ok(())
    }
}

/// The state of a table as the last committed step left it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    has_written: bool,
    /// Stored rows less the snapshot's. `None` while only a comparison can tell what is stored.
    surplus: Option<i64>,
    carried: u64,
    unseen: u64,
    /// Whether some row is not alone under its key, or not under it at all. A list of changes
    /// could then delete the wrong row, or miss one.
    irregular: bool,
    refused: Refusals,
    reported_at: Option<Timestamp>,
    reported_states: Vec<(String, &'static str)>,
    pruned_at: Option<Timestamp>,
}

impl Ledger {
    /// Whether this sink has recorded itself as the writer.
    pub fn has_written(&self) -> bool {
        self.has_written
    }

    /// Makes the next step a comparison.
    pub fn doubt(&mut self) {
        self.surplus = None;
    }

    /// The changes to apply, or `None` if the step must compare everything.
    pub fn changes<'a>(
        &self,
        export: &Export<'a>,
        settings: &TableSettings,
    ) -> Option<&'a [Change]> {
        let refresh = settings.touch_unchanged && self.interval_passed(settings, export.now);
        match export.step {
            Step::Changes(changes) if self.surplus.is_some() && !self.irregular && !refresh => {
                Some(changes)
            }
            _ => None,
        }
    }

    /// Whether a step must also write the status table. Steady churn leaves no time for checks.
    pub fn report_due(
        &self,
        plan: &Plan<'_>,
        export: &Export<'_>,
        settings: &TableSettings,
    ) -> bool {
        let reported = self.reported_states.iter().map(|(name, state)| (name, *state));
        plan.compared
            || self.interval_passed(settings, export.now)
            || !reported.eq(export.snapshot.targets.iter().map(|(name, rows)| (name, rows.state)))
    }

    /// Versions that closed before the returned time are due for removal.
    pub fn expiry(&self, settings: &TableSettings, now: Timestamp) -> Option<Timestamp> {
        let retention = settings.retention?;
        let due = passed(self.pruned_at, retention.min(LONGEST_PRUNE_PAUSE), now);
        now.checked_sub(retention).ok().filter(|expiry| due && *expiry > Timestamp::UNIX_EPOCH)
    }

    /// Whether the table has as many rows as the last step left.
    pub fn expects(&self, counts: &RowCounts, snapshot: &Snapshot) -> bool {
        self.surplus == Some(surplus(counts, snapshot))
    }

    /// Notes a committed step.
    pub fn stepped(&mut self, plan: &Plan<'_>, outcome: Outcome) -> Receipt {
        self.has_written = true;
        if plan.compared {
            (self.carried, self.unseen) = (plan.carried, plan.unseen);
            self.irregular = plan.has_parts || !plan.twins.is_empty();
            self.refused.clear();
        } else if !self.refused.is_empty() {
            for write in &plan.writes {
                self.refused.remove(&owned(write.key()));
            }
        }
        self.refused.extend(outcome.refused);
        let twins = plan.twins.iter().map(|row| {
            format!("{}: another object of target {} has its UID", row.object(), row.target_name())
        });
        Receipt {
            written: outcome.written,
            deleted: outcome.deleted,
            carried: self.carried,
            unseen: self.unseen,
            refused: self.refused.values().cloned().chain(twins).collect(),
            ..Receipt::default()
        }
    }

    /// Notes the counts at the end of a step: a comparison's are right, and others may show drift.
    pub fn counted(&mut self, plan: &Plan<'_>, counts: &RowCounts, snapshot: &Snapshot) {
        let trusted = plan.compared || self.expects(counts, snapshot);
        self.surplus = trusted.then(|| surplus(counts, snapshot));
    }

    /// Notes a comparison in a store that keeps no status and is not counted.
    #[cfg(feature = "bigquery")]
    pub fn compared(&mut self, now: Timestamp) {
        self.surplus = Some(0);
        self.reported_at = Some(now);
    }

    /// Notes a committed report, which includes the removal of expired versions.
    pub fn reported(&mut self, settings: &TableSettings, snapshot: &Snapshot, now: Timestamp) {
        if self.expiry(settings, now).is_some() {
            self.pruned_at = Some(now);
        }
        self.reported_at = Some(now);
        self.reported_states =
            snapshot.targets.iter().map(|(name, rows)| (name.clone(), rows.state)).collect();
    }

    fn interval_passed(&self, settings: &TableSettings, now: Timestamp) -> bool {
        passed(self.reported_at, settings.destination.check_interval, now)
    }
}

/// A clock that went back counts as time that passed.
fn passed(since: Option<Timestamp>, pause: Duration, now: Timestamp) -> bool {
    since.is_none_or(|since| now.duration_since(since).unsigned_abs() >= pause)
}

fn surplus(counts: &RowCounts, snapshot: &Snapshot) -> i64 {
    counts.values().sum::<i64>() - snapshot.len() as i64
}

fn owned((target_name, uid): (&str, &str)) -> (String, String) {
    (target_name.to_owned(), uid.to_owned())
}

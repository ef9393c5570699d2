//! The steps of one binding.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use kollect_engine::{Check, Export, Holder, Receipt, Row, Sink, SinkError, Snapshot, Step};
use serde_json::Value;

use super::store::{Store, Version};
use crate::tables::sql::{Ledger, Plan, StoredItem, Survey, same_json};

/// For so long after the first step, a change to the table may be a previous leader's late job.
const HANDOVER: SignedDuration = SignedDuration::from_secs(600);

pub(super) struct BigquerySink {
    store: Store,
    ledger: Ledger,
    last: Option<LastStep>,
    owner_note: Option<String>,
    first_step_at: Option<Timestamp>,
}

struct LastStep {
    snapshot: Snapshot,
    receipt: Receipt,
    /// The table as that step left it.
    version: Version,
    /// Whether only this sink has changed the table since it last read its rows.
    is_undisturbed: bool,
}

impl BigquerySink {
    pub fn new(store: Store) -> Self {
        Self { store, ledger: Ledger::default(), last: None, owner_note: None, first_step_at: None }
    }

    /// Reads the stored rows, and records this writer before any is written, so that a run that
    /// fails does not lock the next one out.
    async fn compare<'s>(
        &mut self,
        export: &Export<'s>,
        version: &Version,
    ) -> Result<Plan<'s>, SinkError> {
        let table = &self.store.settings.table;
        let touch = table.touch_unchanged || matches!(export.step, Step::Resend);
        let mut survey = Survey::new(export.snapshot, &table.destination, touch);
        let mut uids = Vec::new();
        let meet = |item: StoredItem| {
            uids.push(item.uid.clone());
            survey.meet(item, holds);
        };
        self.store.read_items(meet).await?;
        let holder = match self.store.read_owner().await? {
            None if uids.is_empty() => Holder::Nobody,
            record => version.holder(record),
        };
        let admission = table.destination.admit(&holder, self.ledger.has_written(), export.now)?;
        admission.check_uids(&uids, export.snapshot)?;
        if admission.is_new {
            self.owner_note = self.store.write_owner(&admission.owner, version).await?;
            // Another writer may have created the record at the same moment.
            self.has_new_owner(export.now).await?;
        }
        Ok(survey.finish())
    }

    /// Whether the record names another writer or process. Fails if this one must yield to it.
    async fn has_new_owner(&self, now: Timestamp) -> Result<bool, SinkError> {
        let destination = &self.store.settings.table.destination;
        match self.store.read_owner().await?.filter(|_| self.owner_note.is_none()) {
            Some(owner) => Ok(destination.admit(&Holder::Recorded(owner), true, now)?.is_new),
            None => Ok(false),
        }
    }

    fn location(&self) -> String {
        format!("table {}", self.store.settings.full_name(self.store.settings.items()))
    }
}

#[async_trait]
impl Sink for BigquerySink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        self.store.settle().await?;
        let before = self.store.ensure().await?;
        if self.last.is_some() && self.has_new_owner(export.now).await? {
            self.last = None;
        }
        let first_step_at = *self.first_step_at.get_or_insert(export.now);
        let is_handover = export.now.duration_since(first_step_at) < HANDOVER;
        let table = &self.store.settings.table;
        let last = self.last.as_ref().filter(|last| last.version.created == before.created);
        let is_undisturbed = last.is_some_and(|last| last.is_undisturbed && last.version == before);
        if let Some(last) = last
            && matches!(export.step, Step::Compare)
            && !table.touch_unchanged
            && (is_undisturbed || !is_handover)
            && last.stands_for(export.snapshot)
        {
            // Nothing is billed while idle, so the comparison waits for the next change.
            if !is_undisturbed {
                self.ledger.doubt();
            }
            return Ok(Receipt { written: 0, deleted: 0, ..last.receipt.clone() });
        }

        let plan = match self.ledger.changes(export, table).filter(|_| last.is_some()) {
            Some(changes) => Plan::of_changes(changes),
            None => self.compare(export, &before).await?,
        };
        let is_undisturbed = is_undisturbed || plan.compared;
        let outcome = self.store.apply(&plan, export.now).await?;
        let notes = self.store.settings.table.notes(true, self.owner_note.as_slice());
        let receipt =
            Receipt { notes, location: self.location(), ..self.ledger.stepped(&plan, outcome) };
        if plan.compared {
            self.ledger.compared(export.now);
        }
        let is_changed = before.is_labelled || self.owner_note.is_some() || !plan.writes.is_empty();
        let after = if is_changed { self.store.version().await? } else { None };
        // A table that was replaced meanwhile must still look new to the next step.
        let version = after.filter(|after| after.created == before.created).unwrap_or(before);
        let snapshot = export.snapshot.clone();
        self.last = Some(LastStep { snapshot, receipt: receipt.clone(), version, is_undisturbed });
        Ok(receipt)
    }

    /// That the table has changed proves nothing, since other clusters write to it too.
    async fn check(&mut self, _: &Snapshot, now: Timestamp) -> Result<Check, SinkError> {
        let created = self.store.version().await?.filter(|it| !it.expires).map(|it| it.created);
        let is_same =
            self.last.as_ref().is_some_and(|last| created.as_ref() == Some(&last.version.created));
        let is_intact = is_same
            && !self.store.settings.table.touch_unchanged
            && !self.has_new_owner(now).await?;
        Ok(if is_intact { Check::Intact } else { Check::Drifted })
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt, SinkError> {
        let mut receipt = Receipt { location: self.location(), ..Receipt::default() };
        self.store.settle().await?;
        if let Some(version) = self.store.version().await? {
            let holder = version.holder(self.store.read_owner().await?);
            let destination = &self.store.settings.table.destination;
            match destination.reason_to_keep(&holder, self.ledger.has_written(), now) {
                Some(note) => receipt.notes.push(note),
                None => {
                    receipt.deleted = self.store.clear().await?;
                    self.store.delete_owner(&version).await?;
                }
            }
        }
        (self.ledger, self.last) = Default::default();
        Ok(receipt)
    }
}

impl LastStep {
    /// Whether comparing the same stored rows with `snapshot` would find nothing to write.
    fn stands_for(&self, snapshot: &Snapshot) -> bool {
        let unknowns = |snapshot: &Snapshot| {
            let targets =
                snapshot.targets.iter().map(|(name, rows)| (name.clone(), rows.unknown.clone()));
            (snapshot.other_targets_unknown, snapshot.seen.clone(), targets.collect::<Vec<_>>())
        };
        snapshot.changes_since(&self.snapshot).is_empty()
            && (self.receipt.carried == 0 || unknowns(snapshot) == unknowns(&self.snapshot))
    }
}

/// BigQuery keeps a JSON value, but not its spelling or the order of its keys.
fn holds(stored: &str, row: &Row) -> bool {
    match (serde_json::from_str::<Value>(stored), serde_json::from_str(row.json())) {
        (Ok(stored), Ok(wanted)) => same_json(&stored, &wanted),
        _ => false,
    }
}

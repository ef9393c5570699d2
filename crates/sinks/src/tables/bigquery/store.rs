//! A step on one binding's table, with as few billed queries as it can do with.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use kollect_api::Preview;
use kollect_engine::{
    Destination, Export, Holder, Key, Owner, ResolvedSink, Row, RowKey, SinkError, Snapshot,
    SourceCoverage, Step,
};
use serde_json::Value;

use super::api::Api;
use super::coverage::Recorder;
use super::settings::Settings;
use super::table::{PendingJobs, Table, Version};
use crate::backend::Access;
use crate::coverage::InventoryCoverage;
use crate::preview::Sample;
use crate::reader::LastWriter;
use crate::shared::Shared;
use crate::tables::json::has_value;
use crate::tables::plan::{Outcome, Plan, StoredItem};
use crate::tables::settings::TableSettings;
use crate::tables::status::{Report, RowCounts};
use crate::tables::store::{
    Found, Purpose, Result, Session, Statements, TableStore, Visit, Work, classify,
};
use crate::tables::takeover::{PART_SUFFIX, Scope, refuse_part_name};

/// The time after the first step in which a change may be a previous leader's late job: BigQuery
/// only tries to stop one at its deadline. One that lands during a write of ours goes unnoticed.
const HANDOVER: SignedDuration = SignedDuration::from_secs(600);

/// One binding's table, and what is known of it. It needs no connection, so it is its own session.
pub(super) struct BigqueryStore {
    table: Table,
    purpose: Purpose,
    now: Timestamp,
    first_step_at: Option<Timestamp>,
    /// The table as this sink last saw it.
    version: Option<Version>,
    /// The last export to that table.
    exported: Option<Snapshot>,
    comparison: LastComparison,
    /// Why the owner could not be recorded.
    owner_note: Option<String>,
    recorder: Recorder,
    /// The rows that the table refuses.
    refused: BTreeSet<RowKey>,
}

/// What tells whether another comparison would find anything.
#[derive(Default)]
struct LastComparison {
    has_carried_rows: bool,
    /// Whether someone else has changed the table since.
    is_outdated: bool,
    /// Whether a comparison was skipped in spite of that, and comes with the next change.
    is_next_due: bool,
}

impl BigqueryStore {
    fn is_labelled(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.is_labelled)
    }

    /// When the table that this sink last saw was created.
    fn created(&self) -> &Value {
        self.version.as_ref().map_or(&Value::Null, |version| &version.created)
    }

    /// Whether `found` is the table that this sink last saw, and not a new one of its name.
    fn is_same_table(&self, found: &Version) -> bool {
        self.version.as_ref().is_some_and(|version| version.created == found.created)
    }

    /// The coverage of the table once it holds a snapshot.
    fn coverage_of(&self, snapshot: &Snapshot) -> InventoryCoverage {
        InventoryCoverage::of(snapshot, |_| self.comparison.has_carried_rows)
            .refusing(self.refused.iter().map(|key| key.target_name.as_str()))
            .into_samples(snapshot, &self.recorder.stored())
    }

    /// The table, with the condition for the rows of a scope.
    fn rows_of(&self, scope: Scope) -> String {
        let name = match scope {
            Scope::Own => "inventory_name = @name".to_owned(),
            Scope::WithParts => format!(
                "STARTS_WITH(inventory_name, @name) AND (inventory_name = @name OR \
                 REGEXP_CONTAINS(SUBSTR(inventory_name, LENGTH(@name) + 1), '{PART_SUFFIX}'))"
            ),
        };
        format!("{} AND inventory_namespace = @namespace AND {name}", self.clusters_rows())
    }

    /// The table, with the condition for the rows of this cluster.
    fn clusters_rows(&self) -> String {
        let table = self.table.settings.quoted_items();
        format!("{table} AS existing WHERE {}", self.table.in_cluster())
    }
}

#[async_trait]
impl TableStore for BigqueryStore {
    type Shared = (Shared<Api>, PendingJobs);
    type Session = Self;

    fn new(
        (apis, pending): &Self::Shared,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Self, SinkError> {
        let (settings, key) = (Settings::new(sink, to)?, Key::new(&sink.namespace, &sink.name));
        let api = apis.get(key, Api::new(sink, &access.guard)?, |a, b| a.sink == b.sink);
        let table = Table { api, settings, pending: pending.clone(), partition: None };
        Ok(Self {
            table,
            purpose: Purpose::default(),
            now: Timestamp::default(),
            first_step_at: None,
            version: None,
            exported: None,
            comparison: LastComparison::default(),
            owner_note: None,
            recorder: Recorder::default(),
            refused: BTreeSet::new(),
        })
    }

    fn preview(sample: &Sample, preview: &mut Preview) -> Result<(), SinkError> {
        let settings = Settings::new(&sample.sink, sample.destination.clone())?;
        preview.warnings.push(format!("rows go to {}", settings.table.items_name()));
        Ok(())
    }

    fn settings(&self) -> &Arc<TableSettings> {
        &self.table.settings.table
    }

    async fn run<T: Send + 'static>(
        &mut self,
        purpose: Purpose,
        now: Timestamp,
        work: impl Work<Self, T>,
    ) -> Result<T, SinkError> {
        (self.purpose, self.now) = (purpose, now);
        if purpose == Purpose::Read {
            // A reader's queries change nothing, so no sink need wait for them.
            self.table.pending = PendingJobs::default();
        }
        work(self).await.map_err(|failure| classify(failure, SinkError::clone))
    }
}

#[async_trait]
impl Session for BigqueryStore {
    fn holds(payload: &str, row: &Row) -> bool {
        has_value(payload, serde_json::from_str(&row.json()).ok())
    }

    async fn probe(&mut self) -> Result<()> {
        Ok(self.table.probe().await?)
    }

    async fn begin(&mut self) -> Result<Found> {
        if self.purpose == Purpose::Check {
            // That the table has changed proves nothing, since other clusters write to it too.
            let found = self.table.version().await?;
            let is_same = found.is_some_and(|found| !found.expires && self.is_same_table(&found));
            return Ok(if is_same { Found::Unchanged } else { Found::Changed });
        }
        self.table.wait_for_pending_job().await?;
        if !self.purpose.is_export() {
            (self.version, self.exported, self.owner_note) =
                (self.table.version().await?, None, None);
            return Ok(if self.version.is_some() { Found::Unchanged } else { Found::Missing });
        }
        refuse_part_name(&self.settings().destination)?;
        let found = self.table.ensure().await?;
        self.first_step_at.get_or_insert(self.now);
        if !self.is_same_table(&found) {
            self.exported = None;
        }
        self.comparison.is_outdated |= self.version.as_ref() != Some(&found);
        self.version = Some(found);
        let is_known = self.exported.is_some() && !self.comparison.is_next_due;
        Ok(if is_known { Found::Unchanged } else { Found::Changed })
    }

    /// Puts a comparison off until a row changes, so that nothing is billed until then.
    fn skips_comparison(&mut self, export: &Export<'_>) -> bool {
        let is_handover =
            self.first_step_at.is_some_and(|at| self.now.duration_since(at) < HANDOVER);
        let unknowns = |snapshot: &Snapshot| {
            let targets =
                snapshot.targets.iter().map(|(name, it)| (name.clone(), it.unknown.clone()));
            (snapshot.other_targets_unknown, snapshot.seen.clone(), Vec::from_iter(targets))
        };
        let is_idle = |last: &Snapshot| {
            export.snapshot.changes_since(last).is_empty()
                && (!self.comparison.has_carried_rows
                    || unknowns(export.snapshot) == unknowns(last))
        };
        let skips = matches!(export.step, Step::Compare)
            && !(self.comparison.is_outdated && is_handover)
            && self.exported.as_ref().is_some_and(is_idle);
        self.comparison.is_next_due |= skips && self.comparison.is_outdated;
        skips
    }

    async fn claim(&mut self, owner: &Owner, snapshot: &Snapshot) -> Result<bool> {
        let coverage = self.coverage_of(snapshot).while_writing(&self.recorder.stored(), false);
        let record = self.table.record(owner, self.created(), &coverage);
        self.owner_note = self.table.write_owner(&record, self.is_labelled()).await?;
        self.recorder.record = self.records_owner().then_some(record);
        Ok(self.records_owner())
    }

    async fn write(&mut self, plan: &Plan<'_>) -> Result<Outcome> {
        let outcome = self.table.merge_plan(plan, self.now).await?;
        self.recorder.is_behind |= plan.compared || !plan.writes.is_empty();
        if plan.compared {
            let has_carried_rows = plan.findings.carried > 0;
            self.comparison = LastComparison { has_carried_rows, ..LastComparison::default() };
            self.refused.clear();
        } else if !self.refused.is_empty() {
            plan.writes.iter().for_each(|it| _ = self.refused.remove(&it.key().into_owned()));
        }
        self.refused.extend(outcome.refused.keys().cloned());
        let may_have_relabelled = plan.compared && (self.is_labelled() || !self.records_owner());
        if may_have_relabelled || !plan.writes.is_empty() {
            // A table that was replaced meanwhile must still look new to the next step.
            let after = self.table.version().await?.filter(|after| self.is_same_table(after));
            self.version = after.or(self.version.take());
        }
        Ok(outcome)
    }

    async fn commit(&mut self, snapshot: &Snapshot) -> Result<()> {
        if self.purpose.is_export() {
            self.exported = Some(snapshot.clone());
        }
        if self.exported.is_some() {
            self.recorder.store(&self.table, &self.coverage_of(snapshot), self.now).await?;
        }
        Ok(())
    }

    fn records_owner(&self) -> bool {
        self.owner_note.is_none()
    }

    fn notes(&self) -> Vec<String> {
        let notes = Vec::from_iter(self.owner_note.iter().chain(&self.recorder.note).cloned());
        self.settings().notes(true, &notes)
    }
}

#[async_trait]
impl Statements for BigqueryStore {
    /// Reads the record. One that this sink could not replace is ignored until the next `scan`.
    async fn last_writer(&mut self) -> Result<LastWriter> {
        self.recorder.record =
            self.table.read_record(self.created()).await?.filter(|_| self.records_owner());
        let holder = match &self.recorder.record {
            _ if !self.records_owner() => Holder::Nobody,
            Some(record) => Holder::Recorded(record.owner.clone()),
            None if self.is_labelled() => Holder::command_line(),
            None => Holder::Nobody,
        };
        Ok((holder, None))
    }

    async fn scan(&mut self, scope: Scope, visit: Visit<'_>) -> Result<()> {
        self.owner_note = None;
        let sql = format!(
            "SELECT inventory_name, target_name, source_uid, TO_JSON_STRING(payload) AS item FROM {}",
            self.rows_of(scope)
        );
        let own_name = &self.settings().destination.inventory_name;
        let reading = self.table.each_row(&sql, |cells| {
            // No statement could match a row that lacks a part of its key.
            if let [Some(name), Some(target_name), Some(uid), payload] = cells {
                let (part_name, key) =
                    ((name != own_name).then_some(name), RowKey { target_name, uid });
                visit(StoredItem { part_name, key, payload: payload.unwrap_or_default() });
            }
        });
        Ok(reading.await?)
    }

    async fn has_rows(&mut self, _: Scope) -> Result<Option<bool>> {
        Ok(None)
    }

    async fn count(&mut self) -> Result<Option<RowCounts>> {
        Ok(None)
    }

    /// Does nothing: writes to a status table would be billed. `commit` records the coverage.
    async fn report(&mut self, _: &Report<'_>) -> Result<()> {
        Ok(())
    }

    async fn coverage(&mut self) -> Result<Vec<SourceCoverage>> {
        let Some(version) = &self.version else { return Ok(Vec::new()) };
        Ok(self.table.all_coverage(&version.created).await?)
    }

    async fn delete_all(&mut self, scope: Scope) -> Result<u64> {
        let sql = format!("DELETE FROM {}", self.rows_of(scope));
        let job = self.table.execute(&sql, Vec::new(), 0).await?;
        self.table.delete_owner(self.is_labelled()).await?;
        let count = job["statistics"]["query"]["numDmlAffectedRows"].as_str();
        Ok(count.and_then(|count| count.parse().ok()).unwrap_or_default())
    }

    async fn inventories(&mut self) -> Result<Vec<Key>> {
        let sql = format!(
            "SELECT DISTINCT inventory_namespace, inventory_name FROM {}",
            self.clusters_rows()
        );
        let mut keys = Vec::new();
        if self.version.is_some() {
            let reading = self.table.each_row(&sql, |[namespace, name]| {
                keys.extend(namespace.zip(name).map(|(namespace, name)| Key::new(namespace, name)));
            });
            reading.await?;
        }
        Ok(keys)
    }
}

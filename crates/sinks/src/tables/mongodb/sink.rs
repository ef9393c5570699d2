//! The steps of one binding.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Admission, Check, Export, Owner, Receipt, Sink, SinkError, Snapshot, Step};

use super::error::Failure;
use super::payload;
use super::pool::Pool;
use super::settings::Settings;
use super::store::{Layout, Store};
use crate::tables::sql::{Ledger, Plan, RowCounts, Survey};

pub(super) struct MongoSink {
    pool: Arc<Pool>,
    settings: Settings,
    binding: Binding,
}

#[derive(Default)]
struct Binding {
    ledger: Ledger,
    /// Whether the last report reached the status collection.
    has_status: bool,
    key_note: Option<String>,
}

impl MongoSink {
    pub fn new(pool: Arc<Pool>, settings: Settings) -> Self {
        Self { pool, settings, binding: Binding::default() }
    }
}

#[async_trait]
impl Sink for MongoSink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        let connection = self.pool.connection().await?;
        let store = Store::new(&connection, &self.settings);
        self.pool.run(&connection, self.binding.export(&store, export)).await
    }

    async fn check(&mut self, snapshot: &Snapshot, now: Timestamp) -> Result<Check, SinkError> {
        let connection = self.pool.connection().await?;
        let store = Store::new(&connection, &self.settings);
        self.pool.run(&connection, self.binding.check(&store, snapshot, now)).await
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt, SinkError> {
        let connection = self.pool.connection().await?;
        let store = Store::new(&connection, &self.settings);
        self.pool.run(&connection, self.binding.retract(&store, now)).await
    }
}

impl Binding {
    async fn export(&mut self, store: &Store<'_>, export: &Export<'_>) -> Result<Receipt, Failure> {
        let (Export { snapshot, now, .. }, table) = (*export, &store.settings.table);
        // A write would make a dropped collection again, without its index.
        let layout = store.layout().await?;
        store.require(layout)?;
        let changes = self.ledger.changes(export, table).filter(|_| layout.has_items);
        let Admission { owner, is_new, .. } = self.admit(store, snapshot, now).await?;
        if is_new && (changes.is_none() || self.has_status) {
            // On record before any row is, and asked again in case a rival did the same just now.
            self.report(store, layout, (&owner, snapshot), &store.count().await?, now).await?;
            let _ = self.admit(store, snapshot, now).await?;
        }

        let plan = match changes {
            Some(changes) => Plan::of_changes(changes),
            None => {
                self.key_note = store.ensure_key().await?;
                let touch = table.touch_unchanged || matches!(export.step, Step::Resend);
                let mut survey = Survey::new(snapshot, &table.destination, touch);
                store.read_items(|item| survey.meet(item, payload::holds)).await?;
                survey.finish()
            }
        };
        let outcome = store.apply(&plan, now).await?;
        let receipt = self.ledger.stepped(&plan, outcome);
        if self.ledger.report_due(&plan, export, table) {
            let counts = store.count().await?;
            self.report(store, layout, (&owner, snapshot), &counts, now).await?;
            self.ledger.counted(&plan, &counts, snapshot);
        }
        let notes = table.notes(self.has_status, self.key_note.as_slice());
        Ok(Receipt { notes, location: location(store), ..receipt })
    }

    async fn check(
        &mut self,
        store: &Store<'_>,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Result<Check, Failure> {
        let layout = store.layout().await?;
        if store.settings.table.touch_unchanged || !layout.has_items {
            return Ok(Check::Drifted);
        }
        let owner = self.admit(store, snapshot, now).await?.owner;
        let counts = store.count().await?;
        if !self.ledger.expects(&counts, snapshot) {
            return Ok(Check::Drifted);
        }
        let had_status = self.has_status;
        self.report(store, layout, (&owner, snapshot), &counts, now).await?;
        // Only an export can pass new notes on.
        Ok(if had_status == self.has_status { Check::Intact } else { Check::Drifted })
    }

    async fn retract(&mut self, store: &Store<'_>, now: Timestamp) -> Result<Receipt, Failure> {
        let mut receipt = Receipt { location: location(store), ..Receipt::default() };
        let (table, has_written) = (&store.settings.table, self.ledger.has_written());
        let (holder, _) = store.last_writer(has_written).await?;
        match table.destination.reason_to_keep(&holder, has_written, now) {
            Some(note) => receipt.notes.push(note),
            None => {
                let scope = store.scope_with_parts().await?;
                receipt.deleted = store.delete_all(&table.tables.items, scope).await?;
                store.clear_status().await?;
            }
        }
        self.ledger = Ledger::default();
        Ok(receipt)
    }

    /// Fails if the rows are someone else's.
    async fn admit(
        &self,
        store: &Store<'_>,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Result<Admission, Failure> {
        let has_written = self.ledger.has_written();
        let (holder, _) = store.last_writer(has_written).await?;
        let admission = store.settings.table.destination.admit(&holder, has_written, now)?;
        if admission.needs_uids() {
            let mut uids = Vec::new();
            store.read_items(|item| uids.push(item.uid)).await?;
            admission.check_uids(&uids, snapshot)?;
        }
        Ok(admission)
    }

    async fn report(
        &mut self,
        store: &Store<'_>,
        layout: Layout,
        (owner, snapshot): (&Owner, &Snapshot),
        counts: &RowCounts,
        now: Timestamp,
    ) -> Result<(), Failure> {
        let table = &store.settings.table;
        self.has_status = (layout.has_status || table.create)
            && store.report(owner, snapshot, counts, now).await?;
        self.ledger.reported(table, snapshot, now);
        Ok(())
    }
}

fn location(store: &Store<'_>) -> String {
    format!("collection {}", store.settings.namespace())
}

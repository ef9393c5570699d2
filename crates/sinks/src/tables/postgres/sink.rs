//! The steps of one binding, each a transaction.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Check, Column, Export, Holder, Receipt, Sink, SinkError, Snapshot, Step};
use tokio_postgres::Client;

use super::error::Failure;
use super::pool::Pool;
use super::schema::Layout;
use super::settings::Settings;
use super::store::Store;
use super::transaction::{Lock, Transaction};
use super::views;
use super::writes::Care;
use crate::tables::sql::{Ledger, Outcome, Plan};

pub(super) struct PostgresSink {
    pool: Arc<Pool>,
    binding: Binding,
}

struct Binding {
    settings: Settings,
    /// As of the last comparison.
    layout: Layout,
    ledger: Ledger,
    /// What the views were last kept for.
    viewed: Vec<Shape>,
    view_notes: Vec<String>,
}

/// A target's name, attributes and resource attribute.
type Shape = (String, Arc<[Column]>, Option<Arc<str>>);

impl PostgresSink {
    pub fn new(pool: Arc<Pool>, settings: Settings) -> Self {
        let (layout, ledger, viewed, view_notes) = Default::default();
        Self { pool, binding: Binding { settings, layout, ledger, viewed, view_notes } }
    }
}

#[async_trait]
impl Sink for PostgresSink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        let mut lease = self.pool.lease().await?;
        let receipt = match self.binding.export(&lease.connection, export, Care::Hopeful).await {
            Err(failure) if failure.refusal().is_some() => {
                // After a failed `COPY` the driver can be out of step with the server.
                drop(lease);
                lease = self.pool.lease().await?;
                self.binding.export(&lease.connection, export, Care::Sifting).await?
            }
            result => result?,
        };
        lease.give_back();
        Ok(receipt)
    }

    async fn check(&mut self, snapshot: &Snapshot, now: Timestamp) -> Result<Check, SinkError> {
        let lease = self.pool.lease().await?;
        let check = self.binding.check(&lease.connection, snapshot, now).await?;
        lease.give_back();
        Ok(check)
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt, SinkError> {
        let lease = self.pool.lease().await?;
        let receipt = self.binding.retract(&lease.connection, now).await?;
        lease.give_back();
        Ok(receipt)
    }
}

impl Binding {
    async fn export(
        &mut self,
        client: &Client,
        export: &Export<'_>,
        care: Care,
    ) -> Result<Receipt, Failure> {
        let (Export { snapshot, now, .. }, table) = (*export, &self.settings.table);
        let changes = self.ledger.changes(export, table);
        if changes.is_none() {
            self.layout = Layout::ensure(client, &self.settings).await?;
        }
        let store = Store::new(client, &self.settings, &self.layout, now);
        let (transaction, holder) = self.begin(&store).await?;
        let admission = table.destination.admit(&holder, self.ledger.has_written(), now)?;
        if admission.needs_uids() {
            admission.check_uids(&store.uids().await?, snapshot)?;
        }

        let touch = table.touch_unchanged || matches!(export.step, Step::Resend);
        let (mut outcome, plan) = match changes {
            Some(changes) => (Outcome::default(), Plan::of_changes(changes)),
            None => (store.adopt_parts().await?, store.compare(snapshot, touch).await?),
        };
        store.apply(&plan, care, &mut outcome).await?;
        let mut counts = None;
        if admission.is_new && self.layout.records_source()
            || self.ledger.report_due(&plan, export, table)
        {
            let counts = counts.insert(store.count().await?);
            store
                .report(&admission.owner, snapshot, counts, self.ledger.expiry(table, now))
                .await?;
        }
        transaction.commit().await?;

        let receipt = self.ledger.stepped(&plan, outcome);
        if let Some(counts) = counts {
            self.ledger.counted(&plan, &counts, snapshot);
            self.ledger.reported(table, snapshot, now);
        }
        if table.views && (plan.compared || self.viewed != shapes(snapshot)) {
            self.view_notes = views::keep(client, &self.settings, snapshot).await?;
            self.viewed = shapes(snapshot);
        }
        let notes = table.notes(self.layout.records_source(), &self.view_notes);
        Ok(Receipt { notes, location: self.location(), ..receipt })
    }

    async fn check(
        &mut self,
        client: &Client,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Result<Check, Failure> {
        let table = &self.settings.table;
        if table.touch_unchanged || Layout::read(client, &self.settings).await? != self.layout {
            return Ok(Check::Drifted);
        }
        let store = Store::new(client, &self.settings, &self.layout, now);
        let (transaction, holder) = self.begin(&store).await?;
        let admission = table.destination.admit(&holder, self.ledger.has_written(), now)?;
        let counts = store.count().await?;
        if !self.ledger.expects(&counts, snapshot) {
            transaction.roll_back().await?;
            return Ok(Check::Drifted);
        }
        store.report(&admission.owner, snapshot, &counts, self.ledger.expiry(table, now)).await?;
        transaction.commit().await?;
        self.ledger.reported(table, snapshot, now);
        // Only an export can pass new notes on.
        if table.views && views::keep(client, &self.settings, snapshot).await? != self.view_notes {
            return Ok(Check::Drifted);
        }
        Ok(Check::Intact)
    }

    async fn retract(&mut self, client: &Client, now: Timestamp) -> Result<Receipt, Failure> {
        let mut receipt = Receipt { location: self.location(), ..Receipt::default() };
        self.layout = Layout::read(client, &self.settings).await?;
        if self.layout.has_items() {
            let store = Store::new(client, &self.settings, &self.layout, now);
            let (transaction, holder) = self.begin(&store).await?;
            let destination = &self.settings.table.destination;
            match destination.reason_to_keep(&holder, self.ledger.has_written(), now) {
                Some(note) => receipt.notes.push(note),
                None => receipt.deleted = store.clear().await?,
            }
            transaction.commit().await?;
        }
        self.ledger = Ledger::default();
        Ok(receipt)
    }

    /// Locks the rows and reads who holds them, in one round trip.
    async fn begin<'c>(&self, store: &Store<'c>) -> Result<(Transaction<'c>, Holder), Failure> {
        let (transaction, holder) = futures::join!(
            Transaction::begin(store.client, &self.settings, Some(Lock::Rows)),
            store.last_writer(self.ledger.has_written()),
        );
        Ok((transaction?, holder?.0))
    }

    fn location(&self) -> String {
        format!("table {}.{}", self.settings.schema, self.settings.table.tables.items)
    }
}

fn shapes(snapshot: &Snapshot) -> Vec<Shape> {
    let targets = snapshot.targets.iter();
    targets
        .map(|(name, rows)| (name.clone(), rows.columns.clone(), rows.resource_attribute.clone()))
        .collect()
}

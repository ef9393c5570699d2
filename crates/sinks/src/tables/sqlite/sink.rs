//! The steps of one binding, each a transaction.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Check, Export, Receipt, Sink, SinkError, Snapshot, Step};
use rusqlite::TransactionBehavior::Immediate;

use super::error::Failure;
use super::file::{File, SharedFile, use_write_ahead_log};
use super::schema::Layout;
use super::store::Store;
use super::views;
use crate::tables::sql::{Ledger, Plan, TableSettings};

pub(super) struct SqliteSink {
    file: SharedFile,
    binding: Binding,
}

#[derive(Clone)]
struct Binding {
    settings: Arc<TableSettings>,
    ledger: Ledger,
    /// The file that the ledger is about.
    incarnation: u64,
    view_notes: Vec<String>,
}

impl SqliteSink {
    pub fn new(file: SharedFile, settings: TableSettings) -> Self {
        let (settings, ledger) = (Arc::new(settings), Ledger::default());
        Self { file, binding: Binding { settings, ledger, incarnation: 0, view_notes: Vec::new() } }
    }

    /// The work gets a copy of the state, which counts only if the work succeeds.
    async fn run<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Binding, &mut File) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, SinkError> {
        let mut binding = self.binding.clone();
        let with_state = move |file: &mut File| Ok((work(&mut binding, file)?, binding));
        let (value, binding) = self.file.run(with_state).await?;
        self.binding = binding;
        Ok(value)
    }
}

#[async_trait]
impl Sink for SqliteSink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        let Export { generation, now, .. } = *export;
        let snapshot = export.snapshot.clone();
        let (changes, otherwise) = match export.step {
            Step::Changes(changes) => (Some(changes.to_vec()), Step::Compare),
            Step::Compare => (None, Step::Compare),
            Step::Resend => (None, Step::Resend),
        };
        self.run(move |binding, file| {
            let step = changes.as_deref().map_or(otherwise, Step::Changes);
            binding.export(file, &Export { snapshot: &snapshot, step, generation, now })
        })
        .await
    }

    async fn check(&mut self, snapshot: &Snapshot, now: Timestamp) -> Result<Check, SinkError> {
        let snapshot = snapshot.clone();
        self.run(move |binding, file| binding.check(file, &snapshot, now)).await
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt, SinkError> {
        self.run(move |binding, file| binding.retract(file, now)).await
    }
}

impl Binding {
    fn export(&mut self, file: &mut File, export: &Export<'_>) -> Result<Receipt, Failure> {
        let (Export { snapshot, now, .. }, settings) = (*export, &*self.settings);
        let location = self.location(file);
        use_write_ahead_log(file.connect(settings.create)?)?;
        if self.incarnation != file.incarnation() {
            (self.incarnation, self.ledger) = (file.incarnation(), Ledger::default());
        }
        let transaction = file.connect(settings.create)?.transaction_with_behavior(Immediate)?;
        let mut layout = Layout::read(&transaction, settings)?;
        layout.check_usable(settings)?;
        if !layout.is_complete(settings) {
            layout = Layout::create(&transaction, settings)?;
            self.ledger.doubt();
        }
        let store = Store::new(&transaction, settings, &layout, now);
        let admission = store.admit(snapshot, self.ledger.has_written(), now)?;

        let touch = settings.touch_unchanged || matches!(export.step, Step::Resend);
        let plan = match self.ledger.changes(export, settings) {
            Some(changes) => Plan::of_changes(changes),
            None => store.compare(snapshot, touch)?,
        };
        let outcome = store.apply(&plan)?;
        if admission.is_new && layout.records_source
            || self.ledger.report_due(&plan, export, settings)
        {
            let counts = store.count()?;
            store.report(&admission.owner, snapshot, &counts, self.ledger.expiry(settings, now))?;
            self.ledger.counted(&plan, &counts, snapshot);
            self.ledger.reported(settings, snapshot, now);
        }
        self.view_notes = views::keep(&transaction, settings, snapshot)?;
        transaction.commit()?;

        let notes = settings.notes(layout.records_source, &self.view_notes);
        Ok(Receipt { notes, location, ..self.ledger.stepped(&plan, outcome) })
    }

    fn check(
        &mut self,
        file: &mut File,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Result<Check, Failure> {
        let settings = &*self.settings;
        let present = file.connect_if_present()?.is_some();
        if !present || self.incarnation != file.incarnation() || settings.touch_unchanged {
            return Ok(Check::Drifted);
        }
        let transaction = file.connect(false)?.transaction_with_behavior(Immediate)?;
        let layout = Layout::read(&transaction, settings)?;
        if !layout.is_complete(settings) {
            return Ok(Check::Drifted);
        }
        let store = Store::new(&transaction, settings, &layout, now);
        let admission = store.admit(snapshot, self.ledger.has_written(), now)?;
        let counts = store.count()?;
        if !self.ledger.expects(&counts, snapshot) {
            return Ok(Check::Drifted);
        }
        store.report(&admission.owner, snapshot, &counts, self.ledger.expiry(settings, now))?;
        let view_notes = views::keep(&transaction, settings, snapshot)?;
        transaction.commit()?;
        self.ledger.reported(settings, snapshot, now);
        // Only an export can pass new notes on.
        Ok(if view_notes == self.view_notes { Check::Intact } else { Check::Drifted })
    }

    fn retract(&mut self, file: &mut File, now: Timestamp) -> Result<Receipt, Failure> {
        let settings = &*self.settings;
        let mut receipt = Receipt { location: self.location(file), ..Receipt::default() };
        let Some(connection) = file.connect_if_present()? else { return Ok(receipt) };
        let transaction = connection.transaction_with_behavior(Immediate)?;
        let layout = Layout::read(&transaction, settings)?;
        if layout.has_items() {
            let store = Store::new(&transaction, settings, &layout, now);
            let (holder, _) = store.last_writer()?;
            match settings.destination.reason_to_keep(&holder, self.ledger.has_written(), now) {
                Some(note) => receipt.notes.push(note),
                None => receipt.deleted = store.clear()?,
            }
        }
        transaction.commit()?;
        self.ledger = Ledger::default();
        Ok(receipt)
    }

    fn location(&self, file: &File) -> String {
        format!("{}, table {}", file.path().file().display(), self.settings.tables.items)
    }
}

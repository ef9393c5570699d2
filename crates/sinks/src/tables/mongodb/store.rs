//! One binding's collections, and a step on them.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use kollect_api::{MongodbPreview, Preview};
use kollect_engine::{
    Coverage, CoverageState, Destination, Gap, Key, Owner, ResolvedSink, Row, SinkError, Snapshot,
    reason,
};
use mongodb::bson::{Document, RawDocumentBuf, doc};
use mongodb::options::IndexOptions;
use mongodb::{Collection, Database, IndexModel};

use super::error::{NAMESPACE_NOT_FOUND, UNAUTHORIZED, has_code};
use super::pool::Pool;
use super::server::Server;
use super::{payload, settings};
use crate::backend::Access;
use crate::preview::Sample;
use crate::shared::Shared;
use crate::tables::names::KEY;
use crate::tables::plan::{Outcome, Plan};
use crate::tables::settings::TableSettings;
use crate::tables::status::Report;
use crate::tables::store::{Found, Purpose, Result, Session, Statements, TableStore, Work};
use crate::tables::takeover::{Scope, refuse_part_name};

#[derive(Clone)]
pub(super) struct MongoStore {
    pool: Arc<Pool>,
    pub settings: Arc<TableSettings>,
    /// Whether the last report reached the status collection.
    pub has_reported: bool,
    index_note: Option<String>,
}

pub(super) struct MongoSession {
    pub store: MongoStore,
    pub database: Database,
    pub items: Collection<RawDocumentBuf>,
    /// Whether the status collection exists, as far as the user may know.
    pub has_status: bool,
    pub now: Timestamp,
    purpose: Purpose,
}

#[async_trait]
impl TableStore for MongoStore {
    type Shared = Shared<Pool>;
    type Session = MongoSession;

    fn new(
        pools: &Self::Shared,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Self, SinkError> {
        let settings = Arc::new(settings::of(sink, to)?);
        let fresh = Pool::new(Server::of(sink, &access.guard)?, &access.guard);
        let key = Key::new(&sink.namespace, &sink.name);
        let pool = pools.get(key, fresh, |a, b| a.server == b.server);
        Ok(Self { pool, settings, has_reported: false, index_note: None })
    }

    fn preview(sample: &Sample, preview: &mut Preview) -> Result<(), SinkError> {
        let settings = settings::of(&sample.sink, sample.destination.clone())?;
        let expected_index_keys = KEY.split(", ").map(str::to_owned).collect();
        preview.mongodb = Some(MongodbPreview { expected_index_keys });
        preview.warnings.push(format!("documents go to {}", settings.items_name()));
        Ok(())
    }

    fn settings(&self) -> &Arc<TableSettings> {
        &self.settings
    }

    async fn run<T: Send + 'static>(
        &mut self,
        purpose: Purpose,
        now: Timestamp,
        work: impl Work<MongoSession, T>,
    ) -> Result<T, SinkError> {
        if purpose.is_export() {
            refuse_part_name(&self.settings.destination)?;
        }
        let connection = self.pool.connection().await?;
        let database = connection.client.database(&self.settings.schema);
        let (store, items) = (self.clone(), database.collection(&self.settings.tables.items));
        let mut session = MongoSession { store, database, items, has_status: false, now, purpose };
        let value = self.pool.run(&connection, work(&mut session)).await?;
        *self = session.store;
        Ok(value)
    }
}

#[async_trait]
impl Session for MongoSession {
    fn holds(payload: &str, row: &Row) -> bool {
        payload::holds(payload, row)
    }

    async fn probe(&mut self) -> Result<()> {
        let has_items = self.list_collections().await?;
        if !self.store.settings.is_templated {
            self.require_items(has_items)?;
            self.has_rows(Scope::Own).await?;
        }
        Ok(())
    }

    async fn begin(&mut self) -> Result<Found> {
        // A missing collection reads as an empty one.
        if matches!(self.purpose, Purpose::Read | Purpose::Retract) {
            return Ok(Found::Unchanged);
        }
        let has_items = self.list_collections().await?;
        // A write would make a dropped collection again, without its index.
        if self.purpose == Purpose::Compare || self.purpose == Purpose::Update && !has_items {
            self.require_items(has_items)?;
            self.store.index_note = self.ensure_index().await?;
        }
        Ok(if has_items { Found::Unchanged } else { Found::Changed })
    }

    async fn write(&mut self, plan: &Plan<'_>) -> Result<Outcome> {
        self.write_documents(plan).await
    }

    async fn commit(&mut self, _: &Snapshot) -> Result<()> {
        Ok(())
    }

    fn records_owner(&self) -> bool {
        self.store.has_reported
    }

    fn notes(&self) -> Vec<String> {
        self.store.settings.notes(self.records_owner(), self.store.index_note.as_slice())
    }

    async fn claim(&mut self, owner: &Owner, snapshot: &Snapshot) -> Result<bool> {
        let counts = self.count().await?.unwrap_or_default();
        let mut report = Report::new(owner, snapshot, &counts, &BTreeSet::new());
        // No transaction ties this to the rows, which are still to be written.
        let gap = Gap::new(reason::LISTING, "the rows are being written");
        for target in &mut report.targets {
            target.coverage = Coverage::with_gap(CoverageState::Failed, gap.clone());
        }
        self.report(&report).await?;
        Ok(self.records_owner())
    }
}

impl MongoSession {
    /// Notes whether the status collection exists, and says whether the main one does.
    async fn list_collections(&mut self) -> Result<bool> {
        let tables = &self.store.settings.tables;
        let filter = doc! { "name": { "$in": [&tables.items, &tables.status] } };
        // Asked like this, it needs no privilege beyond those on the two collections.
        let listing = self.database.list_collection_names().authorized_collections(true);
        let names = listing.filter(filter).await?;
        self.has_status = names.contains(&tables.status);
        Ok(names.contains(&tables.items))
    }

    fn require_items(&self, has_items: bool) -> Result<(), SinkError> {
        let settings = &self.store.settings;
        if has_items || settings.create {
            return Ok(());
        }
        Err(settings.missing(&settings.items_name()))
    }

    /// Creates the index, and with it the collection, where that is allowed. Returns a note if
    /// the collection stays without one.
    async fn ensure_index(&self) -> Result<Option<String>> {
        let may_create = self.store.settings.create;
        match self.has_index().await {
            Ok(true) => return Ok(None),
            Err(failure) if has_code(&failure, UNAUTHORIZED) && !may_create => return Ok(None),
            Err(failure) if !has_code(&failure, NAMESPACE_NOT_FOUND) => return Err(failure),
            Ok(false) | Err(_) => {}
        }
        if !may_create {
            return Ok(Some(format!(
                "{} has no unique index on {KEY}, so every write reads all of it",
                self.store.location()
            )));
        }
        let keys: Document = KEY.split(", ").map(|field| (field.to_owned(), 1.into())).collect();
        let unique = IndexOptions::builder().unique(true).build();
        self.items.create_index(IndexModel::builder().keys(keys).options(unique).build()).await?;
        Ok(None)
    }

    /// Whether there is a unique index on the key. The Go operator's, without `cluster`, counts.
    async fn has_index(&self) -> Result<bool> {
        let indexes: Vec<_> = self.items.list_indexes().await?.try_collect().await?;
        Ok(indexes.iter().any(|index| {
            index.options.as_ref().is_some_and(|options| options.unique == Some(true))
                && KEY.split(", ").all(|field| field == "cluster" || index.keys.contains_key(field))
        }))
    }
}

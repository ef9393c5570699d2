//! Postgres and SQLite as stores. The statements are in `kollect_sinks`, beside those that write.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Change, RowVersion, SinkError};
use kollect_sinks::Database;

use super::{Cursor, Entry, EntryVisitor, Field, Filter, Held, Order, Page, Store, StoredCoverage};

#[async_trait]
impl Store for Box<dyn Database> {
    async fn coverage(&self, at: Option<Timestamp>) -> Result<StoredCoverage, SinkError> {
        (**self).coverage(at).await
    }

    async fn rows(
        &self,
        filter: &Filter,
        at: Option<Timestamp>,
        order: &Order,
        page: &Page,
        visit: EntryVisitor<Held>,
    ) -> Result<Option<Cursor>, SinkError> {
        (**self).rows(filter, at, order, page, visit).await
    }

    async fn count_by(
        &self,
        filter: &Filter,
        at: Option<Timestamp>,
        field: &Field,
    ) -> Result<BTreeMap<String, u64>, SinkError> {
        (**self).count_by(filter, at, field).await
    }

    async fn versions(
        &self,
        filter: &Filter,
        page: &Page,
    ) -> Result<(Vec<Entry<RowVersion>>, Option<Cursor>), SinkError> {
        (**self).versions(filter, page).await
    }

    async fn changes(
        &self,
        filter: &Filter,
        since: Timestamp,
        until: Timestamp,
        visit: EntryVisitor<(Timestamp, Change)>,
    ) -> Result<u64, SinkError> {
        (**self).changes(filter, since, until, visit).await
    }
}

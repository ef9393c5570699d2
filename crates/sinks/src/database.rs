//! Reads the inventories in a Postgres or SQLite database: by a filter, or by a person's SQL.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Change, RowVersion, SinkError, SourceCoverage};
use serde_json::Value;

use crate::filter::{Cursor, Field, Filter, Order, Page};
use crate::reader::Held;

/// One sink's table, with its companions and views.
///
/// Where a method takes `at`, that is a past time, and one before the history is refused.
#[async_trait]
pub trait Database: Send + Sync {
    /// The views, and then the tables.
    async fn relations(&self) -> Result<Vec<Relation>, SinkError>;

    /// Runs one statement that changes nothing. A view is also known by its target's name.
    ///
    /// The tables and the views show the rows of `at`, and only the clusters and namespaces of
    /// `filter`. A statement that would get past the filter is refused.
    async fn select(
        &self,
        sql: &str,
        filter: &Filter,
        at: Option<Timestamp>,
        listener: Listener,
    ) -> Result<Reads, SinkError>;

    /// The coverage of every cluster in the table.
    async fn coverage(&self, at: Option<Timestamp>) -> Result<StoredCoverage, SinkError>;

    /// Gives a page of rows to `visit`, and returns where the next page starts, if there is one.
    async fn rows(
        &self,
        filter: &Filter,
        at: Option<Timestamp>,
        order: &Order,
        page: &Page,
        visit: EntryVisitor<Held>,
    ) -> Result<Option<Cursor>, SinkError>;

    /// The number of rows for each value of a field.
    async fn count_by(
        &self,
        filter: &Filter,
        at: Option<Timestamp>,
        field: &Field,
    ) -> Result<BTreeMap<String, u64>, SinkError>;

    /// A page of versions, newest first, and where the next page starts. Versions whose payload
    /// someone has broken are left out.
    async fn versions(
        &self,
        filter: &Filter,
        page: &Page,
    ) -> Result<(Vec<Entry<RowVersion>>, Option<Cursor>), SinkError>;

    /// Gives `visit` the changes after `since` and up to `until`, oldest first, each with its time.
    /// It returns how many it left out because someone has broken a payload.
    async fn changes(
        &self,
        filter: &Filter,
        since: Timestamp,
        until: Timestamp,
        visit: EntryVisitor<(Timestamp, Change)>,
    ) -> Result<u64, SinkError>;
}

/// A row, a version or a change, with the cluster and the inventory that it belongs to.
#[derive(Debug)]
pub struct Entry<T> {
    /// The cluster label, or empty.
    pub cluster: String,
    /// `namespace/name`, as the inventory is stored.
    pub inventory: String,
    /// What was read.
    pub value: T,
}

/// Takes entries as they arrive. It is owned, since SQLite reads on a thread of its own.
pub type EntryVisitor<T> = Box<dyn FnMut(Entry<T>) + Send>;

/// What a statement reads, by the database's plan for it.
#[derive(Debug, PartialEq)]
pub enum Reads {
    /// Only what is recorded about the rows: status and coverage.
    Coverage,
    /// The views of these targets.
    Targets(BTreeSet<String>),
    /// The table itself, or something of which that cannot be told.
    Anything,
}

/// What a database knows of its rows at one time.
#[derive(Debug, Default)]
pub struct StoredCoverage {
    /// Each source, in the state that it had then. Rows without a record are `unrecorded`.
    pub sources: Vec<SourceCoverage>,
    /// The labels of the clusters that began to report only after that time.
    pub began_later: BTreeSet<String>,
}

/// Takes a statement's result as it arrives, until it has had enough.
pub type Listener = Box<dyn FnMut(Answer) -> ControlFlow<()> + Send>;

/// A piece of a statement's result.
#[derive(Debug)]
pub enum Answer {
    /// The columns' names, which come first and once.
    Columns(Vec<String>),
    /// A value per column.
    Row(Vec<Value>),
}

/// A table or a view.
#[derive(Debug)]
pub struct Relation {
    /// The shortest name by which [`Database::select`] knows it.
    pub name: String,
    /// The columns' names and types.
    pub columns: Vec<(String, String)>,
}

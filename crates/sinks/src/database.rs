//! A person's read-only SQL on the inventories in a Postgres or SQLite database.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Column, SinkError};
use serde_json::Value;

use crate::filter::Filter;
use crate::store::Store;

/// A store that also takes SQL: one sink's table, with its companions and views.
#[async_trait]
pub trait Database: Store {
    /// The SQL that it takes. Nothing is read to tell.
    fn dialect(&self) -> SqlDialect;

    /// The views, also those that `stand_ins` add, and then the tables.
    async fn relations(&self, stand_ins: &StandIns) -> Result<Vec<Relation>, SinkError>;

    /// Runs one statement that changes nothing. A view is also known by its target's name.
    ///
    /// The tables and the views show the rows of `at`, and only the clusters and namespaces of
    /// `filter`. A statement that would get past the filter is refused.
    async fn select(
        &self,
        sql: &str,
        filter: &Filter,
        at: Option<Timestamp>,
        stand_ins: &StandIns,
        listener: Listener,
    ) -> Result<Reads, SinkError>;

    /// The targets whose history has a gap, so that it may lack versions.
    async fn past_gaps(&self) -> Result<Vec<PastGap>, SinkError>;
}

/// The kinds of SQL that databases take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlDialect {
    /// That of SQLite, and of a fresh collection.
    Sqlite,
    /// That of Postgres.
    Postgres,
}

/// The attributes of targets, by the target's name, whose views a statement may use although the
/// database lacks them. A view that exists gains those of its columns that the statement names.
pub type StandIns = BTreeMap<String, Vec<Column>>;

/// What a statement reads, by the database's plan for it.
#[derive(Debug, Default)]
pub struct Reads {
    /// The targets whose views it reads. Empty if it may read the rows of any.
    pub targets: BTreeSet<String>,
    /// Whether it reads only what is recorded about the rows: status and coverage.
    pub only_coverage: bool,
    /// Whether it reads the versions of every time.
    pub history: bool,
    /// Whether it reads rows by a name that shows the present, whatever time was asked about.
    pub present: bool,
}

/// The last time that a target was not whole.
#[derive(Debug)]
pub struct PastGap {
    /// The cluster label, or empty.
    pub cluster: String,
    /// The target's name. Empty if the gap concerns all.
    pub target: String,
    /// When it ended.
    pub ended_at: Timestamp,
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

//! Read-only SQL on the inventories in a Postgres or SQLite database.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{RowKey, RowVersion, SinkError, SourceCoverage};
use serde_json::Value;

/// One sink's table, with its companions and views.
#[async_trait]
pub trait Database: Send + Sync {
    /// The name of the table with the rows, quoted.
    fn table(&self) -> String;

    /// The views, and then the tables.
    async fn relations(&self) -> Result<Vec<Relation>, SinkError>;

    /// Runs one statement that changes nothing. A view is also known by its target's name. With
    /// `at`, the table and the views show the rows of that time.
    async fn select(
        &self,
        sql: &str,
        at: Option<Timestamp>,
        listener: Listener,
    ) -> Result<(), SinkError>;

    /// The coverage of every cluster in the table, now or at a past time. It fails for a time
    /// that [`select`](Self::select) refuses.
    async fn coverage(&self, at: Option<Timestamp>) -> Result<StoredCoverage, SinkError>;

    /// The newest versions of one row of the destination, newest first.
    async fn versions(&self, key: &RowKey) -> Result<Vec<RowVersion>, SinkError>;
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
    /// Its name in the database.
    pub stored_name: String,
    /// The columns' names and types.
    pub columns: Vec<(String, String)>,
}

//! What a backend implements, to get a sink and a reader.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_api::Preview;
use kollect_engine::{
    Destination, Export, Key, Owner, ResolvedSink, Row, SinkError, Snapshot, SourceCoverage,
};

use super::plan::{Outcome, Plan, StoredItem};
use super::recent::WrittenRow;
use super::settings::TableSettings;
use super::status::{Report, RowCounts};
use super::takeover::Scope;
use crate::Database;
use crate::backend::Access;
use crate::preview::Sample;
use crate::reader::{Fidelity, LastWriter};

/// One binding's tables in one database.
#[async_trait]
pub(crate) trait TableStore: Sized + Send + Sync + 'static {
    /// What the stores of one process have in common, such as their connections.
    type Shared: Default + Send + Sync;
    type Session: Session;

    /// Checks the settings, with no I/O.
    fn new(
        shared: &Self::Shared,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Self, SinkError>;

    /// As `new`, for a connection test. The store must log in anew, so that it tests the login too.
    fn for_probe(
        _: &Self::Shared,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Self, SinkError> {
        Self::new(&Self::Shared::default(), sink, to, access)
    }

    /// Fills in what it would write for the sample inventory.
    fn preview(_: &Sample, _: &mut Preview) -> Result<(), SinkError> {
        Ok(())
    }

    /// Prepares to run a person's SQL, if the database takes any.
    fn into_database(self) -> Option<Box<dyn Database>> {
        None
    }

    fn settings(&self) -> &Arc<TableSettings>;

    /// Where the rows are, for people.
    fn location(&self) -> String {
        self.settings().location()
    }

    /// Connects, gives `work` a session, and classifies its failure. A transaction that `work` has
    /// not committed is rolled back.
    async fn run<T: Send + 'static>(
        &mut self,
        purpose: Purpose,
        now: Timestamp,
        work: impl Work<Self::Session, T>,
    ) -> Result<T, SinkError>;
}

/// What a session is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// An export that compares every row.
    Compare,
    /// An export of a list of changes.
    Update,
    Check,
    Retract,
    /// Creating and changing nothing.
    #[default]
    Read,
}

impl Purpose {
    pub fn is_export(self) -> bool {
        matches!(self, Self::Compare | Self::Update)
    }
}

/// How a session found the tables, compared with how the last one left them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Found {
    Unchanged,
    /// Only a comparison can tell what they hold.
    Changed,
    /// Another database is in their place, to which this sink has never written.
    Replaced,
    Missing,
}

/// One call's use of the database: a transaction, where the backend has them.
#[async_trait]
pub(crate) trait Session: Statements + 'static {
    /// How much of a row comes back.
    const FIDELITY: Fidelity = Fidelity::Json;

    /// Whether a stored payload is the value of the row.
    fn holds(payload: &str, row: &Row) -> bool;

    /// Tests what an export will need, in place of all other calls.
    async fn probe(&mut self) -> Result<()>;

    /// Looks at the tables and, for an export, creates what is missing. The next call is always
    /// [`Statements::last_writer`] in a session that writes, and by then the rows are locked.
    async fn begin(&mut self) -> Result<Found>;

    /// Carries out a plan. A row that the database refuses stops no other.
    async fn write(&mut self, plan: &Plan<'_>) -> Result<Outcome>;

    /// Makes the writes last, and gives the snapshot's targets their views.
    async fn commit(&mut self, snapshot: &Snapshot) -> Result<()>;

    /// Whether the owner's record is kept whole.
    fn records_owner(&self) -> bool;

    /// What a person should know about the tables.
    fn notes(&self) -> Vec<String>;

    /// Records a new owner before any row is written, and says whether it did. A store with
    /// transactions leaves that to [`Statements::report`].
    async fn claim(&mut self, _: &Owner, _: &Snapshot) -> Result<bool> {
        Ok(false)
    }

    /// Gives the Go operator's parts the inventory's own name, where a transaction can undo that.
    /// The comparison rewrites those that are left.
    async fn rename_parts(&mut self) -> Result<Outcome> {
        Ok(Outcome::default())
    }

    /// Whether a comparison is to be left out, because it would be billed and find nothing.
    fn skips_comparison(&mut self, _: &Export<'_>) -> bool {
        false
    }

    /// Prepares a second attempt at an export that failed, and says whether there is to be one.
    async fn recover(&mut self, _: &Failure) -> Result<bool> {
        Ok(false)
    }

    /// Fails if missing tables suggest a mistyped name, which must not pass for an empty store.
    fn require_tables(&self) -> Result<(), SinkError> {
        Ok(())
    }
}

/// The statements on one binding's rows and their status.
#[async_trait]
pub(crate) trait Statements: Send {
    /// The newest record of the rows' owner; `Holder::Nobody` if there is none.
    async fn last_writer(&mut self) -> Result<LastWriter>;

    /// Gives each stored row to `visit`.
    async fn scan(&mut self, scope: Scope, visit: Visit<'_>) -> Result<()>;

    /// Whether any row is stored; `None` where asking is billed.
    async fn has_rows(&mut self, scope: Scope) -> Result<Option<bool>>;

    /// Counts the stored rows; `None` where that is billed.
    async fn count(&mut self) -> Result<Option<RowCounts>>;

    /// Whether a row is still there, no older than it was written, and in the history.
    async fn still_holds(&mut self, _: &WrittenRow) -> Result<bool> {
        Ok(true)
    }

    /// The row that was written last; `None` where asking is billed.
    async fn newest_row(&mut self) -> Result<Option<WrittenRow>> {
        Ok(None)
    }

    /// The present coverage of every cluster and inventory in the table.
    async fn coverage(&mut self) -> Result<Vec<SourceCoverage>>;

    /// Writes the status table, and deletes expired versions.
    async fn report(&mut self, report: &Report<'_>) -> Result<()>;

    /// Deletes the rows and their status, and gives the number of rows.
    async fn delete_all(&mut self, scope: Scope) -> Result<u64>;

    /// The inventories that have data under the cluster label.
    async fn inventories(&mut self) -> Result<Vec<Key>>;
}

pub(crate) type Visit<'a> = &'a mut (dyn FnMut(StoredItem<'_>) + Send);

/// What to do in a session. It borrows nothing, so that a store can run it on another thread.
pub(crate) trait Work<S, T>: FnOnce(&mut S) -> Pending<'_, T> + Send + 'static {}

impl<S, T, F: FnOnce(&mut S) -> Pending<'_, T> + Send + 'static> Work<S, T> for F {}

pub(crate) type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// A [`SinkError`], or a driver's error that [`TableStore::run`] has yet to classify.
pub(crate) type Failure = Box<dyn Error + Send + Sync>;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Turns a failure into a [`SinkError`], with `explain` if it is the driver's error.
pub(crate) fn classify<E: Error + 'static>(
    failure: Failure,
    explain: impl FnOnce(&E) -> SinkError,
) -> SinkError {
    let known = failure.downcast_ref().cloned().or_else(|| failure.downcast_ref().map(explain));
    known.unwrap_or_else(|| {
        SinkError::transient(format!("the database's answer was not understood: {failure}"))
    })
}

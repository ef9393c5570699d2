//! The one interface through which answers read rows, their history and their coverage.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Change, Period, RowVersion, SinkError, SourceCoverage};

use crate::containers::{ContainerQuery, ContainerVisitor};
use crate::filter::{Cursor, Field, Filter, Order, Page};
use crate::reader::Held;

/// The rows of any number of clusters and inventories. Every store gives the same answers, in the
/// same order.
///
/// `at` is a past time. A store refuses one of which it knows nothing.
///
/// Rows come as they are stored, so that they compare as they are. An earlier release may have
/// stored a credential, so show them through `kollect_runtime::difference`, which scrubs.
#[async_trait]
pub trait Store: Send + Sync {
    /// What is known of every source. Read it before the rows, so that it vouches for no more than
    /// they hold.
    async fn coverage(&self, at: Option<Timestamp>) -> Result<StoredCoverage, SinkError>;

    /// Gives a page of rows to `visit` as they arrive, and returns where the next page starts, if
    /// there is one.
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

    /// The number of rows.
    async fn count(&self, filter: &Filter, at: Option<Timestamp>) -> Result<u64, SinkError> {
        Ok(self.count_by(filter, at, &Field::Cluster).await?.values().sum())
    }

    /// A page of versions, newest first, and where the next page starts. A filter on the UID gives
    /// those of one row, and one on the name also those of an object that was made again. Versions
    /// whose payload someone has broken are left out.
    async fn versions(
        &self,
        filter: &Filter,
        page: &Page,
    ) -> Result<(Vec<Entry<RowVersion>>, Option<Cursor>), SinkError>;

    /// Gives `visit` the changes of a window, oldest first, each with its time.
    /// The filter judges a change by its newest value. It returns how many changes it left out
    /// because someone has broken a payload.
    async fn changes(
        &self,
        filter: &Filter,
        window: Window,
        visit: EntryVisitor<(Timestamp, Change)>,
    ) -> Result<u64, SinkError>;

    /// Gives `visit` the rows that only one of two times has, in the order of their UIDs, and tells
    /// of the rest. Without `later`, that time is the present. After `None`, what it gave is of no
    /// use, and both times must be read in full.
    ///
    /// It goes by the history, so it does not see that someone has edited a row by hand.
    async fn differences(
        &self,
        _filter: &Filter,
        _earlier: Timestamp,
        _later: Option<Timestamp>,
        _visit: EntryVisitor<(Side, Held)>,
    ) -> Result<Option<Remainder>, SinkError> {
        Ok(None)
    }

    /// The history of coverage, as each target's name with a period, oldest first. It has the
    /// periods of a window, and those around them up to the nearest whole ones. The empty name stands
    /// for every target.
    async fn periods(&self, window: Window) -> Result<Vec<Entry<(String, Period)>>, SinkError>;

    /// Gives `visit` the little of each row that questions about images need, in no order.
    async fn containers(
        &self,
        query: ContainerQuery,
        visit: ContainerVisitor,
    ) -> Result<(), SinkError>;

    /// The clusters that have a Pod in the target [`CONTAINERS`](crate::CONTAINERS).
    async fn clusters_with_pods(
        &self,
        at: Option<Timestamp>,
    ) -> Result<BTreeSet<String>, SinkError>;
}

/// Which changes are meant.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// Those after this time.
    pub since: Timestamp,
    /// Those up to this time.
    pub until: Timestamp,
    /// Whether it counts that a Pod comes or goes.
    pub with_pods: bool,
}

/// One of two times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The first.
    Earlier,
    /// The second.
    Later,
}

/// The rows that [`Store::differences`] did not give.
#[derive(Debug)]
pub struct Remainder {
    /// How many are the same at both times. No two of them are equal.
    pub unchanged: u64,
    /// The rows that it neither gave nor counted, by target and inventory: those whose writer keeps
    /// no history, and those that may not count one by one, since several inventories have their
    /// target or since it has Helm's revisions.
    pub unread: Vec<Filter>,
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

/// What a store knows of its rows at one time.
#[derive(Debug, Default)]
pub struct StoredCoverage {
    /// Each source, in the state that it had then. Rows without a record are `unrecorded`.
    pub sources: Vec<SourceCoverage>,
    /// The labels of the clusters that began to report only after that time.
    pub began_later: BTreeSet<String>,
}

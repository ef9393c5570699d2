//! The reader of every backend that keeps records, and the sink of buckets.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Check, Export, Holder, Key, Receipt, Sink, Snapshot, SourceCoverage};

use super::file_view::FileView;
use super::layout::Layout;
use super::retraction::Retraction;
use super::{ownership, read_back};
use crate::blocking::OwnedExport;
use crate::files::Result;
use crate::reader::{Reader, Reading, Visitor};

/// How a backend reads its files. These calls block.
pub(crate) trait Storage {
    /// Gives `work` a read-only view of the files as they are now.
    fn view<T>(&mut self, work: impl FnOnce(&mut dyn FileView) -> Result<T>) -> Result<T>;

    /// Reads the coverage of all inventories.
    fn coverage(&mut self, layout: &Layout) -> Result<Vec<SourceCoverage>> {
        self.view(|store| Ok(read_back::all_coverage(layout, store)?.0))
    }
}

/// How a backend that writes one inventory at a time changes its files. These calls block.
pub(crate) trait WritableStorage: Storage {
    /// Plans an export and stores the result.
    fn export(&mut self, layout: &Layout, export: &Export<'_>) -> Result<Receipt>;

    /// Checks, without reading rows, whether the files are as the last export left them.
    fn check(&mut self, layout: &Layout) -> Result<Check>;

    /// Deletes the inventory's files.
    fn retract(&mut self, layout: &Layout, now: Timestamp) -> Result<Retraction>;
}

/// How async code reaches a [`Storage`].
pub(crate) trait Connection: Send + 'static {
    type Storage: Storage;

    /// Runs `work` on a thread that may block. Its I/O ends when the future is dropped.
    fn call<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Self::Storage) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send;

    /// Names the storage, or a path in it, for people.
    fn location(&self, path: Option<&str>) -> String;

    /// Fails if the storage does not exist yet, although an export could create it.
    fn require_existing(&self) -> Result<()> {
        Ok(())
    }
}

/// One inventory's files in one storage.
pub(crate) struct FileSink<C> {
    connection: C,
    layout: Arc<Layout>,
}

impl<C: Connection> FileSink<C> {
    pub(crate) fn boxed(connection: C, layout: Layout) -> Box<Self> {
        Box::new(Self { connection, layout: Arc::new(layout) })
    }

    async fn call<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut C::Storage, &Layout) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let layout = Arc::clone(&self.layout);
        self.connection.call(move |storage| work(storage, &layout)).await
    }
}

#[async_trait]
impl<C: Connection<Storage: WritableStorage>> Sink for FileSink<C> {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt> {
        let export = OwnedExport::of(export);
        let receipt = self.call(move |it, layout| it.export(layout, &export.borrow())).await?;
        Ok(Receipt { location: self.connection.location(Some(&receipt.location)), ..receipt })
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check> {
        self.call(|it, layout| it.check(layout)).await
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt> {
        let Retraction { tally, notes, .. } =
            self.call(move |it, layout| it.retract(layout, now)).await?;
        let location = self.connection.location(None);
        Ok(Receipt { deleted: tally.deleted, notes, location, ..Receipt::default() })
    }
}

#[async_trait]
impl<C: Connection> Reader for FileSink<C> {
    async fn read(&mut self, expected: &Snapshot, mut visit: Visitor) -> Result<Reading> {
        let expected = expected.clone();
        let read = self.call(move |it, layout| {
            it.view(|store| read_back::rows(layout, &expected, store, &mut visit))
        });
        let reading = read.await?;
        Ok(Reading { location: self.connection.location(Some(&reading.location)), ..reading })
    }

    async fn holder(&mut self) -> Result<Holder> {
        self.call(|it, layout| it.view(|store| ownership::holder(layout, store))).await
    }

    async fn inventories(&mut self) -> Result<Vec<Key>> {
        // A relative path from another folder must not pass for an empty repository.
        self.connection.require_existing()?;
        self.call(|it, layout| it.view(|store| read_back::inventories(layout, store))).await
    }

    async fn coverage(&mut self) -> Result<Vec<SourceCoverage>> {
        self.connection.require_existing()?;
        self.call(|it, layout| it.coverage(layout)).await
    }
}

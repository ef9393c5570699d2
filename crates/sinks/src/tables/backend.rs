//! The backend of every database: it makes a sink, a reader or a probe of a store.

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_api::Preview;
use kollect_engine::{Destination, ResolvedSink, Sink, SinkError};

use super::reader::TableReader;
use super::store::{Purpose, Session, TableStore};
use crate::backend::{Access, Backend, takes_no_sql};
use crate::preview::Sample;
use crate::{Database, Reader};

type Result<T> = std::result::Result<T, SinkError>;

/// The backend whose stores are of type `S`.
pub(super) fn of<S: TableStore>() -> Box<dyn Backend> {
    Box::new(TableBackend::<S>(S::Shared::default()))
}

struct TableBackend<S: TableStore>(S::Shared);

#[async_trait]
impl<S: TableStore> Backend for TableBackend<S> {
    fn open(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<Box<dyn Sink>> {
        S::new(&self.0, sink, to, access).map(super::sink::open)
    }

    /// Uses a made-up inventory.
    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<()> {
        let to = Destination::any(&sink.spec.cluster);
        let mut store = S::for_probe(&self.0, sink, to, access)?;
        store.run(Purpose::Check, Timestamp::now(), |session| session.probe()).await
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Reader>> {
        Ok(Box::new(TableReader(S::new(&self.0, sink, to, access)?)))
    }

    fn database(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Database>> {
        S::new(&self.0, sink, to, access)?.into_database().ok_or_else(|| takes_no_sql(sink))
    }

    fn preview(&self, sample: &Sample, preview: &mut Preview) -> Result<()> {
        S::preview(sample, preview)
    }
}

//! Rows in a BigQuery table, through its REST API.
//!
//! Queries cost money and reading metadata does not, so an idle binding reads only that.

mod api;
mod endpoint;
mod error;
mod jobs;
mod key;
mod login;
mod merge;
mod owner;
mod settings;
mod staging;
mod store;
mod table;

use kollect_api::Preview;
use kollect_engine::{Destination, Key, ResolvedSink, Sink, SinkError};

use super::connections::Shared;
use super::reader::TableReader;
use super::settings::TableSettings;
use crate::Reader;
use crate::backend::{Access, Backend};
use crate::preview::Sample;
use api::Api;
use settings::Settings;
use store::BigqueryStore;
use table::{PendingJobs, Table};

type Result<T> = std::result::Result<T, SinkError>;

#[derive(Default)]
pub(crate) struct BigqueryBackend {
    apis: Shared<Api>,
    pending: PendingJobs,
}

impl BigqueryBackend {
    fn table(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<Table> {
        let (settings, key) = (Settings::new(sink, to)?, Key::new(&sink.namespace, &sink.name));
        let api = self.apis.get(key, Api::new(sink, &access.guard)?, |a, b| a.sink == b.sink);
        Ok(Table { api, settings, pending: self.pending.clone() })
    }
}

#[async_trait::async_trait]
impl Backend for BigqueryBackend {
    fn open(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<Box<dyn Sink>> {
        self.table(sink, to, access).map(BigqueryStore::new).map(super::sink::open)
    }

    /// Gets a token of its own, so that it tests the login too.
    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<()> {
        Self::default().table(sink, TableSettings::probed(&sink.spec), access)?.probe().await
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Reader>> {
        // Its queries change nothing, so no sink need wait for them.
        let table = Table { pending: PendingJobs::default(), ..self.table(sink, to, access)? };
        Ok(Box::new(TableReader(BigqueryStore::new(table))))
    }

    fn preview(&self, sample: &Sample, preview: &mut Preview) -> Result<()> {
        let settings = Settings::new(&sample.sink, sample.destination.clone())?;
        preview.warnings.push(format!("rows go to {}", settings.table.full_name(settings.items())));
        Ok(())
    }
}

//! Rows in a BigQuery table, through its REST API.
//!
//! Queries cost money and reading metadata does not, so an idle binding reads only that.

mod api;
mod endpoint;
mod failure;
mod jobs;
mod key;
mod login;
mod merge;
mod owner;
mod reader;
mod settings;
mod sink;
mod staging;
mod store;

use std::sync::Arc;

use kollect_api::Preview;
use kollect_engine::{Destination, ResolvedSink, Sink, SinkError};

use crate::Guard;
use crate::backend::{Access, Backend};
use crate::preview::Sample;
use crate::tables::sql::PerSink;
use api::Api;
use jobs::Unsettled;
pub(crate) use reader::reader;
use settings::Settings;
use sink::BigquerySink;
use store::Store;

/// What outlives a binding's sink.
#[derive(Default)]
pub(crate) struct Clients {
    apis: PerSink<Api>,
    unsettled: Unsettled,
}

pub(crate) fn open(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    clients: &Clients,
) -> Result<Box<dyn Sink>, SinkError> {
    let settings = Settings::new(sink, destination)?;
    let api = clients.apis.share(sink, Api::new(sink, guard)?, Api::is_same);
    Ok(Box::new(BigquerySink::new(Store::new(api, settings, clients.unsettled.clone()))))
}

pub(crate) async fn probe(sink: &ResolvedSink, guard: &Guard) -> Result<(), SinkError> {
    let (settings, names_table) = Settings::for_probe(sink)?;
    let mut store = Store::new(Arc::new(Api::new(sink, guard)?), settings, Unsettled::default());
    store.probe(names_table).await
}

pub(crate) fn preview(sample: &Sample, preview: &mut Preview) -> Result<(), SinkError> {
    let settings = Settings::new(&sample.sink, sample.destination.clone())?;
    preview.warnings.push(format!("rows go to {}", settings.full_name(settings.items())));
    Ok(())
}

/// The registration of this backend.
#[derive(Default)]
pub(crate) struct BigqueryBackend(Clients);

#[async_trait::async_trait]
impl Backend for BigqueryBackend {
    fn open(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Sink>, SinkError> {
        open(sink, to, &access.guard, &self.0)
    }

    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<(), SinkError> {
        probe(sink, &access.guard).await
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn crate::reader::Reader>, SinkError> {
        reader(sink, to, &access.guard, &self.0)
    }

    fn preview(
        &self,
        sample: &crate::preview::Sample,
        preview: &mut kollect_api::Preview,
    ) -> Result<(), SinkError> {
        self::preview(sample, preview)
    }
}

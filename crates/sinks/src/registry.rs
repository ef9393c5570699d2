//! The list of backends, and the value through which all of them are used.

use std::num::NonZeroUsize;
use std::sync::Arc;

use async_trait::async_trait;
use kollect_api::{Preview, SinkSpec, SinkType};
use kollect_engine::{Backends, Destination, ResolvedSink, RowKey, RowVersion, Sink, SinkError};

use crate::backend::{Access, Backend, cannot_be_read_back};
use crate::database::Database;
use crate::environment::SinkEnvironment;
use crate::filter::{Field, Filter, Page};
use crate::net::guard::{Guard, Resolver};
use crate::reader::Reader;

/// How many versions of one row are read.
const MOST_VERSIONS: usize = 200;

/// Every backend of this build, under the types that it serves.
fn backends() -> Vec<(&'static [SinkType], Box<dyn Backend>)> {
    vec![
        (&[SinkType::Folder], Box::new(crate::files::folder::FolderBackend)),
        (&[SinkType::Git], Box::new(crate::files::git::GitBackend::default())),
        #[cfg(feature = "http")]
        (&[SinkType::Gitlab], Box::new(crate::files::gitlab::GitlabBackend::default())),
        #[cfg(feature = "http")]
        (&[SinkType::Http], Box::new(crate::files::http::HttpBackend)),
        #[cfg(feature = "buckets")]
        (
            &[SinkType::S3, SinkType::Gcs, SinkType::Azureblob],
            Box::new(crate::files::bucket::BucketBackend),
        ),
        #[cfg(feature = "postgres")]
        (&[SinkType::Postgres], crate::tables::postgres::backend()),
        #[cfg(feature = "sqlite")]
        (&[SinkType::Sqlite], crate::tables::sqlite::backend()),
        #[cfg(feature = "mongodb")]
        (&[SinkType::Mongodb], crate::tables::mongodb::backend()),
        #[cfg(feature = "bigquery")]
        (&[SinkType::Bigquery], crate::tables::bigquery::backend()),
        #[cfg(feature = "kafka")]
        (&[SinkType::Kafka], Box::new(crate::streams::kafka::BACKEND)),
        #[cfg(feature = "nats")]
        (&[SinkType::Nats], Box::new(crate::streams::nats::BACKEND)),
    ]
}

/// Opens sinks of every type. Those opened by one value share their connections.
pub struct Sinks {
    backends: Vec<(&'static [SinkType], Box<dyn Backend>)>,
    access: Access,
}

impl Sinks {
    /// Sets up every backend. Host names are looked up with the system's resolver.
    pub fn new(environment: SinkEnvironment) -> Self {
        let permissions = environment.permissions();
        let SinkEnvironment { addresses, local_files, proxy } = environment;
        let guard = Guard::new(addresses).with_proxy(proxy);
        Self { backends: backends(), access: Access { guard, local_files, permissions } }
    }

    /// Looks host names up with `resolver` instead.
    pub fn with_resolver(mut self, resolver: Arc<dyn Resolver>) -> Self {
        self.access.guard = self.access.guard.with_resolver(resolver);
        self
    }

    /// Prepares to read one inventory's data back. It does no I/O.
    pub fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
    ) -> Result<Box<dyn Reader>, SinkError> {
        if !sink.spec.can_be_read_back() {
            return Err(cannot_be_read_back());
        }
        self.backend(&sink.spec)?.reader(sink, to, &self.access(sink))
    }

    /// Prepares to run SQL on the table that holds a destination. It does no I/O.
    pub fn database(
        &self,
        sink: &ResolvedSink,
        to: Destination,
    ) -> Result<Box<dyn Database>, SinkError> {
        self.backend(&sink.spec)?.database(sink, to, &self.access(sink))
    }

    fn access(&self, sink: &ResolvedSink) -> Access {
        Access { guard: self.access.guard.for_sink(sink), ..self.access.clone() }
    }

    fn backend(&self, spec: &SinkSpec) -> Result<&dyn Backend, SinkError> {
        let found = self.backends.iter().find(|(types, _)| types.contains(&spec.type_));
        found.map(|(_, backend)| &**backend).ok_or_else(|| {
            let types = self.backends.iter().flat_map(|(types, _)| *types);
            let types = types.filter(|type_| **type_ != SinkType::Folder);
            SinkError::terminal(format!(
                "spec.type: this build of Kollect cannot write to {}; use one of: {}",
                spec.type_,
                Vec::from_iter(types.map(|type_| type_.as_str())).join(", ")
            ))
        })
    }
}

#[async_trait]
impl Backends for Sinks {
    fn open(&self, sink: &ResolvedSink, to: Destination) -> Result<Box<dyn Sink>, SinkError> {
        self.backend(&sink.spec)?.open(sink, to, &self.access(sink))
    }

    async fn probe(&self, sink: &ResolvedSink) -> Result<(), SinkError> {
        self.backend(&sink.spec)?.probe(sink, &self.access(sink)).await
    }

    fn preview(&self, name: &str, spec: &SinkSpec) -> Preview {
        crate::preview::of(name, spec, |sample, preview| {
            self.backend(spec)?.preview(sample, preview)
        })
    }

    async fn history_of(
        &self,
        sink: &ResolvedSink,
        to: &Destination,
        row: &RowKey,
    ) -> Result<Option<Vec<RowVersion>>, SinkError> {
        if !sink.spec.history.as_ref().is_some_and(|history| history.enabled) {
            return Ok(None);
        }
        let filter = Filter::default()
            .with(Field::Cluster, [&to.cluster])
            .with(Field::Inventory, [to.inventory()])
            .with(Field::Target, [&row.target_name])
            .with(Field::Uid, [&row.uid]);
        let page = Page { after: None, limit: NonZeroUsize::new(MOST_VERSIONS) };
        let (versions, _) = self.database(sink, to.clone())?.versions(&filter, &page).await?;
        Ok(Some(versions.into_iter().map(|entry| entry.value).collect()))
    }
}

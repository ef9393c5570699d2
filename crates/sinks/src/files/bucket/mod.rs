//! The sinks for Amazon S3, Google Cloud Storage and Azure Blob Storage.
//!
//! They differ only in how they are addressed and log in. What to write is planned by
//! [`crate::files::document`], on a thread that may block.

mod azure;
mod client;
mod connector;
mod encoding;
mod endpoint;
mod export;
mod failure;
mod gcs;
mod login;
mod odd_names;
mod options;
mod reader;
mod s3;
mod session;
mod settings;
mod transfer;
mod view;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{
    Check, Destination, Export, Receipt, ResolvedSink, Sink, SinkError, Snapshot,
};
use tokio::runtime::Handle;
use tokio::sync::watch;

use self::client::Client;
use self::encoding::Encoding;
pub(crate) use self::encoding::any_codec;
use self::export::Known;
pub(crate) use self::reader::reader;
use self::session::Session;
use self::settings::Settings;
use crate::backend::{Access, Backend};
use crate::files::document::{Layout, OwnedExport, blocking};
use crate::preview::Sample;
use crate::{Guard, LocalFiles};

/// The made-up inventory's object, below the bucket's prefix.
pub(crate) fn preview_path(sample: &Sample) -> Result<String, SinkError> {
    encoding::layout(&sample.sink, sample.destination.clone())?
        .document_path(None, Sample::GENERATION)
}

const PROBE_DEADLINE: Duration = Duration::from_secs(20);

pub(crate) fn open(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    local_files: &LocalFiles,
) -> Result<Box<dyn Sink>, SinkError> {
    let bucket = Bucket::new(sink, guard, local_files)?;
    let layout = Arc::new(encoding::layout(sink, destination)?);
    Ok(Box::new(BucketSink { bucket, layout, known: None }))
}

pub(crate) async fn probe(
    sink: &ResolvedSink,
    guard: &Guard,
    local_files: &LocalFiles,
) -> Result<(), SinkError> {
    let mut bucket = Bucket::new(sink, guard, local_files)?;
    let outcome = tokio::time::timeout(PROBE_DEADLINE, bucket.call(Session::probe)).await;
    outcome.unwrap_or_else(|_| {
        let (endpoint, seconds) = (&bucket.settings.endpoint, PROBE_DEADLINE.as_secs());
        Err(SinkError::transient(format!("{endpoint} did not answer within {seconds} s")))
    })
}

struct BucketSink {
    bucket: Bucket,
    layout: Arc<Layout>,
    known: Option<Known>,
}

#[async_trait]
impl Sink for BucketSink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        let (layout, export) = (Arc::clone(&self.layout), OwnedExport::of(export));
        let known = self.known.take();
        let work = move |session: &Session| export::run(session, &layout, &export.borrow(), known);
        let (receipt, known) = self.bucket.call(work).await?;
        self.known = Some(known);
        Ok(receipt)
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check, SinkError> {
        let Some(known) = &self.known else { return Ok(Check::Drifted) };
        let versions = known.versions.clone();
        self.bucket.call(move |session| export::check(session, &versions)).await
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt, SinkError> {
        let layout = Arc::clone(&self.layout);
        self.known = None;
        self.bucket.call(move |session| export::retract(session, &layout, now)).await
    }
}

struct Bucket {
    settings: Arc<Settings>,
    /// Made by the first call, since that may read the process's credential files.
    client: Option<Arc<Client>>,
}

impl Bucket {
    fn new(sink: &ResolvedSink, guard: &Guard, files: &LocalFiles) -> Result<Self, SinkError> {
        Ok(Self { settings: Arc::new(Settings::of(sink, guard, files)?), client: None })
    }

    /// Runs `work` on a blocking thread. Its requests end when this future is dropped.
    async fn call<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Session) -> Result<T, SinkError> + Send + 'static,
    ) -> Result<T, SinkError> {
        let (settings, client) = (Arc::clone(&self.settings), self.client.clone());
        let (_waiting, caller) = watch::channel(());
        let (value, client) = blocking(move || {
            let client = client.map_or_else(|| Client::new(settings).map(Arc::new), Ok)?;
            let session = Session { client, runtime: Handle::current(), caller };
            Ok((work(&session)?, session.client))
        })
        .await?;
        self.client = Some(client);
        Ok(value)
    }
}

/// The registration of this backend.
pub(crate) struct BucketBackend;

#[async_trait::async_trait]
impl Backend for BucketBackend {
    fn open(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Sink>, SinkError> {
        open(sink, to, &access.guard, &access.local_files)
    }

    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<(), SinkError> {
        probe(sink, &access.guard, &access.local_files).await
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn crate::reader::Reader>, SinkError> {
        reader(sink, to, &access.guard, &access.local_files)
    }

    fn preview(
        &self,
        sample: &crate::preview::Sample,
        preview: &mut kollect_api::Preview,
    ) -> Result<(), SinkError> {
        preview.object_path = preview_path(sample)?;
        Ok(())
    }
}

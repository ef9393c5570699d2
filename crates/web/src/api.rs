//! What all requests share, and the steps that they all take.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use kollect_engine::{Backends, BindingPlan, RowKey, RowVersion, summarize};
use kollect_runtime::PipelineState;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::index::{Indexes, Rows};
use crate::query::Query;
use crate::view::View;
use crate::{Host, Need};

/// The most streams that are open at a time, on all ports together.
pub const MOST_STREAMS: usize = 256;
/// How many requests may read every row at a time, each on a thread of its own.
const SCANS_AT_ONCE: usize = 2;
/// How many clients may be sent every row at a time. Each holds eight bytes per row meanwhile.
const DOWNLOADS_AT_ONCE: usize = 16;
const DOWNLOAD_WAIT: Duration = Duration::from_secs(30);
/// How long a request waits for a first list, rather than answer with part of the rows.
const LISTING_WAIT: Duration = Duration::from_secs(10);
const HISTORY_TIMEOUT: Duration = Duration::from_secs(10);

/// The routes over one host. Clones share their caches and limits.
#[derive(Clone)]
pub struct ReadApi {
    pub(crate) host: Arc<dyn Host>,
    /// If set, only the inventories whose `spec.httpEndpoint` names this port exist.
    pub(crate) port: Option<u16>,
    /// The console's.
    pub(crate) answers: Arc<Cache>,
    indexes: Indexes,
    scans: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    downloads: Arc<Semaphore>,
    /// Allows one read of history at a time, to leave a database's connections to the exports.
    history_reads: Arc<Semaphore>,
}

impl ReadApi {
    /// Prepares the routes over `host`. It must be called within the Tokio runtime.
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self {
            host,
            port: None,
            answers: Cache::new(true),
            indexes: Indexes::start(),
            scans: Arc::new(Semaphore::new(SCANS_AT_ONCE)),
            streams: Arc::new(Semaphore::new(MOST_STREAMS)),
            downloads: Arc::new(Semaphore::new(DOWNLOADS_AT_ONCE)),
            history_reads: Arc::new(Semaphore::new(1)),
        }
    }

    /// The same API for only the inventories whose `spec.httpEndpoint` names `port`.
    pub fn on_port(&self, port: u16) -> Self {
        Self { port: Some(port), ..self.clone() }
    }

    /// Fails with the host's response unless the caller has the right that is needed.
    pub(crate) async fn authorize(&self, headers: &HeaderMap, need: Need<'_>) -> Result<()> {
        let refusal = self.host.refusal(headers, need).await;
        refusal.map_or(Ok(()), |response| Err(Error::Refused(Box::new(response))))
    }

    pub(crate) fn pipeline(&self) -> Result<Arc<PipelineState>> {
        let starting = || Error::unavailable("the configuration has not been read yet; try again");
        self.host.pipeline().ok_or_else(starting)
    }

    /// The rows that the query is about, with no check of rights and no wait for a first list.
    pub(crate) fn view_now(&self, query: &Query) -> Result<Arc<View>> {
        View::of(&query.selection.scope, &*self.pipeline()?).map(Arc::new)
    }

    /// The rows that the query is about, if the caller may see them.
    pub(crate) async fn view(&self, headers: &HeaderMap, query: &Query) -> Result<Arc<View>> {
        self.authorize(headers, query.selection.scope.need()).await?;
        let deadline = Instant::now() + LISTING_WAIT;
        let mut news = self.pipeline()?.collector.news();
        loop {
            let view = self.view_now(query)?;
            let listing = view.listing();
            if query.partial || listing.is_empty() {
                return Ok(view);
            }
            if !matches!(timeout_at(deadline, news.changed()).await, Ok(Ok(()))) {
                return Err(Error::unavailable(format!(
                    "the first list of {} is still running; try again, or add partial=true",
                    summarize(listing, ", ")
                )));
            }
        }
    }

    /// Runs `work` on the rows that match the query, in its order.
    pub(crate) async fn with_rows<T: Send + 'static>(
        &self,
        query: &Arc<Query>,
        view: &Arc<View>,
        work: impl FnOnce(Rows, &Query, &View) -> T + Send + 'static,
    ) -> Result<T> {
        let (indexes, query, view) = (self.indexes.clone(), Arc::clone(query), Arc::clone(view));
        self.scan(move || work(indexes.rows(&query.selection, &view), &query, &view)).await
    }

    /// Runs work that may read every row, away from the threads that collect and export.
    pub(crate) async fn scan<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        // The permit moves with the work, which goes on if the caller hangs up.
        let permit = Arc::clone(&self.scans).acquire_owned().await;
        let outcome = tokio::task::spawn_blocking(move || (work(), permit).0).await;
        outcome.map_err(Error::internal)
    }

    /// A row's versions in the binding's sink, newest first.
    pub(crate) async fn versions(
        &self,
        binding: &BindingPlan,
        row: &RowKey,
    ) -> Result<Vec<RowVersion>, String> {
        let sink = binding.sink().map_err(ToString::to_string)?;
        let read = async {
            let _permit = self.history_reads.acquire().await;
            self.host.sinks().history_of(sink, binding.destination(), row).await
        };
        let silent = |_| format!("no answer within {} s", HISTORY_TIMEOUT.as_secs());
        let versions = timeout(HISTORY_TIMEOUT, read).await.map_err(silent)?;
        Ok(versions.map_err(|error| error.message)?.unwrap_or_default())
    }

    pub(crate) async fn download_permit(&self) -> Result<OwnedSemaphorePermit> {
        let permit = timeout(DOWNLOAD_WAIT, Arc::clone(&self.downloads).acquire_owned()).await;
        permit.ok().and_then(Result::ok).ok_or_else(|| {
            Error::unavailable(format!(
                "{DOWNLOADS_AT_ONCE} clients are taking all rows; try again, or read pages"
            ))
        })
    }

    pub(crate) fn stream_permit(&self) -> Result<OwnedSemaphorePermit> {
        Arc::clone(&self.streams).try_acquire_owned().map_err(|_| {
            Error::unavailable(format!("{MOST_STREAMS} streams are open; close one, or poll"))
        })
    }
}

//! What all requests share, and the steps that they all take.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::HeaderMap;
use kollect_engine::{BindingPlan, Plan, RowVersion, summarize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use crate::error::{Error, Result};
use crate::index::{Indexes, Rows};
use crate::query::Query;
use crate::view::View;
use crate::{Host, Need, routes};

/// The most streams that are open at a time, on all ports together.
pub const MOST_STREAMS: usize = 256;
/// However many callers there are, they keep no more threads busy.
const SCANS_AT_ONCE: usize = 2;
/// A client that is sent every row keeps eight bytes per row alive until it has taken the last.
const DOWNLOADS_AT_ONCE: usize = 16;
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(30);
/// How long a request waits for a first list, rather than answer with part of the rows.
const LISTING_PATIENCE: Duration = Duration::from_secs(10);
const HISTORY_PATIENCE: Duration = Duration::from_secs(10);

/// The routes over one host. Clones share their caches and limits.
#[derive(Clone)]
pub struct ReadApi {
    pub(crate) host: Arc<dyn Host>,
    /// If set, only the inventories whose `spec.httpEndpoint` names this port exist.
    pub(crate) port: Option<u16>,
    indexes: Indexes,
    scans: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    downloads: Arc<Semaphore>,
    /// One at a time, so that readers leave a database's connections to the exports.
    history_reads: Arc<Semaphore>,
}

impl ReadApi {
    /// Must be called within the runtime.
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self {
            host,
            port: None,
            indexes: Indexes::start(),
            scans: Arc::new(Semaphore::new(SCANS_AT_ONCE)),
            streams: Arc::new(Semaphore::new(MOST_STREAMS)),
            downloads: Arc::new(Semaphore::new(DOWNLOADS_AT_ONCE)),
            history_reads: Arc::new(Semaphore::new(1)),
        }
    }

    /// The routes for every row.
    pub fn router(&self) -> Router {
        routes::router(self.clone())
    }

    /// The routes for the inventories whose `spec.httpEndpoint` names `port`, and no others.
    pub fn endpoint_router(&self, port: u16) -> Router {
        routes::router(Self { port: Some(port), ..self.clone() })
    }

    pub(crate) async fn admit(&self, headers: &HeaderMap, need: Need<'_>) -> Result<()> {
        let refusal = self.host.refusal(headers, need).await;
        refusal.map_or(Ok(()), |response| Err(Error::Refused(Box::new(response))))
    }

    pub(crate) fn plan(&self) -> Result<Arc<Plan>> {
        let starting = || Error::unavailable("the configuration has not been read yet; try again");
        self.host.plan().ok_or_else(starting)
    }

    pub(crate) fn view_now(&self, query: &Query) -> Result<Arc<View>> {
        View::of(&query.selection.scope, &*self.plan()?, self.host.collector()).map(Arc::new)
    }

    /// The rows that the query is about, if the caller may see them.
    pub(crate) async fn view(&self, headers: &HeaderMap, query: &Query) -> Result<Arc<View>> {
        self.admit(headers, query.selection.scope.need()).await?;
        let deadline = Instant::now() + LISTING_PATIENCE;
        let mut news = self.host.collector().news();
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
        // The turn moves with the work, which goes on if the caller hangs up.
        let turn = Arc::clone(&self.scans).acquire_owned().await;
        let outcome = tokio::task::spawn_blocking(move || (work(), turn).0).await;
        outcome.map_err(Error::internal)
    }

    /// A row's versions in the binding's sink, newest first.
    pub(crate) async fn versions(
        &self,
        binding: &BindingPlan,
        target: &str,
        uid: &str,
    ) -> Result<Vec<RowVersion>, String> {
        let sink = binding.sink().map_err(ToString::to_string)?;
        let read = async {
            let _turn = self.history_reads.acquire().await;
            self.host
                .backends()
                .history_of(sink, binding.destination(), &kollect_engine::RowKey::new(target, uid))
                .await
        };
        let silent = |_| format!("no answer within {} s", HISTORY_PATIENCE.as_secs());
        let versions = timeout(HISTORY_PATIENCE, read).await.map_err(silent)?;
        Ok(versions.map_err(|error| error.message)?.unwrap_or_default())
    }

    pub(crate) async fn download_turn(&self) -> Result<OwnedSemaphorePermit> {
        let turn = timeout(DOWNLOAD_PATIENCE, Arc::clone(&self.downloads).acquire_owned()).await;
        turn.ok().and_then(Result::ok).ok_or_else(|| {
            Error::unavailable(format!(
                "{DOWNLOADS_AT_ONCE} clients are taking all rows; try again, or read pages"
            ))
        })
    }

    pub(crate) fn stream_slot(&self) -> Result<OwnedSemaphorePermit> {
        Arc::clone(&self.streams).try_acquire_owned().map_err(|_| {
            Error::unavailable(format!("{MOST_STREAMS} streams are open; close one, or poll"))
        })
    }
}

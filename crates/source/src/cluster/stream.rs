//! One list and watch of a collected kind, and its backfills: the lists that a new target, an
//! edited profile or a new namespace needs while the watch goes on.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture};
use futures::{FutureExt, StreamExt, TryStreamExt};
use kollect_engine::{
    Backoff, Collector, Demand, Listing, ObservedObject, WatchScope, identity_fields,
};
use serde_json::Value;
use tokio::sync::{Notify, Semaphore, watch as channel};
use tokio::time::{Instant, sleep};
use tracing::{debug, instrument};

use super::client::back_off;
use super::discovery::Resource;
use super::list::list;
use super::watch::{Event, watch};
use super::{ApiError, Cluster, Query};
use crate::uid::stable_uid;

/// Up to this many namespaces are listed one by one; more take one list of the whole kind.
const ONE_BY_ONE: usize = 8;
/// How many failures in a row are reported. Expired versions are routine, so they take more.
const FAILURES_BEFORE_REPORT: u32 = 2;
const EXPIRIES_BEFORE_REPORT: u32 = 5;
/// A watch is reported when it has missed two confirmations by this much.
const CONFIRMATION_SLACK: Duration = Duration::from_secs(5);
/// What each stream adds to the least lifetime of a kind's watches, which bounds the rate of their
/// requests whatever interval a tenant sets.
const LIFETIME_PER_STREAM: Duration = Duration::from_millis(20);
/// The lifetime at the default interval, beyond which the number of streams does not stretch it.
const USUAL_LIFETIME: Duration = Duration::from_secs(20);

/// Whether to go on after the first list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    /// List only, which needs no permission to watch.
    Once,
    /// List, then watch.
    Forever,
}

/// What all kinds share.
pub(super) struct Source {
    pub cluster: Cluster,
    pub collector: Collector,
    pub follow: Follow,
    /// Limits how many of the kinds that `kind: "*"` matches are listed at once. Slow tenants have
    /// the second, so that they hold up nobody else.
    pub list_permits: [Semaphore; 2],
    /// How many such kinds there are.
    pub many_kinds: AtomicUsize,
    /// Notified when a kind starts to fail in a way that discovery may explain.
    pub rediscover: Notify,
}

impl Source {
    /// How long each of so many watches lasts. Its end confirms it, and one may be missed within
    /// three intervals.
    pub fn lifetime(&self, interval: Duration, streams: usize) -> Duration {
        let least = LIFETIME_PER_STREAM.saturating_mul(streams.try_into().unwrap_or(u32::MAX));
        let wanted = (interval * 2 / 3).max(least.min(USUAL_LIFETIME));
        wanted.min(self.cluster.timing.watch).max(Duration::from_secs(1))
    }
}

/// What all streams of one kind share.
pub(super) struct KindStreams {
    pub source: Arc<Source>,
    pub resource: Resource,
    pub demands: channel::Receiver<Arc<Demand>>,
    /// Limits how many namespaces are listed at once.
    pub list_permits: Semaphore,
    /// How many streams there are.
    pub count: AtomicUsize,
}

/// Why a stream gave up. Its kind must be discovered again, or watched per namespace.
pub(super) enum Exit {
    NotServed(ApiError),
    ForbiddenClusterWide,
}

/// A list that runs beside the watch. The watch marks the objects that its events touch.
struct Backfill<'a> {
    listing: Arc<Mutex<Option<Listing>>>,
    pages: BoxFuture<'a, Result<(), ApiError>>,
}

impl KindStreams {
    /// Lists and watches one scope, and starts again after each failure.
    #[instrument(name = "watch", level = "debug", skip_all,
        fields(kind = %self.resource.kind.gvk, namespace = scope.namespace()))]
    pub async fn run_stream(&self, scope: &WatchScope) -> Exit {
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
        let mut failures = 0;
        loop {
            let mut working_since = None;
            let outcome = self.list_and_watch(scope, &mut working_since).await;
            if let Some(since) = working_since {
                failures = 0;
                // A watch that keeps failing after a few seconds must not cost a list each time.
                if outcome.is_ok() || since.elapsed() > self.source.cluster.timing.watch {
                    backoff.reset();
                }
            }
            let Err(error) = outcome else { continue };
            failures += 1;
            debug!(%error, expired = error.is(410), failures, "list or watch failed");
            if error.is(403) && *scope == WatchScope::Cluster && self.may_split() {
                return Exit::ForbiddenClusterWide;
            }
            if error.is(404) || error == ApiError::Rescoped {
                return Exit::NotServed(error);
            }
            let tolerated =
                if error.is(410) { EXPIRIES_BEFORE_REPORT } else { FAILURES_BEFORE_REPORT };
            if failures == tolerated && !error.is(403) {
                self.source.rediscover.notify_waiters();
            }
            if error.is_persistent() || failures >= tolerated {
                self.report(scope, Some(&error));
            }
            // However many namespaces and kinds refuse, their retries stay at a few per second.
            let refusals = if error.is(403) { self.streams() as u64 } else { 0 };
            back_off(backoff.fail() + Duration::from_millis(100 * refusals)).await;
        }
    }

    /// Whether a refused cluster-wide stream is replaced by one per namespace. With hundreds of
    /// kinds, that is done only for namespaces that were named, or for a few.
    fn may_split(&self) -> bool {
        let demand = self.demand();
        self.resource.kind.namespaced
            && (!demand.is_one_of_many()
                || demand.named_namespaces.is_some()
                || demand.namespaces().len() <= ONE_BY_ONE)
    }

    /// About how many streams there are of this kind, and of those that are collected with it.
    fn streams(&self) -> usize {
        let is_one_of_many = self.demands.borrow().is_one_of_many();
        let kinds = if is_one_of_many { self.source.many_kinds.load(Ordering::Relaxed) } else { 1 };
        kinds * self.count.load(Ordering::Relaxed).max(1)
    }

    /// Waits for its turn to list, which lasts until the result is dropped.
    async fn turn_to_list(&self) -> impl Sized {
        let (own, demand) = (self.list_permits.acquire().await, self.demand());
        let shared = &self.source.list_permits[usize::from(demand.id.serves_slow_tenant())];
        let is_limited = demand.is_one_of_many();
        drop(demand);
        (own, OptionFuture::from(is_limited.then(|| shared.acquire())).await)
    }

    /// Whether RBAC now allows one stream for all namespaces.
    pub async fn may_read_cluster_wide(&self) -> bool {
        let query = &self.resource.query();
        let may = async |parameters: &[(&str, &str)]| {
            self.source.cluster.open(&query.url(parameters), query.accept(false)).await.is_ok()
        };
        may(&[("limit", "1")]).await
            && (!self.resource.watchable
                || may(&[("watch", "true"), ("timeoutSeconds", "1")]).await)
    }

    pub fn demand(&self) -> Arc<Demand> {
        Arc::clone(&self.demands.borrow())
    }

    /// How long a watch lasts.
    pub fn lifetime(&self) -> Duration {
        self.source.lifetime(self.demand().interval, self.streams())
    }

    pub fn report(&self, scope: &WatchScope, error: Option<&ApiError>) {
        let problem = error.map(|error| error.problem(&self.resource.kind.gvk.to_string()));
        self.source.collector.set_watch_error(&self.demand().id, scope, problem);
    }

    /// Lists once, then watches. `Ok` asks for another list although nothing failed.
    /// `working_since` is set once the rows are current and the watch, if any, has shown that it
    /// works.
    async fn list_and_watch(
        &self,
        scope: &WatchScope,
        working_since: &mut Option<Instant>,
    ) -> Result<(), ApiError> {
        let permit = self.turn_to_list().await;
        let mut demands = self.demands.clone();
        let demand = Arc::clone(&demands.borrow_and_update());
        let mut listing = Listing::full(&self.source.collector, &demand, scope);
        let accept =
            |json: &[u8]| self.decode(&demand, json).map(|observed| listing.accept(&observed));
        let version = list(&self.source.cluster, &self.query(&demand, scope), None, accept).await?;
        drop(permit);

        listing.finish();
        let mut mark_working = || {
            working_since.get_or_insert_with(|| {
                self.report(scope, None);
                Instant::now()
            });
        };
        if self.source.follow == Follow::Forever && self.resource.watchable {
            return self.watch(scope, demand, demands, version, mark_working).await;
        }
        mark_working();
        if self.source.follow == Follow::Once {
            // Discovery may yet show that another target's pattern matches this kind.
            let is_wanted = demands.wait_for(|it| !it.unlisted(scope).is_empty()).await.is_ok();
            return if is_wanted { Ok(()) } else { std::future::pending().await };
        }
        let pause = self.lifetime().min(self.source.cluster.timing.watch / 2);
        let _ = tokio::time::timeout(pause, demands.changed()).await;
        Ok(())
    }

    /// Applies the watch's events, and backfills whenever the demand grows.
    async fn watch(
        &self,
        scope: &WatchScope,
        mut demand: Arc<Demand>,
        mut demands: channel::Receiver<Arc<Demand>>,
        mut version: String,
        mut mark_working: impl FnMut(),
    ) -> Result<(), ApiError> {
        let open = |query: &Query, version: &str| {
            watch(&self.source.cluster, query, version, self.lifetime()).boxed()
        };
        let patience = || self.lifetime() * 2 + CONFIRMATION_SLACK;
        let mut events = open(&self.query(&demand, scope), &version);
        let (mut unconfirmed, mut is_reported) = (pin!(sleep(patience())), false);
        let mut backfill: Option<Backfill<'_>> = None;
        loop {
            tokio::select! {
                event = events.try_next() => {
                    let Some((event, new_version)) = event? else { return Ok(()) };
                    if let Event::Confirmed(time) = event {
                        self.source.collector.confirm(&demand.id, scope, time);
                        unconfirmed.set(sleep(patience()));
                        if std::mem::take(&mut is_reported) {
                            self.report(scope, None);
                        }
                    }
                    self.apply(&demand, event, backfill.as_ref())?;
                    mark_working();
                    version = new_version;
                }
                () = &mut unconfirmed, if !is_reported => {
                    is_reported = true;
                    self.report(scope, Some(&ApiError::Silent(patience())));
                }
                Some(outcome) = OptionFuture::from(backfill.as_mut().map(|backfill| &mut backfill.pages)) => {
                    match outcome {
                        // The server has compacted that version, or cannot list at an exact one.
                        Err(ApiError::Status { code: 400 | 410 | 422, .. }) => return Ok(()),
                        outcome => outcome?,
                    }
                    backfill = self.backfill(scope, &demand, &version);
                }
                Ok(()) = demands.changed() => {
                    let earlier = std::mem::replace(&mut demand, Arc::clone(&demands.borrow_and_update()));
                    let query = self.query(&demand, scope);
                    if query != self.query(&earlier, scope) || demand.interval != earlier.interval {
                        events = open(&query, &version);
                        unconfirmed.set(sleep(patience()));
                    }
                    backfill = backfill.or_else(|| self.backfill(scope, &demand, &version));
                }
            }
        }
    }

    fn apply(
        &self,
        demand: &Demand,
        event: Event,
        backfill: Option<&Backfill<'_>>,
    ) -> Result<(), ApiError> {
        let (Event::Applied(json) | Event::Deleted(json)) = &event else { return Ok(()) };
        let observed = self.decode(demand, json.get().as_bytes())?;
        if matches!(event, Event::Deleted(_)) {
            self.source.collector.delete(demand, &observed.id);
        } else {
            self.source.collector.observe(demand, &observed);
        }
        if let Some(backfill) = backfill {
            with_listing(&backfill.listing, |listing| listing.touch(&observed.id));
        }
        Ok(())
    }

    /// Lists the new parts as they were at the watch's version; the watch brings the rest.
    fn backfill(
        &self,
        scope: &WatchScope,
        demand: &Arc<Demand>,
        version: &str,
    ) -> Option<Backfill<'_>> {
        let unlisted = demand.unlisted(scope);
        let narrow = self.resource.kind.namespaced && unlisted.len() <= ONE_BY_ONE;
        let first = unlisted.first()?;
        let scope = if narrow { WatchScope::Namespace(Arc::clone(first)) } else { scope.clone() };
        let listing =
            Arc::new(Mutex::new(Some(Listing::backfill(&self.source.collector, demand, &scope))));
        let (shared, demand, version) =
            (Arc::clone(&listing), Arc::clone(demand), version.to_owned());
        let pages = async move {
            let _permit = self.turn_to_list().await;
            let accept = |json: &[u8]| {
                let observed = self.decode(&demand, json)?;
                with_listing(&shared, |listing| listing.accept(&observed));
                Ok(())
            };
            list(&self.source.cluster, &self.query(&demand, &scope), Some(&version), accept)
                .await?;
            let listing = shared.lock().unwrap_or_else(PoisonError::into_inner).take();
            listing.into_iter().for_each(Listing::finish);
            Ok(())
        };
        Some(Backfill { listing, pages: pages.boxed() })
    }

    fn query(&self, demand: &Demand, scope: &WatchScope) -> Query {
        let mut query = self.resource.query();
        query.label_selector.clone_from(&demand.label_selector);
        query.metadata_only = demand.fields.is_metadata_only();
        match scope {
            WatchScope::Cluster => query,
            WatchScope::Namespace(namespace) => query.in_namespace(namespace),
        }
    }

    /// Decodes an object. If that fails but its name can be read, only this object counts as
    /// failed.
    fn decode(&self, demand: &Demand, json: &[u8]) -> Result<ObservedObject, ApiError> {
        let (mut object, undecodable) = match demand.fields.decode(json) {
            Ok(object) => (object, None),
            Err(error) => {
                (identity_fields().decode(json).unwrap_or_default(), Some(error.to_string()))
            }
        };
        let gvk = &self.resource.kind.gvk;
        let metadata = &object["metadata"];
        let Some(name) = metadata["name"].as_str() else {
            return Err(ApiError::Malformed("an object has no name".to_owned()));
        };
        let namespace = metadata["namespace"].as_str().unwrap_or_default();
        // The CRD was replaced by one of the other scope. Its objects would match no target, and so
        // their rows would be deleted.
        if namespace.is_empty() == self.resource.kind.namespaced {
            return Err(ApiError::Rescoped);
        }
        let lacks_uid = metadata["uid"].as_str().is_none_or(str::is_empty);
        if lacks_uid {
            // Computed resources, such as metrics, have none.
            object["metadata"]["uid"] = stable_uid(&gvk.group, &gvk.kind, namespace, name).into();
        }
        // List items leave these out, and metadata-only objects have others.
        object["kind"] = Value::from(gvk.kind.as_str());
        object["apiVersion"] = match gvk.group.as_str() {
            "" => gvk.version.as_str().into(),
            group => format!("{group}/{}", gvk.version).into(),
        };
        let observed = ObservedObject { lacks_uid, ..ObservedObject::of(object) };
        Ok(match undecodable {
            Some(cause) => ObservedObject { object: Err(cause), ..observed },
            None => observed,
        })
    }
}

fn with_listing(listing: &Mutex<Option<Listing>>, act: impl FnOnce(&mut Listing)) {
    if let Some(listing) = &mut *listing.lock().unwrap_or_else(PoisonError::into_inner) {
        act(listing);
    }
}

//! One task per collected kind. It discovers the kind, and runs its streams: a stream is one list
//! and watch, of the whole cluster or of one namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::StreamExt;
use futures::future::{AbortHandle, abortable};
use futures::stream::FuturesUnordered;
use kollect_engine::{Backoff, Collector, Demand, KindId, Task, WatchScope};
use tokio::sync::{Notify, Semaphore, oneshot, watch};
use tokio::time::{Instant, sleep};
use tracing::debug;

use super::discovery::{DiscoveryError, Resource, discover};
use super::groups::follow_groups;
use super::stream::{Exit, Follow, KindStreams, Source};
use super::{ApiError, Cluster};

/// Targets that name up to this many namespaces get a stream in each, others a cluster-wide one.
const FEW_NAMESPACES: usize = 4;
/// How many lists run at once: of one kind, and of all the kinds that `kind: "*"` matches.
const CONCURRENT_LISTS: usize = 4;
const CONCURRENT_KINDS: usize = 8;
/// How long discovery has to drop a matched kind that is not found, before that is a fault.
const REMOVAL_GRACE: Duration = Duration::from_secs(3);

/// Lists and watches the kinds that the collector needs, until the future is dropped.
pub async fn collect(cluster: Cluster, collector: Collector, follow: Follow) {
    let source = Arc::new(Source {
        cluster,
        collector,
        follow,
        list_permits: [(); 2].map(|()| Semaphore::new(CONCURRENT_KINDS)),
        many_kinds: 0.into(),
        rediscover: Notify::new(),
    });
    tokio::join!(follow_groups(&source), follow_kinds(&source));
}

async fn follow_kinds(source: &Arc<Source>) {
    let mut demands = source.collector.demands();
    let mut running: BTreeMap<KindId, (watch::Sender<Arc<Demand>>, Task)> = BTreeMap::new();
    loop {
        let wanted = Arc::clone(&demands.borrow_and_update());
        let many_kinds = wanted.values().filter(|demand| demand.is_one_of_many()).count();
        source.many_kinds.store(many_kinds, Ordering::Relaxed);
        // A kind that was dropped and demanded again in between must be discovered afresh.
        running.retain(|id, (sender, _)| {
            wanted.get(id).is_some_and(|demand| demand.epoch == sender.borrow().epoch)
        });
        for (id, demand) in wanted.iter() {
            let (sender, _) = running.entry(id.clone()).or_insert_with(|| {
                let (sender, receiver) = watch::channel(Arc::clone(demand));
                let work = run_kind(Arc::clone(source), receiver);
                (
                    sender,
                    if id.serves_slow_tenant() { on_own_thread(work) } else { Task::spawn(work) },
                )
            });
            if !Arc::ptr_eq(&sender.borrow(), demand) {
                sender.send_replace(Arc::clone(demand));
            }
        }
        if demands.changed().await.is_err() {
            return;
        }
    }
}

/// Runs slow work on a thread of its own, until the task is dropped.
fn on_own_thread(work: impl Future<Output = ()> + Send + 'static) -> Task {
    let (running, dropped) = oneshot::channel::<()>();
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || {
        runtime.block_on(async {
            tokio::select! {
                biased;
                _ = dropped => {}
                () = work => {}
            }
        });
    });
    Task::spawn(async move {
        let _running = running;
        std::future::pending::<()>().await;
    })
}

/// Discovers a kind and runs its streams, and starts again whenever it is not served.
async fn run_kind(source: Arc<Source>, demands: watch::Receiver<Arc<Demand>>) {
    let mut matched = demands.borrow().matched.clone().map(|matched| Resource {
        kind: matched.served,
        short_names: Vec::new(),
        listable: true,
        watchable: true,
    });
    let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
    let (id, mut failed_before) = (demands.borrow().id.clone(), false);
    loop {
        let gvk = demands.borrow().gvk.clone();
        let found = match matched.take() {
            Some(resource) => Ok(resource),
            None => discover(&source.cluster, &gvk).await,
        };
        let problem = match found {
            Ok(resource) => {
                failed_before = false;
                let started = Instant::now();
                let kind = KindStreams {
                    source: Arc::clone(&source),
                    resource,
                    demands: demands.clone(),
                    list_permits: Semaphore::new(CONCURRENT_LISTS),
                    count: 0.into(),
                };
                let not_served = run_streams(&kind, &id).await;
                if started.elapsed() > Duration::from_secs(1) {
                    backoff.reset();
                }
                if let Some(error) = not_served {
                    source.rediscover.notify_waiters();
                    if kind.demand().matched.is_some() && error.is(404) {
                        sleep(REMOVAL_GRACE).await;
                    }
                    // The kind's other streams have ended with this one.
                    kind.report(&WatchScope::Cluster, Some(&error));
                }
                None
            }
            Err(DiscoveryError::NotServed(problem)) => Some(problem),
            Err(DiscoveryError::Api(error)) => {
                let again = std::mem::replace(&mut failed_before, true);
                (again || error.is_persistent()).then(|| error.problem(&gvk.to_string()))
            }
        };
        if let Some(reported) = &problem {
            debug!(kind = %gvk, problem = %reported, "discovery failed");
            source.collector.set_watch_error(&id, &WatchScope::Cluster, problem);
        }
        sleep(backoff.fail()).await;
    }
}

/// Keeps a stream running in each wanted scope. Returns when the kind is to be discovered again,
/// with the error if it is not served.
async fn run_streams(kind: &KindStreams, id: &KindId) -> Option<ApiError> {
    // Discovery gives the demand its namespaces; the streams must not start without them.
    let revision = kind.source.collector.discovered(id, kind.resource.kind.namespaced)?;
    let mut demands = kind.demands.clone();
    let _ = demands.wait_for(|demand| demand.revision >= revision).await;
    let mut streams = FuturesUnordered::new();
    let mut handles: BTreeMap<WatchScope, AbortHandle> = BTreeMap::new();
    let mut permission = Box::pin(wait_for_permission(kind));
    let mut forbidden_cluster_wide = false;
    loop {
        let demand = Arc::clone(&demands.borrow_and_update());
        let wanted = scopes(&demand, kind.resource.kind.namespaced, forbidden_cluster_wide);
        for (_, handle) in handles.extract_if(.., |scope, _| !wanted.contains(scope)) {
            handle.abort();
        }
        kind.source.collector.set_scopes(id, &wanted);
        kind.count.store(wanted.len(), Ordering::Relaxed);
        for scope in &wanted {
            handles.entry(scope.clone()).or_insert_with(|| {
                let scope = scope.clone();
                let (stream, handle) = abortable(async move { kind.run_stream(&scope).await });
                streams.push(stream);
                handle
            });
        }
        tokio::select! {
            Ok(()) = demands.changed() => {}
            Some(ended) = streams.next() => match ended {
                Ok(Exit::NotServed(error)) => return Some(error),
                Ok(Exit::ForbiddenClusterWide) => forbidden_cluster_wide = true,
                Err(_aborted) => {}
            },
            () = &mut permission, if forbidden_cluster_wide && kind.source.follow == Follow::Forever => {
                forbidden_cluster_wide = false;
                permission.set(wait_for_permission(kind));
            }
            // With no stream, only discovery can show that the server is still there.
            () = sleep(kind.lifetime()), if wanted.is_empty() => return None,
            else => return None,
        }
    }
}

/// The scopes to watch: each namespace, or the cluster, or none if no namespace is wanted.
fn scopes(demand: &Demand, namespaced: bool, forbidden_cluster_wide: bool) -> BTreeSet<WatchScope> {
    let few = demand.named_namespaces.is_some_and(|count| count <= FEW_NAMESPACES);
    if namespaced && (few || forbidden_cluster_wide || demand.namespace_by_namespace) {
        demand.namespaces().cloned().map(WatchScope::Namespace).collect()
    } else {
        demand.namespaces().take(1).map(|_| WatchScope::Cluster).collect()
    }
}

/// Returns once RBAC allows a cluster-wide stream.
async fn wait_for_permission(kind: &KindStreams) {
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
    loop {
        let others = kind.source.many_kinds.load(Ordering::Relaxed) as u64;
        let others = if kind.demand().is_one_of_many() { others } else { 0 };
        sleep(backoff.fail() + Duration::from_millis(100 * others)).await;
        if kind.may_read_cluster_wide().await {
            return;
        }
    }
}

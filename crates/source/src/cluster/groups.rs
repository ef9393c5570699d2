//! One task per group that a pattern asks about. It tells the collector the group's kinds, and
//! asks again within each interval.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kollect_api::Gvk;
use kollect_engine::{Backoff, Discovered, GroupDemand, Problem, Task, reason};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::debug;

use super::client::JSON;
use super::stream::Source;
use super::{ApiError, Cluster, Follow, Resources, resources};

/// Tells whether the server has finished starting. What is excluded does not concern discovery.
const READINESS: &str =
    "/readyz?exclude=etcd&exclude=etcd-readiness&exclude=kms-providers&exclude=shutdown";
/// The wait before bad news is checked by a second request.
const SECOND_LOOK: Duration = Duration::from_millis(300);

/// Discovers the groups that the collector needs, until the future is dropped.
pub(super) async fn follow_groups(source: &Arc<Source>) {
    let mut demands = source.collector.group_demands();
    let mut running: BTreeMap<String, (GroupDemand, Task)> = BTreeMap::new();
    loop {
        let wanted = demands.borrow_and_update().clone();
        running.retain(|group, (demand, _)| wanted.get(group) == Some(demand));
        for (group, demand) in wanted {
            running.entry(group.clone()).or_insert_with(|| {
                (demand, Task::spawn(follow_group(Arc::clone(source), group, demand)))
            });
        }
        if demands.changed().await.is_err() {
            return;
        }
    }
}

async fn follow_group(source: Arc<Source>, group: String, demand: GroupDemand) {
    let Source { cluster, collector, .. } = &*source;
    let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(10));
    let (mut told, mut is_second_look) = (Discovered::default(), false);
    loop {
        let (rediscover, time) = (source.rediscover.notified(), collector.now());
        let began = Instant::now();
        let found = ask(cluster, &group).await;
        let is_final = match &found {
            Ok(found) => found.failed.values().any(|it| matches!(it, ApiError::Silent(_))),
            Err(error) => error.is_persistent(),
        };
        let outcome = found.map(answer).map_err(|error| error.problem(&kinds_of(&group)));
        // A failure may be a blip, and one server of several may be late to hear of a CRD.
        let is_bad_news = outcome.as_ref().ok().is_none_or(|answer| {
            answer.failed.keys().any(|group| !told.failed.contains_key(group))
                || told.kinds != answer.kinds
                    && told.kinds.iter().any(|it| !answer.kinds.contains(it))
        });
        is_second_look = is_bad_news && !is_final && !is_second_look;
        if is_second_look {
            sleep(SECOND_LOOK).await;
            continue;
        }
        let mut next = began + source.lifetime(demand.interval, told.kinds.len());
        match &outcome {
            Ok(answer) => {
                backoff.reset();
                told.clone_from(answer);
            }
            Err(problem) => {
                debug!(group, %problem, "discovery failed");
                next = Instant::now() + backoff.fail();
            }
        }
        collector.set_discovered(&group, demand.epoch, time, outcome);
        tokio::select! {
            () = sleep_until(next), if source.follow == Follow::Forever => {}
            () = rediscover => sleep(SECOND_LOOK).await,
        }
    }
}

/// The kinds of a group, unless the server is still starting: it then lacks those of CRDs.
async fn ask(cluster: &Cluster, group: &str) -> Result<Resources, ApiError> {
    match cluster.open(READINESS, JSON).await {
        // Some proxies pass on nothing but the API.
        Ok(_) | Err(ApiError::Status { code: ..=400 | 402..=428 | 501, .. }) => {
            resources(cluster, group).await
        }
        Err(ApiError::Status { code: code @ 500, .. }) => {
            Err(ApiError::Status { code, message: "it is not ready".to_owned() })
        }
        Err(error) => Err(error),
    }
}

/// Keeps the kinds that can be listed and watched, of the groups that told all of theirs.
fn answer(Resources { mut served, failed }: Resources) -> Discovered {
    served.retain(|it| it.listable && it.watchable && !failed.contains_key(&it.kind.gvk.group));
    let failed = failed.into_iter().map(|(group, error)| {
        let message = format!(
            "cannot read {}: {error}; its rows are kept. Check its API service with `kubectl get apiservices`",
            kinds_of(&group)
        );
        (group, Problem::new(reason::DISCOVERY_FAILED, message))
    });
    Discovered { kinds: served.into_iter().map(|it| it.kind).collect(), failed: failed.collect() }
}

fn kinds_of(group: &str) -> String {
    match group {
        Gvk::ANY => "the cluster's kinds".to_owned(),
        "" => "the kinds of the core group".to_owned(),
        _ => format!("the kinds of group {group}"),
    }
}

//! A cluster as the source.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use kollect_engine::{Collector, Config, Namespace, Plan, SourceId, Task};
use kollect_source::cluster::{
    ApiError, Cluster, ConnectOptions, Follow, MirrorEvent, Query, collect, list_objects, mirror,
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use crate::print::note;

/// One blip does not fail a run.
const SECOND_CHANCE: Duration = Duration::from_millis(500);

/// Makes the collector hold what the cluster holds now.
pub(super) async fn load(
    options: &ConnectOptions,
    config: &mut Config,
    collector: &Collector,
) -> anyhow::Result<Plan> {
    let cluster = Cluster::connect(options).await?;
    load_namespaces(&cluster, config).await?;
    let plan = Plan::of(config);
    collector.configure(&plan);
    let _source = Task::spawn(collect(cluster, collector.clone(), Follow::Once));
    collector.settled().await;
    Ok(plan)
}

/// Keeps the collector and the plan in step with the cluster.
pub(super) async fn follow(
    options: &ConnectOptions,
    mut config: Config,
    collector: Collector,
    plans: watch::Sender<Plan>,
) -> anyhow::Result<Task> {
    let cluster = Cluster::connect(options).await?;
    let listable = load_namespaces(&cluster, &mut config).await?;
    let (sender, mut events) = mpsc::unbounded_channel();
    let namespaces = listable.then(|| follow_namespaces(&cluster, sender));
    let objects = Task::spawn(collect(cluster, collector.clone(), Follow::Forever));
    let replan = move |config: &Config| {
        let plan = Plan::of(config);
        collector.configure(&plan);
        plans.send_replace(plan);
    };
    replan(&config);
    Ok(Task::spawn(async move {
        let _sources = (namespaces, objects);
        while let Some(event) = events.recv().await {
            if event.apply_to(&mut config.namespaces) {
                replan(&config);
            }
        }
        std::future::pending().await
    }))
}

fn query() -> Query {
    Query::new("", "v1", "namespaces")
}

/// Says whether the user may list namespaces, and so may be able to follow them.
pub async fn load_namespaces(cluster: &Cluster, config: &mut Config) -> anyhow::Result<bool> {
    let list = async || list_objects(cluster, &query(), &Namespace::fields()).await;
    let outcome = match list().await {
        Err(ApiError::Status { code: 500.., .. } | ApiError::Transport(_)) => {
            tokio::time::sleep(SECOND_CHANCE).await;
            list().await
        }
        outcome => outcome,
    };
    config.source = cluster.source_id();
    let (namespaces, listed) = match outcome {
        Ok(namespaces) => (namespaces, true),
        Err(error) if error.is(403) => {
            let system =
                cluster.get(&query().object_path(SourceId::NAMESPACE)).await.unwrap_or_default();
            config.source.uid = system["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
            (named_namespaces(cluster, &Plan::of(config)).await?, false)
        }
        Err(error) => return Err(unreadable(cluster, &error)),
    };
    config.namespaces = Arc::new(namespaces.iter().map(Namespace::of).collect());
    Ok(listed)
}

fn follow_namespaces(cluster: &Cluster, events: mpsc::UnboundedSender<MirrorEvent>) -> Task {
    Task::spawn(mirror(cluster.clone(), query(), Namespace::fields(), move |event| {
        drop(events.send(event))
    }))
}

async fn named_namespaces(cluster: &Cluster, plan: &Plan) -> anyhow::Result<Vec<Value>> {
    let Some(names) = plan.named_namespaces() else {
        bail!(
            "you may not list namespaces; name yours with --namespace, or in each target's includedNamespaces"
        );
    };
    let mut namespaces = Vec::new();
    for name in names {
        namespaces.extend(read_namespace(cluster, name, plan).await?);
    }
    Ok(namespaces)
}

/// `None` if it does not exist. One that the user may not read has no labels, if none are needed.
pub async fn read_namespace(
    cluster: &Cluster,
    name: &str,
    plan: &Plan,
) -> anyhow::Result<Option<Value>> {
    match cluster.get(&query().object_path(name)).await {
        Ok(namespace) => Ok(Some(namespace)),
        Err(error) if error.is(404) => Ok(None),
        Err(error) if error.is(403) && plan.reads_namespace_labels() => bail!(
            "you may not read Namespace {name}, whose labels a target or profile needs; ask for the right to get it"
        ),
        Err(error) if error.is(403) => {
            note(format_args!(
                "warning: you may not read Namespace {name}, so a kollect.dev/watch marker on it is not seen"
            ));
            Ok(Some(json!({"metadata": {"name": name}})))
        }
        Err(error) => Err(unreadable(cluster, &error)),
    }
}

fn unreadable(cluster: &Cluster, error: &ApiError) -> anyhow::Error {
    anyhow!("{}: {}", cluster.address(), error.problem("namespaces"))
}

//! A cluster as the source of a session.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::bail;
use kollect_engine::{Config, Namespace, Plan, SourceId, Task};
use kollect_source::cluster::{ApiError, Cluster, ConnectOptions, Follow, MirrorEvent, collect};

use crate::config::{Input, NamespaceWatch};
use crate::pipeline::Pipeline;

/// The wait before a failed first request is made again, so that one blip does not fail a run.
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Makes the collector hold what the cluster holds now.
pub(super) async fn load(
    connection: &ConnectOptions,
    pipeline: &mut Pipeline,
) -> anyhow::Result<()> {
    let cluster = Cluster::connect(connection).await?;
    load_namespaces(&cluster, pipeline.config_mut()).await?;
    pipeline.reconcile();
    let collector = &pipeline.state().collector;
    let _source = Task::spawn(collect(cluster, collector.clone(), Follow::Once));
    collector.settled().await;
    Ok(())
}

/// Feeds the collector for as long as the returned function is held. Each call of that function
/// gives the pipeline the changes to Namespaces since the last.
pub(super) async fn follow(
    connection: &ConnectOptions,
    pipeline: &mut Pipeline,
) -> anyhow::Result<impl FnMut(&mut Pipeline) + Send + use<>> {
    let cluster = Cluster::connect(connection).await?;
    let may_list = load_namespaces(&cluster, pipeline.config_mut()).await?;
    pipeline.reconcile();
    let (sender, events) = mpsc::channel();
    let namespaces = Input::Namespaces.follow(cluster.clone(), move |it| drop(sender.send(it)));
    let objects = collect(cluster, pipeline.state().collector.clone(), Follow::Forever);
    let tasks = (may_list.then(|| Task::spawn(namespaces)), Task::spawn(objects));
    let mut watch = NamespaceWatch::default();
    Ok(move |pipeline: &mut Pipeline| {
        let _held = &tasks;
        for event in events.try_iter() {
            watch.note(&event);
            pipeline.update(|config| Input::Namespaces.apply(event, config));
        }
        pipeline.reconcile();
        pipeline.state().collector.set_source_error(watch.problem());
    })
}

/// Reads the Namespaces and the cluster's identity. Says whether the user may list them all.
async fn load_namespaces(cluster: &Cluster, config: &mut Config) -> anyhow::Result<bool> {
    config.source = cluster.source_id();
    let mut event = Input::Namespaces.read(cluster).await;
    if let MirrorEvent::Failed(ApiError::Status { code: 500.., .. } | ApiError::Transport(_)) =
        event
    {
        tokio::time::sleep(RETRY_PAUSE).await;
        event = Input::Namespaces.read(cluster).await;
    }
    match event {
        MirrorEvent::Failed(error) if error.is(403) => {}
        MirrorEvent::Failed(error) => return Err(Input::Namespaces.unreadable(cluster, &error)),
        event => {
            Input::Namespaces.apply(event, config);
            return Ok(true);
        }
    }
    let system = Input::Namespace(SourceId::NAMESPACE.to_owned()).read(cluster).await;
    if let MirrorEvent::Listed(found) = system {
        config.source.uid = found.iter().filter_map(|it| it["metadata"]["uid"].as_str()).collect();
    }
    let (plan, settings) = (Plan::of(config), config.settings().clone());
    let of_tenant = || settings.watched_namespaces().iter().map(String::as_str).collect();
    let Some(names) = plan.named_namespaces().or_else(|| settings.tenant_mode.then(of_tenant))
    else {
        bail!(
            "you may not list namespaces; name yours with --namespace, or in each target's includedNamespaces"
        );
    };
    for name in names {
        load_namespace(cluster, name, &plan, config).await?;
    }
    Ok(false)
}

/// Reads one Namespace. One that the user may not read has no labels, if the plan needs them
/// for no more than the team.
pub async fn load_namespace(
    cluster: &Cluster,
    name: &str,
    plan: &Plan,
    config: &mut Config,
) -> anyhow::Result<()> {
    let input = Input::Namespace(name.to_owned());
    match input.read(cluster).await {
        MirrorEvent::Failed(error) if !error.is(403) => {
            return Err(input.unreadable(cluster, &error));
        }
        MirrorEvent::Failed(_) if plan.reads_namespace_labels() => bail!(
            "you may not read Namespace {name}, whose labels a target or profile needs; ask for the right to get it"
        ),
        MirrorEvent::Failed(_) => {
            tracing::warn!(
                "you may not read Namespace {name}, so a team or a kollect.dev/watch marker on it is not seen"
            );
            Arc::make_mut(&mut config.namespaces).extend([Namespace::unread(name)]);
        }
        event => drop(input.apply(event, config)),
    }
    Ok(())
}

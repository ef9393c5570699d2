//! Sessions whose configuration is what an operator follows: the resources in the cluster.

use std::sync::Arc;

use anyhow::{anyhow, bail};
use kollect_api::{GROUP, Kind, Limits, VERSION};
use kollect_engine::{Collector, Config, Plan, SecretState, Settings, Writer};
use kollect_source::cluster::{Cluster, ConnectOptions, Query, list_objects, metadata_fields};

use super::{Failure, Flags, Installation, Session, Source, addresses, contexts};

/// One session per context, in name order. `--namespace` is left to the caller.
pub async fn open_installed(
    flags: &Flags,
    installation: &Installation,
) -> anyhow::Result<Vec<Result<Session, Failure>>> {
    if !flags.from.is_empty() {
        bail!("--from needs --preset NAME or --config DIR, to say what to collect");
    }
    let settings = Settings {
        limits: Limits { max_export_bytes: i64::MAX, addresses: addresses() },
        command_line: Some(Writer::CommandLine { take_over: false }),
        watch_namespaces: installation.watch_namespaces.clone(),
        tenant_mode: installation.tenant_mode,
        confine_targets: installation.confine_targets.is_some(),
        confine_secrets: true,
        own_namespace: (installation.confine_targets.clone())
            .unwrap_or_else(|| installation.operator_namespace.clone()),
        // The user may read Secrets that a tenant who wrote a sink may not.
        allow_cross_namespace_secrets: installation.allow_cross_namespace_secrets,
        ..flags.collection.settings()
    };
    let chosen = contexts::choose(flags.kubeconfig.as_deref(), &flags.context)?;
    let reading = |options: ConnectOptions| {
        let settings = settings.clone();
        (options.clone(), tokio::spawn(async move { read(&options, settings).await }))
    };
    let (backends, mut sessions) = (super::destinations::backends(), Vec::new());
    for (options, task) in Vec::from_iter(chosen.into_iter().map(reading)) {
        let context = options.context.clone().unwrap_or_default();
        sessions.push(match task.await? {
            Err(cause) => Err(Failure { context, cause }),
            Ok(config) => Ok(Session {
                context,
                plan: Plan::of(&config),
                config,
                collector: Collector::default(),
                backends: Arc::clone(&backends),
                has_inventories: true,
                source: Source::Cluster(options),
            }),
        });
    }
    Ok(sessions)
}

async fn read(options: &ConnectOptions, settings: Settings) -> anyhow::Result<Config> {
    let cluster = Cluster::connect(options).await?;
    let mut fields = metadata_fields();
    fields.add(&["spec"]);
    let mut config = Config::new(settings.clone());
    for kind in Kind::ALL.into_iter().filter(|kind| *kind != Kind::ConnectionTest) {
        let everywhere = Query::new(GROUP, VERSION, kind.plural());
        let queries = match (kind.is_namespaced(), settings.watched_namespaces()) {
            (false, _) if settings.tenant_mode => Vec::new(),
            (false, _) | (true, []) => vec![everywhere],
            (true, named) => named.iter().map(|it| everywhere.clone().in_namespace(it)).collect(),
        };
        for query in queries {
            let objects = list_objects(&cluster, &query, &fields).await.map_err(|error| {
                if error.is(404) {
                    anyhow!("Kollect is not installed there; give the manifests with --config DIR")
                } else {
                    anyhow!("{}: {}", cluster.address(), error.problem(kind.plural()))
                }
            })?;
            objects.iter().for_each(|object| drop(config.insert(kind, object)));
        }
    }
    for key in config.wanted_secrets() {
        let path = Query::new("", "v1", "secrets").in_namespace(&key.namespace);
        let state = match cluster.get(&path.object_path(&key.name)).await {
            Ok(secret) => SecretState::of(&secret),
            Err(error) if error.is(404) => SecretState::Unavailable("does not exist".to_owned()),
            Err(error) => SecretState::Unavailable(format!("cannot be read: {error}")),
        };
        config.secrets.insert(key, state);
    }
    Ok(config)
}

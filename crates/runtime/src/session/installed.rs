//! Sessions whose configuration is what an operator follows: the resources in the cluster.

use std::sync::Arc;

use anyhow::bail;
use kollect_api::Kind;
use kollect_engine::{Config, Policy, Settings, Writer};
use kollect_source::cluster::{Cluster, ConnectOptions};

use super::{Failure, Session, Source, contexts};
use crate::config::{Input, Installed, OperatorOptions, SourceOptions, with_users_limits};

/// One session per context, in name order. `options.namespace` is left to the caller.
pub async fn open_installed(
    options: &SourceOptions,
    operator: &OperatorOptions,
) -> anyhow::Result<Vec<Result<Session, Failure>>> {
    if !options.from.is_empty() {
        bail!("--from needs --preset NAME or --config DIR, to say what to collect");
    }
    let policy = Policy::fixed_resources(Writer::CommandLine { take_over: false });
    let settings = Settings { policy, ..with_users_limits(operator.settings.clone()) };
    let reading = |it: ConnectOptions| (it.clone(), tokio::spawn(read(it, settings.clone())));
    let (sinks, mut sessions) = (Arc::new(operator.sinks()), Vec::new());
    for (connection, task) in Vec::from_iter(contexts::choose(options)?.into_iter().map(reading)) {
        let context = connection.context.clone().unwrap_or_default();
        sessions.push(match task.await? {
            Ok(config) => Ok(Session::new(context, Source::Cluster(connection), config, &sinks)),
            Err(cause) => Err(Failure { context, cause }),
        });
    }
    Ok(sessions)
}

async fn read(connection: ConnectOptions, settings: Settings) -> anyhow::Result<Config> {
    let cluster = Cluster::connect(&connection).await?;
    let kinds = Vec::from_iter(Kind::ALL.into_iter().filter(|kind| *kind != Kind::ConnectionTest));
    let (lists, mut installed) = (Input::resources(&kinds, &settings), Installed::new(settings));
    match installed.read(&cluster, lists).await?.first() {
        Some((_, error)) if error.is(404) => {
            bail!("Kollect is not installed there; give the manifests with --config DIR")
        }
        Some((input, error)) => return Err(input.unreadable(&cluster, error)),
        None => {}
    }
    let secrets = Input::secrets(&mut installed.config);
    installed.read(&cluster, secrets).await?;
    Ok(installed.config)
}

//! `kollect operator`.

mod election;
mod flags;
mod go_syntax;
mod ignored;
mod listeners;
mod log;
mod read_api;
mod rules;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use kollect_operator::{OperatorState, Options};
use kollect_sinks::{SinkEnvironment, Sinks};
use kollect_source::cluster::{Cluster, ConnectOptions};

pub use flags::Flags;
pub use go_syntax::from_go_syntax;
pub use rules::Rules;

use crate::process;
use listeners::Listeners;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    if flags.version {
        let commit = option_env!("KOLLECT_COMMIT").unwrap_or("unknown");
        let date = option_env!("KOLLECT_BUILD_DATE").unwrap_or("unknown");
        writeln!(io::stdout(), "{VERSION} (commit {commit}, built {date})")?;
        return Ok(ExitCode::SUCCESS);
    }
    let stop = process::stop_signal()?;
    flags.log.start();
    flags.ignored.log();
    let election = flags.election.election()?;
    // Not parsed by clap, whose error would quote the proxy's password.
    let proxy = flags.sink_proxy.as_ref().filter(|url| !url.trim().is_empty());
    let proxy = proxy.map(|url| url.parse()).transpose().context("--sink-proxy")?;
    let connection = ConnectOptions { kubeconfig: flags.kubeconfig(), context: None };
    let cluster = Cluster::connect(&connection).await?;
    let settings = flags.rules.settings(cluster.namespace());
    let sinks = Arc::new(Sinks::new(SinkEnvironment::confined(
        settings.limits.addresses.clone(),
        flags.data_dir,
        proxy,
    )));
    tracing::info!(version = VERSION, server = cluster.address(), "starting");

    let state = OperatorState::default();
    let listeners = Listeners::open(&flags.listeners, &cluster, &settings, &state).await;
    let listeners = listeners.map_err(|error| anyhow!(error))?;
    let _read_api =
        read_api::start(&flags.read_api, &cluster, &state, sinks.clone(), flags.listeners.ports())
            .await?;
    let stop = async {
        stop.await;
        listeners.begin_stopping();
    };
    let options = Options { election, state };
    let outcome = kollect_operator::run(cluster, settings, sinks, options, stop).await;
    // Only now, because the operator's own last writes pass through its webhooks.
    listeners.close().await;
    outcome.map_err(|error| anyhow!(error))?;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

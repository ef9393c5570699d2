//! `kollect operator`. Its flags become plain values for `kollect_operator::run_replica`.

mod log;
mod servers;
mod settings;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use clap::{Arg, ArgAction, Args, Command};
use kollect_api::GoDuration;
use kollect_engine::Settings;
use kollect_operator::Election;
use kollect_sinks::{SinkEnvironment, Sinks};
use kollect_source::cluster::{Cluster, ConnectOptions};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

pub use settings::SettingsFlags;

use crate::flags::switch;
use crate::process;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The lists whose repeats add up. Dropping an earlier `--scrub-keys` would leak a value.
const ADDITIVE: [&str; 4] = ["scrub-keys", "team-key", "allow-sink-cidrs", "trusted-sinks"];

pub const AFTER_HELP: &str = "\
Lists have commas, and durations look like 25ms or 1h30m. An address is :PORT, HOST:PORT, or 0 for
off. The last repeat of a flag wins, but --scrub-keys, --team-key, --allow-sink-cidrs and
--trusted-sinks add up. The operator's own namespace is the pod's, else the context's.

Example:
  kollect operator --cluster-name prod-eu --allow-private-sinks

Exit codes:
  0  it was stopped by SIGTERM or SIGINT
  1  it could not start, or lost its Lease
  2  a flag is unknown, or has a bad value";

#[derive(Args)]
#[group(skip)]
#[command(mut_args = adapt, disable_help_flag = true)]
pub struct Flags {
    /// The kubeconfig [default: KUBECONFIG, then the pod's service account, then ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Print the version
    #[arg(long)]
    version: bool,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
    // Not clap's own `-h`, with which `-health-probe-bind-address` would be a success.
    #[arg(short = 'h', hide = true)]
    short_help: bool,

    #[command(flatten)]
    settings: SettingsFlags,
    /// The most that all targets' rows may take as JSON, which is about their memory. Past it, a
    /// target that exceeds its share is stopped [default: 3/8 of the container's memory limit]
    #[arg(long, value_name = "BYTES", help_heading = "Collection")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    max_total_row_bytes: Option<u64>,

    /// An HTTP proxy for the sinks that speak HTTP, Git over HTTP(S) included
    #[arg(long, value_name = "URL", help_heading = "Sinks")]
    #[arg(env = "KOLLECT_SINK_PROXY", hide_env_values = true)]
    sink_proxy: Option<String>,
    /// The folder for SQLite sinks, with a subfolder per namespace
    #[arg(long, value_name = "DIR", help_heading = "Sinks")]
    data_dir: Option<PathBuf>,

    #[command(flatten)]
    election: ElectionFlags,
    #[command(flatten)]
    servers: servers::Flags,
    #[command(flatten)]
    log: log::Flags,
}

#[derive(Args)]
#[command(next_help_heading = "Leader election")]
struct ElectionFlags {
    /// Export and write status only while holding the Lease, so that replicas can stand by
    #[arg(long = "leader-elect")]
    is_on: bool,
    /// How long a standby waits for a silent leader
    #[arg(long = "leader-elect-lease-duration", value_name = "DURATION", default_value = "60s")]
    lease: GoDuration,
    /// How long a leader that cannot renew goes on, before it exits with 1; less than the lease
    #[arg(long = "leader-elect-renew-deadline", value_name = "DURATION", default_value = "40s")]
    renew: GoDuration,
    /// The time between attempts to take or renew the Lease; less than the deadline
    #[arg(long = "leader-elect-retry-period", value_name = "DURATION", default_value = "5s")]
    retry: GoDuration,
}

/// Lets a switch take `=false`, and the last repeat of a list win, as the chart's `extraArgs` need.
fn adapt(flag: Arg) -> Arg {
    let is_list = matches!(flag.get_action(), ArgAction::Append);
    if is_list && flag.get_long().is_some_and(|name| !ADDITIVE.contains(&name)) {
        return flag.action(ArgAction::Set);
    }
    switch(flag)
}

/// The part of the container's memory limit that is for rows, if there is a limit.
///
/// The rest is for the program, and for exports: while a sink is behind, its rows are held twice.
fn default_row_budget() -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    let (own, nothing) = (ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing());
    system.refresh_processes_specifics(own, false, nothing);
    Some(system.process(pid)?.cgroup_limits()?.total_memory / 8 * 3)
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    if flags.short_help {
        Flags::augment_args(Command::new("kollect operator")).print_help()?;
        return Ok(ExitCode::SUCCESS);
    }
    if flags.version {
        let commit = option_env!("KOLLECT_COMMIT").unwrap_or("unknown");
        let date = option_env!("KOLLECT_BUILD_DATE").unwrap_or("unknown");
        writeln!(io::stdout(), "{VERSION} (commit {commit}, built {date})")?;
        return Ok(ExitCode::SUCCESS);
    }
    let stop = process::stop_signal()?;
    flags.log.install();
    let ElectionFlags { is_on, lease, renew, retry } = flags.election;
    let election = is_on.then(|| Election::new(lease, renew, retry));
    let election = election.transpose().map_err(anyhow::Error::msg)?;
    // Not parsed by clap, whose error would quote the proxy's password.
    let proxy = flags.sink_proxy.filter(|url| !url.trim().is_empty());
    let proxy = proxy.map(|url| url.parse()).transpose().context("--sink-proxy")?;
    let connection = ConnectOptions { kubeconfig: flags.kubeconfig, context: None };
    let cluster = Cluster::connect(&connection).await?;
    let max_total_row_bytes = flags.max_total_row_bytes.or_else(default_row_budget);
    let settings = Settings { max_total_row_bytes, ..flags.settings.settings(cluster.namespace()) };
    let addresses = settings.limits.addresses.clone();
    let sinks = Arc::new(Sinks::new(SinkEnvironment::confined(addresses, flags.data_dir, proxy)));
    let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty());
    let servers = flags.servers.servers(in_pod);

    tracing::info!(version = VERSION, server = cluster.address(), max_total_row_bytes, "starting");
    let replica = kollect_operator::run_replica(cluster, settings, sinks, election, servers, stop);
    replica.await.map_err(anyhow::Error::msg)?;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

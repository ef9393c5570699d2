//! The flags of the read API, and its start.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::anyhow;
use clap::{Args, ValueEnum};
use kollect_api::GoDuration;
use kollect_engine::Backends;
use kollect_operator::OperatorState;
use kollect_operator::read_api::{self, Options, Served, Tls};
use kollect_operator::serve::{Certificate, PlainPeers};
use kollect_source::cluster::Cluster;

use super::go_syntax::path;
use super::listeners::files;

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Read API")]
pub struct Flags {
    /// Serve every inventory's rows, and the console, over HTTPS
    #[arg(long)]
    inventory_http_enabled: bool,
    /// The port for that
    #[arg(long, value_name = "PORT", default_value_t = 8082)]
    inventory_http_port: u16,
    /// The folder with the read API's tls.crt and tls.key [default: a self-signed certificate]
    #[arg(long, value_name = "DIR")]
    inventory_http_cert_path: Option<String>,
    /// Answer plain HTTP from every address, as behind a mesh [default: from loopback only]
    #[arg(long)]
    inventory_http_plain: bool,
    /// How callers are checked
    #[arg(long, value_name = "MODE", default_value = "kubernetes", ignore_case = true)]
    inventory_auth_mode: AuthMode,
    /// How long the answer about a caller is remembered; 0 asks every time
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    inventory_auth_cache_ttl: GoDuration,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum AuthMode {
    // By their bearer token and RBAC.
    Kubernetes,
    #[value(alias = "none")]
    Disabled,
}

/// `reserved` are the operator's other ports.
pub async fn start(
    flags: &Flags,
    cluster: &Cluster,
    state: &OperatorState,
    backends: Arc<dyn Backends>,
    reserved: BTreeMap<u16, &'static str>,
) -> anyhow::Result<Served> {
    let is_guarded = flags.inventory_auth_mode == AuthMode::Kubernetes;
    if !is_guarded {
        tracing::warn!("--inventory-auth-mode is disabled: whoever reaches the read API may read");
    }
    let certificate = match path(flags.inventory_http_cert_path.as_deref()) {
        Some(folder) => Certificate::from_files(files(&folder, "tls.crt", "tls.key")).await,
        None => Certificate::self_signed(),
    };
    let tls = Tls {
        certificate: certificate.map_err(|error| anyhow!("the read API: {error}"))?,
        plain_peers: if flags.inventory_http_plain {
            PlainPeers::All
        } else {
            PlainPeers::Loopback
        },
    };
    let options = Options {
        port: flags.inventory_http_enabled.then_some(flags.inventory_http_port),
        guard: is_guarded.then(|| (cluster.clone(), flags.inventory_auth_cache_ttl.get())),
        reserved,
        tls,
    };
    read_api::start(state, backends, options).await.map_err(|error| anyhow!(error))
}

//! Serves the read API on the operator's port, and on those of inventories.
//!
//! Every replica collects and mirrors status, so a standby answers as the leader does.

mod endpoints;
mod host;
mod token;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use kollect_engine::Task;
use kollect_sinks::Sinks;
use kollect_source::cluster::Cluster;
use kollect_web::{MOST_STREAMS, ReadApi};

use crate::access::{Reviewer, Ttls};
use crate::serve::{
    self, BindAddress, Certificate, CertificateFiles, Limits, Listener, PlainPeers,
};
use crate::state::OperatorState;
use endpoints::Endpoints;
use host::OperatorHost;
pub use token::Token;

/// How the read API is served.
pub struct Options {
    /// The port for every inventory's rows, if they are served.
    pub port: Option<u16>,
    /// The certificate of all its ports. Without one it is self-signed.
    pub certificate: Option<CertificateFiles>,
    /// Who may do without TLS.
    pub plain_peers: PlainPeers,
    /// Whether callers need a bearer token that RBAC allows. Otherwise anyone may read.
    pub checks_callers: bool,
    /// How long the answer about a caller is remembered.
    pub cache_ttl: Duration,
}

/// A port's certificate, and who may use plain HTTP there.
type Tls = (Certificate, PlainPeers);

/// Opens the operator's port, and then those that inventories ask for, until the task is dropped.
/// `reserved` are the operator's other ports, each with what it serves.
pub(crate) async fn start(
    options: Options,
    reserved: BTreeMap<u16, &'static str>,
    cluster: &Cluster,
    state: &OperatorState,
    sinks: Arc<Sinks>,
) -> Result<Task, String> {
    if !options.checks_callers {
        tracing::warn!("--inventory-auth-mode is disabled: whoever reaches the read API may read");
    }
    let certificate = Certificate::from_files_or_self_signed(options.certificate).await;
    let tls = (certificate.map_err(|error| format!("the read API: {error}"))?, options.plain_peers);
    let ttl = options.cache_ttl;
    let ttls = Ttls { token: ttl, allowed: ttl, denied: ttl };
    let reviewer = options.checks_callers.then(|| Reviewer::new(cluster.clone(), ttls));
    let api = ReadApi::new(Arc::new(OperatorHost { state: state.clone(), sinks, reviewer }));
    let address = options.port.map_or(BindAddress::Off, BindAddress::Everywhere);
    let listener = listen(&address, api.router(), Some(tls.clone())).await?;
    let endpoints = Endpoints { api, own_port: options.port, reserved, tls, open: BTreeMap::new() };
    let following = endpoints.follow(state.clone());
    Ok(Task::spawn(async move {
        let _listener = listener;
        following.await;
    }))
}

/// Serves routes of the read API, with room for requests when every stream is taken.
pub async fn listen(
    address: &BindAddress,
    router: Router,
    tls: Option<Tls>,
) -> Result<Option<Listener>, String> {
    let limits = Limits { connections: 2 * MOST_STREAMS, body_bytes: 1024, ..Limits::default() };
    let (certificate, plain_peers) = tls.unzip();
    let plain_peers = plain_peers.unwrap_or(PlainPeers::All);
    let options = serve::Options { certificate, plain_peers, http2: false, limits };
    Listener::start("the read API", address, router, options).await
}

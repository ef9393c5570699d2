//! Serves the read API from the board: on the operator's port, and on those of inventories.
//!
//! Every replica collects and mirrors status, so a standby answers as the leader does.

mod endpoints;
mod host;
mod token;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use kollect_engine::{Backends, Task};
use kollect_source::cluster::Cluster;
use kollect_web::{MOST_STREAMS, ReadApi};

use crate::OperatorState;
use crate::access::{Reviewer, Ttls};
use crate::serve::{self, BindAddress, Bounds, Certificate, Listener, PlainPeers};
use endpoints::Endpoints;
use host::OperatorHost;
pub use token::Token;

/// How the read API is served.
pub struct Options {
    /// The port for every inventory's rows, if they are served.
    pub port: Option<u16>,
    /// The cluster that judges callers, and how long its answers are remembered. Without it,
    /// anyone may read.
    pub guard: Option<(Cluster, Duration)>,
    /// The operator's other ports, each with what it serves.
    pub reserved: BTreeMap<u16, &'static str>,
    /// How every port of the read API is protected.
    pub tls: Tls,
}

/// The TLS of the read API's ports.
#[derive(Clone)]
pub struct Tls {
    /// What clients are shown.
    pub certificate: Certificate,
    /// Who may do without it.
    pub plain_peers: PlainPeers,
}

/// The read API is served for as long as this is held.
pub struct Served {
    _listener: Option<Listener>,
    _endpoints: Task,
}

/// Opens the operator's port, and from then on those that inventories ask for.
pub async fn start(
    state: &OperatorState,
    backends: Arc<dyn Backends>,
    options: Options,
) -> Result<Served, String> {
    let reviewer = options.guard.map(|(cluster, ttl)| {
        Reviewer::new(cluster, Ttls { token: ttl, allowed: ttl, denied: ttl })
    });
    let api = ReadApi::new(Arc::new(OperatorHost { state: state.clone(), backends, reviewer }));
    let listener = match options.port {
        Some(port) => {
            listen(&BindAddress::Everywhere(port), api.router(), Some(&options.tls)).await?
        }
        None => None,
    };
    let endpoints = Endpoints::new(api, options.port, options.reserved, options.tls);
    Ok(Served { _listener: listener, _endpoints: Task::spawn(endpoints.follow(state.clone())) })
}

/// Serves routes of the read API, with room for requests when every stream is taken.
pub async fn listen(
    address: &BindAddress,
    router: Router,
    tls: Option<&Tls>,
) -> Result<Option<Listener>, String> {
    let bounds = Bounds { connections: 2 * MOST_STREAMS, body_bytes: 1024, ..Bounds::default() };
    let options = serve::Options {
        certificate: tls.map(|tls| tls.certificate.clone()),
        plain_peers: tls.map_or(PlainPeers::All, |tls| tls.plain_peers),
        http2: false,
        bounds,
    };
    Listener::start("the read API", address, router, options).await
}

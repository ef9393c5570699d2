//! The HTTP(S) listener behind every port that the operator opens.

mod address;
mod certificate;
mod connection;
mod deadlines;
mod issue;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use kollect_engine::Task;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tracing::Instrument;

pub use address::BindAddress;
pub(crate) use certificate::parse_pair;
pub use certificate::{Certificate, CertificateFiles};
pub(crate) use issue::{Issued, issue};

use connection::Server;
use deadlines::Deadlines;

/// The pause after `accept` fails, as it does for a while when the process is out of files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A listener's protocols and limits.
#[derive(Clone, Default)]
pub struct Options {
    /// The certificate for HTTPS. Without one the listener serves plain HTTP.
    pub certificate: Option<Certificate>,
    /// Who may use plain HTTP on a port that has a certificate.
    pub plain_peers: PlainPeers,
    /// Offers HTTP/2 over TLS.
    pub http2: bool,
    /// What clients may cost.
    pub limits: Limits,
}

/// Whose plain HTTP a listener with a certificate answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlainPeers {
    /// Nobody's.
    #[default]
    None,
    /// That of peers at a loopback address, which is where `kubectl port-forward` arrives from.
    Loopback,
    /// Everybody's.
    All,
}

impl PlainPeers {
    /// Whether `peer` is one of them. A socket for both families shows IPv4 peers as mapped.
    pub fn include(self, peer: IpAddr) -> bool {
        self == Self::All || self == Self::Loopback && peer.to_canonical().is_loopback()
    }
}

/// What clients may cost a listener.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most open connections. A further one replaces the one idle longest, or is closed.
    pub connections: usize,
    /// The largest request body. A larger one gets 413.
    pub body_bytes: usize,
    /// The time allowed for each of the TLS handshake, a request's head and its body.
    pub read: Duration,
    /// How long a client may take nothing of a response that is waiting for it.
    pub write: Duration,
    /// The time allowed between the requests of a connection. A response may stream for any time.
    pub idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 256,
            body_bytes: 16 << 10,
            read: Duration::from_secs(10),
            write: Duration::from_secs(30),
            // Go's clients give up an idle connection after 90 s. Were we first, one of their
            // requests could cross our close, and fail.
            idle: Duration::from_secs(120),
        }
    }
}

/// An open port. Dropping it closes the port and all its connections.
pub struct Listener {
    address: SocketAddr,
    stopping: watch::Sender<bool>,
    _accepting: Task,
}

impl Listener {
    /// Serves `router` at `address`; `None` if that is off. `what` names it in logs and errors.
    pub async fn start(
        what: &'static str,
        address: &BindAddress,
        router: Router,
        options: Options,
    ) -> Result<Option<Self>, String> {
        let refusal = |error| {
            format!("cannot serve {what} at {address}: {error}; choose another address or port")
        };
        let Some(socket) = address.bind().await.map_err(refusal)? else { return Ok(None) };
        let tls = options.certificate.is_some();
        let address = socket.local_addr().map_err(refusal)?;
        tracing::info!(%address, tls, "serving {what}");
        let server = Arc::new(Server::new(router, options)?);
        let (stopping, stop) = watch::channel(false);
        let _accepting = Task::spawn(accept(what, socket, server, stop));
        Ok(Some(Self { address, stopping, _accepting }))
    }

    /// Where it listens. For port 0 this has the one that the system chose.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes the port, and gives the requests in progress `grace` to end.
    pub async fn stop(self, grace: Duration) {
        self.stopping.send_replace(true);
        let _ = timeout(grace, self.stopping.closed()).await;
    }
}

async fn accept(
    what: &str,
    socket: TcpListener,
    server: Arc<Server>,
    mut stop: watch::Receiver<bool>,
) {
    let mut connections = JoinSet::new();
    let mut open: Vec<(AbortHandle, Deadlines)> = Vec::new();
    loop {
        tokio::select! {
            // Ended connections make room before a new one is counted.
            biased;
            _ = stop.changed() => break,
            Some(_) = connections.join_next() => open.retain(|(task, _)| !task.is_finished()),
            accepted = socket.accept() => match accepted {
                Ok((stream, peer)) if open.len() < server.options.limits.connections || close_idlest(&mut open) => {
                    let deadlines = Deadlines::new(server.options.limits);
                    let serving = Arc::clone(&server).serve(stream, peer.ip(), deadlines.clone(), stop.clone());
                    let span = tracing::info_span!("connection", server = what, %peer);
                    open.push((connections.spawn(serving.instrument(span)), deadlines));
                }
                Ok((_, peer)) => tracing::debug!(%peer, "too many connections"),
                Err(_) => sleep(ACCEPT_PAUSE).await,
            },
        }
    }
    drop(socket);
    while connections.join_next().await.is_some() {}
}

/// Closes the connection that has been idle longest, and says whether there was one. Silent clients
/// must not keep the kubelet's probes out.
fn close_idlest(open: &mut Vec<(AbortHandle, Deadlines)>) -> bool {
    let idle = open
        .iter()
        .enumerate()
        .filter_map(|(at, (_, deadlines))| Some((deadlines.idle_until()?, at)));
    idle.min().map(|(_, at)| open.swap_remove(at).0.abort()).is_some()
}

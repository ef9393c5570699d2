//! The HTTP(S) listener behind every port that the operator opens.

mod address;
mod certificate;
mod connection;
mod issue;
mod pace;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use kollect_engine::Task;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

pub use address::BindAddress;
pub use certificate::{Certificate, CertificateFiles};
pub(crate) use issue::{Issued, issue};

use connection::Site;
use pace::Pace;

/// Accepting fails when the process is out of files, which trying again at once cannot cure.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// How a listener speaks.
#[derive(Clone, Default)]
pub struct Options {
    /// With it the listener speaks HTTPS.
    pub certificate: Option<Certificate>,
    /// Who may speak plain HTTP on the same port even so.
    pub plain_peers: PlainPeers,
    /// Offers HTTP/2 over TLS.
    pub http2: bool,
    /// What clients may cost.
    pub bounds: Bounds,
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
pub struct Bounds {
    /// A further connection takes the place of the one that has been idle longest, or is closed.
    pub connections: usize,
    /// A larger request body gets 413.
    pub body_bytes: usize,
    /// For each of the TLS handshake, a request's head and its body.
    pub read: Duration,
    /// How long a client may take nothing of a response that is waiting for it.
    pub write: Duration,
    /// Between the requests of a connection. A response may stream for any time.
    pub idle: Duration,
}

impl Default for Bounds {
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
        what: &str,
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
        let site = Arc::new(Site::new(router, options)?);
        let (stopping, stop) = watch::channel(false);
        Ok(Some(Self { address, stopping, _accepting: Task::spawn(accept(socket, site, stop)) }))
    }

    /// Where it listens. For port 0 this has the one that the system chose.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes the port, and gives the requests in progress `patience` to end.
    pub async fn stop(self, patience: Duration) {
        self.stopping.send_replace(true);
        let _ = timeout(patience, self.stopping.closed()).await;
    }
}

async fn accept(socket: TcpListener, site: Arc<Site>, mut stop: watch::Receiver<bool>) {
    let mut connections = JoinSet::new();
    let mut open: Vec<(AbortHandle, Pace)> = Vec::new();
    loop {
        tokio::select! {
            // Ended connections make room before a new one is judged.
            biased;
            _ = stop.changed() => break,
            Some(_) = connections.join_next() => open.retain(|(task, _)| !task.is_finished()),
            accepted = socket.accept() => match accepted {
                Ok((stream, peer)) if open.len() < site.bounds.connections || close_idlest(&mut open) => {
                    let pace = Pace::new(site.bounds);
                    let serving = Arc::clone(&site).serve(stream, peer.ip(), pace.clone(), stop.clone());
                    open.push((connections.spawn(serving), pace));
                }
                Ok((_, peer)) => tracing::debug!(%peer, "too many connections"),
                Err(_) => sleep(ACCEPT_PAUSE).await,
            },
        }
    }
    drop(socket);
    while connections.join_next().await.is_some() {}
}

/// Silent clients must not keep the kubelet's probes out. Says whether there was one to close.
fn close_idlest(open: &mut Vec<(AbortHandle, Pace)>) -> bool {
    let idle = open.iter().enumerate().filter_map(|(at, (_, pace))| Some((pace.idle_until()?, at)));
    idle.min().map(|(_, at)| open.swap_remove(at).0.abort()).is_some()
}

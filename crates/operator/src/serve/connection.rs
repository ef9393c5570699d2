//! Serves one connection.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::DefaultBodyLimit;
use axum::http::header::CONNECTION;
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::pace::Pace;
use super::{Bounds, Certificate, Options, PlainPeers};

/// Leaves room for the largest tokens that identity providers issue.
const HEAD_BYTES: u16 = u16::MAX;
/// Only a few larger bodies are in memory at a time, however many connections there are.
const SMALL_BODY_BYTES: u64 = 64 << 10;
const LARGE_BODIES_AT_ONCE: usize = 4;
const STREAMS_PER_CONNECTION: u32 = 100;
/// The type of a TLS client's first record. No HTTP request starts with it.
const TLS_HANDSHAKE: u8 = 22;

/// What the connections of one listener share.
pub(super) struct Site {
    router: TowerToHyperService<Router>,
    tls: Option<TlsAcceptor>,
    plain_peers: PlainPeers,
    /// It is reloaded for as long as it is held.
    _certificate: Option<Certificate>,
    large_bodies: Semaphore,
    pub bounds: Bounds,
}

impl Site {
    pub fn new(router: Router, options: Options) -> Result<Self, String> {
        let tls = options.certificate.as_ref().map(|it| it.server_config(options.http2));
        let tls = tls.transpose()?.map(|config| TlsAcceptor::from(Arc::new(config)));
        let router = TowerToHyperService::new(router.layer(DefaultBodyLimit::disable()));
        let large_bodies = Semaphore::new(LARGE_BODIES_AT_ONCE);
        let Options { certificate, plain_peers, bounds, .. } = options;
        Ok(Self { router, tls, plain_peers, _certificate: certificate, large_bodies, bounds })
    }

    pub async fn serve(
        self: Arc<Self>,
        stream: TcpStream,
        peer: IpAddr,
        pace: Pace,
        mut stop: watch::Receiver<bool>,
    ) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else { return self.speak(stream, true, pace, stop).await };
        if self.plain_peers != PlainPeers::None {
            let mut first = [0];
            tokio::select! {
                peeked = stream.peek(&mut first) => if !matches!(peeked, Ok(1..)) { return },
                () = pace.overdue() => return,
                _ = stop.changed() => return,
            }
            if first != [TLS_HANDSHAKE] {
                let is_allowed = self.plain_peers.include(peer);
                return self.speak(stream, is_allowed, pace, stop).await;
            }
        }
        match timeout(self.bounds.read, tls.accept(stream)).await {
            Ok(Ok(stream)) => {
                let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                self.speak(stream, true, if http2 { pace.over_http2() } else { pace }, stop).await;
            }
            Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
            Err(_) => {}
        }
    }

    /// Unless the connection `is_allowed`, its request is only told to use HTTPS.
    async fn speak(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        is_allowed: bool,
        pace: Pace,
        mut stop: watch::Receiver<bool>,
    ) {
        let service = service_fn({
            let pace = pace.clone();
            move |request| {
                let (site, busy) = (Arc::clone(&self), pace.begin_request());
                async move {
                    let response =
                        if is_allowed { site.answer(request).await } else { use_https() };
                    Ok::<_, Infallible>(response.map(|body| busy.until(body)))
                }
            }
        });
        let builder = Builder::new(TokioExecutor::new());
        let mut builder = if pace.http2 { builder.http2_only() } else { builder.http1_only() };
        // hyper's own timeout cannot tell an idle connection from a slow head.
        builder.http1().header_read_timeout(None).max_buf_size(HEAD_BYTES.into());
        builder
            .http2()
            .max_header_list_size(HEAD_BYTES.into())
            .max_concurrent_streams(STREAMS_PER_CONNECTION);
        let mut connection =
            pin!(builder.serve_connection(TokioIo::new(pace.watch(stream)), service));
        loop {
            tokio::select! {
                _ = &mut connection => return,
                () = pace.overdue() => return,
                Ok(()) = stop.changed() => connection.as_mut().graceful_shutdown(),
            }
        }
    }

    /// The body is read here, so that no handler can wait for it without limit.
    async fn answer(&self, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let most = self.bounds.body_bytes;
        let too_large = || {
            let text = format!("the request's body is cut short, or over {most} bytes\n");
            (StatusCode::PAYLOAD_TOO_LARGE, text).into_response()
        };
        if body.size_hint().lower() > most as u64 {
            return too_large();
        }
        let read = async {
            let is_large = body.size_hint().upper().unwrap_or(most as u64) > SMALL_BODY_BYTES;
            let turn = if is_large { self.large_bodies.acquire().await.ok() } else { None };
            to_bytes(Body::new(body), most).await.map(|body| (body, turn))
        };
        match timeout(self.bounds.read, read).await {
            Ok(Ok((body, _turn))) => {
                let request = Request::from_parts(head, Body::from(body));
                let Ok(response) = self.router.call(request).await;
                response
            }
            Ok(Err(_)) => too_large(),
            Err(_) => StatusCode::REQUEST_TIMEOUT.into_response(),
        }
    }
}

/// It is no redirect, which a client would follow after sending its token in clear each time.
fn use_https() -> Response {
    let text = "plain HTTP is answered only to loopback; use https:// on this port\n";
    (StatusCode::BAD_REQUEST, [(CONNECTION, "close")], text).into_response()
}

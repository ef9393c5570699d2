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

use super::deadlines::Deadlines;
use super::{Options, PlainPeers};

/// The largest request head. It leaves room for the largest tokens that identity providers issue.
const HEAD_BYTES: u16 = u16::MAX;
/// A body over this size waits its turn, so that few are in memory at a time.
const SMALL_BODY_BYTES: u64 = 64 << 10;
const LARGE_BODIES_AT_ONCE: usize = 4;
const STREAMS_PER_CONNECTION: u32 = 100;
/// The type of a TLS client's first record. No HTTP request starts with it.
const TLS_HANDSHAKE: u8 = 22;

/// What the connections of one listener share.
pub(super) struct Server {
    router: TowerToHyperService<Router>,
    tls: Option<TlsAcceptor>,
    large_bodies: Semaphore,
    /// They hold the certificate, whose files are reloaded only for as long as it is held.
    pub options: Options,
}

impl Server {
    pub fn new(router: Router, options: Options) -> Result<Self, String> {
        let tls = options.certificate.as_ref().map(|it| it.server_config(options.http2));
        let tls = tls.transpose()?.map(|config| TlsAcceptor::from(Arc::new(config)));
        let router = TowerToHyperService::new(router.layer(DefaultBodyLimit::disable()));
        let large_bodies = Semaphore::new(LARGE_BODIES_AT_ONCE);
        Ok(Self { router, tls, large_bodies, options })
    }

    /// Serves one connection, over TLS or plain as the options and its first byte say.
    pub async fn serve(
        self: Arc<Self>,
        stream: TcpStream,
        peer: IpAddr,
        mut deadlines: Deadlines,
        mut stop: watch::Receiver<bool>,
    ) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else {
            return self.serve_http(stream, true, deadlines, stop).await;
        };
        if self.options.plain_peers != PlainPeers::None {
            let mut first = [0];
            tokio::select! {
                peeked = stream.peek(&mut first) => if !matches!(peeked, Ok(1..)) { return },
                () = deadlines.expired() => return,
                _ = stop.changed() => return,
            }
            if first != [TLS_HANDSHAKE] {
                let is_allowed = self.options.plain_peers.include(peer);
                return self.serve_http(stream, is_allowed, deadlines, stop).await;
            }
        }
        match timeout(self.options.limits.read, tls.accept(stream)).await {
            Ok(Ok(stream)) => {
                deadlines.http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                self.serve_http(stream, true, deadlines, stop).await;
            }
            Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
            Err(_) => {}
        }
    }

    /// Answers a connection's requests. Unless it `is_allowed`, they are only told to use HTTPS.
    async fn serve_http(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        is_allowed: bool,
        deadlines: Deadlines,
        mut stop: watch::Receiver<bool>,
    ) {
        let service = service_fn({
            let deadlines = deadlines.clone();
            move |request| {
                let (server, active) = (Arc::clone(&self), deadlines.begin_request());
                async move {
                    let response =
                        if is_allowed { server.answer(request).await } else { use_https() };
                    Ok::<_, Infallible>(response.map(|body| active.until(body)))
                }
            }
        });
        let builder = Builder::new(TokioExecutor::new());
        let mut builder = if deadlines.http2 { builder.http2_only() } else { builder.http1_only() };
        // hyper's own timeout cannot tell an idle connection from a slow head.
        builder.http1().header_read_timeout(None).max_buf_size(HEAD_BYTES.into());
        builder
            .http2()
            .max_header_list_size(HEAD_BYTES.into())
            .max_concurrent_streams(STREAMS_PER_CONNECTION);
        let mut connection =
            pin!(builder.serve_connection(TokioIo::new(deadlines.watch(stream)), service));
        loop {
            tokio::select! {
                _ = &mut connection => return,
                () = deadlines.expired() => return,
                Ok(()) = stop.changed() => connection.as_mut().graceful_shutdown(),
            }
        }
    }

    /// Reads the body and calls the router, so that no handler can wait for a body without limit.
    async fn answer(&self, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let most = self.options.limits.body_bytes;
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
        match timeout(self.options.limits.read, read).await {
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

/// Refuses plain HTTP. After a redirect, a client would go on sending its token in clear first.
fn use_https() -> Response {
    let text = "plain HTTP is answered only to loopback; use https:// on this port\n";
    (StatusCode::BAD_REQUEST, [(CONNECTION, "close")], text).into_response()
}

//! The listener's limits, as a client on a bare socket meets them.

#![allow(clippy::unwrap_used, reason = "a failed test panics")]

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::routing::{get, post};
use futures::{StreamExt, stream};
use kollect_operator::serve::{BindAddress, Certificate, Limits, Listener, Options, PlainPeers};
use kollect_testbed::free_port;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Notify, mpsc};
use tokio::time::timeout;

const BRIEF: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(60);
/// No deadline of these passes during a test.
const LAX: Limits = Limits {
    connections: 8,
    body_bytes: 4,
    read: Duration::from_secs(3600),
    write: Duration::from_secs(3600),
    idle: Duration::from_secs(3600),
};
const LAST_GET: &str = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";

async fn listen(router: Router, limits: Limits) -> (Listener, u16) {
    let port = free_port();
    let router = router.route("/echo", post(async |body: String| body));
    let (address, options) =
        (BindAddress::new("127.0.0.1", port), Options { limits, ..Options::default() });
    (Listener::start("a test", &address, router, options).await.unwrap().unwrap(), port)
}

async fn send(port: u16, text: &str) -> TcpStream {
    let mut client = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    client.write_all(text.as_bytes()).await.unwrap();
    client
}

/// All that arrives until the listener closes the connection.
async fn rest(mut client: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = timeout(PATIENCE, client.read_to_end(&mut bytes)).await.unwrap();
    String::from_utf8(bytes).unwrap()
}

#[tokio::test]
async fn a_large_body_is_refused_whether_announced_or_not() {
    let (_listener, port) = listen(Router::new(), LAX).await;
    let post = async |more: &str| {
        rest(send(port, &format!("POST /echo HTTP/1.1\r\nConnection: close\r\n{more}")).await).await
    };
    assert!(post("Content-Length: 4\r\n\r\nfour").await.ends_with("four"));
    assert!(post("Content-Length: 5\r\n\r\n").await.starts_with("HTTP/1.1 413"));
    let chunked = "Transfer-Encoding: chunked\r\n\r\n5\r\nfive!\r\n0\r\n\r\n";
    assert!(post(chunked).await.starts_with("HTTP/1.1 413"));
}

#[tokio::test]
async fn slow_and_idle_clients_are_closed() {
    let (_listener, port) = listen(Router::new(), Limits { read: BRIEF, ..LAX }).await;
    assert_eq!(rest(send(port, "GET / HT").await).await, "");
    let slow_body = send(port, "POST /echo HTTP/1.1\r\nContent-Length: 4\r\n\r\nfo").await;
    assert!(rest(slow_body).await.starts_with("HTTP/1.1 408"));

    let (_listener, port) = listen(Router::new(), Limits { idle: BRIEF, ..LAX }).await;
    assert_eq!(rest(send(port, "").await).await, "");
}

#[tokio::test]
async fn a_client_that_reads_nothing_is_dropped() {
    let (alive, mut ended) = mpsc::channel::<()>(1);
    let alive = Arc::new(std::sync::Mutex::new(Some(alive)));
    let endless = move || {
        let alive = alive.lock().unwrap().take();
        let chunks = stream::repeat(alive).map(|_| Ok::<_, Infallible>(vec![0; 1 << 16]));
        std::future::ready(Body::from_stream(chunks))
    };
    let router = Router::new().route("/", get(endless));
    let (_listener, port) = listen(router, Limits { write: BRIEF, ..LAX }).await;
    let _client = send(port, LAST_GET).await;
    assert_eq!(timeout(PATIENCE, ended.recv()).await.unwrap(), None);
}

#[tokio::test]
async fn a_streaming_response_outlasts_the_deadlines_and_a_stop() {
    let release = Arc::new(Notify::new());
    let released = Arc::clone(&release);
    let late = move || {
        let released = Arc::clone(&released);
        std::future::ready(Body::from_stream(stream::once(async move {
            released.notified().await;
            Ok::<_, Infallible>("at last")
        })))
    };
    let limits = Limits { read: BRIEF, idle: BRIEF, ..LAX };
    let (listener, port) = listen(Router::new().route("/", get(late)), limits).await;
    let mut client = send(port, "GET / HTTP/1.1\r\n\r\n").await;
    client.read_u8().await.unwrap();
    // A later connection reaches its deadline first.
    assert_eq!(rest(send(port, "").await).await, "");
    let finish = async {
        while TcpStream::connect(("127.0.0.1", port)).await.is_ok() {}
        release.notify_one();
        rest(client).await
    };
    let ((), text) = tokio::join!(listener.stop(PATIENCE), finish);
    assert!(text.contains("at last"), "{text}");
}

#[tokio::test]
async fn past_the_limit_an_idle_connection_makes_room_and_a_busy_one_does_not() {
    let (arrived, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    let hang = move || {
        arrived.send(()).unwrap();
        std::future::pending::<()>()
    };
    let router = Router::new().route("/hang", axum::routing::get(hang));
    let (_listener, port) = listen(router, Limits { connections: 1, ..LAX }).await;
    let idle = send(port, "").await;
    let _busy = send(port, "GET /hang HTTP/1.1\r\n\r\n").await;
    assert_eq!(rest(idle).await, "");
    timeout(PATIENCE, arrivals.recv()).await.unwrap();
    assert_eq!(rest(send(port, LAST_GET).await).await, "");
}

#[test]
fn only_loopback_peers_may_do_without_tls() {
    for (peer, is_loopback) in [
        ("127.0.0.6", true),
        ("::1", true),
        ("::ffff:127.0.0.1", true),
        ("10.0.0.7", false),
        ("::ffff:10.0.0.7", false),
        ("::127.0.0.1", false),
        ("fe80::1", false),
    ] {
        let verdicts = [PlainPeers::None, PlainPeers::Loopback, PlainPeers::All]
            .map(|peers| peers.include(peer.parse().unwrap()));
        assert_eq!(verdicts, [false, is_loopback, true], "{peer}");
    }
}

#[tokio::test]
async fn a_client_that_shows_neither_tls_nor_http_is_closed() {
    let options = Options {
        certificate: Some(Certificate::self_signed().unwrap()),
        plain_peers: PlainPeers::Loopback,
        http2: false,
        limits: Limits { idle: BRIEF, ..LAX },
    };
    let address = BindAddress::new("127.0.0.1", free_port());
    let listener = Listener::start("a test", &address, Router::new(), options).await;
    let listener = listener.unwrap().unwrap();
    assert_eq!(rest(send(listener.address().port(), "").await).await, "");
}

#[test]
fn an_address_is_a_port_a_host_and_port_or_off() {
    for (text, shown) in
        [("", "0"), ("0", "0"), (":80", ":80"), ("[::]:80", ":80"), ("[::1]:80", "[::1]:80")]
    {
        assert_eq!(text.parse::<BindAddress>().unwrap().to_string(), shown);
    }
    for text in ["80", "localhost", ":65536", "::1:80", "http://localhost:80"] {
        assert!(text.parse::<BindAddress>().is_err(), "{text}");
    }
}

//! Finds the server that takes writes, through the relay.
//!
//! The driver only ever gets one address. Left to discover a replica set, it would dial whatever
//! a server names as a member, and a member named `*.sock` as a local socket, past the relay.

use std::collections::VecDeque;
use std::time::Duration;

use kollect_engine::{ErrorClass, SinkError};
use mongodb::Client;
use mongodb::bson::doc;
use mongodb::error::Error;
use mongodb::event::EventHandler;
use mongodb::event::sdam::SdamEvent;
use mongodb::options::{ClientOptions, ServerAddress, Socks5Proxy};
use tokio::sync::watch;

use super::error::explain;
use super::server::Server;
use super::tls::TlsFiles;
use crate::Guard;
use crate::blocking::blocking;
use crate::net::failover::all_failed;
use crate::net::relay::Relay;
use crate::tables::store::{Failure, classify};

/// The most members that a replica set can have.
const MAX_SERVERS: usize = 50;
const DEFAULT_PORT: u16 = 27017;
const DEFAULT_POOL_SIZE: u32 = 4;
const HELLO_TIMEOUT: Duration = Duration::from_secs(15);

/// A pool of connections to one server.
pub(super) struct Connection {
    pub client: Client,
    address: ServerAddress,
    /// Why the driver's monitor first lost the server.
    lost: watch::Receiver<Option<Error>>,
    relay: Option<Relay>,
}

/// What a server answers to `hello`.
enum Hello {
    Writable(Connection),
    /// The server names the primary.
    Redirected(ServerAddress),
}

impl Connection {
    pub fn is_lost(&self) -> bool {
        self.lost.borrow().is_some()
    }

    /// Ends `work` as soon as the server is lost. The driver would wait for it to come back.
    pub async fn run<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, SinkError> {
        let mut lost = self.lost.clone();
        let loss = async { lost.wait_for(Option::is_some).await.ok()?.clone() };
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            Some(error) = loss => Err(error.into()),
        };
        let explain = |error: &Error| {
            let cause = self.relay.as_ref().and_then(Relay::failure);
            cause.unwrap_or_else(|| explain(&self.address, error))
        };
        outcome.map_err(|failure| classify(failure, explain))
    }
}

/// Tries each host in turn. Of several failures it reports one that may pass, if there is one.
pub(super) async fn connect(server: &Server, guard: &Guard) -> Result<Connection, SinkError> {
    let mut options = ClientOptions::parse(server.uri.clone())
        .await
        .map_err(|error| explain("the URI's host", &error))?;
    let (from_uri, settings) = (options.tls.take(), server.tls.clone());
    let files = blocking(move || TlsFiles::write(from_uri, &settings)).await?;
    options.tls = files.tls.clone();
    options.app_name.get_or_insert_with(|| "kollect".to_owned());
    options.max_pool_size.get_or_insert(DEFAULT_POOL_SIZE.max(options.min_pool_size.unwrap_or(0)));

    let (mut waiting, mut tried) = (VecDeque::from(options.hosts.clone()), Vec::new());
    let mut failures = Vec::new();
    while let Some(address) = waiting.pop_front().filter(|_| tried.len() < MAX_SERVERS) {
        if tried.contains(&address) {
            continue;
        }
        tried.push(address.clone());
        match hello(&options, address, guard).await {
            Ok(Hello::Writable(connection)) => return Ok(connection),
            Ok(Hello::Redirected(primary)) => waiting.push_front(primary),
            Err(error) => failures.push(error),
        }
    }
    if failures.is_empty() {
        return Err(SinkError::transient("the MongoDB servers do not agree on a primary"));
    }
    Err(all_failed(&failures))
}

/// Logs in to one server, and asks whether it takes writes.
async fn hello(
    options: &ClientOptions,
    address: ServerAddress,
    guard: &Guard,
) -> Result<Hello, SinkError> {
    tracing::debug!(%address, "connecting to MongoDB");
    let connection = open(options.clone(), address.clone(), guard).await?;
    let admin = connection.client.database("admin");
    let hello = connection.run(async { Ok(admin.run_command(doc! { "hello": 1 }).await?) });
    let hello = tokio::time::timeout(HELLO_TIMEOUT, hello).await.map_err(|_| {
        SinkError::transient(format!("MongoDB at {address}: no answer in {HELLO_TIMEOUT:?}"))
    })??;

    if let Some(expected) = &options.repl_set_name
        && hello.get_str("setName").ok() != Some(expected)
    {
        return Err(SinkError::terminal(format!(
            "MongoDB at {address} is not in replica set {expected}; correct the URI"
        )));
    }
    if hello.get_bool("isWritablePrimary").is_ok_and(|is_writable| is_writable) {
        return Ok(Hello::Writable(connection));
    }
    match hello.get_str("primary").ok().and_then(|primary| ServerAddress::parse(primary).ok()) {
        Some(primary @ ServerAddress::Tcp { .. }) if options.direct_connection != Some(true) => {
            Ok(Hello::Redirected(primary))
        }
        _ => Err(SinkError::transient(format!("MongoDB at {address} is not the primary"))),
    }
}

async fn open(
    mut options: ClientOptions,
    address: ServerAddress,
    guard: &Guard,
) -> Result<Connection, SinkError> {
    let relay = route(&mut options, &address, guard).await?;
    options.hosts = vec![address.clone()];
    options.repl_set_name = None;
    // Behind a load balancer the driver discovers nothing either.
    options.direct_connection = Some(options.load_balanced != Some(true));

    let (loss, lost) = watch::channel(None);
    options.sdam_event_handler = Some(EventHandler::callback(move |event| {
        if let SdamEvent::ServerHeartbeatFailed(heartbeat) = event {
            loss.send_modify(|loss| _ = loss.get_or_insert(heartbeat.failure));
        }
    }));
    let client = Client::with_options(options).map_err(|error| explain(&address, &error))?;
    Ok(Connection { client, address, lost, relay })
}

/// Sets the proxy. Where the URI names a socket or its own proxy, `Server::of` has allowed that.
async fn route(
    options: &mut ClientOptions,
    address: &ServerAddress,
    guard: &Guard,
) -> Result<Option<Relay>, SinkError> {
    let ServerAddress::Tcp { host, port } = address else {
        return guard.check_local_file().map(|()| None);
    };
    if let Some(proxy) = &mut options.socks5_proxy {
        // The proxy may know names that this machine does not.
        let verdict = guard.resolve(host, port.unwrap_or(DEFAULT_PORT)).await;
        if let Some(refusal) = verdict.err().filter(|error| error.class == ErrorClass::Terminal) {
            return Err(refusal);
        }
        if let Some(checked) = guard.resolve(&proxy.host, 0).await?.first() {
            let ip = checked.ip();
            proxy.host = if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() };
        }
        return Ok(None);
    }
    let relay = Relay::start(guard).await?;
    let mut proxy = Socks5Proxy::builder().host(relay.address().ip().to_string()).build();
    proxy.port = Some(relay.address().port());
    proxy.authentication = Some((relay.username().to_owned(), relay.password().to_owned()));
    options.socks5_proxy = Some(proxy);
    Ok(Some(relay))
}

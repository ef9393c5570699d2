//! A SOCKS5 proxy that applies the address guard to clients whose dialling cannot be replaced.
//!
//! It speaks `CONNECT` of RFC 1928 and the login of RFC 1929, on loopback only.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use kollect_engine::{SinkError, Task};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Guard;

const VERSION: u8 = 5;
const LOGIN_VERSION: u8 = 1;
const BY_PASSWORD: u8 = 2;
const NO_METHOD: u8 = 0xff;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;
const SUCCEEDED: u8 = 0;
const FAILED: u8 = 1;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long dialling may take: less than the clients wait, so that the cause is known by then.
const DIAL_TIMEOUT: Duration = Duration::from_secs(8);
/// How long a client gets to try its next server after one has failed.
const NEXT_SERVER_PAUSE: Duration = Duration::from_millis(300);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const BUFFER_BYTES: usize = 32 << 10;

/// A running relay. Dropping it closes the listener and every connection.
pub(crate) struct Relay {
    address: SocketAddr,
    shared: Arc<Shared>,
    _listener: Task,
}

struct Shared {
    guard: Guard,
    username: String,
    password: String,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    /// Connections that are open or being dialled.
    active: usize,
    /// The newest failure, with its destination.
    failure: Option<(String, SinkError)>,
}

impl Relay {
    /// Listens on a free port, for clients that know a login made up here.
    pub async fn start(guard: &Guard) -> Result<Self, SinkError> {
        let failed =
            |error| SinkError::transient(format!("cannot listen on the loopback address: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let shared = Arc::new(Shared {
            guard: guard.clone(),
            username: random_word()?,
            password: random_word()?,
            state: watch::Sender::default(),
        });
        Ok(Self { address, _listener: Task::spawn(accept(listener, shared.clone())), shared })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn username(&self) -> &str {
        &self.shared.username
    }

    pub fn password(&self) -> &str {
        &self.shared.password
    }

    /// The newest refusal or failure to dial, unless that destination has been reached since.
    pub fn failure(&self) -> Option<SinkError> {
        self.shared.state.borrow().failure.as_ref().map(|(_, error)| error.clone())
    }

    /// Waits until the client has no connection left and one has failed, and returns that
    /// [`failure`](Self::failure). Racing a call against this spares waiting for the client's
    /// deadline.
    pub async fn stranded(&self) -> SinkError {
        let is_stranded = |state: &State| state.active == 0 && state.failure.is_some();
        let mut states = self.shared.state.subscribe();
        loop {
            // The sender lives as long as `self`, so this cannot fail.
            let _ = states.wait_for(is_stranded).await;
            sleep(NEXT_SERVER_PAUSE).await;
            if let State { active: 0, failure: Some((_, error)) } = &*states.borrow() {
                return error.clone();
            }
        }
    }
}

fn random_word() -> Result<String, SinkError> {
    let mut bytes = [0; 16];
    let filled = rustls::crypto::aws_lc_rs::default_provider().secure_random.fill(&mut bytes);
    filled.map_err(|_| SinkError::transient("the system gives no random numbers"))?;
    Ok(hex::encode(bytes))
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((client, _)) => drop(connections.spawn(serve(client, shared.clone()))),
                // Out of file descriptors, most likely.
                Err(_) => sleep(ACCEPT_PAUSE).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn serve(mut client: TcpStream, shared: Arc<Shared>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let (host, port) = timeout(HANDSHAKE_TIMEOUT, handshake(&mut client, &shared)).await??;
    shared.state.send_modify(|state| state.active += 1);
    let outcome = forward(&mut client, &host, port, &shared).await;
    shared.state.send_modify(|state| state.active -= 1);
    outcome
}

/// Checks the login, and returns where the client wants to go.
async fn handshake(client: &mut TcpStream, shared: &Shared) -> io::Result<(String, u16)> {
    if client.read_u8().await? != VERSION || !read_field(client).await?.contains(&BY_PASSWORD) {
        client.write_all(&[VERSION, NO_METHOD]).await?;
        return Err(io::ErrorKind::InvalidData.into());
    }
    client.write_all(&[VERSION, BY_PASSWORD]).await?;

    let version = client.read_u8().await?;
    let (username, password) = (read_field(client).await?, read_field(client).await?);
    // Comparing digests takes a time that says nothing about the login.
    let same = |given: &[u8], expected: &str| Sha256::digest(given) == Sha256::digest(expected);
    let known = same(&username, &shared.username) & same(&password, &shared.password);
    if version != LOGIN_VERSION || !known {
        client.write_all(&[LOGIN_VERSION, FAILED]).await?;
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    client.write_all(&[LOGIN_VERSION, SUCCEEDED]).await?;

    let host = match client.read_u32().await?.to_be_bytes() {
        [VERSION, CONNECT, _, IPV4] => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [VERSION, CONNECT, _, IPV6] => format!("[{}]", Ipv6Addr::from(client.read_u128().await?)),
        [VERSION, CONNECT, _, NAME] => String::from_utf8_lossy(&read_field(client).await?).into(),
        _ => {
            reply(client, FAILED).await?;
            return Err(io::ErrorKind::Unsupported.into());
        }
    };
    Ok((host, client.read_u16().await?))
}

/// Reads bytes that follow their count.
async fn read_field(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut field = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut field).await?;
    Ok(field)
}

async fn reply(client: &mut TcpStream, code: u8) -> io::Result<()> {
    client.write_all(&[VERSION, code, 0, IPV4, 0, 0, 0, 0, 0, 0]).await
}

async fn forward(client: &mut TcpStream, host: &str, port: u16, shared: &Shared) -> io::Result<()> {
    let destination = format!("{host}:{port}");
    let mut server = match dial(&shared.guard, host, port).await {
        Ok(server) => server,
        Err(error) => {
            shared.state.send_modify(|state| state.failure = Some((destination, error)));
            return reply(client, FAILED).await;
        }
    };
    shared.state.send_modify(|state| {
        state.failure.take_if(|(failed, _)| *failed == destination);
    });
    reply(client, SUCCEEDED).await?;
    copy_bidirectional_with_sizes(client, &mut server, BUFFER_BYTES, BUFFER_BYTES).await.map(drop)
}

async fn dial(guard: &Guard, host: &str, port: u16) -> Result<TcpStream, SinkError> {
    let addresses = guard.resolve(host, port).await?;
    // One silent address must leave time for the others.
    let limit = DIAL_TIMEOUT / addresses.len().clamp(1, 4) as u32;
    let mut cause = String::new();
    for address in addresses {
        cause = match timeout(limit, connect(address)).await {
            Ok(Ok(server)) => return Ok(server),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {limit:?}"),
        };
    }
    Err(SinkError::transient(format!("cannot connect to {host}:{port}: {cause}")))
}

async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_keepalive(true)?;
    socket.set_nodelay(true)?;
    let server = socket.connect(address).await?;
    // After a normal close the kernel goes on sending, so an abandoned write could land on top of
    // newer ones. Whatever the server has acknowledged is out of the buffer already.
    server.set_zero_linger()?;
    Ok(server)
}

#[cfg(test)]
mod tests {
    use kollect_api::AddressPolicy;
    use kollect_engine::ErrorClass;

    use super::*;

    /// Asks for a loopback port, and returns all that the relay answers before it hangs up.
    async fn ask(relay: &Relay, password: &str) -> Vec<u8> {
        let mut client = TcpStream::connect(relay.address()).await.unwrap();
        let mut request = vec![VERSION, 1, BY_PASSWORD, LOGIN_VERSION];
        for field in [relay.username(), password] {
            request.push(field.len() as u8);
            request.extend(field.bytes());
        }
        if password == relay.password() {
            request.extend([VERSION, CONNECT, 0, IPV4, 127, 0, 0, 1]);
            request.extend(relay.address().port().to_be_bytes());
        }
        client.write_all(&request).await.unwrap();
        let mut answer = Vec::new();
        client.read_to_end(&mut answer).await.unwrap();
        answer
    }

    #[tokio::test]
    async fn a_client_needs_the_login_and_an_address_that_the_guard_allows() {
        let relay = Relay::start(&Guard::new(AddressPolicy::default())).await.unwrap();
        assert_eq!(ask(&relay, "guess").await, [VERSION, BY_PASSWORD, LOGIN_VERSION, FAILED]);
        assert_eq!(relay.failure(), None);

        assert_eq!(ask(&relay, relay.password()).await[3..6], [SUCCEEDED, VERSION, FAILED]);
        let refusal = relay.stranded().await;
        assert_eq!(refusal.class, ErrorClass::Terminal);
        assert!(refusal.message.contains("--allow-loopback-sinks"), "{refusal}");
    }
}

//! Opens one connection, to an address that the guard has checked.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use kollect_engine::SinkError;
use tokio::task::JoinSet;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::error::{connect_error, is_tls_error};
use super::server::{Host, Server};
use crate::Guard;
use crate::blocking::blocking;
use crate::net::failover::all_failed;
use crate::net::tls::Identity;

const MAX_PEM_BYTES: u64 = 4 << 20;
/// How long the driver gets to end a session, before its socket is closed.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Where a sink connects and as whom. Sinks with equal logins may use each other's connections.
pub(super) struct Login {
    pub server: Server,
    pub guard: Guard,
}

impl PartialEq for Login {
    fn eq(&self, other: &Self) -> bool {
        self.server == other.server && self.guard.policy() == other.guard.policy()
    }
}

/// A client whose socket closes when it is dropped, which rolls back what it had begun.
pub(super) struct Connection {
    pub client: Client,
    /// The task that owns the socket.
    pub driver: JoinSet<()>,
    /// The login of the sink that used it last.
    pub login: Arc<Login>,
}

impl Connection {
    /// Tells the server that the session ends, so that it logs no lost client.
    pub async fn close(mut self) {
        drop(self.client);
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, self.driver.join_next()).await;
    }
}

/// Tries each host in turn. Of several failures it reports one that may pass, if there is one.
pub(super) async fn connect(login: &Arc<Login>) -> Result<Connection, SinkError> {
    let Login { server, guard } = &**login;
    let for_thread = server.clone();
    let tls = blocking(move || tls_connector(&for_thread)).await?;
    let mut failures = Vec::new();
    for host in &server.hosts {
        let routes = routes(server, host, guard).await;
        for route in routes.map_err(|error| failures.push(error)).unwrap_or_default() {
            match dial(login, host, route, &tls).await {
                Ok(connection) => return Ok(connection),
                Err(error) => failures.push(error),
            }
        }
    }
    Err(all_failed(&failures))
}

/// One configuration per address. With `hostaddr` set, the driver resolves nothing itself.
async fn routes(server: &Server, host: &Host, guard: &Guard) -> Result<Vec<Config>, SinkError> {
    let mut config = server.config.clone();
    config.host(&host.name).port(host.port);
    if host.is_socket() {
        guard.check_local_file()?;
        return Ok(vec![config]);
    }
    let dialled = host.address.map_or_else(|| host.name.clone(), |address| address.to_string());
    let addresses = guard.resolve(&dialled, host.port).await?;
    Ok(addresses.iter().map(|address| config.clone().hostaddr(address.ip()).clone()).collect())
}

async fn dial(
    login: &Arc<Login>,
    host: &Host,
    mut route: Config,
    tls: &MakeRustlsConnect,
) -> Result<Connection, SinkError> {
    let server = &login.server;
    let place = format!("cannot connect to Postgres at {}:{}", host.name, host.port);
    // A server offers no TLS on its socket, and libpq asks for none there.
    let modes = if host.is_socket() { &[SslMode::Disable] } else { server.ssl_modes };
    let mut first_failure = None;
    for mode in modes {
        tracing::debug!(host = host.name, port = host.port, ?mode, "connecting to Postgres");
        let attempt = route.ssl_mode(*mode).connect(tls.clone());
        let error = match tokio::time::timeout(server.connect_timeout, attempt).await {
            Ok(Ok((client, socket))) => {
                let mut driver = JoinSet::new();
                driver.spawn(async { _ = socket.await });
                return Ok(Connection { client, driver, login: Arc::clone(login) });
            }
            Ok(Err(error)) => error,
            Err(_) => break,
        };
        first_failure.get_or_insert_with(|| connect_error(&place, &error));
        // The next mode helps only where `pg_hba.conf` or the handshake was at fault.
        let by_rule = error.code().is_some_and(|code| ["28000", "08P01"].contains(&code.code()));
        if !by_rule && !is_tls_error(&error) {
            if error.code().is_some() {
                return Err(connect_error(&place, &error));
            }
            break;
        }
    }
    let limit = server.connect_timeout;
    Err(first_failure
        .unwrap_or_else(|| SinkError::transient(format!("{place}: no answer in {limit:?}"))))
}

/// Sets up TLS. Files are read each time, so that a renewed certificate needs no restart.
fn tls_connector(server: &Server) -> Result<MakeRustlsConnect, SinkError> {
    let mut tls = server.tls.clone();
    if server.ssl_modes != [SslMode::Disable] {
        if let Some(path) = &server.authorities_file {
            tls.authorities = Some(read_pem(path, "sslrootcert")?);
        }
        if let Some((certificate, key)) = &server.identity_files {
            let (certificate, key) = (read_pem(certificate, "sslcert")?, read_pem(key, "sslkey")?);
            tls.identity = Some(Identity { certificate, key });
        }
    }
    let mut config = tls.client_config(server.verification)?;
    config.enable_sni = server.sni;
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

fn read_pem(path: &Path, parameter: &str) -> Result<Vec<u8>, SinkError> {
    let mut pem = Vec::new();
    // Opening a pipe or a device could block for ever.
    let file = path.is_file().then(|| File::open(path).ok()).flatten();
    file.and_then(|file| file.take(MAX_PEM_BYTES).read_to_end(&mut pem).ok()).ok_or_else(|| {
        SinkError::terminal(format!(
            "cannot read the file that {parameter} names in the connection string; correct it, or \
             use spec.tls"
        ))
    })?;
    Ok(pem)
}

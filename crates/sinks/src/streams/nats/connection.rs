//! A connection to one address that the guard has checked.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use async_nats::jetstream::response::Response;
use async_nats::jetstream::{self, Context};
use async_nats::{Client, ConnectError, ConnectErrorKind, ConnectOptions, Event, ServerError};
use kollect_engine::SinkError;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;
use tracing::debug;

use super::settings::{Server, Settings};
use crate::Guard;
use crate::blocking::blocking;
use crate::net::failover::all_failed;
use crate::net::tls::Verification;
use crate::streams::Result;

const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Connection {
    pub client: Client,
    pub jetstream: Context,
    /// The last event that ends all waiting for an answer.
    interruptions: watch::Receiver<Failure>,
}

/// Why a request has no result.
#[derive(Clone)]
pub(super) enum Failure {
    /// The user's permissions forbid it.
    Denied(String),
    /// JetStream answered with an error.
    Refused(jetstream::Error),
    /// No answer came, so it may have taken effect.
    Unanswered(String),
    /// Nothing listens on its subject.
    NoResponders,
}

impl Connection {
    /// Tries the servers, and each one's addresses, in order.
    pub async fn open(settings: &Settings, guard: &Guard) -> Result<Self> {
        let tls = settings.tls.clone();
        let tls = blocking(move || tls.client_config(Verification::IssuerAndName)).await?;
        let mut failures = Vec::new();
        for server in &settings.servers {
            let addresses = guard.resolve(&server.host, server.port).await;
            for address in addresses.map_err(|error| failures.push(error)).unwrap_or_default() {
                let options = ConnectOptions::new().tls_client_config(tls.clone());
                let options = match settings.requires_tls {
                    true => options.require_tls(true),
                    false => options.tls_optional(),
                };
                match Self::dial(options, server, address).await {
                    Ok(connection) => return Ok(connection),
                    Err(error) => failures.push(error),
                }
            }
        }
        Err(all_failed(&failures))
    }

    async fn dial(options: ConnectOptions, server: &Server, address: SocketAddr) -> Result<Self> {
        debug!(host = server.host, %address, "connecting to NATS");
        let (report, interruptions) = watch::channel(Failure::NoResponders);
        let options = match server.login.clone() {
            Some(login) => login.apply(options)?,
            None => options,
        };
        let options = options
            .name("kollect")
            .tls_server_name(server.host.trim_matches(['[', ']']))
            .ignore_discovered_servers()
            // The lowest setting. A client that kept trying would send its old messages late.
            .max_reconnects(1)
            .connection_timeout(TIMEOUT)
            .event_callback(move |event| {
                if let Some(interruption) = interruption(event) {
                    report.send_replace(interruption);
                }
                std::future::ready(())
            });
        let client = options.connect(format!("nats://{address}")).await.map_err(|error| {
            let failed = format!("cannot connect to {}:{}: {error}", server.host, server.port);
            match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    SinkError::terminal(format!("{failed}; check the sink's Secret"))
                }
                _ if is_about_tls(&error) => {
                    SinkError::terminal(format!("{failed}; check spec.tls"))
                }
                _ => SinkError::transient(failed),
            }
        })?;
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(TIMEOUT);
        Ok(Self { client, jetstream, interruptions })
    }

    pub fn is_open(&self) -> bool {
        self.client.connection_state() == async_nats::connection::State::Connected
    }

    /// Calls the JetStream API.
    pub async fn request<T: DeserializeOwned>(
        &self,
        subject: String,
        body: &Value,
    ) -> Result<T, Failure> {
        self.attempt(async {
            match self.jetstream.request(subject, body).await {
                Ok(Response::Ok(answer)) => Ok(answer),
                Ok(Response::Err { error }) => Err(Failure::Refused(error)),
                Err(error)
                    if error.kind() == jetstream::context::RequestErrorKind::NoResponders =>
                {
                    Err(Failure::NoResponders)
                }
                Err(error) => Err(Failure::Unanswered(error.to_string())),
            }
        })
        .await
    }

    /// Awaits a call, or an error on the connection, which is all that a forbidden request gets.
    pub async fn attempt<T>(
        &self,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let mut interruptions = self.interruptions.clone();
        interruptions.mark_unchanged();
        tokio::select! {
            biased;
            outcome = call => outcome,
            Ok(()) = interruptions.changed() => Err(interruptions.borrow().clone()),
        }
    }
}

/// Whether the handshake failed, which the client may report as any other I/O error.
fn is_about_tls(error: &ConnectError) -> bool {
    let cause = error.source().and_then(|source| source.downcast_ref::<io::Error>()?.get_ref());
    error.kind() == ConnectErrorKind::Tls || cause.is_some_and(|cause| cause.is::<rustls::Error>())
}

fn interruption(event: Event) -> Option<Failure> {
    match event {
        Event::Disconnected => Some(Failure::Unanswered("the connection was lost".to_owned())),
        // The protocol's errors have no codes: their fixed beginnings stand in.
        Event::ServerError(ServerError::Other(error))
            if error.to_ascii_lowercase().starts_with("permissions violation") =>
        {
            Some(Failure::Denied(error))
        }
        _ => None,
    }
}

/// Whether a retry may succeed: after a server's fault, while a repeated message's first copy is
/// being replicated, or when a stream gets messages faster than it stores them.
pub(super) fn is_transient(error: &jetstream::Error) -> bool {
    matches!(error.code(), 409 | 429 | 500..)
}

impl From<Failure> for SinkError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Denied(error) => {
                Self::terminal(format!("NATS: {error}; give the user that permission"))
            }
            Failure::Refused(error) if !is_transient(&error) => {
                Self::terminal(format!("JetStream: {error}"))
            }
            Failure::Refused(error) => Self::transient(format!("JetStream: {error}")),
            Failure::Unanswered(cause) => Self::transient(format!("NATS did not answer: {cause}")),
            Failure::NoResponders => Self::transient(
                "JetStream does not answer; check that it is enabled and that the stream exists",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use kollect_engine::ErrorClass::{Terminal, Transient};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_busy_stream_is_no_lasting_failure() {
        for (code, number, class) in [
            (409, 10158, Transient),
            (429, 10167, Transient),
            (503, 10008, Transient),
            (400, 10060, Terminal),
        ] {
            let error = serde_json::from_value(json!({ "code": code, "err_code": number }));
            assert_eq!(SinkError::from(Failure::Refused(error.unwrap())).class, class, "{number}");
        }
    }
}

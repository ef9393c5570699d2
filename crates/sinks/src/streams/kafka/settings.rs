//! A Kafka sink's settings, checked and with their defaults.

use kollect_api::{Compression, SaslMechanism};
use kollect_engine::{ResolvedSink, SinkError};
use krafka::auth::{AuthConfig, TlsConfig};

use crate::net::login::refuse_unused_credentials;
use crate::net::tls::TlsSettings;
use crate::streams::{Result, protocol};

const DEFAULT_PORT: u16 = 9092;

/// Where to publish and how to log in. It has no `Debug`, because it holds credentials.
#[derive(Clone)]
pub(super) struct Settings {
    /// Each broker's `host:port`, joined by commas.
    pub brokers: String,
    pub topic: String,
    pub compression: krafka::Compression,
    pub security: AuthConfig,
}

impl Settings {
    pub fn of(sink: &ResolvedSink) -> Result<Self> {
        let compression = match protocol::check_settings(&sink.spec)? {
            Compression::None => krafka::Compression::None,
            Compression::Gzip => krafka::Compression::Gzip,
            Compression::Snappy => krafka::Compression::Snappy,
            Compression::Zstd => krafka::Compression::Zstd,
        };
        let kafka = sink.spec.kafka.clone().unwrap_or_default();
        let brokers = kafka.brokers.iter().flat_map(|list| list.split(',')).map(broker);
        let mut security = login(sink, kafka.sasl_mechanism)?;
        if sink.spec.tls.is_some() {
            security = security.with_tls(tls(TlsSettings::of(sink)?));
        }
        Ok(Self {
            brokers: brokers.collect::<Result<Vec<_>, _>>()?.join(","),
            topic: kafka.topic.trim().to_owned(),
            compression,
            security,
        })
    }
}

/// Checks an address and adds the default port. The error does not quote it: it may hold a
/// password.
fn broker(address: &str) -> Result<String> {
    let address = address.trim();
    if address.is_empty() || address.contains(['/', '@']) {
        let remedy = "give each as host:port, with no scheme or login; a tls block turns TLS on";
        Err(SinkError::terminal(format!("spec.kafka.brokers: {remedy}")))
    } else if address.ends_with(']') || !address.contains(':') {
        Ok(format!("{address}:{DEFAULT_PORT}"))
    } else {
        Ok(address.to_owned())
    }
}

fn login(sink: &ResolvedSink, mechanism: Option<SaslMechanism>) -> Result<AuthConfig> {
    let secret = sink.secrets.credentials.as_ref();
    let Some((secret, user)) = secret.and_then(|it| Some((it, it.text(&["username"])?))) else {
        refuse_unused_credentials(sink, &[], "a username and a password")?;
        return match mechanism {
            None => Ok(AuthConfig::plaintext()),
            Some(_) => Err(SinkError::terminal(
                "spec.kafka.saslMechanism: needs a Secret with a username and a password",
            )),
        };
    };
    let password = secret.text(&["token", "password"]).ok_or_else(|| {
        SinkError::terminal(format!("Secret {}: give it a password for its username", secret.name))
    })?;
    Ok(match mechanism.unwrap_or_default() {
        SaslMechanism::Plain => AuthConfig::sasl_plain(user, password),
        SaslMechanism::ScramSha256 => AuthConfig::sasl_scram_sha256(user, password),
        SaslMechanism::ScramSha512 => AuthConfig::sasl_scram_sha512(user, password),
    })
}

fn tls(settings: TlsSettings) -> TlsConfig {
    let config = match settings.authorities {
        _ if settings.insecure => TlsConfig::insecure(),
        Some(pem) => TlsConfig::new().with_ca_cert_pem(pem),
        None => TlsConfig::new().with_native_roots(),
    };
    match settings.identity {
        Some(identity) => config.with_client_cert_pem(identity.certificate, identity.key),
        None => config,
    }
}

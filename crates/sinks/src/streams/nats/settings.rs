//! A NATS sink's settings, checked and with their defaults.

use async_nats::ConnectOptions;
use kollect_api::{Compression, ProvisioningMode};
use kollect_engine::{Destination, ResolvedSink, SinkError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use crate::net::login::refuse_unused_credentials;
use crate::net::tls::TlsSettings;
use crate::streams::{Result, protocol};

const DEFAULT_STREAM: &str = "kollect_events";
const DEFAULT_PORT: u16 = 4222;
const PLACEHOLDERS: [&str; 3] = ["{cluster}", "{namespace}", "{name}"];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// Where to publish and how to log in. It has no `Debug`, because it holds credentials.
pub(super) struct Settings {
    pub servers: Vec<Server>,
    pub tls: TlsSettings,
    /// Whether TLS is required. Otherwise it is used if the server demands it.
    pub requires_tls: bool,
    pub stream: String,
    pub may_create: bool,
    template: String,
}

pub(super) struct Server {
    pub host: String,
    pub port: u16,
    pub login: Option<Login>,
    is_tls: bool,
}

#[derive(Clone)]
pub(super) enum Login {
    Token(String),
    Password(String, String),
    /// The text of a `.creds` file: a user's JWT and NKey seed.
    Creds(String),
    /// An NKey seed.
    Nkey(String),
}

impl Login {
    /// Adds the login to `options`. The parser's own error could quote the seed.
    pub fn apply(self, options: ConnectOptions) -> Result<ConnectOptions> {
        Ok(match self {
            Self::Token(token) => options.token(token),
            Self::Password(user, password) => options.user_and_password(user, password),
            Self::Nkey(seed) => options.nkey(seed),
            Self::Creds(file) => options.credentials(&file).map_err(|_| {
                SinkError::terminal(
                    "the .creds file in the sink's Secret lacks a valid user JWT or NKey seed; \
                     store the whole file",
                )
            })?,
        })
    }
}

impl Settings {
    pub fn of(sink: &ResolvedSink) -> Result<Self> {
        let spec = &sink.spec;
        if protocol::check_settings(spec)? != Compression::None {
            return Err(protocol::does_not_apply(spec, "serialization.compression"));
        }
        let nats = spec.nats.clone().unwrap_or_default();
        let urls = if nats.url.trim().is_empty() { &spec.endpoint } else { &nats.url };
        let login = login(sink)?;
        let servers = urls.split(',').map(|url| server(url.trim(), login.as_ref()));
        let servers: Vec<_> = servers.collect::<Option<_>>().ok_or_else(|| {
            // The URL is not quoted, since it may hold a password.
            SinkError::terminal(
                "spec.nats.url: give the server as nats://host:port or tls://host:port",
            )
        })?;
        let stream = Some(nats.stream.trim()).filter(|name| !name.is_empty());
        let stream = stream.unwrap_or(DEFAULT_STREAM).replace('.', "_");
        if stream.contains(|c: char| c.is_whitespace() || c.is_control() || "*>/\\".contains(c)) {
            let rule = "must have no space, wildcard or slash";
            return Err(SinkError::terminal(format!("spec.nats.stream: {rule}")));
        }
        let tls = TlsSettings::of(sink)?;
        Ok(Self {
            requires_tls: tls != TlsSettings::default() || servers.iter().any(|it| it.is_tls),
            servers,
            tls,
            stream,
            may_create: spec.provisioning_mode() == ProvisioningMode::Ensure,
            template: nats.subject.trim().to_owned(),
        })
    }

    /// The subject of one inventory. A value never adds a token or a wildcard.
    pub fn subject(&self, destination: &Destination) -> String {
        let Destination { cluster, inventory_namespace, inventory_name, .. } = destination;
        let cluster = if cluster.is_empty() { "default" } else { cluster };
        let values = PLACEHOLDERS.into_iter().zip([cluster, inventory_namespace, inventory_name]);
        values.fold(self.template.clone(), |subject, (placeholder, value)| {
            subject.replace(placeholder, &utf8_percent_encode(value, ESCAPED).to_string())
        })
    }

    /// Where the messages of a subject go, for people.
    pub fn location(&self, subject: &str) -> String {
        format!("subject {subject} of stream {}", self.stream)
    }

    /// The subjects of all clusters and inventories.
    pub fn subjects(&self) -> String {
        let varies = |token: &str| PLACEHOLDERS.iter().any(|it| token.contains(it));
        let tokens = self.template.split('.').map(|token| if varies(token) { "*" } else { token });
        Vec::from_iter(tokens).join(".")
    }
}

/// Whether a stream's subject, which may have wildcards, takes messages of `subject`. A `*` in
/// `subject` stands for a value that is not known yet.
pub(super) fn covers(filter: &str, subject: &str) -> bool {
    let mut tokens = subject.split('.');
    for wanted in filter.split('.') {
        match tokens.next() {
            Some(_) if wanted == ">" => return true,
            Some(token) if wanted == "*" || token == "*" || wanted == token => {}
            _ => return false,
        }
    }
    tokens.next().is_none()
}

fn server(url: &str, login: Option<&Login>) -> Option<Server> {
    let scheme = if url.contains("://") { "" } else { "nats://" };
    let url = Url::parse(&format!("{scheme}{url}")).ok()?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let own_login = match (url.username(), url.password()) {
        ("", _) => None,
        (token, None) => Some(Login::Token(decoded(token))),
        (user, Some(password)) => Some(Login::Password(decoded(user), decoded(password))),
    };
    matches!(url.scheme(), "nats" | "tls").then_some(Server {
        host: url.host_str().filter(|host| !host.is_empty())?.to_owned(),
        port: url.port().unwrap_or(DEFAULT_PORT),
        login: own_login.or(login.cloned()),
        is_tls: url.scheme() == "tls",
    })
}

fn login(sink: &ResolvedSink) -> Result<Option<Login>> {
    let Some(secret) = &sink.secrets.credentials else { return Ok(None) };
    let file = |name: &str, ending: &str| {
        let keys = secret.values.keys().map(String::as_str);
        secret.text(&Vec::from_iter(keys.filter(|key| *key == name || key.ends_with(ending))))
    };
    let [token, user, password] = ["token", "username", "password"].map(|key| secret.text(&[key]));
    Ok(Some(if let Some(token) = token {
        Login::Token(token.to_owned())
    } else if let Some((user, password)) = user.zip(password) {
        Login::Password(user.to_owned(), password.to_owned())
    } else if let Some(creds) = file("creds", ".creds") {
        // The parser wants the last line break.
        Login::Creds(format!("{creds}\n"))
    } else if let Some(seed) = file("nkey", ".nk") {
        Login::Nkey(seed.to_owned())
    } else {
        let wanted = "a token, a username and a password, creds or nkey";
        refuse_unused_credentials(sink, &["username"], wanted)?;
        let Some(user) = user else { return Ok(None) };
        Login::Password(user.to_owned(), String::new())
    }))
}

//! An HTTP sink's settings, checked and with their defaults.

use base64::prelude::{BASE64_STANDARD, Engine};
use kollect_api::{Compression, Format, SinkSpec};
use kollect_engine::{ResolvedSink, SecretData, SinkError};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, Request};
use url::Url;

use super::signature::Signer;
use crate::files::{Result, compression, web_url};
use crate::net::login::{refuse_unused_certificate, refuse_unused_credentials};

/// An HTTP sink's settings. They have no `Debug`, because they hold credentials.
pub(super) struct Settings {
    pub(super) url: Url,
    pub(super) method: Method,
    pub(super) is_ndjson: bool,
    pub(super) compression: Compression,
    pub(super) signing_key: Option<Signer>,
    authorization: Option<HeaderValue>,
}

impl Settings {
    pub(super) fn of(sink: &ResolvedSink) -> Result<Self> {
        let spec = &sink.spec;
        refuse_unused(spec)?;
        let method = spec.http.clone().unwrap_or_default().checked_method();
        let method = method.map_err(|error| SinkError::terminal(error.to_string()))?;
        let secret = sink.secrets.credentials.as_ref();
        let settings = Self {
            url: url(&spec.endpoint)?,
            method: method.parse().unwrap_or(Method::POST),
            is_ndjson: spec.format() == Format::Ndjson,
            compression: compression::of(spec),
            signing_key: secret.map(signing_key).transpose()?.flatten(),
            authorization: secret.map(authorization).transpose()?.flatten(),
        };
        refuse_unused_certificate(sink, settings.url.as_str())?;
        match secret {
            Some(secret) if settings.signing_key.is_none() && settings.authorization.is_none() => {
                Err(refuse(secret, "give it a token, a username and password, or a signingKey"))
            }
            Some(_) if settings.authorization.is_none() => {
                let wanted = "a token, or a username and a password";
                refuse_unused_credentials(sink, &["signingKey"], wanted).map(|()| settings)
            }
            _ => Ok(settings),
        }
    }

    /// A request to the endpoint, with the login.
    pub(super) fn request(&self, method: Method) -> Request {
        let mut request = Request::new(method, self.url.clone());
        request.headers_mut().extend(self.authorization.clone().map(|it| (AUTHORIZATION, it)));
        request
    }
}

fn refuse_unused(spec: &SinkSpec) -> Result<()> {
    let fields = [
        ("options", !spec.options.is_empty()),
        ("pathTemplate", !spec.path_template.trim().is_empty()),
        ("provisioning.naming", spec.naming_template().is_some()),
    ];
    fields.iter().find(|(_, is_set)| *is_set).map_or(Ok(()), |(field, _)| {
        Err(SinkError::terminal(format!("spec.{field}: does not apply to type http; remove it")))
    })
}

/// Parses the endpoint. Errors do not quote it, since it may hold a password.
fn url(endpoint: &str) -> Result<Url> {
    let cause = match web_url(endpoint) {
        None => "give the receiver's URL, such as https://example.com/inventory",
        Some(url) if url.username().is_empty() && url.password().is_none() => return Ok(url),
        Some(_) => "must have no login; put username and password in the Secret",
    };
    Err(SinkError::terminal(format!("spec.endpoint: {cause}")))
}

fn authorization(secret: &SecretData) -> Result<Option<HeaderValue>> {
    let value = match ["token", "username", "password"].map(|key| secret.text(&[key])) {
        [None, None, None] => return Ok(None),
        [Some(token), _, None] => format!("Bearer {token}"),
        [None, Some(user), password] if !user.contains(':') => {
            let login = format!("{user}:{}", password.unwrap_or_default());
            format!("Basic {}", BASE64_STANDARD.encode(login))
        }
        [Some(_), _, Some(_)] => return Err(refuse(secret, "keep either token or password")),
        [None, ..] => return Err(refuse(secret, "give it a username, without a colon")),
    };
    let mut value = HeaderValue::try_from(value)
        .map_err(|_| refuse(secret, "the token must have no line break or control character"))?;
    value.set_sensitive(true);
    Ok(Some(value))
}

fn signing_key(secret: &SecretData) -> Result<Option<Signer>> {
    let remedy = "signingKey must be whsec_ and the base64 of at least 24 bytes, such as \
                  `openssl rand -base64 32` prints";
    let parse = |text| Signer::from_key(text).ok_or_else(|| refuse(secret, remedy));
    secret.text(&["signingKey"]).map(parse).transpose()
}

fn refuse(secret: &SecretData, remedy: &str) -> SinkError {
    SinkError::terminal(format!("Secret {}: {remedy}", secret.name))
}

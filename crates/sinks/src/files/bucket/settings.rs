//! A sink's settings, checked without I/O.

use kollect_engine::{ResolvedSink, SinkError};

use super::Encoding;
use super::endpoint::Endpoint;
use super::login::Login;
use super::options::Options;
use crate::net::http::WebClient;
use crate::{Guard, LocalFiles, Proxy};

/// It has no `Debug`, because it holds credentials.
pub(super) struct Settings {
    pub(super) endpoint: Endpoint,
    pub(super) options: Options,
    pub(super) login: Login,
    /// Whose the credentials are, for messages.
    pub(super) login_source: String,
    pub(super) content_type: &'static str,
    pub(super) web: WebClient,
    pub(super) proxy: Option<Proxy>,
}

impl Settings {
    pub(super) fn of(
        sink: &ResolvedSink,
        guard: &Guard,
        local_files: &LocalFiles,
    ) -> Result<Self, SinkError> {
        let spec = &sink.spec;
        let naming = spec.provisioning.as_ref().and_then(|block| block.naming.as_ref());
        if naming.is_some_and(|naming| !naming.template.trim().is_empty()) {
            return Err(SinkError::terminal(
                "spec.provisioning.naming.template: buckets are not created, and objects are named \
                 by spec.pathTemplate; remove the field",
            ));
        }
        let options = Options::of(spec)?;
        let endpoint = Endpoint::of(spec, &options.region)?;
        let login = Login::of(sink, &endpoint, *local_files == LocalFiles::WorkingDirectory)?;
        let login_source = match (&login, &sink.secrets.credentials) {
            (Login::Ambient, _) | (_, None) => "the credentials of this process".to_owned(),
            (_, Some(secret)) => format!("the credentials in Secret {}", secret.name),
        };
        Ok(Self {
            endpoint,
            options,
            login,
            login_source,
            content_type: Encoding::of(spec)?.content_type(),
            web: WebClient::new(sink, guard)?,
            proxy: guard.proxy().cloned(),
        })
    }
}

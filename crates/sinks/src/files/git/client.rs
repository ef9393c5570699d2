//! Runs a session's calls on a blocking thread, at the addresses that the guard allows.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kollect_engine::{ErrorClass, ResolvedSink, SinkError};

#[cfg(feature = "http")]
use super::github_app::GithubApp;
use super::login::Login;
use super::process::{CancelOnDrop, Children};
use super::remote::Remote;
use super::session::Session;
use super::settings::Settings;
use super::{local, permits};
use crate::backend::Access;
use crate::blocking::blocking;
use crate::files::Result;
use crate::files::protocol::Connection;
use crate::net::guard::Guard;

/// How long a call waits for others to end. It leaves the call half of its deadline.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// The same for a connection test, whose deadline is shorter.
pub(super) const PROBE_WAIT: Duration = Duration::from_secs(20);

pub(super) struct Client {
    pub(super) settings: Arc<Settings>,
    /// The sink's namespace.
    namespace: String,
    pub(super) longest_wait: Duration,
    /// The addresses that the next call may dial.
    addresses: Vec<SocketAddr>,
    guard: Guard,
    #[cfg(feature = "http")]
    app: Option<GithubApp>,
    /// The session of the last call. It ends, with its cache, if a call fails or is cancelled.
    session: Option<Session>,
}

impl Client {
    pub(super) fn new(sink: &ResolvedSink, access: &Access) -> Result<Self> {
        let settings = Settings::of(sink, access)?;
        if matches!(settings.remote, Remote::Local(_)) {
            access.guard.check_local_file()?;
        }
        Ok(Self {
            #[cfg(feature = "http")]
            app: match (&settings.login, &settings.remote, &sink.secrets.credentials) {
                (Login::App, Remote::Http { url, .. }, Some(secret)) => {
                    Some(GithubApp::new(sink, secret, url, &access.guard)?)
                }
                _ => None,
            },
            settings: Arc::new(settings),
            longest_wait: LONGEST_WAIT,
            namespace: sink.namespace.clone(),
            addresses: Vec::new(),
            guard: access.guard.clone(),
            session: None,
        })
    }

    pub(super) fn new_session(&self) -> Session {
        Session::new(Arc::clone(&self.settings))
    }

    /// Renews the login if need be, and has the guard check the remote's addresses.
    pub(super) async fn prepare(&mut self) -> Result<()> {
        #[cfg(feature = "http")]
        if let Some(app) = &mut self.app
            && let Some(token) = app.renew().await?
        {
            Arc::make_mut(&mut self.settings).login =
                Login::password(super::login::TOKEN_USER, &token);
        }
        if let Remote::Http { host, port, .. } | Remote::Ssh { host, port, .. } =
            &self.settings.remote
        {
            self.addresses = match (self.guard.resolve(host, *port).await, &self.settings.login) {
                // Only the user's proxy or `~/.ssh/config` may know the name.
                (Err(error), Login::Ambient) if error.class == ErrorClass::Transient => Vec::new(),
                (addresses, _) => addresses?,
            };
        }
        Ok(())
    }

    /// Waits until it may run `git`.
    pub(super) async fn permit(&self) -> permits::Permit {
        permits::acquire(&self.namespace, &self.settings.remote).await
    }

    /// Waits for other calls to make room. Its error does not blame the remote.
    pub(super) async fn wait_for<T>(&self, room: impl Future<Output = T>) -> Result<T> {
        tracing::debug!("waiting for other Git calls");
        tokio::time::timeout(self.longest_wait, room).await.map_err(|_| {
            SinkError::transient(format!(
                "waited {} s for Kollect's other Git calls to end; look for slow or failing \
                 exports, first among those to {}",
                self.longest_wait.as_secs(),
                self.settings.remote
            ))
        })
    }

    /// Runs `work` with the prepared login and addresses, and gives `state` back. Its processes end
    /// when the future is dropped.
    pub(super) async fn run<S: AsMut<Session> + Send + 'static, T: Send + 'static>(
        &self,
        mut state: S,
        work: impl FnOnce(&mut S) -> T + Send + 'static,
    ) -> Result<(T, S)> {
        let session = state.as_mut();
        session.settings = Arc::clone(&self.settings);
        session.addresses.clone_from(&self.addresses);
        session.children = Children::default();
        let _cancel = CancelOnDrop(session.children.clone());
        blocking(move || Ok((work(&mut state), state))).await
    }
}

impl Connection for Client {
    type Storage = Session;

    async fn call<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let session = self.session.take().unwrap_or_else(|| self.new_session());
        self.prepare().await?;
        let _permit = self.wait_for(self.permit()).await?;
        let (outcome, session) = self.run(session, work).await?;
        self.session = outcome.is_ok().then_some(session);
        outcome
    }

    fn location(&self, path: Option<&str>) -> String {
        let Settings { remote, branch, .. } = &*self.settings;
        format!("{remote} {branch}{}", path.map(|path| format!(":{path}")).unwrap_or_default())
    }

    fn require_existing(&self) -> Result<()> {
        local::creatable(&self.settings).map_or(Ok(()), |path| {
            Err(SinkError::terminal(format!("there is no repository {}", path.display())))
        })
    }
}

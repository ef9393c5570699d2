//! The Git sink. It runs the `git` program on a private bare cache.

mod cache;
mod command;
mod commit;
mod failure;
mod local;
mod login;
mod message;
mod objects;
mod preview;
mod process;
#[cfg(feature = "http")]
mod proposal;
mod reader;
mod remote;
mod repository;
mod session;
mod settings;
mod version;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{
    Check, Destination, ErrorClass, Export, Receipt, ResolvedSink, Sink, SinkError, Snapshot,
};

use self::login::Login;
pub(crate) use self::objects::read_object;
pub(crate) use self::preview::preview;
use self::process::{CancelOnDrop, Children};
pub(crate) use self::reader::reader;
use self::remote::Remote;
use self::session::{Call, Session};
use self::settings::Settings;
#[cfg(feature = "http")]
pub(crate) use self::{
    proposal::{Branches, Head, Need, Proposal, Proposer, Standing},
    settings::{checked_branch, or},
};
use crate::backend::{Access, Backend};
use crate::files::document::{Format, Layout, OwnedExport, blocking};
use crate::{Guard, LocalFiles};

pub(crate) fn open(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    local_files: &LocalFiles,
) -> Result<Box<dyn Sink>, SinkError> {
    let client = Client::new(sink, guard, local_files)?;
    Ok(Box::new(GitSink { client, layout: Arc::new(Layout::new(sink, destination)?) }))
}

pub(crate) async fn probe(
    sink: &ResolvedSink,
    guard: &Guard,
    local_files: &LocalFiles,
) -> Result<(), SinkError> {
    Format::of(&sink.spec)?;
    Client::new(sink, guard, local_files)?.call(|session, call| session.probe(call)).await
}

struct GitSink {
    client: Client,
    layout: Arc<Layout>,
}

#[async_trait]
impl Sink for GitSink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        let (layout, export) = (Arc::clone(&self.layout), OwnedExport::of(export));
        self.client.call(move |session, call| session.export(call, &layout, &export.borrow())).await
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check, SinkError> {
        let layout = Arc::clone(&self.layout);
        self.client.call(move |session, call| session.check(call, &layout)).await
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt, SinkError> {
        let layout = Arc::clone(&self.layout);
        self.client.call(move |session, call| session.retract(call, &layout, now)).await
    }
}

struct Client {
    settings: Arc<Settings>,
    guard: Guard,
    session: Session,
}

impl Client {
    fn new(
        sink: &ResolvedSink,
        guard: &Guard,
        local_files: &LocalFiles,
    ) -> Result<Self, SinkError> {
        let settings = Settings::of(sink, local_files, guard.proxy())?;
        if matches!(settings.remote, Remote::Local(_)) {
            guard.check_local_file()?;
        }
        Ok(Self { settings: Arc::new(settings), guard: guard.clone(), session: Session::default() })
    }

    /// Lends the session to a blocking thread. If the call fails or is cancelled, the session and
    /// its cache end there.
    async fn call<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Session, &Call) -> Result<T, SinkError> + Send + 'static,
    ) -> Result<T, SinkError> {
        let mut session = std::mem::take(&mut self.session);
        let addresses = match &self.settings.remote {
            Remote::Local(_) => Vec::new(),
            Remote::Http { host, port, .. } | Remote::Ssh { host, port, .. } => {
                match (self.guard.resolve(host, *port).await, &self.settings.login) {
                    // Only the user's proxy or `~/.ssh/config` may know the name.
                    (Err(error), Login::Ambient) if error.class == ErrorClass::Transient => {
                        Vec::new()
                    }
                    (addresses, _) => addresses?,
                }
            }
        };
        let children = Children::default();
        let _cancel = CancelOnDrop(children.clone());
        let call = Call { settings: Arc::clone(&self.settings), addresses, children };
        let (value, session) = blocking(move || Ok((work(&mut session, &call)?, session))).await?;
        self.session = session;
        Ok(value)
    }
}

/// The registration of this backend.
pub(crate) struct GitBackend;

#[async_trait::async_trait]
impl Backend for GitBackend {
    fn open(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Sink>, SinkError> {
        open(sink, to, &access.guard, &access.local_files)
    }

    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<(), SinkError> {
        probe(sink, &access.guard, &access.local_files).await
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn crate::reader::Reader>, SinkError> {
        reader(sink, to, &access.guard, &access.local_files)
    }

    fn preview(
        &self,
        sample: &crate::preview::Sample,
        preview: &mut kollect_api::Preview,
    ) -> Result<(), SinkError> {
        self::preview(sample, preview)
    }
}

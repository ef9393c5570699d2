//! The Git sink. It runs the `git` program on a private bare cache.

mod batch;
mod cache;
mod client;
mod command;
mod commit;
mod failure;
#[cfg(feature = "http")]
mod github_app;
mod known;
mod local;
mod login;
mod message;
mod objects;
mod pace;
mod permits;
mod process;
#[cfg(feature = "http")]
pub(super) mod proposal;
mod queue;
mod remote;
mod repository;
mod session;
mod settings;
mod sink;
mod version;
mod writer;

use async_trait::async_trait;
use kollect_api::Preview;
use kollect_engine::{Destination, ResolvedSink, Sink};

use self::client::{Client, PROBE_WAIT};
pub(super) use self::objects::{Objects, read_object};
use self::queue::Queues;
use self::session::Session;
pub(super) use self::settings::checked_branch;
use self::sink::GitSink;
use super::protocol::{Connection, FileSink, Format, Layout};
use crate::backend::{Access, Backend};
use crate::files::Result;
use crate::preview::Sample;
use crate::reader::Reader;

#[derive(Default)]
pub(crate) struct GitBackend(Queues);

#[async_trait]
impl Backend for GitBackend {
    fn open(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<Box<dyn Sink>> {
        let (client, layout) = (Client::new(sink, access)?, Layout::new(sink, to)?.into());
        let queue = self.0.of(sink, &client.settings, &access.guard);
        Ok(Box::new(GitSink { client, layout, queue }))
    }

    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<()> {
        Format::of(&sink.spec)?;
        let mut client = Client::new(sink, access)?;
        client.longest_wait = PROBE_WAIT;
        client.call(Session::probe).await
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Reader>> {
        Ok(FileSink::boxed(Client::new(sink, access)?, Layout::new(sink, to)?))
    }

    fn preview(&self, sample: &Sample, preview: &mut Preview) -> Result<()> {
        let layout = Layout::new(&sample.sink, sample.destination.clone())?;
        preview.git = Some(message::preview(sample, &layout));
        preview.object_path = layout.document_path(None, Sample::GENERATION)?;
        preview.layout = Some(layout.preview(sample)?);
        Ok(())
    }
}

//! The GitLab sink. In `direct` mode it is the Git sink. In `merge_request` mode it keeps one
//! request open for as long as the target branch differs from the inventory.

mod api;
mod auto_merge;
mod requests;
mod settings;
mod sink;

use async_trait::async_trait;
use kollect_api::Preview;
use kollect_engine::{Destination, ResolvedSink, Sink};

use self::requests::MergeRequests;
use self::settings::Settings;
use self::sink::RequestSink;
use super::git::GitBackend;
use super::git::proposal::Proposer;
use super::protocol::Format;
use crate::backend::{Access, Backend};
use crate::files::Result;
use crate::preview::Sample;
use crate::reader::Reader;

#[derive(Default)]
pub(crate) struct GitlabBackend(GitBackend);

#[async_trait]
impl Backend for GitlabBackend {
    fn open(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<Box<dyn Sink>> {
        match Settings::of(sink)? {
            Some(settings) => Ok(Box::new(RequestSink::new(sink, &settings, to, access)?)),
            None => self.0.open(sink, to, access),
        }
    }

    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<()> {
        let Some(settings) = Settings::of(sink)? else {
            return self.0.probe(sink, access).await;
        };
        Format::of(&sink.spec)?;
        // No inventory has this branch, and it is never made.
        let branches = settings.branches_with("connection_test");
        let mut proposer = Proposer::new(sink, &branches, access)?;
        let mut requests = MergeRequests::new(sink, branches, &access.guard)?;
        proposer.probe().await?;
        requests.open_request().await.map(drop)
    }

    /// Reads the target branch, as people do. What is only proposed does not count.
    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Reader>> {
        let mut sink = sink.clone();
        if let Some(settings) = Settings::of(&sink)? {
            sink.spec.git.get_or_insert_default().branch = settings.branches(&to).target;
        }
        self.0.reader(&sink, to, access)
    }

    fn preview(&self, sample: &Sample, preview: &mut Preview) -> Result<()> {
        self.0.preview(sample, preview)
    }
}

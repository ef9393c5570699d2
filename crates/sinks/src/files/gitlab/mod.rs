//! The GitLab sink. In `direct` mode it is the Git sink. In `merge_request` mode it keeps one
//! request open for as long as the target branch differs from the inventory.

mod api;
mod forge;
mod settings;
mod sink;

use kollect_engine::{Destination, ResolvedSink, Sink, SinkError};

use self::forge::Forge;
use self::settings::Settings;
use self::sink::RequestSink;
use crate::backend::{Access, Backend};
use crate::files::git::{self, Proposer};
use crate::{Guard, LocalFiles, Reader};

pub(crate) fn open(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    local_files: &LocalFiles,
) -> Result<Box<dyn Sink>, SinkError> {
    let Some(settings) = Settings::of(sink)? else {
        return git::open(sink, destination, guard, local_files);
    };
    let (branches, title) = (settings.branches(&destination), settings.title(&destination));
    let proposer = Proposer::new(sink, &branches, guard, local_files)?;
    let forge = Forge::new(sink, branches, guard)?;
    let layout = crate::files::document::Layout::new(sink, destination)?;
    Ok(Box::new(RequestSink::new(proposer, forge, layout, title, settings.auto_merge)))
}

/// What is only proposed does not count: the target branch is what people read.
pub(crate) fn reader(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    local_files: &LocalFiles,
) -> Result<Box<dyn Reader>, SinkError> {
    let mut sink = sink.clone();
    if let Some(settings) = Settings::of(&sink)? {
        sink.spec.git.get_or_insert_default().branch = settings.branches(&destination).target;
    }
    git::reader(&sink, destination, guard, local_files)
}

pub(crate) async fn probe(
    sink: &ResolvedSink,
    guard: &Guard,
    local_files: &LocalFiles,
) -> Result<(), SinkError> {
    let Some(settings) = Settings::of(sink)? else {
        return git::probe(sink, guard, local_files).await;
    };
    crate::files::document::Format::of(&sink.spec)?;
    let branches = settings.sample_branches();
    let mut proposer = Proposer::new(sink, &branches, guard, local_files)?;
    let mut forge = Forge::new(sink, branches, guard)?;
    proposer.probe().await?;
    forge.open_request().await.map(drop)
}

/// The registration of this backend.
pub(crate) struct GitlabBackend;

#[async_trait::async_trait]
impl Backend for GitlabBackend {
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
        super::git::preview(sample, preview)
    }
}

//! Exports onto a branch of the inventory's own, which a request proposes for a target branch.
//!
//! The branch only ever moves forward. While its request is open it gains a commit per change.
//! When it must start again from the target, it gains a commit with the target's files and both
//! as parents, so that it merges cleanly however the last request ended.

mod branch;
mod steps;

use std::sync::Arc;

use jiff::Timestamp;
use kollect_engine::{Check, Export, Receipt, ResolvedSink, SinkError};

use self::branch::Pair;
use self::steps::Seen;
use super::Client;
use crate::files::document::{Layout, OwnedExport};
use crate::{Guard, LocalFiles};

/// The two ends of a request, by their short names.
pub(crate) struct Branches {
    pub(crate) source: String,
    pub(crate) target: String,
}

/// What has become of the branch's last request.
pub(crate) enum Standing {
    Unproposed,
    Open,
    Ended { merged: bool, head: Head },
}

/// The last commit of a request.
pub(crate) enum Head {
    Commit(String),
    /// The full name of a ref that the server keeps at it.
    Ref(String),
}

/// The branch as a step left it.
pub(crate) struct Proposal {
    pub(crate) receipt: Receipt,
    pub(crate) need: Need,
}

/// What is left to do about the request.
pub(crate) enum Need {
    /// One must be open for this commit.
    Request(String),
    /// As `Request`, but a person has closed one for this very commit.
    Declined(String),
    /// The target branch is right as it is.
    NoRequest,
    /// The request is another writer's.
    Nothing,
}

pub(crate) struct Proposer {
    client: Client,
    target: Arc<str>,
    seen: Option<Seen>,
}

impl Proposer {
    pub(crate) fn new(
        sink: &ResolvedSink,
        branches: &Branches,
        guard: &Guard,
        local_files: &LocalFiles,
    ) -> Result<Self, SinkError> {
        let mut sink = sink.clone();
        sink.spec.git.get_or_insert_default().branch.clone_from(&branches.source);
        let client = Client::new(&sink, guard, local_files)?;
        Ok(Self { client, target: branches.target.as_str().into(), seen: None })
    }

    /// `None` if someone else moved the branch meanwhile.
    pub(crate) async fn export(
        &mut self,
        layout: &Arc<Layout>,
        export: &Export<'_>,
        standing: Standing,
    ) -> Result<Option<Proposal>, SinkError> {
        let (layout, export) = (Arc::clone(layout), OwnedExport::of(export));
        let step = move |pair: &Pair<'_>| steps::export(pair, &layout, &export.borrow(), &standing);
        let (proposal, seen) = self.call(step).await?.unzip();
        self.seen = seen;
        Ok(proposal)
    }

    /// `None` if someone else moved the branch meanwhile.
    pub(crate) async fn retract(
        &mut self,
        layout: &Arc<Layout>,
        now: Timestamp,
        standing: Standing,
    ) -> Result<Option<Proposal>, SinkError> {
        let (layout, is_open) = (Arc::clone(layout), matches!(standing, Standing::Open));
        self.seen = None;
        self.call(move |pair| steps::retract(pair, &layout, now, is_open)).await
    }

    /// Whether the branch, and the inventory's files in the target, are as the last export saw them.
    pub(crate) async fn check(&mut self, layout: &Arc<Layout>) -> Result<Check, SinkError> {
        let Some(seen) = self.seen.take() else { return Ok(Check::Drifted) };
        let layout = Arc::clone(layout);
        self.seen = self.call(move |pair| steps::check(pair, &layout, seen)).await?;
        Ok(if self.seen.is_some() { Check::Intact } else { Check::Drifted })
    }

    pub(crate) async fn probe(&mut self) -> Result<(), SinkError> {
        self.call(|pair| pair.probe()).await
    }

    async fn call<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Pair<'_>) -> Result<T, SinkError> + Send + 'static,
    ) -> Result<T, SinkError> {
        let target = Arc::clone(&self.target);
        let call = self.client.call(move |session, call| {
            session.forget_if_bloated();
            session.open(call, |git| work(&Pair::new(git, &target)))
        });
        call.await
    }
}

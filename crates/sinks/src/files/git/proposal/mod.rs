//! Exports onto a branch of the inventory's own, which a request proposes for a target branch.
//!
//! The branch only ever moves forward. While its request is open it gains a commit per change.
//! When it must start again from the target, it gains a commit with the target's files and both
//! as parents, so that it merges cleanly however the last request ended.

mod branch;
mod steps;

use std::sync::Arc;

use jiff::Timestamp;
use kollect_engine::{Check, Export, Receipt, ResolvedSink};

use self::branch::BranchPair;
use self::steps::Seen;
use super::client::{Client, PROBE_WAIT};
use crate::backend::Access;
use crate::blocking::OwnedExport;
use crate::files::Result;
use crate::files::protocol::{Connection, Layout};

/// The two ends of a request, by their short names.
pub(crate) struct Branches {
    pub(crate) source: String,
    pub(crate) target: String,
}

/// What a request is to bring about.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    Export(&'a Export<'a>),
    Retraction(Timestamp),
}

/// What has become of the branch's last request.
pub(crate) enum RequestState {
    Unproposed,
    /// With `is_behind`, the server merges it only if it has the target's last commit.
    Open {
        is_behind: bool,
    },
    Ended {
        merged: bool,
        head: Head,
    },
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
    pub(crate) next: NextStep,
}

/// What is left to do about the request.
pub(crate) enum NextStep {
    /// A request must be open for this commit.
    Request(String),
    /// As `Request`, but a person has closed one for this very commit.
    Declined(String),
    /// The target branch is right as it is.
    NoRequest,
    /// The request is another writer's.
    Nothing,
}

/// Keeps the inventory's branch up to date.
pub(crate) struct Proposer {
    client: Client,
    target: Arc<str>,
    seen: Option<Seen>,
}

impl Proposer {
    pub(crate) fn new(sink: &ResolvedSink, branches: &Branches, access: &Access) -> Result<Self> {
        let mut sink = sink.clone();
        sink.spec.git.get_or_insert_default().branch.clone_from(&branches.source);
        let client = Client::new(&sink, access)?;
        Ok(Self { client, target: branches.target.as_str().into(), seen: None })
    }

    /// Brings the branch to the goal. Gives `None` if someone else moved it meanwhile.
    pub(crate) async fn propose(
        &mut self,
        layout: Arc<Layout>,
        goal: Goal<'_>,
        state: RequestState,
    ) -> Result<Option<Proposal>> {
        self.seen = None;
        match goal {
            Goal::Export(export) => {
                let export = OwnedExport::of(export);
                let step =
                    self.call(move |it| steps::export(it, &layout, &export.borrow(), &state));
                let (proposal, seen) = step.await?.unzip();
                self.seen = seen;
                Ok(proposal)
            }
            Goal::Retraction(now) => {
                let is_open = matches!(state, RequestState::Open { .. });
                self.call(move |pair| steps::retract(pair, &layout, now, is_open)).await
            }
        }
    }

    /// Whether the branch, and the inventory's files in the target, are as the last export saw them.
    pub(crate) async fn check(&mut self, layout: Arc<Layout>) -> Result<Check> {
        let Some(seen) = self.seen.take() else { return Ok(Check::Drifted) };
        self.seen = self.call(move |pair| steps::check(pair, &layout, seen)).await?;
        Ok(if self.seen.is_some() { Check::Intact } else { Check::Drifted })
    }

    pub(crate) async fn probe(&mut self) -> Result<()> {
        self.client.longest_wait = PROBE_WAIT;
        self.call(|pair| pair.probe()).await
    }

    async fn call<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&BranchPair<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let target = Arc::clone(&self.target);
        let call = self.client.call(move |session| {
            session.delete_bloated_cache();
            session.open(|git| work(&BranchPair::new(git, &target)))
        });
        call.await
    }
}

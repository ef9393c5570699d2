//! Keeps the request in step with the branch.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{
    Check, Destination, Export, Receipt, ResolvedSink, Sink, SinkError, Snapshot, Step,
};

use super::requests::{MergeRequests, Number, PAUSES};
use super::settings::Settings;
use crate::backend::Access;
use crate::files::Result;
use crate::files::git::proposal::{Goal, NextStep, Proposal, Proposer, RequestState};
use crate::files::protocol::Layout;

/// How often a step starts over because the branch or its request changed meanwhile.
const MOST_ROUNDS: u32 = 5;

pub(super) struct RequestSink {
    proposer: Proposer,
    requests: MergeRequests,
    layout: Arc<Layout>,
    title: String,
    wants_auto_merge: bool,
    /// What the last step left open.
    open: Option<OpenRequest>,
}

#[derive(PartialEq)]
struct OpenRequest {
    number: Number,
    head: String,
    /// Why the server would not merge it by itself.
    obstacle: Option<String>,
}

#[async_trait]
impl Sink for RequestSink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt> {
        self.sync(Goal::Export(export)).await
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check> {
        if self.proposer.check(self.layout.clone()).await? == Check::Drifted
            || self.requests.open_request().await? != self.open.as_ref().map(|open| open.number)
        {
            return Ok(Check::Drifted);
        }
        if let Some(open) = self.open.as_mut().filter(|open| open.obstacle.is_some()) {
            open.obstacle = self.requests.auto_merge(open.number, &open.head).await?;
            // Only an export can take back the note about the obstacle.
            if open.obstacle.is_none() {
                return Ok(Check::Drifted);
            }
        }
        Ok(Check::Intact)
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt> {
        self.sync(Goal::Retraction(now)).await
    }
}

impl RequestSink {
    pub(super) fn new(
        sink: &ResolvedSink,
        settings: &Settings,
        to: Destination,
        access: &Access,
    ) -> Result<Self> {
        let branches = settings.branches(&to);
        Ok(Self {
            proposer: Proposer::new(sink, &branches, access)?,
            requests: MergeRequests::new(sink, branches, &access.guard)?,
            title: settings.title(&to),
            layout: Arc::new(Layout::new(sink, to)?),
            wants_auto_merge: settings.auto_merge,
            open: None,
        })
    }

    /// Brings the branch to the goal, and then the request in line with the branch.
    async fn sync(&mut self, goal: Goal<'_>) -> Result<Receipt> {
        let mut open = self.requests.open_request().await?;
        for _ in 0..MOST_ROUNDS {
            let state = match (open, goal) {
                (Some(_), _) => RequestState::Open,
                (None, Goal::Retraction(_)) => RequestState::Unproposed,
                (None, Goal::Export(_)) => self.requests.last_ending().await?,
            };
            let proposal = self.proposer.propose(self.layout.clone(), goal, state).await?;
            // A commit on a branch that was squashed meanwhile would not merge again.
            let before = std::mem::replace(&mut open, self.requests.open_request().await?);
            if let Some(proposal) = proposal.filter(|_| open == before) {
                let is_resend = matches!(goal, Goal::Export(Export { step: Step::Resend, .. }));
                return self.update_request(proposal, open, is_resend).await;
            }
        }
        Err(SinkError::transient(
            "something else keeps changing the inventory's branch or its merge request",
        ))
    }

    /// Opens or closes the request as the proposal says. Only a resend opens a declined one again.
    async fn update_request(
        &mut self,
        Proposal { mut receipt, next }: Proposal,
        open: Option<Number>,
        is_resend: bool,
    ) -> Result<Receipt> {
        let earlier = self.open.take();
        let head = match (next, open) {
            (NextStep::Request(head), _) => head,
            (NextStep::Declined(head), _) if is_resend => head,
            (NextStep::Declined(_), _) => {
                let note = "the merge request was closed unmerged; the next change opens another";
                receipt.notes.push(note.to_owned());
                return Ok(receipt);
            }
            (NextStep::NoRequest, Some(number)) => {
                return self.requests.close(number).await.map(|()| receipt);
            }
            (NextStep::NoRequest | NextStep::Nothing, _) => return Ok(receipt),
        };
        let number = match open {
            Some(number) => number,
            None => self.requests.create(&self.title).await?,
        };
        let mut request = OpenRequest { number, head, obstacle: None };
        if self.wants_auto_merge && earlier.as_ref() != Some(&request) {
            request.obstacle = self.auto_merge(&request).await?;
        }
        receipt.location += &format!(" (merge request {number})");
        receipt.notes.extend(request.obstacle.iter().map(|obstacle| {
            format!("merge request {number} is not set to auto-merge: the server says {obstacle}")
        }));
        self.open = Some(request);
        Ok(receipt)
    }

    /// Sets a request to auto-merge. It tries a few times: after a push, a server needs a moment to
    /// find out whether the request can be merged.
    async fn auto_merge(&self, request: &OpenRequest) -> Result<Option<String>> {
        for pause in PAUSES {
            if self.requests.auto_merge(request.number, &request.head).await?.is_none() {
                return Ok(None);
            }
            tokio::time::sleep(pause).await;
        }
        self.requests.auto_merge(request.number, &request.head).await
    }
}

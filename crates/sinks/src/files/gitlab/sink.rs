//! Keeps the request in step with the branch.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Check, Export, Receipt, Sink, SinkError, Snapshot, Step};

use super::forge::{Forge, Number, PAUSES};
use crate::files::document::Layout;
use crate::files::git::{Need, Proposal, Proposer, Standing};

/// How often a step starts over because the branch or its request changed meanwhile.
const MOST_ROUNDS: u32 = 5;

pub(super) struct RequestSink {
    proposer: Proposer,
    forge: Forge,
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

#[derive(Clone, Copy)]
enum Goal<'a> {
    Export(&'a Export<'a>),
    Retraction(Timestamp),
}

#[async_trait]
impl Sink for RequestSink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        self.reach(Goal::Export(export)).await
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check, SinkError> {
        if self.proposer.check(&self.layout).await? == Check::Drifted
            || self.forge.open_request().await? != self.open.as_ref().map(|open| open.number)
        {
            return Ok(Check::Drifted);
        }
        if let Some(open) = self.open.as_mut().filter(|open| open.obstacle.is_some()) {
            open.obstacle = self.forge.auto_merge(open.number, &open.head).await?;
            // Only an export can take back the note about the obstacle.
            if open.obstacle.is_none() {
                return Ok(Check::Drifted);
            }
        }
        Ok(Check::Intact)
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt, SinkError> {
        self.reach(Goal::Retraction(now)).await
    }
}

impl RequestSink {
    pub(super) fn new(
        proposer: Proposer,
        forge: Forge,
        layout: Layout,
        title: String,
        wants_auto_merge: bool,
    ) -> Self {
        Self { proposer, forge, layout: Arc::new(layout), title, wants_auto_merge, open: None }
    }

    async fn reach(&mut self, goal: Goal<'_>) -> Result<Receipt, SinkError> {
        let mut open = self.forge.open_request().await?;
        for _ in 0..MOST_ROUNDS {
            let standing = match (open, goal) {
                (Some(_), _) => Standing::Open,
                (None, Goal::Retraction(_)) => Standing::Unproposed,
                (None, Goal::Export(_)) => self.forge.last_ending().await?,
            };
            let proposal = match goal {
                Goal::Export(export) => {
                    self.proposer.export(&self.layout, export, standing).await?
                }
                Goal::Retraction(now) => self.proposer.retract(&self.layout, now, standing).await?,
            };
            // A commit on a branch that was squashed meanwhile would not merge again.
            let before = std::mem::replace(&mut open, self.forge.open_request().await?);
            if let Some(proposal) = proposal.filter(|_| open == before) {
                let insists = matches!(goal, Goal::Export(Export { step: Step::Resend, .. }));
                return self.settle(proposal, open, insists).await;
            }
        }
        Err(SinkError::transient(
            "something else keeps changing the inventory's branch or its merge request",
        ))
    }

    async fn settle(
        &mut self,
        Proposal { mut receipt, need }: Proposal,
        open: Option<Number>,
        insists: bool,
    ) -> Result<Receipt, SinkError> {
        let earlier = self.open.take();
        let head = match (need, open) {
            (Need::Request(head), _) => head,
            (Need::Declined(head), _) if insists => head,
            (Need::Declined(_), _) => {
                let note = "the merge request was closed unmerged; the next change opens another";
                receipt.notes.push(note.to_owned());
                return Ok(receipt);
            }
            (Need::NoRequest, Some(number)) => {
                return self.forge.close(number).await.map(|()| receipt);
            }
            (Need::NoRequest | Need::Nothing, _) => return Ok(receipt),
        };
        let number = match open {
            Some(number) => number,
            None => self.forge.create(&self.title).await?,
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

    /// After a push, a server needs a moment to find out whether the request can be merged.
    async fn auto_merge(&self, request: &OpenRequest) -> Result<Option<String>, SinkError> {
        for pause in PAUSES {
            if self.forge.auto_merge(request.number, &request.head).await?.is_none() {
                return Ok(None);
            }
            tokio::time::sleep(pause).await;
        }
        self.forge.auto_merge(request.number, &request.head).await
    }
}

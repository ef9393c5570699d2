//! One inventory's sink: it takes its calls through the queue of its branch.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Check, Export, ExportOutcome, Receipt, Sink, SinkError, Snapshot};
use tokio::sync::{OwnedMutexGuard, oneshot};

use super::batch::Request;
use super::client::Client;
use super::permits::Permit;
use super::queue::Queue;
use super::repository::Tip;
use super::writer::Writer;
use crate::blocking::OwnedExport;
use crate::files::Result;
use crate::files::protocol::{Connection, Layout, Retraction};
use crate::shared::lock;

/// A paced export waits until no other has come for this long, since one that misses the push
/// waits for the next turn.
const QUIET: Duration = Duration::from_millis(250);
/// It waits that long at most so many times.
const MOST_QUIET_WAITS: usize = 6;
/// How many rows of other inventories a call takes along. Its deadline allows only for its own.
const ROWS_OF_OTHERS: usize = 50_000;
/// What an inventory counts for at least, as each takes a commit.
const LEAST_ROWS: usize = 500;

pub(super) struct GitSink {
    pub(super) client: Client,
    pub(super) layout: Arc<Layout>,
    pub(super) queue: Arc<Queue>,
}

/// The right to use the branch, and to run `git`.
type Locked = (OwnedMutexGuard<Tip>, Permit);

#[async_trait]
impl Sink for GitSink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt> {
        match self.store(export, false).await? {
            ExportOutcome::Stored(receipt) => Ok(receipt),
            ExportOutcome::Deferred(deferral) => Err(SinkError::transient(deferral.message)),
        }
    }

    async fn export_or_defer(&mut self, export: &Export<'_>) -> Result<ExportOutcome> {
        self.store(export, self.client.settings.is_paced()).await
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check> {
        let (asked, layout) = (Instant::now(), Arc::clone(&self.layout));
        self.client.prepare().await?;
        let mut locked = self.lock_branch().await?;
        self.with_writer(&mut locked, move |writer, _| writer.check(&layout, asked)).await?
    }

    /// Uses a cache of its own, so it also works if the shared one is damaged.
    async fn retract(&mut self, now: Timestamp) -> Result<Receipt> {
        self.client.prepare().await?;
        let (mut tip, _permit) = self.lock_branch().await?;
        *tip = None;
        let (session, layout) = (self.client.new_session(), Arc::clone(&self.layout));
        let (retraction, _) = self.client.run(session, move |it| it.retract(&layout, now)).await?;
        let (Retraction { tally, notes, .. }, location) = (retraction?, self.client.location(None));
        Ok(Receipt { deleted: tally.deleted, notes, location, ..Receipt::default() })
    }
}

impl GitSink {
    /// Queues an export, and waits until this sink or another has carried it out.
    async fn store(&mut self, export: &Export<'_>, is_paced: bool) -> Result<ExportOutcome> {
        let began = Instant::now();
        self.client.prepare().await?;
        let (layout, settings) = (Arc::clone(&self.layout), Arc::clone(&self.client.settings));
        let request =
            Arc::new(Request { layout, settings, export: OwnedExport::of(export), is_paced });
        let mut outcome = loop {
            let (reply, mut replied) = oneshot::channel();
            lock(&self.queue.waiting).push((Arc::clone(&request), reply));
            let locking = async {
                if is_paced {
                    self.wait_for_more_exports().await;
                }
                self.lock_branch().await
            };
            let reply = tokio::select! {
                biased;
                reply = &mut replied => reply,
                locked = locking => {
                    match locked {
                        Ok(locked) => self.store_waiting(locked, &request).await?,
                        Err(error) if self.withdraw(&request) => return Err(error),
                        // Another call is storing it.
                        Err(_) => {}
                    }
                    replied.await
                }
            };
            // There is none if the call that had taken the request was cancelled.
            if let Ok(outcome) = reply {
                break outcome?;
            }
        };
        match &mut outcome {
            ExportOutcome::Stored(it) => it.location = self.client.location(Some(&it.location)),
            // All that wait for one turn must come back together.
            ExportOutcome::Deferred(it) => it.wait = it.wait.saturating_sub(began.elapsed()),
        }
        Ok(outcome)
    }

    async fn wait_for_more_exports(&self) {
        let mut seen = 0;
        for _ in 0..MOST_QUIET_WAITS {
            let waiting = lock(&self.queue.waiting).len();
            let has_grown = std::mem::replace(&mut seen, waiting) < waiting;
            // Each open sink holds the queue once.
            if !has_grown || waiting >= Arc::strong_count(&self.queue) {
                return;
            }
            tokio::time::sleep(QUIET).await;
        }
    }

    async fn lock_branch(&self) -> Result<Locked> {
        let locking = async {
            let branch = Arc::clone(&self.queue.branch).lock_owned().await;
            (branch, self.client.permit().await)
        };
        self.client.wait_for(locking).await
    }

    /// Takes a request out of the queue, and says whether it was still there.
    fn withdraw(&self, request: &Arc<Request>) -> bool {
        let mut waiting = lock(&self.queue.waiting);
        waiting.extract_if(.., |(other, _)| Arc::ptr_eq(other, request)).count() > 0
    }

    /// Stores its `own` export, and those in the queue that fit beside it and are still waited for.
    async fn store_waiting(&self, mut locked: Locked, own: &Arc<Request>) -> Result<()> {
        let mut room = ROWS_OF_OTHERS;
        let mut fits = |request: &Request| {
            let rows = request.export.borrow().snapshot.len().max(LEAST_ROWS);
            room.checked_sub(rows).inspect(|left| room = *left).is_some()
        };
        let (requests, replies): (Vec<_>, Vec<_>) = {
            let mut waiting = lock(&self.queue.waiting);
            waiting.retain(|(_, reply)| !reply.is_closed());
            waiting
                .extract_if(.., |(request, _)| Arc::ptr_eq(request, own) || fits(request))
                .unzip()
        };
        if requests.is_empty() {
            return Ok(());
        }
        let storing = self.with_writer(&mut locked, move |writer, is_behind| {
            writer.export(&Vec::from_iter(requests.iter().map(Arc::as_ref)), is_behind)
        });
        for (reply, outcome) in replies.into_iter().zip(storing.await?) {
            let _ = reply.send(outcome);
        }
        Ok(())
    }

    /// Gives `work` the queue's writer, and whether another has seen a different tip since.
    async fn with_writer<T: Send + 'static>(
        &self,
        (tip, _): &mut Locked,
        work: impl FnOnce(&mut Writer, bool) -> T + Send + 'static,
    ) -> Result<T> {
        let writer = lock(&self.queue.writer).take();
        let writer = writer.unwrap_or_else(|| Writer::new(self.client.new_session()));
        let is_behind = *writer.tip() != **tip;
        let (value, writer) = self.client.run(writer, move |it| work(it, is_behind)).await?;
        (**tip).clone_from(writer.tip());
        *lock(&self.queue.writer) = Some(writer);
        Ok(value)
    }
}

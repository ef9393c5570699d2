//! Mode `Changes`: one CloudEvent for each row that changed.
//!
//! At its start the sink learns what consumers hold by reading the stream back. Where it cannot, it
//! starts a new epoch: it sends every row with a new `epoch` attribute, and the `synced` event
//! after them makes consumers drop the rows of earlier epochs. That event also has the coverage.
//!
//! A broker has no lock, so two writers that start together find each other only at a later check.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{
    Check, Destination, ErrorClass, Export, Holder, Owner, Receipt, Sink, SinkError, Snapshot, Step,
};
use tokio::time::timeout;

use super::cloud_event::{EventSource, shared_attributes};
use super::plan::{Plan, Published};
use super::publisher::Publisher;
use super::replay::Replay;
use super::session::Session;
use super::{Broker, Retention, Stream, too_large};
use crate::coverage::InventoryCoverage;
use crate::streams::Result;

/// How long reading the whole stream may take. The other half of a step's deadline is left for
/// sending every row instead.
const READ_BACK_LIMIT: Duration = Duration::from_secs(60);
/// How long reading the newest messages may take, possibly after [`READ_BACK_LIMIT`].
const TAIL_LIMIT: Duration = Duration::from_secs(20);

const UNREAD_NOTE: &str = "the stream cannot be read back, so each start sends every row: permit \
                           reading, and keep the stream short enough to be read in a minute";
const OVERFLOW_NOTE: &str = "the stream drops events before the last row is sent, so a new \
                             consumer cannot get every row: raise its limits";

pub(super) struct ChangeStream {
    broker: Box<dyn Broker>,
    destination: Destination,
    /// The writer that its events name, once it is known that it may write.
    owner: Option<Owner>,
    source: EventSource,
    tombstones: bool,
    base_receipt: Receipt,
    session: Option<Session>,
    /// Whether the stream dropped the epoch's first events before its last was sent.
    overflows: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Update,
    Compare,
    Resend,
    Retract,
}

#[async_trait]
impl Sink for ChangeStream {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt> {
        let Export { snapshot, step, now, .. } = *export;
        match (step, self.session.take_if(|_| matches!(step, Step::Changes(_)))) {
            (Step::Changes(changes), Some(mut session)) => {
                let mut plan = Plan::of_changes(changes);
                plan.carried = std::mem::take(&mut session.carried);
                if !plan.carried.is_empty() || !session.refused.is_empty() {
                    self.forget_superseded(&mut session, &mut plan);
                }
                self.execute(session, plan, snapshot, Purpose::Update, now).await
            }
            (Step::Resend, _) => self.compare(snapshot, Purpose::Resend, now).await,
            _ => self.compare(snapshot, Purpose::Compare, now).await,
        }
    }

    async fn check(&mut self, _: &Snapshot, now: Timestamp) -> Result<Check> {
        let limit = self.session.as_ref().map_or(0, |session| session.stream.max_message_bytes);
        self.check_for_drift(now).await?;
        let Some(session) = &self.session else { return Ok(Check::Drifted) };
        let may_fit_now = !session.refused.is_empty() && session.stream.max_message_bytes > limit;
        // Sending everything again would overflow again, so that is left to the next comparison.
        let is_worth_repair = session.has_drifted && !self.overflows;
        Ok(if is_worth_repair || may_fit_now { Check::Drifted } else { Check::Intact })
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt> {
        let mut receipt = self.base_receipt.clone();
        if self.broker.describe(false).await?.is_some() {
            match self.compare(&Snapshot::default(), Purpose::Retract, now).await {
                Err(error) if error.class == ErrorClass::Conflict => {
                    receipt.notes.push(error.message);
                }
                outcome => return outcome,
            }
        }
        Ok(receipt)
    }
}

impl ChangeStream {
    pub fn new(
        broker: Box<dyn Broker>,
        to: Destination,
        tombstones: bool,
        base_receipt: Receipt,
    ) -> Self {
        Self {
            broker,
            source: EventSource::of(&to),
            destination: to,
            owner: None,
            tombstones,
            base_receipt,
            session: None,
            overflows: false,
        }
    }

    /// Finds out what consumers hold, from the session or the stream, and sends the difference.
    async fn compare(
        &mut self,
        snapshot: &Snapshot,
        purpose: Purpose,
        now: Timestamp,
    ) -> Result<Receipt> {
        self.check_for_drift(now).await?;
        let mut earlier = self.session.take();
        let is_trusted = |session: &mut Session| {
            !(purpose == Purpose::Resend
                || session.has_drifted
                || session.has_skipped && session.reads_back())
        };
        if let Some(mut session) = earlier.take_if(is_trusted) {
            let plan = Plan::of_comparison(snapshot, session.published(&self.source, true));
            session.refused.clear();
            session.last_unknown.take_if(|_| purpose == Purpose::Retract);
            return self.execute(session, plan, snapshot, purpose, now).await;
        }

        let stream = Stream::required(&mut *self.broker).await?;
        self.overflows = false;
        let is_permanent = stream.retention == Retention::Permanent;
        if is_permanent {
            let reading = timeout(READ_BACK_LIMIT, self.replay(&stream, snapshot)).await;
            if let Ok(outcome) = reading {
                if let Some(replay) = outcome? {
                    self.admit(&replay, snapshot, purpose, earlier.is_some(), now)?;
                    let (session, plan) = self.resume(replay, stream, snapshot, purpose, now);
                    return self.execute(session, plan, snapshot, purpose, now).await;
                }
            } else if let Some(tail) = self.replay_tail(&stream, snapshot, TAIL_LIMIT).await? {
                self.admit(&tail, snapshot, purpose, earlier.is_some(), now)?;
            }
        }
        let mut published = earlier.map(|session| session.published(&self.source, false));
        if published.is_none()
            && matches!(stream.retention, Retention::Expiring(_))
            && let Some(replay) = self.replay_recent(&stream, snapshot).await?
        {
            self.admit(&replay, snapshot, purpose, false, now)?;
            // After a partial input consumers drop nothing by themselves, not even a replaced row.
            let live =
                replay.live_items().map(|item| Published { item: item.clone(), is_current: false });
            published = snapshot.seen.is_some().then(|| live.collect());
        }

        let plan = Plan::of_comparison(snapshot, published.unwrap_or_default());
        let session = Session::new(stream, None, !is_permanent, now);
        let mut receipt = self.execute(session, plan, snapshot, purpose, now).await?;
        if let (Some(stream), Some(session)) = (self.broker.describe(false).await?, &self.session)
            && matches!(stream.retention, Retention::Expiring(_))
            && session.has_lost_events(&stream)
        {
            self.overflows = true;
            receipt.notes.push(OVERFLOW_NOTE.to_owned());
        }
        Ok(receipt)
    }

    /// Reads the stream back, or gives `None` if that is not permitted.
    async fn replay(&mut self, stream: &Stream, known: &Snapshot) -> Result<Option<Replay>> {
        Replay::read(&mut *self.broker, stream, &self.source, known, self.tombstones).await
    }

    /// Reads the newest messages. `None` if that is not permitted, or takes longer than `limit`.
    async fn replay_tail(
        &mut self,
        stream: &Stream,
        known: &Snapshot,
        limit: Duration,
    ) -> Result<Option<Replay>> {
        let tail = stream.tail();
        let mut recent = timeout(limit, self.replay(&tail, known)).await.unwrap_or(Ok(None))?;
        if let Some(replay) = &mut recent {
            replay.is_partial = tail.offsets != stream.offsets;
        }
        Ok(recent)
    }

    /// Reads enough to tell who wrote last, since a new epoch drops that writer's rows. For a
    /// partial input it reads all that it can.
    async fn replay_recent(&mut self, stream: &Stream, known: &Snapshot) -> Result<Option<Replay>> {
        let recent = self.replay_tail(stream, known, TAIL_LIMIT).await?;
        let is_enough =
            |it: &Replay| it.names_a_writer() && (known.seen.is_none() || !it.is_partial);
        if recent.as_ref().is_none_or(is_enough) {
            return Ok(recent);
        }
        let whole =
            timeout(READ_BACK_LIMIT, self.replay(stream, known)).await.unwrap_or(Ok(None))?;
        Ok(whole.or(recent.filter(Replay::names_a_writer)))
    }

    /// Looks at what was added to the stream, and fails if this writer must yield to its sender.
    async fn check_for_drift(&mut self, now: Timestamp) -> Result<()> {
        if let Some(session) = &mut self.session
            && let Some(other_writer) =
                session.check_for_drift(&mut *self.broker, &self.source, now).await?
        {
            let admission = self.destination.admit(&Holder::Recorded(other_writer), true, now)?;
            self.owner = Some(admission.owner);
        }
        Ok(())
    }

    /// Fails if the rows in the stream are another writer's that this one may not replace.
    fn admit(
        &mut self,
        replay: &Replay,
        snapshot: &Snapshot,
        purpose: Purpose,
        has_written: bool,
        now: Timestamp,
    ) -> Result<()> {
        let (holder, _) = replay.last_writer();
        if purpose == Purpose::Retract {
            let reason = self.destination.reason_to_keep(&holder, has_written, now);
            return reason.map_or(Ok(()), |reason| Err(SinkError::conflict(reason)));
        }
        let admission = self.destination.admit(&holder, has_written, now)?;
        if admission.needs_uids() {
            let uids = replay.live_items().map(|item| item.stored().uid.to_owned());
            admission.check_uids(&Vec::from_iter(uids), snapshot)?;
        }
        // The newest event may be this writer's own, and older than what it has learnt since.
        if admission.is_new || self.owner.is_none() {
            self.owner = Some(admission.owner);
        }
        Ok(())
    }

    /// Makes the session and the plan that go on from where the stream ends.
    fn resume(
        &self,
        replay: Replay,
        stream: Stream,
        snapshot: &Snapshot,
        purpose: Purpose,
        now: Timestamp,
    ) -> (Session, Plan) {
        // When a topic gains partitions, keys move. Only a new epoch drops what they left behind.
        let count = stream.offsets.len();
        let belongs = |key: &str, index: usize| self.broker.partition_of(key, count) == index;
        let epoch = replay.whole_epoch(&stream).filter(|(epoch, _)| {
            replay.partitions.iter().enumerate().all(|(index, partition)| {
                partition.rows.iter().all(|(key, row)| row.epoch != *epoch || belongs(key, index))
            })
        });
        // A new epoch may lack the rows that the stored coverage is about.
        let coverage = epoch.as_ref().map(|_| replay.coverage()).unwrap_or_default();
        let mut session = Session::new(stream, epoch, true, now);
        session.coverage = coverage;

        let (mut published, mut missing_tombstones) = (Vec::new(), HashSet::new());
        for (index, partition) in replay.partitions.into_iter().enumerate() {
            missing_tombstones
                .extend(partition.missing_tombstones.into_iter().filter(|key| belongs(key, index)));
            let rows = partition.rows.into_iter().filter(|(key, _)| belongs(key, index));
            published.extend(rows.map(|(_, row)| Published {
                is_current: row.is_live && row.epoch == session.epoch && purpose != Purpose::Resend,
                item: row.item,
            }));
        }
        let mut plan = Plan::of_comparison(snapshot, published);
        for row in &plan.upserts {
            missing_tombstones.remove(&self.source.key(&row.into()));
        }
        plan.tombstones = missing_tombstones.into_iter().collect();
        (session, plan)
    }

    /// Stops carrying the rows that the plan changes, and gives refused ones another try.
    fn forget_superseded(&self, session: &mut Session, plan: &mut Plan) {
        let upserted = plan.upserts.iter().map(|row| self.source.key(&row.into()));
        let deleted = plan.deletes.iter().map(|item| self.source.key(&item.stored()));
        let keys: HashSet<_> = upserted.chain(deleted).collect();
        session.refused.retain(|key, _| !keys.contains(key));
        plan.carried.retain(|published| !keys.contains(&self.source.key(&published.item.stored())));
    }

    /// Sends the plan's events, then `synced` after a comparison or for a new state of the coverage,
    /// and keeps the session for the next step.
    async fn execute(
        &mut self,
        mut session: Session,
        plan: Plan,
        snapshot: &Snapshot,
        purpose: Purpose,
        now: Timestamp,
    ) -> Result<Receipt> {
        let owner = self.owner.get_or_insert_with(|| self.destination.first_owner());
        let shared = shared_attributes(&session.epoch, owner, now);
        let (broker, source) = (&mut *self.broker, &self.source);
        let mut publisher = Publisher { broker, source, session: &mut session, shared };
        let written = publisher.send(&plan, self.tombstones).await?;
        let coverage = match purpose {
            Purpose::Retract => InventoryCoverage::default(),
            _ => publisher.session.coverage_of(snapshot, &plan.carried),
        };
        if purpose != Purpose::Update || !coverage.has_the_state_of(&publisher.session.coverage) {
            publisher.send_synced(snapshot, coverage).await?;
        }
        let mut receipt = Receipt {
            written,
            deleted: plan.deletes.len() as u64,
            carried: plan.carried.len() as u64,
            unseen: snapshot.count_unseen(plan.carried.iter().map(|it| it.item.stored())),
            refused: session.refused.values().map(too_large).collect(),
            ..self.base_receipt.clone()
        };
        let is_unread = session.stream.retention == Retention::Permanent && !session.is_readable;
        receipt.notes.extend(is_unread.then(|| UNREAD_NOTE.to_owned()));
        receipt.notes.extend(self.overflows.then(|| OVERFLOW_NOTE.to_owned()));
        (session.snapshot, session.carried) = (snapshot.clone(), plan.carried);
        self.session = Some(session);
        Ok(receipt)
    }
}

//! Takes one sink from the snapshot that it acknowledged to a newer one.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::{
    Backends, BindingPlan, Change, Check, Collector, Destination, ErrorClass, Export, Intent,
    Problem, Receipt, ResolvedSink, Sink, SinkError, Snapshot, Step, StoredRow,
};

/// A sink call gets this long, and a millisecond more per row that it may have to write.
pub(super) const DEADLINE: Duration = Duration::from_secs(120);

/// A single run fails rather than wait longer for a sink that asks it to.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How thoroughly a step looks at the sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    Changes,
    Compare,
    Resend,
}

/// An open sink, and what it is known to hold.
struct Session {
    sink: Box<dyn Sink>,
    acknowledged: Snapshot,
    generation: i64,
    /// The sink holds rows that `acknowledged` does not know.
    carries: bool,
}

/// Each call takes the session out and puts it back only on success. So after a failed or
/// cancelled call, which may have landed, nothing is assumed and the next step compares.
pub(super) struct Exporter {
    backends: Arc<dyn Backends>,
    pub sink: Arc<ResolvedSink>,
    pub destination: Destination,
    session: Option<Session>,
}

impl Exporter {
    pub fn new(
        backends: &Arc<dyn Backends>,
        sink: &Arc<ResolvedSink>,
        destination: &Destination,
    ) -> Self {
        Self {
            backends: Arc::clone(backends),
            sink: Arc::clone(sink),
            destination: destination.clone(),
            session: None,
        }
    }

    /// Gives `None` when there was nothing to tell the sink.
    pub async fn deliver(
        &mut self,
        snapshot: &Snapshot,
        generation: i64,
        depth: Depth,
    ) -> Result<Option<Receipt>, SinkError> {
        let changes = match &self.session {
            // A sink that cannot be read back is told what is unknown, so that is news too.
            Some(session)
                if !self.sink.spec.can_be_read_back()
                    && session.acknowledged.incomplete_targets()
                        != snapshot.incomplete_targets() =>
            {
                None
            }
            Some(session) if depth == Depth::Changes => session.changes_to(snapshot, generation),
            _ => None,
        };
        let step = match &changes {
            Some(changes) if changes.is_empty() => return Ok(None),
            Some(changes) => Step::Changes(changes),
            None if depth == Depth::Resend => Step::Resend,
            None => Step::Compare,
        };
        let (mut sink, carried_before) = self.take_sink()?;
        let export = Export { snapshot, step, generation, now: Timestamp::now() };
        let receipt = within_deadline(snapshot.len(), sink.export(&export)).await?;
        // The consumers of a change stream may hold rows that the stream itself has lost.
        let may_carry = self.sink.spec.streams_changes() && !snapshot.is_complete();
        let carries =
            if changes.is_some() { carried_before } else { receipt.carried > 0 || may_carry };
        self.session = Some(Session { sink, acknowledged: snapshot.clone(), generation, carries });
        Ok(Some(receipt))
    }

    /// `current` lends its targets' states to the acknowledged rows.
    pub async fn check(&mut self, current: &Snapshot) -> Result<Check, SinkError> {
        let Some(mut session) = self.session.take() else { return Ok(Check::Drifted) };
        for (name, rows) in &mut session.acknowledged.targets {
            if let Some(now) = current.targets.get(name) {
                (rows.state, rows.last_contact) = (now.state, now.last_contact);
            }
        }
        let outcome =
            within_deadline(0, session.sink.check(&session.acknowledged, Timestamp::now())).await?;
        self.session = Some(session);
        Ok(outcome)
    }

    pub async fn retract(&mut self) -> Result<Receipt, SinkError> {
        // The sink resource may be gone by now, so the plan cannot tell.
        if self.sink.spec.retains_data() {
            return Ok(Receipt::default());
        }
        let rows = self.session.as_ref().map_or(0, |session| session.acknowledged.len());
        let (mut sink, _) = self.take_sink()?;
        within_deadline(rows, sink.retract(Timestamp::now())).await
    }

    fn take_sink(&mut self) -> Result<(Box<dyn Sink>, bool), SinkError> {
        match self.session.take() {
            Some(session) => Ok((session.sink, session.carries)),
            None => Ok((self.backends.open(&self.sink, self.destination.clone())?, false)),
        }
    }
}

impl Session {
    /// `None` when the changes alone would not make the sink right.
    fn changes_to(&self, snapshot: &Snapshot, generation: i64) -> Option<Vec<Change>> {
        let before = &self.acknowledged;
        let same_shape = before.targets.len() == snapshot.targets.len()
            && before.targets.iter().zip(&snapshot.targets).all(
                |((name, was), (now_name, now))| {
                    name == now_name
                        && was.columns == now.columns
                        && was.resource_attribute == now.resource_attribute
                        && now.continues(was)
                },
            );
        if !same_shape
            || generation != self.generation
            || self.carries && snapshot.knows_more_than(before)
        {
            return None;
        }
        let changes = snapshot.changes_since(before);
        // A row that is new to us may be one that the sink has carried all along.
        let maybe_carried = |change: &Change| matches!(change, Change::Added(row) if before.is_unknown(&StoredRow::from(row)));
        (!self.carries || !changes.iter().any(maybe_carried)).then_some(changes)
    }
}

async fn within_deadline<T>(
    rows: usize,
    call: impl Future<Output = Result<T, SinkError>>,
) -> Result<T, SinkError> {
    let deadline = DEADLINE + Duration::from_millis(rows as u64);
    tokio::time::timeout(deadline, call).await.unwrap_or_else(|_| {
        Err(SinkError::transient(format!(
            "the sink did not answer within {} s; check its health and the network",
            deadline.as_secs()
        )))
    })
}

/// Makes a sink equal to the present snapshot, trying a passing failure twice more.
pub async fn export_once(
    backends: &Arc<dyn Backends>,
    collector: &Collector,
    binding: &BindingPlan,
) -> Result<Receipt, Problem> {
    if let Intent::Pause(problem) = &binding.intent {
        return Err(problem.clone());
    }
    let sink = binding.sink.as_ref().map_err(Problem::clone)?;
    let snapshot = binding.snapshot(collector);
    binding.gates.admit(&snapshot, binding.spills())?;
    binding.reason_to_wait(&snapshot).map_or(Ok(()), Err)?;
    let mut exporter = Exporter::new(backends, sink, &binding.destination);
    let mut backoff = crate::Backoff::new(Duration::from_millis(500), Duration::from_secs(2));
    loop {
        match exporter.deliver(&snapshot, binding.generation, Depth::Compare).await {
            Err(error)
                if error.class == ErrorClass::Transient
                    && backoff.failures() < 2
                    && error.retry_after <= Some(LONGEST_PAUSE) =>
            {
                tokio::time::sleep(backoff.fail().max(error.retry_after.unwrap_or_default())).await;
            }
            outcome => return Ok(outcome?.unwrap_or_default()),
        }
    }
}

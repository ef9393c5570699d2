//! One inventory going to one sink: decides when to take the next step.
//!
//! There is no queue. A step always goes to the newest snapshot, so a slow sink sees fewer and
//! larger steps, and an outage costs no memory.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::bindings::Shared;
use super::exporter::{Depth, Exporter};
use super::{BindingReport, BindingState, Delivery, ExportEvent};
use crate::{
    Backoff, BindingPlan, Check, Destination, ErrorClass, Intent, Problem, Receipt, SinkError,
    SizeGates, Snapshot, TARGET_GRACE, Writer, reason,
};

/// A first export waits this long for lists to end, so that it is one write and not several.
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(10);
/// And this long for any target and its profile, since manifests applied together arrive one by one.
const FIRST_TARGET_PATIENCE: Duration = Duration::from_secs(2);
/// A sink or Secret that vanishes this shortly before the inventory was deleted together with it.
const DELETED_TOGETHER: Duration = Duration::from_secs(5);
const FULL_COMPARISON_INTERVAL: Duration = Duration::from_secs(3600);
const SHORTEST_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A sink that asks for a longer pause gets this one.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

pub(super) struct Binding {
    shared: Shared,
    changes: watch::Receiver<()>,
    plans: watch::Receiver<Arc<BindingPlan>>,
    plan: Arc<BindingPlan>,
    report: watch::Sender<BindingReport>,
    /// Stays when the sink disappears from the plan: see [`Binding::usable_exporter`].
    exporter: Option<Exporter>,
    /// When the sink or its Secret went, unless that was during a retraction.
    sink_lost_at: Option<Instant>,
    started: Instant,
    /// The step that is owed: when, and how thorough.
    owed: Option<(Instant, Depth)>,
    /// No attempt is made before this, whatever changes in the cluster.
    not_before: Instant,
    backoff: Backoff,
    next_check: Instant,
    next_comparison: Instant,
    grace_is_over: bool,
    /// The payload has reached the inline cap, and that has been logged.
    is_large: bool,
}

impl Binding {
    pub fn new(
        mut shared: Shared,
        mut plans: watch::Receiver<Arc<BindingPlan>>,
        report: watch::Sender<BindingReport>,
    ) -> Self {
        let now = Instant::now();
        let plan = Arc::clone(&plans.borrow_and_update());
        // The command line has all of its configuration from the start.
        let grace_is_over = !matches!(plan.destination.writer, Writer::Inventory(_));
        shared.second_look.take_if(|at| *at <= now);
        Self {
            changes: shared.collector.changes(&plan.id.inventory.namespace),
            shared,
            plans,
            plan,
            report,
            exporter: None,
            sink_lost_at: None,
            started: now,
            owed: Some((now, Depth::Compare)),
            not_before: now,
            backoff: Backoff::new(FIRST_RETRY, LONGEST_RETRY),
            next_check: now,
            next_comparison: now + FULL_COMPARISON_INTERVAL,
            grace_is_over,
            is_large: false,
        }
    }

    /// Runs until the sender of plans is dropped, and then sends what was waiting.
    pub async fn run(mut self) {
        loop {
            let wake_at = self.next_turn();
            let window = if self.is_first() { Duration::ZERO } else { self.plan.batch_window };
            let listens = self.owed.is_none_or(|(due, _)| due > Instant::now() + window);
            tokio::select! {
                biased;
                replanned = self.plans.changed() => match replanned {
                    Ok(()) => self.adopt_plan(),
                    Err(_) => break,
                },
                () = sleep_until(wake_at.unwrap_or(self.started)), if wake_at.is_some() => {
                    self.take_turn().await;
                }
                _ = self.changes.changed(), if listens => self.owe(window, Depth::Changes),
            }
        }
        if self.plan.intent == Intent::Export && self.report.borrow().state == BindingState::Synced
        {
            self.owe(Duration::ZERO, Depth::Changes);
            self.attempt().await;
        }
    }

    fn is_first(&self) -> bool {
        self.report.borrow().state == BindingState::Pending
    }

    fn owe(&mut self, within: Duration, depth: Depth) {
        self.report.send_if_modified(|report| {
            report.behind_since.get_or_insert_with(Timestamp::now);
            false
        });
        let due = Instant::now() + within;
        let due = self.owed.map_or(due, |(earlier, _)| earlier.min(due));
        self.owed = Some((due, self.owed_depth().max(depth)));
    }

    fn owed_depth(&self) -> Depth {
        self.owed.map_or(Depth::Changes, |(_, depth)| depth)
    }

    fn adopt_plan(&mut self) {
        let plan = Arc::clone(&self.plans.borrow_and_update());
        let earlier = std::mem::replace(&mut self.plan, plan);
        self.sink_lost_at = match (&self.plan.sink, &self.plan.intent) {
            (Ok(_), _) => None,
            (Err(_), Intent::Retract) if earlier.intent == Intent::Retract => self.sink_lost_at,
            (Err(_), Intent::Retract) => {
                self.sink_lost_at.filter(|lost| lost.elapsed() > DELETED_TOGETHER)
            }
            (Err(_), _) => self.sink_lost_at.or(Some(Instant::now())),
        };
        let requested = earlier.requested_at != self.plan.requested_at;
        self.owe(Duration::ZERO, if requested { Depth::Resend } else { Depth::Changes });
        self.not_before = Instant::now();
        self.backoff.reset();
        self.next_check = self.next_check.min(Instant::now() + self.plan.interval);
    }

    fn next_turn(&self) -> Option<Instant> {
        let routine = (self.report.borrow().state == BindingState::Synced).then(|| {
            let check = (!self.plan.interval.is_zero()).then_some(self.next_check);
            let grace = (!self.grace_is_over).then_some(self.started + TARGET_GRACE);
            [check, grace, Some(self.next_comparison), self.shared.second_look]
        });
        let owed = self.owed.map(|(due, _)| due);
        let due = routine.into_iter().flatten().chain([owed]).flatten().min()?;
        Some(due.max(self.not_before))
    }

    /// An attempt is cancelled when an edit sends the binding elsewhere, so that putting a
    /// hanging sink right takes effect at once.
    async fn take_turn(&mut self) {
        let (mut plans, plan) = (self.plans.clone(), Arc::clone(&self.plan));
        let redirected = async {
            let moved = |new: &Arc<BindingPlan>| {
                new.sink != plan.sink
                    || new.destination != plan.destination
                    || new.intent != plan.intent
            };
            if plans.wait_for(moved).await.is_err() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            () = redirected => {}
            () = self.attempt() => {}
        }
    }

    async fn attempt(&mut self) {
        if let Err(problem) = self.usable_exporter() {
            return self.stand_by(
                Some(problem).filter(|problem| problem.reason != reason::SECRET_PENDING),
            );
        }
        let outcome = if self.plan.intent == Intent::Retract {
            self.retract().await
        } else {
            self.export().await
        };
        match outcome {
            Ok(()) => self.backoff.reset(),
            Err(error) => self.fail(error),
        }
    }

    fn usable_exporter(&mut self) -> Result<(), Problem> {
        let plan = &self.plan;
        if let Some(sink) = plan.sink.as_ref().ok().or(plan.forbidden_store.as_ref()) {
            let to = Destination { started: Some(self.shared.started), ..plan.destination.clone() };
            let same = |exporter: &Exporter| exporter.sink == *sink && exporter.destination == to;
            if !self.exporter.as_ref().is_some_and(same) {
                self.exporter = Some(Exporter::new(&self.shared.backends, sink, &to));
            }
        }
        match (&plan.intent, &plan.sink) {
            (Intent::Pause(problem), _) => Err(problem.clone()),
            // Deleting a namespace or a folder of manifests takes the sink and its Secret too.
            (Intent::Retract, Err(_))
                if (plan.namespace_terminating || self.sink_lost_at.is_none())
                    && self.exporter.is_some() =>
            {
                Ok(())
            }
            (_, Err(problem)) => Err(problem.clone()),
            (_, Ok(_)) => Ok(()),
        }
    }

    /// Waits for a change. A request to send again is not forgotten meanwhile.
    fn stand_by(&mut self, problem: Option<Problem>) {
        let far_off = Instant::now() + FULL_COMPARISON_INTERVAL;
        self.owed = Some((far_off, self.owed_depth()));
        self.publish(problem.map_or(BindingState::Pending, BindingState::Blocked), None);
    }

    async fn export(&mut self) -> Result<(), SinkError> {
        let now = Instant::now();
        if !self.grace_is_over && now >= self.started + TARGET_GRACE {
            self.grace_is_over = true;
            self.owe(Duration::ZERO, Depth::Changes);
        }
        if self.plan.is_blind() {
            // There is nothing to compare with, and the interval alone says when to send again.
            self.next_comparison = now + FULL_COMPARISON_INTERVAL;
        } else if now >= self.next_comparison {
            self.owe(Duration::ZERO, Depth::Compare);
        }
        if self.shared.second_look.take_if(|at| *at <= now).is_some() {
            self.owe(Duration::ZERO, Depth::Compare);
        }
        // Changes that this snapshot holds must not open another window.
        if self.changes.borrow_and_update().has_changed() {
            self.owe(self.plan.batch_window, Depth::Changes);
        }
        let mut snapshot = self.plan.snapshot(&self.shared.collector);
        snapshot.other_targets_unknown |= !self.grace_is_over;
        if let Some(until) = self.first_export_waits_until(&snapshot).filter(|until| now < *until) {
            self.owed = Some((until, self.owed_depth()));
            return Ok(());
        }
        if let Some(problem) = self.plan.reason_to_wait(&snapshot) {
            self.stand_by(Some(problem));
            if !self.grace_is_over {
                self.owed = Some((self.started + TARGET_GRACE, self.owed_depth()));
            }
            return Ok(());
        }
        if let Err(problem) = self.pass_gates(&snapshot) {
            self.stand_by(Some(problem));
            // Asking again keeps the counters of the gates rising, which alerts go by.
            let interval = self.plan.destination.check_interval.max(SHORTEST_CHECK_INTERVAL);
            self.owe(interval, Depth::Changes);
            return Ok(());
        }

        let is_due = self.owed.is_some_and(|(due, _)| due <= Instant::now());
        let mut depth = self.owed_depth();
        let Some(exporter) = &mut self.exporter else { return Ok(()) };
        if now >= self.next_check && !self.plan.interval.is_zero() {
            self.next_check = now + self.plan.interval.max(SHORTEST_CHECK_INTERVAL);
            match exporter.check(&snapshot).await? {
                Check::Drifted => depth = depth.max(Depth::Compare),
                Check::Intact if !is_due => {
                    self.report.send_modify(|report| report.last_success = Some(Timestamp::now()));
                    self.note(&ExportEvent::FoundIntact);
                    return Ok(());
                }
                Check::Intact => {}
            }
        }
        let began = Instant::now();
        let outcome = exporter.deliver(&snapshot, self.plan.generation, depth).await;
        if let Some(outcome) = outcome.as_ref().map(Option::as_ref).transpose() {
            let (rows, bytes) = (snapshot.len(), snapshot.items_bytes());
            self.note(&ExportEvent::Attempted {
                took: began.elapsed(),
                rows,
                bytes,
                receipt: outcome.ok(),
            });
        }
        let receipt = outcome?;
        self.owed = None;
        if depth > Depth::Changes {
            self.next_comparison = Instant::now() + FULL_COMPARISON_INTERVAL;
        }
        if receipt.is_some() && self.plan.is_blind() {
            self.next_check = Instant::now() + self.plan.interval.max(SHORTEST_CHECK_INTERVAL);
        }
        // Sending again because the interval has passed is no news, and must not touch the status.
        let is_repeat = self.plan.is_blind() && !is_due;
        let delivery = receipt.map(|receipt| {
            let wrote = receipt.written + receipt.deleted > 0 && !is_repeat;
            self.delivery(snapshot, receipt, wrote || depth == Depth::Resend)
        });
        self.publish(BindingState::Synced, delivery);
        Ok(())
    }

    fn pass_gates(&mut self, snapshot: &Snapshot) -> Result<(), Problem> {
        let gates = &self.plan.gates;
        let bytes = gates.gated_bytes(snapshot).filter(|bytes| *bytes >= SizeGates::INLINE_CAP);
        if !std::mem::replace(&mut self.is_large, bytes.is_some()) && bytes.is_some() {
            let id = &self.plan.id;
            tracing::warn!(inventory = %id.inventory, sink = %id, bytes, "export payload exceeds spill warn threshold");
        }
        if self.is_large {
            self.note(&ExportEvent::ReachedInlineCap);
        }
        let verdict = gates.admit(snapshot, self.plan.spills());
        verdict.inspect_err(|problem| self.note(&ExportEvent::Gated(problem)))
    }

    fn note(&self, event: &ExportEvent<'_>) {
        self.shared.observer.note(&self.plan, event);
    }

    fn first_export_waits_until(&self, snapshot: &Snapshot) -> Option<Instant> {
        let any_is = |state| snapshot.targets.values().any(|target| target.state == state);
        if self.report.borrow().delivery.is_some() {
            None
        } else if any_is(reason::LISTING) {
            Some(self.started + FIRST_LIST_PATIENCE)
        } else if snapshot.targets.is_empty() || any_is(reason::PROFILE_NOT_FOUND) {
            Some(self.started + FIRST_TARGET_PATIENCE)
        } else {
            None
        }
    }

    fn delivery(&self, snapshot: Snapshot, receipt: Receipt, wrote: bool) -> Delivery {
        let at = Timestamp::now();
        if wrote {
            let Receipt { written, deleted, location, .. } = &receipt;
            let id = &self.plan.id;
            tracing::debug!(inventory = %id.inventory, sink = %id, written, deleted, location, "exported");
        }
        let earlier =
            self.report.borrow().delivery.as_ref().and_then(|delivery| delivery.last_write);
        Delivery {
            snapshot,
            receipt,
            at,
            last_write: wrote.then_some(at).or(earlier),
            checksum: OnceLock::new(),
        }
    }

    async fn retract(&mut self) -> Result<(), SinkError> {
        let done = self.report.borrow().state == BindingState::Retracted;
        if let Some(exporter) = self.exporter.as_mut().filter(|_| !done) {
            let receipt = exporter.retract().await?;
            self.note(&ExportEvent::Retracted(&receipt));
            let Receipt { deleted, location, .. } = receipt;
            tracing::info!(inventory = %self.plan.id.inventory, sink = %self.plan.id, deleted, location, "retracted");
        }
        self.owed = None;
        self.publish(BindingState::Retracted, None);
        Ok(())
    }

    fn fail(&mut self, error: SinkError) {
        self.note(&ExportEvent::Failed(&error));
        let asked = error.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        let wait = self.backoff.fail().max(asked);
        // What needs a person may be put right in the backend, where no edit tells us.
        let patient =
            self.plan.destination.check_interval.clamp(SHORTEST_CHECK_INTERVAL, LONGEST_RETRY);
        self.not_before =
            Instant::now() + if error.class == ErrorClass::Transient { wait } else { patient };
        self.owe(Duration::ZERO, Depth::Compare);
        self.publish(BindingState::Failed(error.into()), None);
    }

    fn publish(&self, state: BindingState, delivery: Option<Delivery>) {
        let id = &self.plan.id;
        let mut is_news = false;
        self.report.send_modify(|report| {
            match (&report.state, &state) {
                (before, now) if before == now => {}
                (_, BindingState::Failed(problem)) => {
                    tracing::warn!(inventory = %id.inventory, sink = %id, reason = problem.reason, "{problem}");
                }
                (BindingState::Failed(_), BindingState::Synced) => {
                    tracing::info!(inventory = %id.inventory, sink = %id, "the sink works again");
                }
                _ => {}
            }
            is_news = report.state != state || report.generation != self.plan.generation;
            if matches!(state, BindingState::Synced | BindingState::Retracted) {
                report.behind_since = None;
            } else {
                report.behind_since.get_or_insert_with(Timestamp::now);
            }
            report.last_success = delivery.as_ref().map(|sent| sent.at).or(report.last_success);
            report.state = state;
            report.generation = self.plan.generation;
            report.delivery = delivery.map(Arc::new).or(report.delivery.take());
        });
        if is_news {
            self.shared.news.send_replace(());
        }
    }
}

//! Exports a collection once, or tells what that would do.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use kollect_api::{PathValues, SinkFamily, render_path};
use kollect_engine::{
    Backends, BindingId, BindingPlan, Envelope, ErrorClass, Holder, Intent, Receipt, ResolvedSink,
    SinkError, Snapshot, export_coverage, export_once,
};
use kollect_sinks::Sinks;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::Session;
use crate::readback::{Finding, ReadBack, in_time};

/// How long all sinks together get to say whose data they hold.
const OWNER_PATIENCE: Duration = Duration::from_secs(10);
const DRY_RUN_PATIENCE: Duration = Duration::from_secs(120);
const NOTHING_COLLECTED: &str =
    "nothing could be collected, so its stored rows are left as they are";

/// For each binding that is to export, its result or why there is none.
pub type Outcomes<T> = Vec<(BindingId, Result<T, String>)>;

/// What one export would hold and do.
pub struct DryRun {
    /// The path of its document, where that is known without asking the sink.
    pub path: Option<String>,
    /// The number of rows.
    pub rows: usize,
    /// Their size as JSON.
    pub bytes: u64,
    /// What it would write and delete; `None` for a sink that cannot be read back.
    pub effect: Result<Option<Receipt>, SinkError>,
    /// Whether the error in `effect` would fail the export, and not only this comparison.
    pub would_fail: bool,
}

impl Session {
    /// Exports what was collected. It fails, with nothing written, if a sink holds another's data.
    ///
    /// Inventories take turns, as they often share a repository or a file. One inventory's sinks
    /// are written side by side, so that a slow one delays no other.
    pub async fn export(&self) -> anyhow::Result<Outcomes<Receipt>> {
        // A single export finds a conflict by itself.
        if self.state().plan.bindings().count() > 1 {
            self.check_owners(true).await?;
        }
        let (ready, mut outcomes) = self.bindings_to_export();
        for bindings in ready {
            let start = |binding: Arc<BindingPlan>| {
                let sinks: Arc<dyn Backends> = self.sinks.clone();
                let collector = self.state().collector.clone();
                tokio::spawn(async move { export_once(&sinks, &collector, &binding).await })
            };
            let exports = Vec::from_iter(bindings.iter().cloned().map(start));
            for (binding, export) in bindings.iter().zip(exports) {
                let outcome = export.await.map_err(|crash| crash.to_string());
                let outcome = outcome.and_then(|it| it.map_err(|problem| problem.message));
                outcomes.push((binding.id.clone(), outcome));
            }
        }
        self.record_failures(&outcomes).await;
        Ok(outcomes)
    }

    /// Stores the coverage of the inventories that collected nothing, in each sink that took another
    /// and can be read back. Answers from there would otherwise pass for whole.
    async fn record_failures(&self, outcomes: &Outcomes<Receipt>) {
        let (state, sinks): (_, Arc<dyn Backends>) = (self.state(), self.sinks.clone());
        let has = |binding: &BindingPlan, is_wanted: fn(&Result<Receipt, String>) -> bool| {
            outcomes.iter().any(|(id, outcome)| *id == binding.id && is_wanted(outcome))
        };
        let spec = |binding: &BindingPlan| binding.sink().ok().map(|sink| sink.spec.clone());
        let written = state.plan.bindings().filter(|it| has(it, Result::is_ok));
        let written = Vec::from_iter(written.map(|binding| spec(binding)));
        for binding in state.plan.bindings().filter(|it| it.can_be_read_back()) {
            if has(binding, |outcome| outcome.as_ref().is_err_and(|it| it == NOTHING_COLLECTED))
                && written.contains(&spec(binding))
                && let Err(problem) = export_coverage(&sinks, &state.collector, binding).await
            {
                tracing::warn!("{} to {}: {problem}", binding.id.inventory, binding.id);
            }
        }
    }

    /// Reads the sinks, and tells what [`export`](Self::export) would do. It changes nothing.
    pub async fn dry_run(&self) -> Outcomes<DryRun> {
        let (ready, mut outcomes) = self.bindings_to_export();
        for binding in ready.into_iter().flatten() {
            let snapshot = binding.snapshot(&self.state().collector);
            let envelope = Envelope {
                generation: 0,
                part: None,
                exported_at: Timestamp::now(),
                cluster: binding.cluster(),
                incomplete: &[],
                coverage: None,
            };
            // Opening a sink checks its settings, and does not contact it.
            let open = |sink| self.sinks.open(sink, binding.destination().clone());
            let refusal = sink_of(binding).and_then(open).err();
            let effect = match refusal.clone() {
                Some(refusal) => Err(refusal),
                None => in_time(DRY_RUN_PATIENCE, effect(&self.sinks, binding, &snapshot)).await,
            };
            let dry_run = DryRun {
                path: document_path(binding),
                rows: snapshot.len(),
                bytes: envelope.size(snapshot.len(), snapshot.items_bytes()),
                would_fail: refusal.is_some() || effect.as_ref().is_err_and(is_conflict),
                effect,
            };
            outcomes.push((binding.id.clone(), Ok(dry_run)));
        }
        outcomes
    }

    /// The bindings of each inventory that has something to export, and the failure of all others
    /// that are not paused.
    fn bindings_to_export<T>(&self) -> (Vec<&[Arc<BindingPlan>]>, Outcomes<T>) {
        let (state, mut ready, mut failed) = (self.state(), Vec::new(), Vec::new());
        for inventory in state.plan.inventories.values().filter(|it| it.intent == Intent::Export) {
            if state.has_collected(&inventory.members.targets) {
                ready.push(inventory.bindings.as_slice());
            } else {
                let failure =
                    |it: &Arc<BindingPlan>| (it.id.clone(), Err(NOTHING_COLLECTED.to_owned()));
                failed.extend(inventory.bindings.iter().map(failure));
            }
        }
        (ready, failed)
    }

    /// Fails if any sink holds another's data, so that a run against the wrong cluster writes to
    /// none, not even to one that keeps no record. A sink that does not answer is left to its export.
    ///
    /// With `by_rows`, data without a recorded source is judged by the rows that were collected.
    pub(super) async fn check_owners(&self, by_rows: bool) -> anyhow::Result<()> {
        let (state, mut checks) = (self.state(), JoinSet::new());
        for inventory in state.plan.inventories.values().filter(|it| it.intent == Intent::Export) {
            let by_rows = by_rows && state.has_collected(&inventory.members.targets);
            for binding in inventory.bindings.iter().cloned() {
                let sinks = Arc::clone(&self.sinks);
                let snapshot = by_rows.then(|| binding.snapshot(&state.collector));
                checks.spawn(async move {
                    let error = check_owner(&sinks, &binding, snapshot).await.err();
                    let conflict = error.filter(is_conflict)?;
                    Some(anyhow!("{}: {conflict}. Nothing was written", binding.id))
                });
            }
        }
        let deadline = Instant::now() + OWNER_PATIENCE;
        while let Ok(Some(conflict)) = timeout_at(deadline, checks.join_next()).await {
            conflict?.map_or(Ok(()), Err)?;
        }
        Ok(())
    }
}

fn is_conflict(error: &SinkError) -> bool {
    error.class == ErrorClass::Conflict
}

fn sink_of(binding: &BindingPlan) -> Result<&ResolvedSink, SinkError> {
    Ok(binding.sink().map_err(|problem| SinkError::terminal(&problem.message))?)
}

/// Asks whether this writer may export. It reads rows only where no record settles that.
async fn check_owner(
    sinks: &Sinks,
    binding: &BindingPlan,
    snapshot: Option<Snapshot>,
) -> Result<(), SinkError> {
    let holder = sinks.reader(sink_of(binding)?, binding.destination().clone())?.holder().await?;
    let admission = binding.destination().admit(&holder, false, Timestamp::now())?;
    let may_have_files = holder == Holder::Nobody && binding.id.family == SinkFamily::Snapshot;
    match snapshot.filter(|_| admission.needs_uids() || may_have_files) {
        Some(snapshot) => effect(sinks, binding, &snapshot).await.map(drop),
        None => Ok(()),
    }
}

/// What an export would write and delete. `None` for a sink that cannot be read back.
async fn effect(
    sinks: &Sinks,
    binding: &BindingPlan,
    snapshot: &Snapshot,
) -> Result<Option<Receipt>, SinkError> {
    if !binding.can_be_read_back() {
        return Ok(None);
    }
    let destination = binding.destination();
    let mut reader = sinks.reader(sink_of(binding)?, destination.clone())?;
    let stored = ReadBack::of(&mut *reader, snapshot).await?;
    let holder = match reader.holder().await? {
        Holder::Nobody if !stored.uids.is_empty() && !stored.reading.is_labelled => {
            destination.holder_without_record()
        }
        holder => holder,
    };
    destination.admit(&holder, false, Timestamp::now())?.check_uids(&stored.uids, snapshot)?;
    let mut effect = Receipt { unseen: stored.unseen, ..Receipt::default() };
    for finding in &stored.findings {
        match finding {
            Finding::Missing(_) | Finding::Differing(..) => effect.written += 1,
            Finding::Extra(_) => effect.deleted += 1,
            Finding::Damaged(_) => {}
        }
    }
    Ok(Some(effect))
}

/// The path of an export that is one document at a `pathTemplate`.
fn document_path(binding: &BindingPlan) -> Option<String> {
    let (spec, inventory) = (&binding.sink().ok()?.spec, &binding.id.inventory);
    let template = &spec.path_template;
    if template.is_empty() || template.contains("{extension}") || spec.layout.is_some() {
        return None;
    }
    let values = PathValues {
        cluster: binding.cluster(),
        namespace: inventory.stored_namespace(),
        name: &inventory.name,
        ..PathValues::default()
    };
    render_path(template, &values).ok()
}

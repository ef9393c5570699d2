//! Reads sinks to tell what an export would do, before anything is written.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use kollect_api::SinkFamily;
use kollect_engine::{
    BindingPlan, Collector, Comparison, ErrorClass, Holder, Intent, Plan, Receipt, RowStatus,
    SinkError, Snapshot,
};
use kollect_sinks::{Held, Reader, Sinks};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::health::has_something_to_say;

/// How long all sinks together get to say whose data they hold.
const SOURCE_PATIENCE: Duration = Duration::from_secs(10);

fn reader(sinks: &Sinks, binding: &BindingPlan) -> Result<Box<dyn Reader>, SinkError> {
    let sink = binding.sink().map_err(|problem| SinkError::terminal(&problem.message))?;
    sinks.reader(sink, binding.destination().clone())
}

/// Fails if any sink holds another's data, so that a run against the wrong cluster writes to
/// none, not even to one that keeps no record. A sink that does not answer is left to its export.
///
/// Data without a recorded source is judged by the rows of `collected`, if that is given.
pub async fn check_sources(
    sinks: &Arc<Sinks>,
    plan: &Plan,
    collected: Option<&Collector>,
) -> anyhow::Result<()> {
    let mut checks = JoinSet::new();
    for inventory in plan.inventories.values().filter(|it| it.intent == Intent::Export) {
        let collected = collected.filter(|it| has_something_to_say(it, &inventory.members.targets));
        for binding in inventory.bindings.iter().cloned() {
            let (sinks, snapshot) = (Arc::clone(sinks), collected.map(|it| binding.snapshot(it)));
            checks.spawn(async move {
                match check_source(&sinks, &binding, snapshot).await {
                    Err(error) if error.class == ErrorClass::Conflict => {
                        Err(anyhow!("{}: {error}. Nothing was written", binding.id))
                    }
                    _ => Ok(()),
                }
            });
        }
    }
    let deadline = Instant::now() + SOURCE_PATIENCE;
    while let Ok(Some(verdict)) = timeout_at(deadline, checks.join_next()).await {
        verdict??;
    }
    Ok(())
}

/// Reads rows only where no record settles it.
async fn check_source(
    sinks: &Sinks,
    binding: &BindingPlan,
    snapshot: Option<Snapshot>,
) -> Result<(), SinkError> {
    let holder = reader(sinks, binding)?.holder().await?;
    let admission = binding.destination().admit(&holder, false, Timestamp::now())?;
    let may_have_files = holder == Holder::Nobody && binding.id.family == SinkFamily::Snapshot;
    match snapshot.filter(|_| admission.needs_uids() || may_have_files) {
        Some(snapshot) => preview_export(sinks, binding, &snapshot).await.map(drop),
        None => Ok(()),
    }
}

/// Compares the stored rows with the snapshot. `None` for a sink that cannot be read back.
pub async fn preview_export(
    sinks: &Sinks,
    binding: &BindingPlan,
    snapshot: &Snapshot,
) -> Result<Option<Receipt>, SinkError> {
    if !binding.sink().is_ok_and(|sink| sink.spec.can_be_read_back()) {
        return Ok(None);
    }
    let mut reader = reader(sinks, binding)?;
    let (sender, held) = mpsc::channel();
    let reading = reader.read(snapshot, Box::new(move |row| drop(sender.send(row)))).await?;

    let (mut comparison, mut effect, mut uids) =
        (Comparison::new(snapshot), Receipt::default(), Vec::new());
    for held in held.try_iter() {
        let Held::Row(stored, fidelity) = held else { continue };
        uids.push(stored.object().uid().to_owned());
        match comparison.meet(&(&stored).into()) {
            RowStatus::Live(row) if *row == stored => {}
            RowStatus::Live(row) => {
                let target = snapshot.targets.get(row.target_name());
                let wanted =
                    fidelity.item_of(row, target.and_then(|it| it.resource_attribute.as_deref()));
                effect.written += u64::from(wanted != fidelity.item_of(&stored, None));
            }
            RowStatus::Gone => effect.deleted += 1,
            RowStatus::Unknown => effect.unseen += snapshot.count_unseen([&stored]),
        }
    }

    let destination = binding.destination();
    let holder = match reader.holder().await? {
        Holder::Nobody if !uids.is_empty() && !reading.is_labelled => {
            destination.holder_without_record()
        }
        holder => holder,
    };
    destination.admit(&holder, false, Timestamp::now())?.check_uids(&uids, snapshot)?;
    effect.written += comparison.missing().count() as u64;
    Ok(Some(effect))
}

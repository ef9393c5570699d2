//! `--dry-run`: what an export would hold, write and delete.

use std::sync::mpsc;
use std::time::Duration;

use jiff::Timestamp;
use kollect_api::{PathValues, render_path};
use kollect_engine::{
    Backends, BindingPlan, Comparison, Envelope, ErrorClass, Fate, Key, Plan, Receipt, SinkError,
    Snapshot,
};
use kollect_sinks::Held;
use tokio::time::timeout;

use super::once::unseen_rows;
use crate::session::Session;

const DEADLINE: Duration = Duration::from_secs(120);

/// The lines about one binding. `at` is empty, or names the context.
pub async fn describe(at: &str, session: &Session, binding: &BindingPlan) -> Vec<String> {
    let (id, snapshot) = (&binding.id, binding.snapshot(&session.collector));
    let path = path(&session.plan, binding).map(|path| format!(" at {path}")).unwrap_or_default();
    let (inventory, rows, bytes) = (&id.inventory, snapshot.len(), size(binding, &snapshot));
    let mut line =
        format!("{at}dry run: {inventory} -> {id}{path}: {rows} row(s), {bytes} bytes as JSON");
    let warning = match obstacle(&*session.backends, binding) {
        Some(cause) => Some(format!("would fail: {cause}")),
        None => match timeout(DEADLINE, effect(session, binding, &snapshot)).await {
            Ok(Ok(None)) => None,
            Ok(Ok(Some(Receipt { written, deleted, unseen, .. }))) => {
                line += &format!("; would write {written} and delete {deleted}");
                (unseen > 0).then(|| format!("would be partial: {}", unseen_rows(unseen)))
            }
            Ok(Err(error)) if error.class == ErrorClass::Conflict => {
                Some(format!("would fail: {error}"))
            }
            Ok(Err(error)) => Some(format!("was not compared: {error}")),
            Err(_) => Some(format!("was not compared: no answer within {} s", DEADLINE.as_secs())),
        },
    };
    let warning = warning.map(|warning| format!("warning: {at}{inventory} to {id} {warning}"));
    [line].into_iter().chain(warning).collect()
}

fn size(binding: &BindingPlan, snapshot: &Snapshot) -> u64 {
    let envelope = Envelope {
        generation: 0,
        part: None,
        exported_at: Timestamp::now(),
        cluster: binding.cluster(),
        incomplete: &[],
    };
    envelope.size(snapshot.len(), snapshot.items_bytes())
}

/// Compares the stored rows with the snapshot. `None` for a sink that cannot be read back.
async fn effect(
    session: &Session,
    binding: &BindingPlan,
    snapshot: &Snapshot,
) -> Result<Option<Receipt>, SinkError> {
    if !binding.sink().is_ok_and(|sink| sink.spec.can_be_read_back()) {
        return Ok(None);
    }
    let mut reader = session.backends.reader(binding)?;
    let admission =
        binding.destination().admit(&reader.holder().await?, false, Timestamp::now())?;
    let (sender, held) = mpsc::channel();
    reader.read(snapshot, Box::new(move |row| drop(sender.send(row)))).await?;

    let (mut comparison, mut effect, mut uids) =
        (Comparison::new(snapshot), Receipt::default(), Vec::new());
    for held in held.try_iter() {
        let Held::Row(stored, fidelity) = held else { continue };
        uids.push(stored.object().uid().to_owned());
        match comparison.meet(&(&stored).into()) {
            Fate::Live(row) if *row == stored => {}
            Fate::Live(row) => {
                let target = snapshot.targets.get(row.target_name());
                let wanted =
                    fidelity.item_of(row, target.and_then(|it| it.resource_attribute.as_deref()));
                effect.written += u64::from(wanted != fidelity.item_of(&stored, None));
            }
            Fate::Gone => effect.deleted += 1,
            Fate::Unknown => effect.unseen += snapshot.count_unseen([&stored]),
        }
    }
    admission.check_uids(&uids, snapshot)?;
    effect.written += comparison.missing().count() as u64;
    Ok(Some(effect))
}

/// What a backend refuses in its settings. Opening a sink does not contact it.
fn obstacle(backends: &dyn Backends, binding: &BindingPlan) -> Option<String> {
    match binding.sink() {
        Ok(sink) => backends.open(sink, binding.destination().clone()).err().map(|it| it.message),
        Err(problem) => Some(problem.message.clone()),
    }
}

/// Known without asking the sink only when it is one document at a `pathTemplate`.
fn path(plan: &Plan, binding: &BindingPlan) -> Option<String> {
    let id = &binding.id;
    let sink = plan.sink(id.family, &Key::new(&binding.sink_namespace, &id.sink)).ok()?;
    let template = &sink.spec.path_template;
    if template.is_empty() || template.contains("{extension}") || sink.spec.layout.is_some() {
        return None;
    }
    let values = PathValues {
        cluster: binding.cluster(),
        namespace: id.inventory.stored_namespace(),
        name: &id.inventory.name,
        ..PathValues::default()
    };
    render_path(template, &values).ok()
}

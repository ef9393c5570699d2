//! `--dry-run`: what an export would hold, write and delete.

use std::time::Duration;

use jiff::Timestamp;
use kollect_api::{PathValues, render_path};
use kollect_engine::{Backends, BindingPlan, Envelope, ErrorClass, Key, Plan, Receipt, Snapshot};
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
        None => {
            match timeout(
                DEADLINE,
                crate::session::preview::preview_export(&session.backends, binding, &snapshot),
            )
            .await
            {
                Ok(Ok(None)) => None,
                Ok(Ok(Some(Receipt { written, deleted, unseen, .. }))) => {
                    line += &format!("; would write {written} and delete {deleted}");
                    (unseen > 0).then(|| format!("would be partial: {}", unseen_rows(unseen)))
                }
                Ok(Err(error)) if error.class == ErrorClass::Conflict => {
                    Some(format!("would fail: {error}"))
                }
                Ok(Err(error)) => Some(format!("was not compared: {error}")),
                Err(_) => {
                    Some(format!("was not compared: no answer within {} s", DEADLINE.as_secs()))
                }
            }
        }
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

//! What the operator changes in a resource's metadata: finalizers, and requests that were met.

use kollect_api::{Kind, keys};
use kollect_engine::{BindingState, Duty, Key, reason};
use serde_json::{Value, json};

use crate::probes;
use crate::resources::{Id, Resource};
use crate::status::View;
use crate::writer::{Event, Write};

/// The change that is due, if any.
pub(crate) fn due(view: &View<'_>, id: &Id, resource: &Resource) -> Option<Write> {
    let metadata = &resource.metadata;
    let finalizer = match id.0 {
        Kind::Target => keys::TARGET_FINALIZER,
        Kind::Inventory => keys::INVENTORY_FINALIZER,
        _ => {
            let passed =
                probes::is_requested(resource) && view.probes.outcome(id) == Some(Some(Ok(())));
            return passed.then(|| {
                patch(resource, "annotations", json!({keys::TEST_CONNECTION: null}), None)
            });
        }
    };
    let mut finalizers = metadata.finalizers.clone();
    let is_held = finalizers.iter().any(|name| name == finalizer);
    let mut event = None;
    match (metadata.deletion_timestamp.is_some(), is_held) {
        (false, false) => finalizers.push(finalizer.to_owned()),
        (true, true) if id.0 == Kind::Target || is_cleaned_up(view, &id.1) => {
            finalizers.retain(|name| name != finalizer);
            let forced =
                metadata.annotations.get(keys::FORCE_CLEANUP).is_some_and(|value| value == "true");
            event = (forced && id.0 == Kind::Inventory).then(|| {
                Event::warning(
                    "CleanupForced",
                    "no sink was contacted; remove the exported data by hand if needed",
                )
            });
        }
        _ => return None,
    }
    Some(patch(resource, "finalizers", json!(finalizers), event))
}

fn is_cleaned_up(view: &View<'_>, key: &Key) -> bool {
    view.plan.inventories.get(key).is_some_and(|inventory| match &inventory.duty {
        Duty::Export => false,
        Duty::Pause(problem) => problem.reason == reason::DELETED,
        Duty::Retract => inventory
            .bindings
            .iter()
            .all(|binding| view.binding(binding).state == BindingState::Retracted),
    })
}

/// The resource version makes the server refuse a patch that was decided on stale metadata.
fn patch(resource: &Resource, field: &str, value: Value, event: Option<Event>) -> Write {
    let patch =
        json!({"metadata": {"resourceVersion": resource.metadata.resource_version, field: value}});
    Write { subresource: "", patch, event }
}

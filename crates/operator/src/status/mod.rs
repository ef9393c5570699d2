//! Decides which status to write to each resource, and when.

mod connection_test;
mod events;
mod sink;

use std::collections::BTreeMap;
use std::sync::Arc;

use kollect_api::{ClusterInventoryStatus, Condition, Kind, Preview, ProfileStatus, TargetStatus};
use kollect_engine::{Key, Problem, Settings, reason, summarize};
use kollect_runtime::PipelineState;
use kollect_runtime::config::{published_in, publishes_settings};
use kollect_runtime::status::conditions::{Conditions, READY, count};
use kollect_runtime::status::{Shards, inventory_conditions, inventory_status, target_status};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::connection_tests::ConnectionTests;
use crate::probes::Probes;
use crate::resources::{Id, Resource, Resources};
use crate::writer::{Action, Write};

/// All that status is derived from.
#[derive(Default)]
pub(crate) struct View {
    pub pipeline: Arc<PipelineState>,
    pub settings: Settings,
    pub resources: Resources,
    /// For each inventory whose `spec.httpEndpoint` cannot be served, why not.
    pub endpoint_problems: watch::Sender<BTreeMap<Key, String>>,
    pub probes: Probes,
    pub tests: ConnectionTests,
    pub previews: BTreeMap<Id, Preview>,
}

/// Which differences are worth a write right now.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    Conditions,
    Everything,
}

/// The status write that is due, if any.
pub(crate) fn due(
    view: &View,
    shards: &mut Shards,
    id: &Id,
    resource: &Resource,
    urgency: Urgency,
) -> Option<Write> {
    let ((kind, key), generation) = (id, resource.metadata.generation);
    let status = match kind {
        Kind::Profile => derive(resource, |stored| Some(profile(resource, &stored))),
        Kind::Target | Kind::ClusterTarget if resource.metadata.deletion_timestamp.is_some() => {
            None
        }
        Kind::Target | Kind::ClusterTarget => derive(resource, |stored| {
            let status = target_status(&view.pipeline, key, generation, &stored)?;
            Some(TargetStatus { active_resource_rules: count(resource.rule_count), ..status })
        }),
        Kind::Inventory | Kind::ClusterInventory => {
            derive(resource, |stored: ClusterInventoryStatus| {
                let warning = view.endpoint_problems.borrow().get(key).cloned();
                let conditions = inventory_conditions(
                    &view.pipeline,
                    key,
                    generation,
                    &stored.conditions,
                    warning,
                )?;
                if urgency == Urgency::Conditions && conditions == stored.conditions {
                    return None;
                }
                inventory_status(&view.pipeline, key, generation, conditions, &stored, shards)
            })
        }
        Kind::SnapshotSink | Kind::DatabaseSink | Kind::EventSink => {
            derive(resource, |stored| sink::status(view, id, resource, &stored))
        }
        Kind::ConnectionTest => {
            derive(resource, |stored| connection_test::status(view, key, resource, &stored))
        }
        Kind::Scope | Kind::ClusterScope => None,
    };
    // A stored status that is to stand still gets the settings of an operator that has restarted.
    let stands = urgency == Urgency::Everything && resource.status.is_object();
    let mut status = status.or_else(|| stands.then(|| Value::clone(&resource.status)))?;
    if publishes_settings(*kind) {
        status["operator"] = json!(published_in(&key.namespace, &view.settings));
    }
    let (before, now) = (conditions_of(&resource.status), conditions_of(&status));
    let differs = match urgency {
        Urgency::Conditions => !before.iter().map(gist).eq(now.iter().map(gist)),
        Urgency::Everything => *resource.status != status,
    };
    differs.then(|| Write {
        action: Action::SetStatus(status),
        events: events::of(*kind, &before, &now),
    })
}

fn derive<S: Default + Serialize + DeserializeOwned>(
    resource: &Resource,
    status: impl FnOnce(S) -> Option<S>,
) -> Option<Value> {
    serde_json::to_value(status(S::deserialize(&*resource.status).unwrap_or_default())?).ok()
}

fn conditions_of(status: &Value) -> Vec<Condition> {
    serde::Deserialize::deserialize(&status["conditions"]).unwrap_or_default()
}

/// The parts of a condition whose change is written at once.
fn gist(it: &Condition) -> impl PartialEq {
    (&it.type_, &it.status, &it.reason, it.observed_generation)
}

fn profile(resource: &Resource, stored: &ProfileStatus) -> ProfileStatus {
    let mut conditions = Conditions::new(resource.metadata.generation, &stored.conditions);
    match resource.findings.errors.as_slice() {
        [] => conditions.set(READY, true, "Valid", "every expression compiles"),
        errors => conditions.degrade(&Problem::new(
            reason::INVALID_SPEC,
            summarize(errors.iter().map(ToString::to_string), "; "),
        )),
    }
    conditions.warn(resource.findings.warnings.iter().map(ToString::to_string).collect());
    ProfileStatus { conditions: conditions.finish() }
}

//! Each resource's status, derived from the plan and the engine's reports.

mod conditions;
mod connection_test;
mod events;
mod inventory;
mod shards;
mod sink;
mod target;

use std::collections::BTreeMap;

use kollect_api::{Condition, Kind, Preview, ProfileStatus};
use kollect_engine::{BindingPlan, BindingReport, Bindings, Plan, Problem, reason, summarize};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::conditions::{Conditions, READY};
pub(crate) use self::shards::Shards;
use crate::OperatorState;
use crate::connection_tests::ConnectionTests;
use crate::probes::Probes;
use crate::resources::{Id, Resource, Resources};
use crate::writer::{Action, Write};

/// All that status is derived from.
pub(crate) struct View<'a> {
    pub plan: &'a Plan,
    pub resources: &'a Resources,
    pub state: &'a OperatorState,
    pub bindings: &'a Bindings,
    pub probes: &'a Probes,
    pub tests: &'a ConnectionTests,
    pub previews: &'a BTreeMap<Id, Preview>,
    pub shards: &'a Shards,
}

impl View<'_> {
    pub fn binding(&self, binding: &BindingPlan) -> BindingReport {
        self.bindings.report(&binding.id).map(|report| report.borrow().clone()).unwrap_or_default()
    }
}

/// Which differences are worth a write right now.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    Conditions,
    Everything,
}

/// The status write that is due, if any.
pub(crate) fn due(
    view: &View<'_>,
    id: &Id,
    resource: &Resource,
    urgency: Urgency,
) -> Option<Write> {
    let (kind, key) = id;
    let status = match kind {
        Kind::Profile => derive(resource, |stored| Some(profile(resource, &stored))),
        Kind::Target | Kind::ClusterTarget => {
            derive(resource, |stored| target::status(view, key, resource, &stored))
        }
        Kind::Inventory | Kind::ClusterInventory => {
            derive(resource, |stored| inventory::status(view, key, resource, &stored, urgency))
        }
        Kind::SnapshotSink | Kind::DatabaseSink | Kind::EventSink => {
            derive(resource, |stored| sink::status(view, id, resource, &stored))
        }
        Kind::ConnectionTest => {
            derive(resource, |stored| connection_test::status(view, key, resource, &stored))
        }
        Kind::Scope | Kind::ClusterScope => None,
    }?;
    let (before, now) = (conditions_of(&resource.status), conditions_of(&status));
    let gist = |conditions: &[Condition]| -> Vec<Value> {
        conditions
            .iter()
            .map(|it| json!([it.type_, it.status, it.reason, it.observed_generation]))
            .collect()
    };
    let differs = match urgency {
        Urgency::Conditions => gist(&before) != gist(&now),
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

fn profile(resource: &Resource, stored: &ProfileStatus) -> ProfileStatus {
    let mut conditions = Conditions::new(resource, &stored.conditions);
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

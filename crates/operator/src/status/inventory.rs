//! The status of both inventory kinds. A KollectInventory's is the part that both have.

use kollect_api::{ClusterInventoryStatus, SinkExport, keys};
use kollect_engine::{
    BindingPlan, BindingReport, BindingState, Intent, InventoryPlan, Key, Problem, Snapshot,
    format_time, reason, summarize,
};

use super::conditions::{
    Conditions, DEGRADED, READY, SHARD_WARNING, SINK_REACHABLE, SYNCED, are_current, count,
};
use super::{Urgency, View};
use crate::resources::Resource;

const PROGRESSING: &str = "Progressing";
const ROLLED_UP: &str = "RolledUp";
const EXPORTED: &str = "Exported";
/// Around here a typical inventory nears the default size gates.
pub(crate) const ROWS_WORTH_A_WARNING: usize = 1800;
/// The schema's limit. An inventory with more references is invalid.
const MOST_BINDINGS: usize = 20;

type Binding<'a> = (&'a BindingPlan, BindingReport);

pub(super) fn status(
    view: &View<'_>,
    key: &Key,
    resource: &Resource,
    stored: &ClusterInventoryStatus,
    urgency: Urgency,
) -> Option<ClusterInventoryStatus> {
    let plan = view.plan.inventories.get(key)?;
    let generation = resource.metadata.generation;
    let bindings: Vec<Binding<'_>> = (plan.bindings.iter().take(MOST_BINDINGS))
        .map(|binding| {
            let report = view.binding(binding);
            let state =
                if report.generation == generation { report.state } else { BindingState::Pending };
            (&**binding, BindingReport { state, ..report })
        })
        .collect();
    let snapshot = view.state.collector.rows_of(&plan.members);
    let is_rollup = key.namespace.is_empty();
    let mut conditions = Conditions::new(resource, &stored.conditions);
    // A sink that cannot be used may be an object store, and then that is the fault to name.
    let may_spill =
        |(binding, _): &Binding<'_>| binding.spills() || binding.sink_problem().is_some();
    let admitted = plan.gates.admit(&snapshot, bindings.iter().any(may_spill));
    match (&plan.intent, admitted) {
        (Intent::Pause(problem), _) => block(&mut conditions, problem),
        (Intent::Retract, _) => retraction(&mut conditions, &bindings),
        (Intent::Export, Err(problem)) => block(&mut conditions, &problem),
        (Intent::Export, Ok(())) => {
            let (waits, faults): (Vec<_>, Vec<_>) =
                faults(&bindings).into_iter().partition(is_wait);
            let pending = bindings.iter().any(|(_, report)| report.state == BindingState::Pending)
                || bindings.is_empty()
                    && snapshot.targets.values().any(|rows| rows.state == reason::LISTING);
            if !faults.is_empty() {
                failure(&mut conditions, &bindings, &faults);
            } else if let Some(problem) = unusable(key, plan, &snapshot) {
                block(&mut conditions, &problem);
            } else if !waits.is_empty() {
                waiting(&mut conditions, &bindings, &waits);
            } else if !pending {
                success(&mut conditions, &bindings, &snapshot, is_rollup);
            } else if are_current(resource, &stored.conditions) {
                return None;
            } else {
                for type_ in [READY, SYNCED] {
                    conditions.set(type_, false, PROGRESSING, "an export is under way");
                }
            }
        }
    }
    if is_rollup && !bindings.is_empty() {
        conditions.repeat_if_true(READY, "ExportSucceeded");
    }
    let mut warnings = warnings(key, plan, &bindings, &snapshot);
    warnings.extend(view.state.endpoint_problems.borrow().get(key).cloned());
    conditions.warn(warnings);
    if snapshot.len() >= ROWS_WORTH_A_WARNING && plan.gates.gated_bytes(&snapshot).is_some() {
        let message = "the inventory nears the size gates; set spec.oversize: Allow, or split it";
        conditions.set(SHARD_WARNING, true, "ApproachingExportCap", message);
    }

    let conditions = conditions.finish();
    // The entries hold checksums, which read every row: not worth it for a status that is not sent.
    if urgency == Urgency::Conditions && conditions == stored.conditions {
        return None;
    }
    let sink_exports: Vec<SinkExport> =
        bindings.iter().map(|binding| entry(resource, binding, stored)).collect();
    let times = sink_exports
        .iter()
        .map(|export| &export.last_export_time)
        .chain([&stored.last_export_time]);
    let shards = is_rollup.then(|| view.shards.of(key, &snapshot));
    let contributes = |target: &&Key| {
        let namespaces = view.state.collector.report(target).map(|it| it.effective_namespaces);
        namespaces.iter().flatten().any(|namespace| plan.members.takes_namespace(namespace))
            || snapshot.targets.get(&target.name).is_some_and(|rows| !rows.is_empty())
    };
    Some(ClusterInventoryStatus {
        target_count: is_rollup
            .then(|| plan.members.targets.iter().filter(contributes).count())
            .and_then(count),
        namespace_shard_count: shards.as_ref().and_then(|shards| count(shards.len())),
        namespace_shards: shards.unwrap_or_default(),
        conditions,
        observed_generation: Some(generation),
        item_count: count(snapshot.len()),
        last_export_time: times.max().cloned().unwrap_or_default(),
        sink_exports,
    })
}

/// What keeps a cluster inventory from having current rows, although its bindings work.
fn unusable(key: &Key, plan: &InventoryPlan, snapshot: &Snapshot) -> Option<Problem> {
    let message = "no KollectClusterTarget or no namespace is selected, so it is exported as empty; \
                   create one, or correct spec.targetRefs, targetSelector or namespaceSelector";
    let has_none = key.namespace.is_empty()
        && (plan.members.targets.is_empty()
            || plan.members.takes_no_namespace() && snapshot.is_empty() && snapshot.is_complete());
    plan.profile_problem
        .clone()
        .or_else(|| has_none.then(|| Problem::new(reason::NO_TARGETS, message)))
}

fn block(conditions: &mut Conditions<'_>, problem: &Problem) {
    conditions.degrade(problem);
    conditions.set_problem(SYNCED, false, problem);
}

/// Each failing binding's problem, under its name.
fn faults(bindings: &[Binding<'_>]) -> Vec<Problem> {
    let fault = |(plan, report): &Binding<'_>| match &report.state {
        BindingState::Blocked(problem) | BindingState::Failed(problem) => {
            Some(Problem::new(problem.reason, format!("{}: {problem}", plan.id)))
        }
        _ => None,
    };
    bindings.iter().filter_map(fault).collect()
}

fn joined(faults: &[Problem]) -> String {
    summarize(faults.iter().map(|fault| &fault.message), "; ")
}

fn retraction(conditions: &mut Conditions<'_>, bindings: &[Binding<'_>]) {
    let faults = faults(bindings);
    let way_out = format!(
        "to leave the exported data instead, annotate the inventory with {}=true",
        keys::FORCE_CLEANUP
    );
    if faults.is_empty() {
        conditions.set(READY, false, PROGRESSING, "the exported data is being retracted");
    } else {
        let passes = faults.iter().all(|fault| fault.reason == reason::EXPORT_FAILED);
        let reason = if passes { PROGRESSING } else { reason::CLEANUP_TERMINAL };
        block(
            conditions,
            &Problem::new(reason, format!("cannot retract: {}; {way_out}", joined(&faults))),
        );
    }
}

fn failure(conditions: &mut Conditions<'_>, bindings: &[Binding<'_>], faults: &[Problem]) {
    let has = |reason: &str| faults.iter().find(|fault| fault.reason == reason);
    let Some(worst) =
        has(reason::DESTINATION_CONFLICT).or(has(reason::EXPORT_FAILED)).or(faults.first())
    else {
        return;
    };
    let fault = Problem::new(worst.reason, joined(faults));
    if bindings.iter().any(|(_, report)| report.state == BindingState::Synced) {
        conditions.set(READY, true, "PartiallySynced", &fault.message);
        conditions.set(SYNCED, false, "PartiallySynced", &fault.message);
        if fault.reason == reason::DESTINATION_CONFLICT {
            conditions.set_problem(DEGRADED, true, &fault);
        }
    } else {
        let reason = if fault.reason == reason::EXPORT_FAILED { PROGRESSING } else { fault.reason };
        block(conditions, &Problem::new(reason, &fault.message));
    }
    conditions.set_problem(SINK_REACHABLE, false, &fault);
}

/// Nothing is wrong with the sink; if anything is, the target's own status says so.
fn is_wait(problem: &Problem) -> bool {
    problem.reason == reason::WAITING_FOR_TARGET
}

fn waiting(conditions: &mut Conditions<'_>, bindings: &[Binding<'_>], waits: &[Problem]) {
    let wait = Problem::new(reason::WAITING_FOR_TARGET, joined(waits));
    if bindings.iter().any(|(_, report)| report.state == BindingState::Synced) {
        conditions.set(READY, true, "PartiallySynced", &wait.message);
    } else {
        conditions.set_problem(READY, false, &wait);
    }
    conditions.set_problem(SYNCED, false, &wait);
}

fn success(
    conditions: &mut Conditions<'_>,
    bindings: &[Binding<'_>],
    snapshot: &Snapshot,
    is_rollup: bool,
) {
    let (reason, reachable, message) = match bindings.len() {
        0 => (
            if is_rollup { ROLLED_UP } else { "NoExport" },
            "NoSinksConfigured",
            "the inventory names no sink".to_owned(),
        ),
        sinks => (
            EXPORTED,
            "ExportSucceeded",
            format!("{} target(s) exported to {sinks} sink(s)", snapshot.targets.len()),
        ),
    };
    conditions.set(READY, true, reason, &message);
    conditions.set(SYNCED, true, reason, &message);
    conditions.set(SINK_REACHABLE, true, reachable, &message);
    if let Some(refusal) = bindings.iter().find_map(refusal) {
        conditions.set_problem(DEGRADED, true, &refusal);
    }
}

fn refusal((plan, report): &Binding<'_>) -> Option<Problem> {
    let refused = &report.delivery.as_ref()?.receipt.refused;
    (!refused.is_empty()).then(|| {
        let message =
            format!("{} refuses {} row(s): {}", plan.id, refused.len(), summarize(refused, "; "));
        Problem::new(reason::ROWS_REFUSED, message)
    })
}

fn warnings(
    key: &Key,
    plan: &InventoryPlan,
    bindings: &[Binding<'_>],
    snapshot: &Snapshot,
) -> Vec<String> {
    let kind = key.target_kind();
    let mut warnings = plan.warnings.clone();
    warnings.extend(
        plan.missing_targets
            .iter()
            .map(|name| format!("spec.targetRefs: there is no {kind} {name}")),
    );
    if plan.members.targets.is_empty() && kind.is_namespaced() {
        warnings.push("it holds no KollectTarget; targets must be in its own namespace".to_owned());
    }
    let stalled = snapshot
        .targets
        .iter()
        .filter(|(_, rows)| ![reason::COLLECTING, reason::LISTING].contains(&rows.state));
    warnings.extend(stalled.map(|(name, rows)| {
        format!("rows of {kind} {name} may be stale or missing ({})", rows.state)
    }));
    for (binding, report) in bindings {
        let notes = report.delivery.iter().flat_map(|delivery| &delivery.receipt.notes);
        warnings.extend(notes.map(|note| format!("{}: {note}", binding.id)));
    }
    warnings
}

fn entry(
    resource: &Resource,
    binding: &Binding<'_>,
    stored: &ClusterInventoryStatus,
) -> SinkExport {
    let (plan, report) = binding;
    let name = plan.id.to_string();
    let mut entry =
        stored.sink_exports.iter().find(|entry| entry.name == name).cloned().unwrap_or_default();
    entry.name = name;
    if plan.id.inventory.namespace.is_empty() {
        entry.namespace.clone_from(&plan.sink_namespace);
    }
    if let Some(delivery) = &report.delivery {
        let checksum = delivery.checksum(&plan.id);
        // A restart that finds the sink as it should be is no new export.
        let unrecorded = (entry.last_checksum != checksum).then_some(delivery.at);
        if let Some(time) = unrecorded.or(delivery.last_write).map(format_time) {
            entry.last_export_time = time.max(entry.last_export_time);
        }
        checksum.clone_into(&mut entry.last_checksum);
    }
    let mut conditions = Conditions::new(resource, &entry.conditions);
    match &report.state {
        BindingState::Pending if !entry.conditions.is_empty() => return entry,
        BindingState::Pending => {
            conditions.set(SYNCED, false, PROGRESSING, "the first export is under way")
        }
        BindingState::Retracted => {
            conditions.set(SYNCED, true, "Retracted", "the exported data was removed")
        }
        BindingState::Synced => {
            let location =
                report.delivery.as_ref().map_or("", |delivery| &delivery.receipt.location);
            conditions.set(SYNCED, true, EXPORTED, &format!("exported to {location}"));
            if let Some(refusal) = refusal(binding) {
                conditions.set_problem(DEGRADED, true, &refusal);
            }
        }
        BindingState::Blocked(wait) if is_wait(wait) => conditions.set_problem(SYNCED, false, wait),
        BindingState::Blocked(problem) | BindingState::Failed(problem) => {
            conditions.set(SYNCED, false, reason::EXPORT_FAILED, &problem.message);
            conditions.set_problem(DEGRADED, true, problem);
        }
    }
    let conditions = conditions.finish();
    SinkExport { conditions, ..entry }
}

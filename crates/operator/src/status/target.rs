//! The status of both target kinds.

use kollect_api::TargetStatus;
use kollect_engine::{BindingState, Intent, Key, Problem, reason};

use super::View;
use super::conditions::{Conditions, READY, SINK_REACHABLE, SYNCED, are_current, count, now};
use crate::resources::Resource;

pub(super) fn status(
    view: &View<'_>,
    key: &Key,
    resource: &Resource,
    stored: &TargetStatus,
) -> Option<TargetStatus> {
    let report = view
        .state
        .collector
        .report(key)
        .filter(|_| resource.metadata.deletion_timestamp.is_none())?;
    let waiting = report.listing && report.problem.is_none();
    if waiting && are_current(resource, &stored.conditions) {
        return None;
    }
    let mut conditions = Conditions::new(resource, &stored.conditions);
    if let Some(problem) = &report.problem {
        conditions.degrade(problem);
        conditions.set_problem(SYNCED, false, problem);
    } else if waiting {
        for type_ in [READY, SYNCED] {
            conditions.set(type_, false, reason::LISTING, "the first list is running");
        }
    } else {
        let profile = &view.plan.targets.get(key)?.profile;
        let message =
            format!("profileRef \"{profile}\" resolved; collecting {} resource(s)", report.rows);
        let collecting = Problem::new(reason::COLLECTING, message);
        conditions.set_problem(READY, true, &collecting);
        conditions.set_problem(SYNCED, true, report.forbidden.as_ref().unwrap_or(&collecting));
    }
    sink_reachable(view, key, &mut conditions);
    conditions.warn(report.warnings);

    // After a restart a degraded target has not seen the rows that its sinks still hold.
    let counted = report.problem.is_none() && !waiting || report.rows > 0;
    let collected_count = if counted { count(report.rows) } else { stored.collected_count };
    Some(TargetStatus {
        conditions: conditions.finish(),
        observed_generation: Some(resource.metadata.generation),
        matched_namespaces: report.matched_namespaces,
        effective_namespaces: report.effective_namespaces,
        active_resource_rules: count(resource.rule_count),
        collected_count,
        collected_count_updated_at: match collected_count == stored.collected_count {
            true => stored.collected_count_updated_at.clone(),
            false => now(),
        },
        extraction_failures: count(report.failures),
        last_extraction_error: report.failure.unwrap_or_default(),
    })
}

fn sink_reachable(view: &View<'_>, key: &Key, conditions: &mut Conditions<'_>) {
    let holders = view
        .plan
        .inventories
        .values()
        .filter(|inventory| inventory.intent == Intent::Export && inventory.members.holds(key));
    let bindings: Vec<_> = holders.flat_map(|inventory| &inventory.bindings).collect();
    let fault = bindings.iter().find_map(|binding| match view.binding(binding).state {
        BindingState::Failed(problem) => Some((binding, "SinkUnreachable", problem)),
        BindingState::Blocked(problem) if binding.sink_problem().is_some() => {
            Some((binding, problem.reason, problem))
        }
        _ => None,
    });
    match fault {
        Some((binding, reason, problem)) => {
            conditions.set(SINK_REACHABLE, false, reason, &format!("{}: {problem}", binding.id));
        }
        None if bindings.is_empty() => {
            conditions.set(
                SINK_REACHABLE,
                true,
                "NoSinksInNamespace",
                &format!("no {} exports this target", key.inventory_kind()),
            );
        }
        None => conditions.set(
            SINK_REACHABLE,
            true,
            "SinksReachable",
            "no sink of this target is failing",
        ),
    }
}

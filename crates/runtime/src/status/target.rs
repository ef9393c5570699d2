//! The status of both target kinds.

use kollect_api::{CoverageGap, TargetCoverage, TargetStatus};
use kollect_engine::{Coverage, Gap, Intent, Key, Problem, reason};

use super::conditions::{Conditions, READY, SINK_REACHABLE, SYNCED, are_current, count, now};
use crate::health::{BindingHealth, TargetHealth};
use crate::state::PipelineState;

/// The status of a target of this generation, or `None` while `stored` is to stand.
pub fn target_status(
    state: &PipelineState,
    key: &Key,
    generation: i64,
    stored: &TargetStatus,
) -> Option<TargetStatus> {
    let report = state.collector.report(key)?;
    let health = TargetHealth::of(&report);
    let mut conditions = Conditions::new(generation, &stored.conditions);
    match &health {
        TargetHealth::Listing if are_current(generation, &stored.conditions) => return None,
        TargetHealth::Listing => {
            for type_ in [READY, SYNCED] {
                conditions.set(type_, false, reason::LISTING, "the first list is running");
            }
        }
        TargetHealth::Paused(problem) | TargetHealth::Failing(problem) => {
            conditions.degrade(problem);
            conditions.set_problem(SYNCED, false, problem);
        }
        TargetHealth::Collecting => {
            let (profile, rows) = (&state.plan.targets.get(key)?.profile, report.rows);
            let message =
                format!("profileRef \"{profile}\" resolved; collecting {rows} resource(s)");
            let collecting = Problem::new(reason::COLLECTING, message);
            conditions.set_problem(READY, true, &collecting);
            conditions.set_problem(SYNCED, true, &collecting);
        }
    }
    sink_reachable(state, key, &mut conditions);
    conditions.warn(report.warnings);

    // After a restart a degraded target has not seen the rows that its sinks still hold.
    let counted = report.coverage.confirmed_at.is_some() || report.rows > 0;
    let collected_count = if counted { count(report.rows) } else { stored.collected_count };
    Some(TargetStatus {
        conditions: conditions.finish(),
        observed_generation: Some(generation),
        coverage: Some(coverage(report.coverage)),
        matched_namespaces: report.matched_namespaces,
        effective_namespaces: report.effective_namespaces,
        forbidden_namespaces: report.forbidden_namespaces,
        active_resource_rules: None,
        collected_count,
        collected_count_updated_at: match collected_count == stored.collected_count {
            true => stored.collected_count_updated_at.clone(),
            false => now(),
        },
        extraction_failures: count(report.failures),
        last_extraction_error: report.failure.unwrap_or_default(),
        operator: None,
    })
}

/// The coverage without its times and messages, which would be a write while nothing changes.
fn coverage(coverage: Coverage) -> TargetCoverage {
    let gap = |Gap { namespace, kind, reason, .. }| CoverageGap {
        namespace: namespace.unwrap_or_default(),
        kind: kind.unwrap_or_default(),
        reason,
    };
    let gaps = coverage.gaps.into_iter().map(gap).collect();
    TargetCoverage { state: coverage.state.to_string(), gaps }
}

fn sink_reachable(state: &PipelineState, key: &Key, conditions: &mut Conditions<'_>) {
    let exporting = state.plan.inventories.values().filter(|it| it.intent == Intent::Export);
    let holders = exporting.filter(|inventory| inventory.members.holds(key));
    let bindings: Vec<_> = holders.flat_map(|inventory| &inventory.bindings).collect();
    let fault = bindings.iter().find_map(|binding| match state.health(binding) {
        BindingHealth::Failed(problem) => Some((binding, "SinkUnreachable", problem)),
        BindingHealth::Blocked(problem) if binding.sink_problem().is_some() => {
            Some((binding, problem.reason, problem))
        }
        _ => None,
    });
    let (holds, reason, message) = match fault {
        Some((binding, reason, problem)) => (false, reason, format!("{}: {problem}", binding.id)),
        None if bindings.is_empty() => {
            (true, "NoSinksInNamespace", format!("no {} exports this target", key.inventory_kind()))
        }
        None => (true, "SinksReachable", "no sink of this target is failing".to_owned()),
    };
    conditions.set(SINK_REACHABLE, holds, reason, &message);
}

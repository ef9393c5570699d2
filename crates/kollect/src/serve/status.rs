//! The status that resources in files would have, from the engine's reports.
//!
//! Nothing stores it, so its conditions have no transition times.

use kollect_engine::{
    BindingState, Intent, InventoryPlan, Problem, TargetReport, format_time, reason, summarize,
};
use kollect_web::Host;
use serde_json::{Value, json};

use crate::collect::once::unseen_rows;

fn condition(type_: &str, holds: bool, reason: &str, message: &str) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": type_, "status": status, "reason": reason, "message": message})
}

fn conditions(verdict: Result<(&str, &str), &Problem>, warnings: &[String]) -> Vec<Value> {
    let (reason, message) = verdict.unwrap_or_else(|problem| (problem.reason, &problem.message));
    let agreeing =
        ["Ready", "Synced"].map(|type_| condition(type_, verdict.is_ok(), reason, message));
    let warning = (!warnings.is_empty())
        .then(|| condition("Warning", true, "NeedsAttention", &summarize(warnings, "; ")));
    agreeing.into_iter().chain(warning).collect()
}

pub fn target(report: &TargetReport) -> Value {
    let listing =
        report.listing.then(|| Problem::new(reason::LISTING, "the first list is running"));
    let verdict = match (report.problem.as_ref().or(listing.as_ref()), &report.forbidden) {
        (Some(problem), _) => Err(problem),
        (None, Some(forbidden)) => Ok((forbidden.reason, &*forbidden.message)),
        (None, None) => Ok((reason::COLLECTING, "its rows are current")),
    };
    json!({"conditions": conditions(verdict, &report.warnings)})
}

pub fn sink(problem: Option<&Problem>) -> Value {
    json!({"conditions": conditions(problem.map_or(Ok(("Valid", "the settings are valid")), Err), &[])})
}

pub fn inventory(host: &impl Host, plan: &InventoryPlan) -> Value {
    let (mut exports, mut problems, mut times) = (Vec::new(), Vec::new(), Vec::new());
    for binding in &plan.bindings {
        let report = host.binding(&binding.id).unwrap_or_default();
        let unseen = report.delivery.as_ref().map_or(0, |it| it.receipt.unseen);
        let problem = match report.state {
            BindingState::Synced if unseen > 0 => {
                Some(Problem::new(reason::PARTIAL, unseen_rows(unseen)))
            }
            BindingState::Synced | BindingState::Retracted => None,
            BindingState::Pending => Some(Problem::new("Progressing", "nothing is exported yet")),
            BindingState::Blocked(problem) | BindingState::Failed(problem) => Some(problem),
        };
        let time = report.delivery.map(|it| format_time(it.last_write.unwrap_or(it.at)));
        let verdict = problem.as_ref().map_or(Ok(("Exported", "the sink is up to date")), Err);
        exports.push(json!({
            "name": binding.id.to_string(),
            "lastExportTime": time,
            "conditions": conditions(verdict, &[]),
        }));
        times.extend(time);
        problems.extend(problem.map(|it| Problem::new(it.reason, format!("{}: {it}", binding.id))));
    }
    let worst = problems.iter().min_by_key(|problem| problem.reason == "Progressing");
    let verdict = match (&plan.intent, worst) {
        (Intent::Pause(problem), _) | (_, Some(problem)) => Err(problem),
        _ if exports.is_empty() => Ok(("NoExport", "the inventory names no sink")),
        _ => Ok(("Exported", "every sink is up to date")),
    };
    json!({
        "conditions": conditions(verdict, &plan.warnings),
        "itemCount": host.collector().rows_of(&plan.members).len(),
        "lastExportTime": times.iter().max(),
        "sinkExports": exports,
    })
}

//! Tells what an upgrade from the Go operator would stop, change or delete.
//!
//! The state after the upgrade is the engine's own: its plan, and one collection. The state before
//! is what the Go operator wrote into status. No sink is contacted, and nothing is written.

mod finding;
mod forecast;
mod installation;
mod inventories;
mod probes;
mod sinks;
mod targets;
mod values;

use kollect_api::{FieldError, Kind};
use kollect_engine::{Settings, summarize};
use kollect_source::cluster::Cluster;

use finding::Findings;
pub use finding::{Effect, Finding};
use forecast::Forecast;
use installation::{Installation, Live};

/// Checks a cluster for an operator with these settings. Gives the findings, the gravest first,
/// and the number of resources.
pub async fn check(cluster: Cluster, settings: Settings) -> anyhow::Result<(Vec<Finding>, usize)> {
    let installation = Installation::read(&cluster, settings).await?;
    let forecast = Forecast::make(cluster, &installation).await;
    Ok((findings(&forecast), installation.resources.len()))
}

type Check = fn(&Forecast<'_>, &Live, &mut Findings);

fn findings(forecast: &Forecast<'_>) -> Vec<Finding> {
    let resources = || forecast.installation.resources.iter();
    let mut findings = Vec::new();
    for resource in resources() {
        let checks: &[Check] = match resource.kind {
            Kind::Target | Kind::ClusterTarget => &[refusal, targets::check, values::check],
            Kind::ConnectionTest => &[refusal, connection_test],
            _ => &[refusal, sinks::check],
        };
        for check in checks {
            let mut found = Findings::on(resource.kind, &resource.key);
            check(forecast, resource, &mut found);
            findings.extend(found.all);
        }
    }
    // Last, because an inventory reports only the differences that nothing else explains.
    for inventory in resources().filter(|resource| resource.kind.is_inventory()) {
        findings.extend(inventories::check(forecast, inventory, &findings));
    }
    findings.sort_by_key(|finding| finding.effect);
    findings
}

fn refusal(forecast: &Forecast<'_>, resource: &Live, found: &mut Findings) {
    let errors = forecast.config.review(resource.kind, &resource.object).errors;
    if errors.is_empty() {
        return;
    }
    let errors = summarize(errors.iter().map(FieldError::to_string), "; ");
    let remedy =
        "correct it as the message says, or give this check the flags that the operator will have";
    if forecast.invalid.contains(&(resource.kind, resource.key.clone())) {
        let message = format!("it is refused: {errors}");
        found.add(Effect::Stop, "InvalidSpec", message).prevented_by(remedy);
    } else {
        let message =
            format!("admission will refuse every edit that leaves this as it is: {errors}");
        found.add(Effect::Note, "EditsRefused", message).prevented_by(remedy);
    }
}

fn connection_test(forecast: &Forecast<'_>, test: &Live, found: &mut Findings) {
    let plan = forecast.plan.tests.get(&test.key);
    if let Some(problem) = plan.and_then(|plan| plan.profile_problem.as_ref()) {
        let message = format!("spec.profileRef is checked, so a new run would fail: {problem}");
        found.add(Effect::Note, problem.reason, message).prevented_by("remove spec.profileRef");
    }
}

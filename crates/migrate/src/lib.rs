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

fn findings(forecast: &Forecast<'_>) -> Vec<Finding> {
    let resources = || forecast.installation.resources.iter();
    let mut findings = Vec::new();
    for resource in resources() {
        findings.extend(refusal(forecast, resource));
        match resource.kind {
            Kind::Target | Kind::ClusterTarget => {
                findings.extend(targets::check(forecast, resource));
                findings.extend(values::check(forecast, resource));
            }
            Kind::ConnectionTest => findings.extend(connection_test(forecast, resource)),
            _ => findings.extend(sinks::check(forecast, resource)),
        }
    }
    // Last, because an inventory reports only the differences that nothing else explains.
    for inventory in resources().filter(|resource| resource.kind.is_inventory()) {
        findings.extend(inventories::check(forecast, inventory, &findings));
    }
    findings.sort_by_key(|finding| finding.effect);
    findings
}

fn refusal(forecast: &Forecast<'_>, resource: &Live) -> Option<Finding> {
    let errors = forecast.config.review(resource.kind, &resource.object).errors;
    if errors.is_empty() {
        return None;
    }
    let errors = summarize(errors.iter().map(FieldError::to_string), "; ");
    let finding = match forecast.invalid.contains(&(resource.kind, resource.key.clone())) {
        true => resource.finding(Effect::Stop, "InvalidSpec", format!("it is refused: {errors}")),
        false => resource.finding(
            Effect::Note,
            "EditsRefused",
            format!("admission will refuse every edit that leaves this as it is: {errors}"),
        ),
    };
    Some(finding.prevented_by(
        "correct it as the message says, or give this check the flags that the operator will have",
    ))
}

fn connection_test(forecast: &Forecast<'_>, test: &Live) -> Option<Finding> {
    let problem = forecast.plan.tests.get(&test.key)?.profile_problem.as_ref()?;
    let message = format!("spec.profileRef is checked, so a new run would fail: {problem}");
    Some(test.finding(Effect::Note, problem.reason, message).prevented_by("remove spec.profileRef"))
}

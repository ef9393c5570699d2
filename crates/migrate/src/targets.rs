//! Sets what a target would collect beside what the Go operator says that it collects.

use std::collections::BTreeSet;

use kollect_api::{Kind, KollectProfile};
use kollect_engine::{GroupKind, Problem, TargetReport, reason, summarize};

use kollect_runtime::TargetHealth;

use super::finding::{Effect, Finding};
use super::forecast::Forecast;
use super::installation::Live;

/// While the Go operator gives one of these reasons, it has not started the target.
const NOT_STARTED: [&str; 3] =
    [reason::SCOPE_NAMESPACE_DENIED, reason::SCOPE_GVK_DENIED, "InformerRegistrationFailed"];

pub fn check(forecast: &Forecast<'_>, target: &Live) -> Vec<Finding> {
    let Some(report) = forecast.collector.report(&target.key) else { return Vec::new() };
    let mut findings = Vec::new();
    let restricted = TargetHealth::of(&TargetReport { problem: None, ..report.clone() });
    for problem in report.problem.iter().chain(restricted.problem()) {
        findings.extend(of_problem(target, &report, problem));
        // With any other problem rows are unknown, and what is stored stays.
        let narrows = [reason::SCOPE_NAMESPACE_DENIED, reason::EXTRACTION_FAILED];
        if !narrows.contains(&problem.reason) {
            return findings;
        }
    }
    let before = target.count("collectedCount");
    if let Some(why) = target.degraded().filter(|why| NOT_STARTED.contains(why))
        && before.unwrap_or(0) == 0
    {
        let message = format!("it starts to collect, where the Go operator says {why}");
        let finding = target.finding(Effect::Change, "StartsCollecting", message);
        let finding = finding.in_rows(report.rows).prevented_by("set spec.suspend: true");
        findings.extend((report.rows > 0).then_some(finding));
        return findings;
    }
    findings.extend(namespaces(target, &report));
    findings.extend(new_rows(forecast, target));
    findings.extend(
        report.withheld.iter().map(|why| target.finding(Effect::Delete, "SecretsConfined", why)),
    );
    if let Some(before) = before.filter(|before| findings.is_empty() && *before != report.rows) {
        let effect = if report.rows < before { Effect::Delete } else { Effect::Change };
        let message = format!(
            "it has {} row(s), and the Go operator last counted {before}; objects may have come or \
             gone since, so check again, and ask `kollect explain` about one",
            report.rows
        );
        findings.push(
            target.finding(effect, "RowCount", message).in_rows(before.abs_diff(report.rows)),
        );
    }
    findings
}

fn of_problem(target: &Live, report: &TargetReport, problem: &Problem) -> Option<Finding> {
    let finding = |effect| target.finding(effect, problem.reason, &problem.message);
    let before = target.count("collectedCount");
    match problem.reason {
        reason::SUSPENDED | reason::DELETED | reason::INVALID_SPEC => None,
        reason::CLUSTER_UNREACHABLE | reason::UNAUTHORIZED | reason::SCOPE_FORBIDDEN => {
            Some(finding(Effect::Unknown).prevented_by("run this check with the operator's rights"))
        }
        // The Go operator reports no failures on a cluster target, so these may not be new.
        reason::EXTRACTION_FAILED if target.kind == Kind::ClusterTarget => {
            Some(finding(Effect::Note).in_rows(report.failures))
        }
        reason::EXTRACTION_FAILED | reason::ROW_TOO_LARGE => {
            let new =
                report.failures.saturating_sub(target.count("extractionFailures").unwrap_or(0));
            (new > 0).then(|| finding(Effect::Stop).in_rows(new))
        }
        _ if target.degraded().is_some() && before.unwrap_or(0) == 0 => None,
        reason::SCOPE_GVK_DENIED => {
            let rows = before.map(|before| before.saturating_sub(report.rows));
            Some(Finding { rows, ..finding(Effect::Delete) })
        }
        _ => Some(finding(Effect::Stop)),
    }
}

fn namespaces_before(target: &Live) -> BTreeSet<&str> {
    let names = target.status()["effectiveNamespaces"].as_array().into_iter().flatten();
    names.filter_map(|name| name.as_str()).collect()
}

fn namespaces(target: &Live, report: &TargetReport) -> Vec<Finding> {
    let before = namespaces_before(target);
    let after = BTreeSet::from_iter(report.effective_namespaces.iter().map(String::as_str));
    let mut findings = Vec::new();
    if let Some(rows @ 1..) = target.count("collectedCount")
        && before.is_empty()
        && after.is_empty()
        && report.rows == 0
    {
        let message = "its filters match no namespace, so it collects nothing; the Go operator then \
                       went by spec.namespaceSelector alone";
        let finding = target.finding(Effect::Delete, "NoNamespaceMatches", message);
        findings.push(finding.in_rows(rows).prevented_by("correct or remove its namespace lists"));
    }
    let (denied, unmatched): (Vec<&str>, Vec<&str>) = (before.difference(&after))
        .partition(|name| report.matched_namespaces.iter().any(|matched| matched == *name));
    let same_flags = "pass the Go operator's --default-included-namespaces and \
                      --default-excluded-namespaces";
    let limits = "allow them in every scope, since all apply and not only the first; leave out \
                  --confine-targets; and with --tenant-mode, add them to --watch-namespaces";
    for (names, remedy) in [(denied, limits), (unmatched, same_flags)] {
        if !names.is_empty() {
            let message = format!("it no longer collects from {}", summarize(names, ", "));
            let finding = target.finding(Effect::Delete, "NamespacesDropped", message);
            findings.push(finding.prevented_by(remedy));
        }
    }
    let gained = Vec::from_iter(after.difference(&before));
    if !before.is_empty() && !gained.is_empty() {
        let message = format!("it also collects from {}", summarize(gained, ", "));
        let finding = target.finding(Effect::Change, "NamespacesAdded", message);
        findings.push(finding.prevented_by(same_flags));
    }
    findings
}

/// Rows of other kinds than the profile's, and of objects that live in no namespace.
fn new_rows(forecast: &Forecast<'_>, target: &Live) -> Vec<Finding> {
    let profile = forecast.installation.profile_of(target).and_then(Live::decoded);
    let Some(KollectProfile { spec, .. }) = profile else { return Vec::new() };
    let (rows, kind) = (forecast.rows(&target.key), GroupKind::of(&spec.target_gvk));
    let mut findings = Vec::new();
    if let others @ 1.. = rows.rows().filter(|row| GroupKind::of(row.gvk()) != kind).count() {
        let message = "its resourceRules for other kinds than the profile's take effect";
        let finding = target.finding(Effect::Change, "OtherKinds", message);
        findings.push(finding.in_rows(others).prevented_by("remove those rules"));
    }
    let unplaced = rows.in_namespace("").filter(|row| GroupKind::of(row.gvk()) == kind).count();
    let was_the_same = target.kind == Kind::Target && namespaces_before(target).contains("default");
    if unplaced > 0 && !was_the_same {
        let message = "its cluster-scoped objects no longer count as living in `default`: they are \
                       collected whatever namespaces it has, and a cluster target gives them an \
                       empty targetNamespace";
        findings.push(target.finding(Effect::Change, "ClusterScoped", message).in_rows(unplaced));
    }
    findings
}

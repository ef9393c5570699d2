//! Sets what a target would collect beside what the Go operator says that it collects.

use std::collections::BTreeSet;

use kollect_api::{Gvk, Kind, KollectProfile};
use kollect_engine::{GroupKind, Problem, TargetReport, reason, summarize};

use super::finding::Effect::{Change, Delete, Note, Stop, Unknown};
use super::finding::Findings;
use super::forecast::Forecast;
use super::installation::Live;

/// While the Go operator gives one of these reasons, it has not started the target.
const NOT_STARTED: [&str; 3] =
    [reason::SCOPE_NAMESPACE_DENIED, reason::SCOPE_GVK_DENIED, "InformerRegistrationFailed"];

pub fn check(forecast: &Forecast<'_>, target: &Live, found: &mut Findings) {
    let Some(report) = forecast.collector.report(&target.key) else { return };
    // A refusal in some namespaces must not hide the objects that fail in the others.
    let refusal = report.refusal();
    let other =
        if report.problem == refusal { failing_objects(&report) } else { report.problem.clone() };
    for problem in other.iter().chain(&refusal) {
        of_problem(target, &report, problem, found);
        // With any other problem rows are unknown, and what is stored stays.
        let narrows = [reason::SCOPE_NAMESPACE_DENIED, reason::EXTRACTION_FAILED];
        if !narrows.contains(&problem.reason) {
            return;
        }
    }
    let before = target.count("collectedCount");
    if let Some(why) = target.degraded().filter(|why| NOT_STARTED.contains(why))
        && before.unwrap_or(0) == 0
    {
        if report.rows > 0 {
            let message = format!("it starts to collect, where the Go operator says {why}");
            let remedy = "set spec.suspend: true";
            found
                .add(Change, "StartsCollecting", message)
                .in_rows(report.rows)
                .prevented_by(remedy);
        }
        return;
    }
    namespaces(target, &report, found);
    new_rows(forecast, target, found);
    for why in &report.withheld {
        found.add(Delete, "SecretsConfined", why);
    }
    if let Some(before) = before.filter(|before| found.all.is_empty() && *before != report.rows) {
        let effect = if report.rows < before { Delete } else { Change };
        let message = format!(
            "it has {} row(s), and the Go operator last counted {before}; objects may have come or \
             gone since, so check again, and ask `kollect explain` about one",
            report.rows
        );
        found.add(effect, "RowCount", message).in_rows(before.abs_diff(report.rows));
    }
}

fn failing_objects(report: &TargetReport) -> Option<Problem> {
    report.coverage.gaps.iter().find_map(|gap| {
        let mut reasons = [reason::EXTRACTION_FAILED, reason::ROW_TOO_LARGE].into_iter();
        Some(Problem::new(reasons.find(|it| *it == gap.reason)?, &gap.message))
    })
}

fn of_problem(target: &Live, report: &TargetReport, problem: &Problem, found: &mut Findings) {
    let before = target.count("collectedCount");
    let (effect, rows) = match problem.reason {
        reason::SUSPENDED | reason::DELETED | reason::INVALID_SPEC => return,
        reason::CLUSTER_UNREACHABLE | reason::UNAUTHORIZED | reason::SCOPE_FORBIDDEN => {
            (Unknown, None)
        }
        // The Go operator reports no failures on a cluster target, so these may not be new.
        reason::EXTRACTION_FAILED if target.kind == Kind::ClusterTarget => {
            (Note, Some(report.failures))
        }
        reason::EXTRACTION_FAILED | reason::ROW_TOO_LARGE => {
            match report.failures.saturating_sub(target.count("extractionFailures").unwrap_or(0)) {
                0 => return,
                new => (Stop, Some(new)),
            }
        }
        _ if target.degraded().is_some() && before.unwrap_or(0) == 0 => return,
        reason::SCOPE_GVK_DENIED => (Delete, before.map(|it| it.saturating_sub(report.rows))),
        _ => (Stop, None),
    };
    let finding = found.add(effect, problem.reason, &problem.message);
    finding.rows = rows;
    if effect == Unknown {
        finding.prevented_by("run this check with the operator's rights");
    }
}

fn namespaces_before(target: &Live) -> BTreeSet<&str> {
    let names = target.status()["effectiveNamespaces"].as_array().into_iter().flatten();
    names.filter_map(|name| name.as_str()).collect()
}

fn namespaces(target: &Live, report: &TargetReport, found: &mut Findings) {
    let before = namespaces_before(target);
    let after = BTreeSet::from_iter(report.effective_namespaces.iter().map(String::as_str));
    if let Some(rows @ 1..) = target.count("collectedCount")
        && before.is_empty()
        && after.is_empty()
        && report.rows == 0
    {
        let message = "its filters match no namespace, so it collects nothing; the Go operator then \
                       went by spec.namespaceSelector alone";
        let remedy = "correct or remove its namespace lists";
        found.add(Delete, "NoNamespaceMatches", message).in_rows(rows).prevented_by(remedy);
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
            found.add(Delete, "NamespacesDropped", message).prevented_by(remedy);
        }
    }
    let gained = Vec::from_iter(after.difference(&before));
    if !before.is_empty() && !gained.is_empty() {
        let message = format!("it also collects from {}", summarize(gained, ", "));
        found.add(Change, "NamespacesAdded", message).prevented_by(same_flags);
    }
}

/// Rows of other kinds than the profile's, and of objects that live in no namespace.
fn new_rows(forecast: &Forecast<'_>, target: &Live, found: &mut Findings) {
    let profile = forecast.installation.profile_of(target).and_then(Live::decoded);
    let Some(KollectProfile { spec, .. }) = profile else { return };
    let (rows, kind) = (forecast.rows(&target.key), GroupKind::of(&spec.target_gvk));
    if let others @ 1.. = rows.rows().filter(|row| GroupKind::of(row.gvk()) != kind).count() {
        let (message, remedy) =
            match spec.target_gvk.kind == Gvk::ANY || spec.target_gvk.group == Gvk::ANY {
                true => ("the `*` in its profile's targetGVK takes effect", "name one kind"),
                false => (
                    "its resourceRules for other kinds than the profile's take effect",
                    "remove those rules",
                ),
            };
        found.add(Change, "OtherKinds", message).in_rows(others).prevented_by(remedy);
    }
    let unplaced = rows.in_namespace("").filter(|row| GroupKind::of(row.gvk()) == kind).count();
    let was_the_same = target.kind == Kind::Target && namespaces_before(target).contains("default");
    if unplaced > 0 && !was_the_same {
        let message = "its cluster-scoped objects no longer count as living in `default`: they are \
                       collected whatever namespaces it has, and a cluster target gives them an \
                       empty targetNamespace";
        found.add(Change, "ClusterScoped", message).in_rows(unplaced);
    }
}

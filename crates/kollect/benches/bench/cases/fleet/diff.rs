//! `diff` of two times between which few of the fleet's rows changed.

use std::process::Command;

use anyhow::ensure;
use kollect_testbed::Postgres;
use serde_json::Value;

use super::TABLE;
use crate::figures::{Amount, Figure, MIB, rounds};
use crate::scratch::Scratch;
use crate::usage::{Usage, measure_exiting};

/// What is measured, how many versions began after each of the two times, and the namespace.
const COMPARISONS: [(&str, usize, Option<usize>, Option<&str>); 3] = [
    ("diff @T @now, 1,000 changes", 1_000, None, None),
    ("diff @T @now -n, of 10,000 changes", 10_000, None, Some("team-7")),
    ("diff @T @T, 1,000 changes", 11_000, Some(10_000), None),
];

pub fn figures(
    postgres: &Postgres,
    scratch: &Scratch,
    kollect: &dyn Fn(&str) -> Command,
) -> anyhow::Result<Vec<Figure>> {
    let time = |versions: usize| {
        postgres.psql(&format!(
            "SELECT to_json(valid_from) #>> '{{}}' FROM {TABLE}_history
             ORDER BY timezone('UTC', valid_from) DESC OFFSET {versions} LIMIT 1"
        ))
    };
    let (mut figures, mut peak) = (Vec::new(), 0.0);
    for (what, earlier, later, namespace) in COMPARISONS {
        let (earlier, later) = (time(earlier), later.map_or("now".to_owned(), time));
        let mut diff = kollect(&format!("diff @{earlier} @{later} -o json"));
        diff.args(namespace.map(|it| format!("--namespace={it}")));
        let [usage] = rounds(7, |_| Ok([measure_exiting(&[&diff], &scratch.path("diff"), 1)?]))?
            .map(|runs| Usage::median(&runs));
        check(postgres, &scratch.read_json("diff")?[0], [&earlier, &later], namespace)?;
        figures.push(Figure::new(what, usage.wall()).at_most(Amount::Seconds(1.0)));
        peak = usage.peak().value().max(peak);
    }
    let peak = Figure::new("diff, peak memory", Amount::Bytes(peak));
    figures.push(peak.at_most(Amount::Bytes(64.0 * MIB)));
    Ok(figures)
}

/// Has Postgres compare all versions of both times. No row of the fleet changes back.
fn check(
    postgres: &Postgres,
    answer: &Value,
    times: [&str; 2],
    namespace: Option<&str>,
) -> anyhow::Result<()> {
    let only = namespace.map(|it| format!("AND resource_namespace = '{it}'")).unwrap_or_default();
    let [earlier, later] = times.map(|time| {
        format!(
            "SELECT cluster, source_uid, version_id FROM {TABLE}_history
             WHERE valid_from <= '{time}' AND (valid_to IS NULL OR valid_to > '{time}') {only}"
        )
    });
    let expected = postgres.psql(&format!(
        "SELECT count(*) FILTER (WHERE a.version_id IS NULL), count(*) FILTER (WHERE b.version_id IS NULL),
           count(*) FILTER (WHERE a.version_id <> b.version_id), count(*) FILTER (WHERE a.version_id = b.version_id)
         FROM ({earlier}) AS a FULL JOIN ({later}) AS b USING (cluster, source_uid)"
    ));
    let [added, removed, changed] =
        ["added", "removed", "changed"].map(|list| answer[list].as_array().map_or(0, Vec::len));
    let found = format!("{added}|{removed}|{changed}|{}", answer["equal"]);
    ensure!(found == expected, "added, removed, changed and equal are {found}, not {expected}");
    Ok(())
}

//! The memory that each format takes on top of NDJSON's, which must not grow with the output.

use std::fs;
use std::process::Command;

use anyhow::ensure;
use kollect_testbed::GitRepo;
use serde_json::json;

use super::Case;
use crate::figures::{Amount, Figure, MIB};
use crate::manifests::{documents, inventory, resource};
use crate::pods::pod;
use crate::scratch::Scratch;
use crate::usage::{Usage, measure};

pub const CASE: Case =
    Case { name: "formats", about: "print 20,000 whole Pods, and 1,000,000 rows of a query", run };

const PODS: usize = 20_000;
const ROWS: usize = 1_000_000;
/// What every Pod has once.
const IN_EACH_POD: &str = "kube-root-ca.crt";
const IN_EACH_ROW: &str = "example.com/app:";

fn run() -> anyhow::Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let pods = String::from_iter((0..PODS).map(|index| format!("{}\n", pod(index))));
    scratch.write("pods.json", pods)?;
    scratch.write("pod.json", pod(0).to_string())?;
    let profile = json!({"targetGVK": {"version": "v1", "kind": "Pod"}, "attributes": [
        {"name": "metadata", "path": "$.metadata"}, {"name": "spec", "path": "$.spec"}]});
    let target = resource("Target", "pods", json!({"profileRef": "pods"}));
    let config = documents(&[resource("Profile", "pods", profile), target]);
    scratch.write("config.yaml", &config)?;
    let kollect = |arguments: &str| {
        let mut command = scratch.kollect_alone();
        command.args(arguments.split(' '));
        command
    };
    let printed = |command: &Command, text: &str, count: usize| {
        let usage = measure(&[command], &scratch.path("output"))?;
        check(&fs::read_to_string(scratch.path("output"))?, text, count).map(|()| usage)
    };
    let more = |what, usage: Usage, ndjson: Usage| {
        Figure::new(what, usage.peak_above(ndjson)).at_most(Amount::Bytes(32.0 * MIB))
    };

    let collect = |format: &str| {
        let arguments = format!("collect --config config.yaml --from pods.json --format {format}");
        printed(&kollect(&arguments), IN_EACH_POD, PODS)
    };
    let rows = collect("ndjson")?;
    let mut figures = vec![Figure::new("collect, peak memory of ndjson", rows.peak())];
    for (what, format) in [
        ("collect, more for json", "json"),
        ("collect, more for yaml", "yaml"),
        ("collect, more for csv", "csv"),
        ("collect, more for a table", "table"),
    ] {
        figures.push(more(what, collect(format)?, rows));
    }

    // The peak is also that of git, which holds a file whole.
    let remote = GitRepo::bare();
    let sink =
        json!({"type": "git", "endpoint": remote.url(), "serialization": {"format": "yaml"}});
    let to_git = documents(&[resource("SnapshotSink", "git", sink), inventory("snapshot", "git")]);
    scratch.write("git.yaml", config + &to_git)?;
    let usage =
        measure(&[&kollect("collect --config git.yaml --from pods.json")], "/dev/null".as_ref())?;
    check(&remote.file("inventory/default/git.yaml").unwrap_or_default(), IN_EACH_POD, PODS)?;
    figures
        .push(Figure::new("collect, more for yaml in Git, with git's own", usage.peak_above(rows)));

    let query = |format: &str| {
        let mut query = kollect(&format!("query --config config.yaml --from pod.json -o {format}"));
        query.arg(format!(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {ROWS})
             SELECT 'prod-' || (n % 100) AS cluster, 'service-' || n AS name, n % 5 AS replicas,
               '{IN_EACH_ROW}' || n AS image FROM numbers"
        ));
        printed(&query, IN_EACH_ROW, ROWS)
    };
    let rows = query("ndjson")?;
    let ndjson = Figure::new("query, peak memory of ndjson", rows.peak());
    figures.push(ndjson.at_most(Amount::Bytes(64.0 * MIB)));
    for (what, format) in [
        ("query, more for json", "json"),
        ("query, more for yaml", "yaml"),
        ("query, more for csv", "csv"),
        ("query, more for markdown", "markdown"),
        ("query, more for a table", "table"),
    ] {
        figures.push(more(what, query(format)?, rows));
    }
    Ok(figures)
}

fn check(output: &str, text: &str, count: usize) -> anyhow::Result<()> {
    let found = output.matches(text).count();
    ensure!(found == count, "the output has {found} of {count} rows");
    Ok(())
}

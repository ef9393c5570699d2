//! The preset `containers` on many Pods: once beside the bare download, and then in the operator
//! while their statuses change.

use anyhow::{Context, ensure};
use kollect_testbed::{Postgres, wait_for_eq};
use serde_json::{Value, json};

use super::Case;
use crate::api::Api;
use crate::deployments::{NAMESPACES, deployment};
use crate::figures::{Amount, Figure, rounds};
use crate::manifests::{dsn_secret, postgres_sink};
use crate::operator::{Operator, wait_for};
use crate::pods::{PER_DEPLOYMENT, pod, replica_set, status};
use crate::scratch::{Scratch, output};
use crate::usage::{Usage, measure};

pub const CASE: Case =
    Case { name: "containers", about: "collect the containers of 20,000 Pods", run };

const PODS: usize = 20_000;
const DEPLOYMENTS: usize = PODS / PER_DEPLOYMENT;
const RESTARTS: usize = 2_000;
const LISTS: [&str; 3] = ["/api/v1/pods", "/apis/apps/v1/replicasets", "/apis/apps/v1/deployments"];

const JQ_FILTER: &str = r#".items[] | [.status.containerStatuses[], .status.initContainerStatuses[]] as $all
    | [.metadata.name, [(.spec.containers[], .spec.initContainers[]) as $it
    | [$it.name, $it.image, ($all[] | select(.name == $it.name).imageID | split("@")[1])]]]"#;

fn run() -> anyhow::Result<Vec<Figure>> {
    let (api, scratch) = (Api::start(NAMESPACES)?, Scratch::new()?);
    api.create((0..DEPLOYMENTS).flat_map(|index| [deployment(index), replica_set(index)]))?;
    api.create((0..PODS).map(pod))?;
    api.update_statuses((0..PODS).map(|index| status(index, 0, 0)))?;

    let mut kollect = scratch.kollect(&api);
    kollect.args(["collect", "--preset", "containers", "--output", "-"]);
    // It fetches the lists side by side, as Kollect does.
    let mut curl = scratch.curl(&api, LISTS[0])?;
    curl.arg("--parallel").arg("--no-progress-meter");
    curl.args(LISTS[1..].iter().map(|path| format!("{}{path}?pretty=false", api.plane.url())));
    let [ours, theirs] = rounds(11, |_| {
        Ok([measure(&[&kollect], &scratch.path("ours"))?, measure(&[&curl], "/dev/null".as_ref())?])
    })?
    .map(|runs| Usage::median(&runs));
    check_rows(&api, &scratch)?;

    Ok(vec![
        Figure::new("wall time", ours.wall()).beside("curl", theirs.wall()).ratio_at_most(1.25),
        Figure::new("CPU time", ours.cpu()),
        Figure::new("peak memory", ours.peak()),
        Figure::new("rows written by 2,000 restarts", written_by_restarts(&api, &scratch)?)
            .at_most(Amount::Count(0)),
    ])
}

fn check_rows(api: &Api, scratch: &Scratch) -> anyhow::Result<()> {
    measure(&[&scratch.curl(api, LISTS[0])?], &scratch.path("pods"))?;
    eprintln!("  the Pods are {}", Amount::Bytes(scratch.path("pods").metadata()?.len() as f64));
    let by_jq = output(scratch.tool("jq")?.args(["--compact-output", JQ_FILTER, "pods"]))?;
    let rows = scratch.read_rows("ours")?;
    ensure!(rows.len() == PODS + 2 * DEPLOYMENTS, "Kollect gave {} rows", rows.len());
    let line = |row: &Value| {
        let containers = row["attributes"]["containers"].as_array().into_iter().flatten();
        let parts = containers.map(|it| json!([it["container"], it["image"], it["digest"]]));
        json!([row["name"], Value::from_iter(parts)]).to_string()
    };
    let pods = rows.iter().filter(|row| row["kind"] == "Pod");
    ensure!(pods.map(line).eq(by_jq.lines()), "Kollect and jq disagree");
    Ok(())
}

/// A new digest follows the restarts, and shows when the operator has seen them all.
fn written_by_restarts(api: &Api, scratch: &Scratch) -> anyhow::Result<Amount> {
    let postgres = Postgres::start().context("cannot start Postgres")?;
    Operator::install_crds(api)?;
    api.create([dsn_secret(&postgres.dsn()), postgres_sink("items")])?;
    let preset = output(scratch.kollect_alone().args(["presets", "containers", "-n", "default"]))?;
    api.plane.apply(&(preset + "  databaseSinkRefs: [items]\n"));
    let _operator = Operator::start(api)?;
    wait_for(api, "Synced", "kollectinventory/containers");
    let count = |rows: &str| postgres.psql(&format!("SELECT count(*) FROM items WHERE {rows}"));
    wait_for_eq("the rows", || count("true"), (PODS + 2 * DEPLOYMENTS).to_string());

    let before = postgres.psql("SELECT txid_current()");
    api.update_statuses((0..RESTARTS).map(|index| status(index, 1, 0)))?;
    api.update_statuses([status(PODS - 1, 1, 1)])?;
    let is_last = format!("payload ->> 'name' = '{}'", pod(PODS - 1)["metadata"]["name"]);
    let (is_last, is_new) = (is_last.replace('"', ""), format!("xmin::text::bigint > {before}"));
    wait_for_eq("the new digest", || count(&format!("{is_new} AND {is_last}")), "1");
    Ok(Amount::Count(count(&format!("{is_new} AND NOT {is_last}")).parse()?))
}

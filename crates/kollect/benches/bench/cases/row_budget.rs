//! One tenant's rows must not end the operator for the others, in the chart's limit on memory.

use anyhow::{Context, ensure};
use jiff::Timestamp;
use kollect_testbed::{Gitea, Postgres, wait_for_eq, wait_until};
use serde_json::{Value, json};

use super::Case;
use crate::api::{Api, namespace};
use crate::figures::{Amount, Figure};
use crate::manifests::{config_map, dsn_secret, in_namespace, inventory, postgres_sink, resource};
use crate::memory_limit::MemoryLimit;
use crate::operator::Operator;
use crate::scratch::Scratch;

pub const CASE: Case =
    Case { name: "row-budget", about: "a tenant collects 300 MB in a container of 256 MiB", run };

const LIMIT: usize = 256 << 20;
const CONFIG_MAPS: usize = 600;
const BYTES_EACH: usize = 500_000;
/// So many fit, and are exported before the others are created.
const FITTING: usize = 150;
const LARGE: usize = 0;
const SMALL: usize = 1;

fn run() -> anyhow::Result<Vec<Figure>> {
    let (api, limit) = (Api::start(2)?, MemoryLimit::new(LIMIT)?);
    let postgres = Postgres::start().context("cannot start Postgres")?;
    let gitea = Gitea::start().context("cannot start Gitea")?;
    let remote = gitea.create_repository("items");
    Operator::install_crds(&api)?;
    api.create([LARGE, SMALL].into_iter().flat_map(|it| tenant(it, &postgres, &gitea, &remote)))?;
    let value = "x ".repeat(BYTES_EACH / 2);
    let large = |index| config_map(index, 1, &value);
    let small = |version: &str| config_map(SMALL, 2, version);
    api.create((0..FITTING).map(large).chain([small("first")]))?;

    let ask = |tenant: usize, what: &str| {
        let sql = format!("SELECT {what} WHERE inventory_namespace = '{}'", namespace(tenant));
        postgres.try_psql(&sql).unwrap_or_default()
    };
    let in_git =
        |tenant: usize| gitea.file("items", &format!("inventory/{}/items.yaml", namespace(tenant)));
    let large_rows = || {
        let in_git = in_git(LARGE).unwrap_or_default().matches("name: settings-").count();
        in_git.min(ask(LARGE, "count(*) FROM items").parse().unwrap_or_default())
    };
    let others_go_on = |version: &str, since: Timestamp| {
        let state = format!("state || (checked_at > '{since}') FROM items_status");
        wait_for_eq("the large target to stop", || ask(LARGE, &state), "RowBudgetExceededtrue");
        api.update(&small(version))?;
        let value = || ask(SMALL, "payload #>> '{attributes,value}' FROM items");
        wait_for_eq("the other tenant's row", value, version);
        wait_until("its file", || in_git(SMALL).is_some_and(|file| file.contains(version)));
        ensure!(large_rows() >= FITTING, "the large target has lost stored rows");
        Ok(())
    };

    let operator = start(&api, &limit)?;
    wait_for_eq("the rows that fit", large_rows, FITTING);
    api.create((FITTING..CONFIG_MAPS).map(large))?;
    others_go_on("while it grows", Timestamp::UNIX_EPOCH)?;
    let growing = operator.peak()?;
    operator.stop();

    let (restarted, operator) = (Timestamp::now(), start(&api, &limit)?);
    others_go_on("after a restart", restarted)?;
    let limit = Amount::Bytes(LIMIT as f64);
    Ok(vec![
        Figure::new("peak memory, as the objects are created", growing).at_most(limit),
        Figure::new("peak memory, as they are listed", operator.peak()?).at_most(limit),
    ])
}

fn start(api: &Api, limit: &MemoryLimit) -> anyhow::Result<Operator> {
    let scratch = Scratch::new()?;
    let mut command = limit.command(&scratch);
    command.arg(scratch.kollect_alone().get_program()).env("KUBECONFIG", api.plane.kubeconfig());
    command.args(["operator", "--allow-loopback-sinks", "--confine-targets"]);
    Ok(Operator::spawn(command, scratch))
}

/// A tenant that exports the one value of each of its ConfigMaps, to a table and as one file.
fn tenant(index: usize, postgres: &Postgres, gitea: &Gitea, remote: &str) -> [Value; 7] {
    let profile = json!({
        "targetGVK": {"version": "v1", "kind": "ConfigMap"},
        "attributes": [{"name": "value", "path": "$.data.version"}],
    });
    let login = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "git"},
        "stringData": {"username": Gitea::USER, "password": gitea.password()},
    });
    let git = json!({"type": "git", "endpoint": remote, "secretRef": {"name": "git"}, "batchWindow": "2s"});
    let mut inventory = inventory("database", "items");
    inventory["spec"]["snapshotSinkRefs"] = json!(["items"]);
    [
        login,
        resource("SnapshotSink", "items", git),
        resource("Profile", "values", profile),
        resource("Target", "values", json!({"profileRef": "values"})),
        dsn_secret(&postgres.dsn()),
        postgres_sink("items"),
        inventory,
    ]
    .map(|object| in_namespace(&namespace(index), object))
}

//! One tenant's rows must not end the operator for the others, in the chart's limit on memory.

use anyhow::{Context, ensure};
use kollect_testbed::{Postgres, wait_for_eq};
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
    Operator::install_crds(&api)?;
    api.create([LARGE, SMALL].into_iter().flat_map(|it| tenant(it, &postgres)))?;
    let value = "x ".repeat(BYTES_EACH / 2);
    let large = |index| config_map(index, 1, &value);
    let small = |version: &str| config_map(SMALL, 2, version);
    api.create((0..FITTING).map(large).chain([small("first")]))?;

    let stored = |tenant: usize, what: &str| {
        let sql =
            format!("SELECT {what} FROM items WHERE resource_namespace = '{}'", namespace(tenant));
        postgres.try_psql(&sql).unwrap_or_default()
    };
    let others_go_on = |version: &str| {
        let stale = format!(
            "SELECT reason FROM items_coverage WHERE inventory_namespace = '{}'",
            namespace(LARGE)
        );
        wait_for_eq("the large target to stop", || postgres.psql(&stale), "RowBudgetExceeded");
        api.update(&small(version))?;
        wait_for_eq(
            "the other tenant",
            || stored(SMALL, "payload #>> '{attributes,value}'"),
            version,
        );
        let kept: usize = stored(LARGE, "count(*)").parse()?;
        ensure!(kept >= FITTING, "only {kept} rows of the large target are left");
        Ok(())
    };

    let operator = start(&api, &limit)?;
    wait_for_eq("the rows that fit", || stored(LARGE, "count(*)"), FITTING.to_string());
    api.create((FITTING..CONFIG_MAPS).map(large))?;
    others_go_on("while it grows")?;
    let growing = operator.peak()?;
    operator.stop();

    postgres.psql("DELETE FROM items_status");
    let operator = start(&api, &limit)?;
    others_go_on("after a restart")?;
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

/// A tenant that exports the one value of each of its ConfigMaps.
fn tenant(index: usize, postgres: &Postgres) -> [Value; 5] {
    let profile = json!({
        "targetGVK": {"version": "v1", "kind": "ConfigMap"},
        "attributes": [{"name": "value", "path": "$.data.version"}],
    });
    [
        resource("Profile", "values", profile),
        resource("Target", "values", json!({"profileRef": "values"})),
        dsn_secret(&postgres.dsn()),
        postgres_sink("items"),
        inventory("database", "items"),
    ]
    .map(|object| in_namespace(&namespace(index), object))
}

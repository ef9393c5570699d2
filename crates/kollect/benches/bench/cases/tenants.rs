//! Many tenants with a sink each must fit on a few connections to one Postgres.
//!
//! Each has a schema of its own. First they all use one login, and then each uses its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use kollect_testbed::{Postgres, wait_for_eq};
use serde_json::{Value, json};

use super::Case;
use crate::api::{Api, namespace};
use crate::figures::{Amount, Figure};
use crate::manifests::{
    config_map, dsn_secret, in_namespace, inventory, postgres_sink, resource, versions_profile,
};
use crate::operator::Operator;

pub const CASE: Case =
    Case { name: "tenants", about: "export 300 tenants' inventories to one Postgres", run };

const TENANTS: usize = 300;
const CONFIG_MAPS: usize = 3 * TENANTS;
const TIME: Amount = Amount::Seconds(30.0);
const CONNECTIONS: Amount = Amount::Count(10);
const COUNT_CONNECTIONS: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'kollect'";
const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);

fn run() -> anyhow::Result<Vec<Figure>> {
    let (one_time, one_peak) = measure(|_| "everyone".to_owned())?;
    let (own_time, own_peak) = measure(namespace)?;
    Ok(vec![
        Figure::new("until all are synced, one login", one_time).at_most(TIME),
        Figure::new("most connections, one login", one_peak).at_most(CONNECTIONS),
        Figure::new("until all are synced, a login each", own_time).at_most(TIME),
        Figure::new("most connections, a login each", own_peak).at_most(CONNECTIONS),
    ])
}

/// Starts the operator on tenants with these logins. Gives the time until every inventory says
/// that it is synced, and the most connections that the server had.
fn measure(login: fn(usize) -> String) -> anyhow::Result<(Amount, Amount)> {
    let (postgres, api) =
        (Postgres::start().context("cannot start Postgres")?, Api::start(TENANTS)?);
    let mut logins = Vec::from_iter((0..TENANTS).map(login));
    logins.dedup();
    let roles = logins.iter().map(|role| format!(r#"CREATE ROLE "{role}" LOGIN PASSWORD 'pw';"#));
    let schemas = (0..TENANTS)
        .map(|index| format!(r#"CREATE SCHEMA s{index} AUTHORIZATION "{}";"#, login(index)));
    postgres.psql(&String::from_iter(roles.chain(schemas)));
    Operator::install_crds(&api)?;
    api.create((0..CONFIG_MAPS).map(|index| config_map(index, TENANTS, "first")))?;
    api.create((0..TENANTS).flat_map(|index| tenant(index, &login(index), postgres.port())))?;

    let (began, is_done) = (Instant::now(), AtomicBool::new(false));
    let _operator = Operator::start(&api)?;
    let (took, peak) = thread::scope(|scope| {
        let sampler = scope.spawn(|| most_connections(&postgres, &is_done));
        let took = wait_until_all(&api, "kollectinventories", "Synced").map(|()| began.elapsed());
        let verified = wait_until_all(&api, "kollectdatabasesinks", "ConnectionVerified");
        is_done.store(true, Ordering::Relaxed);
        let peak = sampler.join().map_err(|_| anyhow!("the sampler panicked"))??;
        anyhow::Ok((verified.and(took)?, peak))
    })?;

    let own_rows = (0..TENANTS).map(|index| {
        let own = format!("resource_namespace = '{}'", namespace(index));
        format!("SELECT count(*) = 3 AND bool_and({own}) AS is_right FROM s{index}.items")
    });
    let tables = Vec::from_iter(own_rows).join(" UNION ALL ");
    let right = postgres.psql(&format!("SELECT count(*) FROM ({tables}) AS it WHERE is_right"));
    ensure!(right == TENANTS.to_string(), "only {right} tenants have exactly their rows");
    wait_for_eq("the idle connections to close", || postgres.psql(COUNT_CONNECTIONS), "0");
    Ok((Amount::Seconds(took.as_secs_f64()), Amount::Count(peak)))
}

fn tenant(index: usize, login: &str, port: u16) -> [Value; 5] {
    let name = namespace(index);
    let mut sink = postgres_sink("items");
    sink["spec"]["postgres"]["schema"] = format!("s{index}").into();
    [
        versions_profile(),
        resource("Target", "own", json!({"profileRef": "versions", "includedNamespaces": [name]})),
        dsn_secret(&format!("postgres://{login}:pw@127.0.0.1:{port}/postgres")),
        sink,
        inventory("database", "items"),
    ]
    .map(|object| in_namespace(&name, object))
}

/// Samples the number of connections until `is_done`. It fails if `psql` is ever locked out.
fn most_connections(postgres: &Postgres, is_done: &AtomicBool) -> anyhow::Result<usize> {
    let mut most = 0;
    while !is_done.load(Ordering::Relaxed) {
        let count = postgres.try_psql(COUNT_CONNECTIONS).map_err(|error| anyhow!(error))?;
        most = most.max(count.parse()?);
        thread::sleep(SAMPLE_INTERVAL);
    }
    Ok(most)
}

/// Waits until every tenant's resource has the condition. It asks seldom, as each list is large.
fn wait_until_all(api: &Api, plural: &str, condition: &str) -> anyhow::Result<()> {
    let is_true = |it: &Value| it["type"] == condition && it["status"] == "True";
    let has_it = |it: &&Value| {
        it["status"]["conditions"].as_array().is_some_and(|it| it.iter().any(is_true))
    };
    let (path, began) = (format!("/apis/kollect.dev/v1alpha1/{plural}"), Instant::now());
    loop {
        let list = api.plane.get_path(&path).map_err(|error| anyhow!(error))?;
        let count = list["items"].as_array().into_iter().flatten().filter(has_it).count();
        if count == TENANTS {
            return Ok(());
        }
        ensure!(began.elapsed().as_secs() < 180, "only {count} {plural} say {condition}");
        thread::sleep(Duration::from_secs(1));
    }
}

//! Targets share a watch, and an event costs only those that select its namespace.
//!
//! Two clusters hold the same objects and get the same changes. In one, each namespace has its own
//! target; in the other, one target has them all.

use anyhow::Context;
use kollect_testbed::{Postgres, wait_for_eq};
use serde_json::{Value, json};

use super::Case;
use crate::api::{Api, namespace};
use crate::figures::{Amount, Figure, median, rounds};
use crate::manifests::{
    config_map, dsn_secret, inventory, postgres_sink, resource, versions_profile, versions_target,
};
use crate::operator::Operator;

pub const CASE: Case =
    Case { name: "many-targets", about: "follow changes with 200 targets on one kind", run };

const NAMESPACES: usize = 200;
const CONFIG_MAPS: usize = 1_000;

fn run() -> anyhow::Result<Vec<Figure>> {
    let postgres = Postgres::start().context("cannot start Postgres")?;
    let target_of = |namespace: String| {
        let spec = json!({"profileRef": "versions", "includedNamespaces": [namespace]});
        resource("Target", &namespace, spec)
    };
    let many = Side::start(&postgres, "many", (0..NAMESPACES).map(namespace).map(target_of))?;
    let one = Side::start(&postgres, "one", [versions_target()])?;

    let cpu_per_change = |what, batch_window: &str| {
        for side in [&many, &one] {
            side.api.update(&resource(
                "DatabaseSink",
                side.table,
                json!({"batchWindow": batch_window}),
            ))?;
        }
        let [with_many, with_one] = rounds(3, |round| {
            let version = format!("{batch_window}-{round}");
            Ok([many.cpu_per_change(&version)?, one.cpu_per_change(&version)?])
        })?
        .map(|runs| Amount::Seconds(median(runs)));
        anyhow::Ok(Figure::new(what, with_many).beside("one target", with_one))
    };
    // Rare exports leave the cost of the events; frequent ones show what each export adds.
    let rarely_exported = cpu_per_change("CPU per change, 1 s window", "1s")?;
    let often_exported = cpu_per_change("CPU per change, 20 ms window", "20ms")?;
    let watches = open_watches(&many.api)? - many.watches_before;
    Ok(vec![
        Figure::new("watches on the kind", Amount::Count(watches)).at_most(Amount::Count(1)),
        rarely_exported,
        often_exported,
    ])
}

struct Side<'a> {
    operator: Operator,
    api: Api,
    postgres: &'a Postgres,
    table: &'a str,
    /// The API server watches some ConfigMaps itself.
    watches_before: usize,
}

impl<'a> Side<'a> {
    fn start(
        postgres: &'a Postgres,
        table: &'a str,
        targets: impl IntoIterator<Item = Value>,
    ) -> anyhow::Result<Self> {
        let api = Api::start(NAMESPACES)?;
        Operator::install_crds(&api)?;
        api.create((0..CONFIG_MAPS).map(|index| config_map(index, NAMESPACES, "first")))?;
        api.create(targets)?;
        api.create([
            versions_profile(),
            dsn_secret(&postgres.dsn()),
            postgres_sink(table),
            inventory("database", table),
        ])?;
        let watches_before = open_watches(&api)?;
        let side = Self { operator: Operator::start(&api)?, api, postgres, table, watches_before };
        side.wait_for_rows("first");
        Ok(side)
    }

    /// Changes every object once, and counts until the table has all the changes.
    fn cpu_per_change(&self, version: &str) -> anyhow::Result<f64> {
        let before = self.operator.cpu_seconds()?;
        for index in 0..CONFIG_MAPS {
            self.api.update(&config_map(index, NAMESPACES, version))?;
        }
        self.wait_for_rows(version);
        Ok((self.operator.cpu_seconds()? - before) / CONFIG_MAPS as f64)
    }

    fn wait_for_rows(&self, version: &str) {
        let sql = format!(
            "SELECT count(*) FROM {} WHERE payload #>> '{{attributes,version}}' = '{version}'",
            self.table
        );
        wait_for_eq("the rows", || self.postgres.try_psql(&sql), Ok(CONFIG_MAPS.to_string()));
    }
}

/// The watches on ConfigMaps, by the API server's own metrics.
fn open_watches(api: &Api) -> anyhow::Result<usize> {
    let marks = ["apiserver_longrunning_requests{", r#"resource="configmaps""#, r#"verb="WATCH""#];
    let metrics = api.plane.kubectl(&["get", "--raw", "/metrics"]);
    let samples = metrics.lines().filter(|line| marks.iter().all(|mark| line.contains(mark)));
    samples.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<usize>()?)).sum()
}

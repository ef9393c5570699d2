//! The questions on a fleet's database, each beside the `LIKE` query that would answer it by hand.

pub mod console;
mod diff;
mod objects;

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use kollect_answers::DatabaseOptions;
use kollect_engine::{Backends, Destination, Export, Row, Snapshot, Step};
use kollect_sinks::{SinkEnvironment, Sinks};
use kollect_testbed::Postgres;
use serde_json::json;

use self::objects::{APPS, NGINX_EVERY, STATES};
use super::Case;
use crate::figures::{Amount, Figure, MIB, rounds};
use crate::manifests::{documents, dsn_secret, in_namespace, postgres_sink};
use crate::scratch::{Scratch, output};
use crate::usage::{Usage, measure};

pub const CASE: Case =
    Case { name: "fleet", about: "ask about 100 clusters and 30 days in Postgres", run };

const CLUSTERS: usize = 100;
const TABLE: &str = "inventory_items";
const ANSWER_INDEXES: &str = "indexprs IS NOT NULL";

/// What is measured, its arguments, the most seconds, and whether an index serves it.
const QUESTIONS: [(&str, &str, f64, bool); 9] = [
    ("where, 100 workloads", "where app-7", 0.3, true),
    ("where, 1,000 workloads", "where nginx", 0.3, true),
    ("changes --since 1h", "changes --since LAST_HOUR", 0.3, true),
    ("status", "status", 0.3, true),
    ("versions", "versions", 3.0, false),
    ("where --at, 100 workloads", "where app-7 --at 15d", 1.0, true),
    ("where --at, 1,000 workloads", "where nginx --at 15d", 1.0, true),
    ("changes --until", "changes --since 361h --until 360h", 1.0, true),
    ("status --at", "status --at 15d", 1.0, true),
];

fn run() -> anyhow::Result<Vec<Figure>> {
    let (postgres, scratch) =
        (Postgres::start().context("cannot start Postgres")?, Scratch::new()?);
    let indexing = fill(&postgres, &scratch)?;
    let kollect = |arguments: &str| {
        let mut command = scratch.kollect_alone();
        command.args(arguments.split(' ')).args(["--postgres", &postgres.dsn()]);
        command
    };
    check_answers(&postgres, &kollect)?;

    // The history ends where its storing began, some minutes ago.
    let end = postgres.psql(&format!(
        "SELECT to_json(max(valid_from) - interval '1h') #>> '{{}}' FROM {TABLE}_history"
    ));
    let (mut figures, mut peak) = (Vec::new(), 0.0);
    for (what, arguments, seconds, is_indexed) in QUESTIONS {
        let is_past = what.contains(" --at") || what.contains(" --until");
        let mut like = kollect(if is_past { "query --at 15d" } else { "query" });
        let name = if arguments.contains("app-7") { "/app-7:" } else { "/nginx:" };
        like.arg(format!(
            "SELECT cluster, namespace, name FROM containers WHERE CAST(containers AS text) LIKE '%{name}%'"
        ));
        let (asked, out) = (kollect(&arguments.replace("LAST_HOUR", &end)), scratch.path("answer"));
        let [ours, theirs] =
            rounds(7, |_| Ok([measure(&[&asked], &out)?, measure(&[&like], &out)?]))?
                .map(|runs| Usage::median(&runs));
        let figure = || Figure::new(what, ours.wall()).beside("LIKE", theirs.wall());
        figures.push(figure().at_most(Amount::Seconds(seconds)));
        figures.extend(is_indexed.then(|| figure().ratio_at_most(1.0 / 20.0)));
        peak = ours.peak().value().max(peak);
    }
    let diffs = diff::figures(&postgres, &scratch, &kollect)?;
    let [with, without] = first_exports(&postgres, &scratch)?;
    figures.extend([
        Figure::new("peak memory, the most of these", Amount::Bytes(peak))
            .at_most(Amount::Bytes(100.0 * MIB)),
        Figure::new("creating the indexes", indexing),
        Figure::new("first export of one more cluster", with)
            .beside("without the indexes", without)
            .ratio_at_most(1.25),
    ]);
    figures.extend(diffs);
    Ok(figures)
}

/// Has Kollect export one cluster's history, multiplies that, and has Kollect add the indexes,
/// whose time it gives.
fn fill(postgres: &Postgres, scratch: &Scratch) -> anyhow::Result<Amount> {
    let mut sink = postgres_sink(TABLE);
    (sink["spec"]["history"], sink["spec"]["views"]) = (json!({"enabled": true}), json!(true));
    let resources =
        [dsn_secret(&postgres.dsn()), sink].map(|it| in_namespace("kollect-system", it));
    scratch.write("sink.yaml", documents(&resources))?;
    let collect = "collect --preset containers --from objects.json --prune --config sink.yaml --cluster-name seed";
    let collect = || output(scratch.kollect_alone().args(collect.split(' ')));
    for state in 0..STATES {
        scratch.write("objects.json", objects::state(state))?;
        collect()?;
    }
    eprintln!("  storing 5,000,000 versions");
    postgres.psql(include_str!("multiply.sql"));
    let started = Instant::now();
    collect()?;
    let indexing = Amount::Seconds(started.elapsed().as_secs_f64());
    for table in ["", "_history", "_status", "_coverage_history"] {
        postgres.psql(&format!("DELETE FROM {TABLE}{table} WHERE cluster = 'seed'"));
    }
    postgres.psql("VACUUM ANALYZE; CHECKPOINT");
    let counts = postgres.psql(&format!(
        "SELECT (SELECT count(*) FROM {TABLE}), (SELECT count(*) FROM {TABLE}_history),
           (SELECT count(*) FROM pg_index WHERE indisvalid AND {ANSWER_INDEXES})"
    ));
    ensure!(counts == "1000100|5000000|8", "the rows, versions and indexes number {counts}");
    Ok(indexing)
}

fn check_answers(postgres: &Postgres, kollect: &dyn Fn(&str) -> Command) -> anyhow::Result<()> {
    let rows = |arguments: &str| {
        let lines = output(kollect(arguments).args(["-o", "ndjson"]))?;
        anyhow::Ok(
            lines
                .lines()
                .map(serde_json::from_str)
                .collect::<Result<Vec<serde_json::Value>, _>>()?,
        )
    };
    let (nginx, workloads) = (rows("where nginx")?, CLUSTERS * APPS / NGINX_EVERY);
    let pods = nginx.iter().filter_map(|it| it["pods"].as_u64()).sum::<u64>() as usize;
    ensure!(nginx.len() == workloads + CLUSTERS, "nginx has {} rows", nginx.len());
    ensure!(pods == workloads * objects::REPLICAS + CLUSTERS, "nginx has {pods} Pods");
    ensure!(nginx.iter().all(|it| it["kind"] == "Deployment" && it["since"].is_string()));
    ensure!(rows("where app-7 --at 15d")?.len() == CLUSTERS);
    // Each app's own image, the proxies, and nginx.
    ensure!(rows("versions")?.len() == APPS + APPS / 2 + APPS / NGINX_EVERY);
    let [since, until] =
        [2, 1].map(|hours| Timestamp::now() - jiff::SignedDuration::from_hours(hours));
    let rollouts = postgres.psql(&format!(
        "SELECT count(*) FROM {TABLE}_history WHERE payload ->> 'kind' = 'Deployment'
         AND valid_from > '{since}' AND valid_from <= '{until}'"
    ));
    let changes = rows(&format!("changes --since {since} --until {until}"))?.len();
    ensure!(changes.to_string() == rollouts, "{changes} changes tell of {rollouts} rollouts");
    Ok(())
}

/// The mean time of the sink's call alone, with the indexes kept up and without. A mean, since GIN
/// puts some of its work off until a later write. The indexes are of no use afterwards.
fn first_exports(postgres: &Postgres, scratch: &Scratch) -> anyhow::Result<[Amount; 2]> {
    let mut collect = scratch.kollect_alone();
    collect.args("collect --preset containers --from objects.json --output -".split(' '));
    scratch.write("rows", output(&mut collect)?)?;
    let snapshot =
        Snapshot::from_rows(scratch.read_rows("rows")?.iter().filter_map(Row::from_item));
    let database = DatabaseOptions { postgres: Some(postgres.dsn()), ..Default::default() };
    let (sink, sinks) =
        (database.named_sink()?.context("no sink")?, Sinks::new(SinkEnvironment::trusted()));
    let runtime = tokio::runtime::Runtime::new()?;
    let export = |round, is_indexed: bool| {
        postgres
            .psql(&format!("UPDATE pg_index SET indisready = {is_indexed} WHERE {ANSWER_INDEXES}"));
        let to =
            Destination::new("kollect-system", "containers", &format!("new-{round}-{is_indexed}"));
        let export = Export {
            snapshot: &snapshot,
            step: Step::Compare,
            generation: 0,
            now: Timestamp::now(),
        };
        let (mut sink, started) = (sinks.open(&sink, to)?, Instant::now());
        ensure!(runtime.block_on(sink.export(&export))?.written == snapshot.len() as u64);
        Ok(started.elapsed().as_secs_f64())
    };
    let times = rounds(20, |round| Ok([export(round, true)?, export(round, false)?]))?;
    Ok(times.map(|runs| Amount::Seconds(runs.iter().sum::<f64>() / runs.len() as f64)))
}

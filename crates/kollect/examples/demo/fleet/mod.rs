//! A fleet's day, written by Kollect's own sink as each cluster's operator would have written it.
//!
//! `prod-ap` has been silent for five hours, the operator of `prod-us` was down for two, and `edge`
//! may not list the namespace `payments`.

mod objects;

use std::collections::BTreeSet;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use kollect_answers::DatabaseOptions;
use kollect_engine::{
    Backends, Coverage, CoverageState, Destination, Export, Gap, ResolvedSink, Sink, Snapshot,
    Step, reason,
};
use kollect_runtime::config::{ExportOptions, Preset, SourceOptions};
use kollect_runtime::session;
use kollect_sinks::{SinkEnvironment, Sinks};

const PRESETS: [&str; 3] = ["containers", "images", "namespaces"];
/// All times are in minutes before the fleet was made.
const DAY: i64 = 25 * 60;
const CONFIRMED_EVERY: i64 = 60;
const SILENT: (&str, i64) = ("prod-ap", 300);
const DOWN: (&str, [i64; 2]) = ("prod-us", [720, 840]);

/// The operators that still report.
pub struct Fleet(Vec<Operator>);

struct Operator {
    cluster: &'static str,
    sink: Box<dyn Sink>,
    snapshot: Snapshot,
}

impl Fleet {
    /// Fills a database.
    pub async fn fill(database: &DatabaseOptions) -> anyhow::Result<Self> {
        let (sink, now) =
            (database.named_sink()?.context("no database is named")?, Timestamp::now());
        let mut operators = Vec::new();
        for (cluster, delay) in objects::CLUSTERS {
            let releases = BTreeSet::from_iter(objects::releases(delay));
            let mut times =
                BTreeSet::from_iter((0..=DAY / CONFIRMED_EVERY).map(|it| it * CONFIRMED_EVERY));
            times.extend(&releases);
            times.retain(|ago| cluster != SILENT.0 || *ago >= SILENT.1);
            times.retain(|ago| cluster != DOWN.0 || !(DOWN.1[0] + 1..DOWN.1[1]).contains(ago));
            let mut running = None;
            for ago in times.into_iter().rev() {
                let time = now - SignedDuration::from_mins(ago);
                let kept = running.take().filter(|_| (cluster, ago) != (DOWN.0, DOWN.1[0]));
                let mut operator =
                    kept.map_or_else(|| Operator::start(&sink, cluster, time), Ok)?;
                if operator.snapshot.is_empty() || releases.contains(&ago) {
                    operator.snapshot = collect(&objects::at((cluster, delay), ago)).await?;
                }
                operator.export(time).await?;
                running = Some(operator);
            }
            operators.extend(running.filter(|_| cluster != SILENT.0));
        }
        Ok(Self(operators))
    }

    /// Has each operator that is not silent confirm its rows now.
    pub async fn confirm(&mut self) -> anyhow::Result<()> {
        for operator in &mut self.0 {
            operator.export(Timestamp::now()).await?;
        }
        Ok(())
    }
}

impl Operator {
    fn start(sink: &ResolvedSink, cluster: &'static str, now: Timestamp) -> anyhow::Result<Self> {
        let to = Destination {
            started: Some(now),
            ..Destination::new("kollect-system", "all", cluster)
        };
        let sink = Sinks::new(SinkEnvironment::trusted()).open(sink, to)?;
        Ok(Self { cluster, sink, snapshot: Snapshot::default() })
    }

    async fn export(&mut self, now: Timestamp) -> anyhow::Result<()> {
        for (target, rows) in &mut self.snapshot.targets {
            rows.coverage = Coverage {
                state: CoverageState::Current,
                confirmed_at: Some(now),
                interval_seconds: Some(60.0 * CONFIRMED_EVERY as f64),
                ..Coverage::default()
            };
            if self.cluster == "edge" && target != "namespaces" {
                let hidden =
                    Vec::from_iter(rows.in_namespace("payments").map(|row| row.object().clone()));
                hidden.iter().for_each(|object| _ = rows.remove(object));
                let message =
                    "the operator may not list namespace payments; grant it list and watch there";
                let gap = Gap::new(reason::SCOPE_FORBIDDEN, message);
                rows.coverage.add_gap(Gap { namespace: Some("payments".to_owned()), ..gap });
            }
        }
        let export = Export { snapshot: &self.snapshot, step: Step::Compare, generation: 0, now };
        Ok(self.sink.export(&export).await.map(drop)?)
    }
}

/// The presets' rows of some objects.
async fn collect(objects: &str) -> anyhow::Result<Snapshot> {
    let file = tempfile::NamedTempFile::with_suffix(".json")?;
    std::fs::write(&file, objects)?;
    let presets = Preset::ALL.iter().filter(|it| PRESETS.contains(&it.name)).copied().collect();
    let source =
        SourceOptions { presets, from: vec![file.path().to_owned()], ..SourceOptions::default() };
    let session = session::open(&source, &ExportOptions::none())?.remove(0).collect().await?;
    let keys = Vec::from_iter(session.state().plan.own_targets().cloned());
    let targets = session.state().collector.snapshot(&keys).targets;
    Ok(Snapshot { targets, ..Snapshot::default() })
}

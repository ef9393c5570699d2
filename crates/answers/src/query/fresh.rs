//! A collection in a temporary SQLite file, with the views that a sink would keep.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyhow::bail;
use jiff::Timestamp;
use kollect_engine::{
    Backends, Collector, Destination, Export, Plan, ResolvedSink, Step, summarize,
};
use kollect_runtime::config::{ExportOptions, SourceOptions, plan_of_files};
use kollect_runtime::session::{self, Round};
use kollect_sinks::{Database, SinkEnvironment, Sinks};
use serde_json::json;
use tempfile::TempDir;

use crate::database::open_named;

pub struct Fresh {
    /// The contexts and targets that did not give all of their rows.
    pub doubts: Vec<String>,
    sink: ResolvedSink,
    _folder: TempDir,
}

impl Fresh {
    /// Collects into a new file. Without `with_rows` it has only the views, and no source is asked.
    pub async fn collect(source: &SourceOptions, with_rows: bool) -> anyhow::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("kollect-query-").permissions(private).tempdir()?;
        let path = folder.path().join("rows.db");
        let spec =
            json!({"type": "sqlite", "sqlite": {"path": path.to_string_lossy()}, "views": true});
        let sink = ResolvedSink::ad_hoc("query", serde_json::from_value(spec)?);
        let mut fresh = Self { doubts: Vec::new(), sink, _folder: folder };
        if !with_rows {
            let plan = plan_of_files(source, &ExportOptions::none())?;
            let collector = Collector::default();
            collector.configure(&plan);
            fresh.store(&plan, &collector, "").await?;
            return Ok(fresh);
        }

        let mut round = Round::new(session::open(source, &ExportOptions::none())?, source);
        let mut has_any = false;
        while let Some(collected) = round.next().await {
            let Ok(session) = collected.map_err(|it| fresh.doubts.push(it.to_string())) else {
                continue;
            };
            let (state, at) = (session.state(), session::prefix(&session.context));
            for (key, health, report) in state.targets() {
                has_any |= state.has_collected(std::slice::from_ref(key));
                report.warnings.iter().for_each(|it| tracing::warn!("{at}target {key}: {it}"));
                let doubt =
                    health.problem().map(|it| format!("{at}target {key}: {it} ({})", it.reason));
                fresh.doubts.extend(doubt);
            }
            fresh.store(&state.plan, &state.collector, session.cluster_name()).await?;
        }
        if !has_any {
            let causes = summarize(fresh.doubts, "; ");
            bail!("nothing could be collected, so there is no answer: {causes}");
        }
        Ok(fresh)
    }

    pub fn database(&self) -> anyhow::Result<Box<dyn Database>> {
        open_named(&self.sink)
    }

    /// Stores each target by itself, so that one which is in two inventories counts once.
    async fn store(&self, plan: &Plan, collector: &Collector, label: &str) -> anyhow::Result<()> {
        let sinks = Sinks::new(SinkEnvironment::trusted());
        for key in plan.own_targets() {
            let snapshot = &collector.snapshot(std::slice::from_ref(key));
            let export =
                Export { snapshot, step: Step::Compare, generation: 0, now: Timestamp::now() };
            let destination = Destination::new(key.stored_namespace(), &key.name, label);
            let mut sink = sinks.open(&self.sink, destination)?;
            if let Some(row) = sink.export(&export).await?.refused.first() {
                bail!("a row cannot be stored: {row}");
            }
        }
        Ok(())
    }
}

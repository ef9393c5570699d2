//! A temporary SQLite file for a fresh collection, with the views that a sink would keep.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyhow::bail;
use jiff::Timestamp;
use kollect_engine::{Backends, Collector, Destination, Export, ResolvedSink, Snapshot, Step};
use kollect_runtime::config::{ExportOptions, SourceOptions, plan_of_files};
use kollect_sinks::{Database, SinkEnvironment, Sinks};
use serde_json::json;
use tempfile::TempDir;

use crate::store::{Collection, Part};

pub struct Fresh {
    sinks: Sinks,
    sink: ResolvedSink,
    _folder: TempDir,
}

impl Fresh {
    /// Collects into a new file. A context's rows leave the memory once they are stored.
    pub async fn collect(collection: &mut Collection) -> anyhow::Result<Self> {
        let fresh = Self::new()?;
        while let Some(parts) = collection.next().await {
            for Part { cluster, inventory, snapshot } in parts {
                let (namespace, name) = inventory.split_once('/').unwrap_or_default();
                fresh.store(&snapshot, Destination::new(namespace, name, &cluster)).await?;
            }
        }
        Ok(fresh)
    }

    /// A file that has only the views. No source is asked.
    pub async fn without_rows(source: &SourceOptions) -> anyhow::Result<Self> {
        let (fresh, plan) = (Self::new()?, plan_of_files(source, &ExportOptions::none())?);
        let collector = Collector::default();
        collector.configure(&plan);
        for key in plan.own_targets() {
            let snapshot = collector.snapshot(std::slice::from_ref(key));
            fresh.store(&snapshot, Destination::new(key.stored_namespace(), &key.name, "")).await?;
        }
        Ok(fresh)
    }

    pub fn database(&self) -> anyhow::Result<Box<dyn Database>> {
        Ok(self.sinks.database(&self.sink, Destination::any(""))?)
    }

    fn new() -> anyhow::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("kollect-query-").permissions(private).tempdir()?;
        let path = folder.path().join("rows.db");
        let spec =
            json!({"type": "sqlite", "sqlite": {"path": path.to_string_lossy()}, "views": true});
        let sink = ResolvedSink::ad_hoc("query", serde_json::from_value(spec)?);
        Ok(Self { sinks: Sinks::new(SinkEnvironment::trusted()), sink, _folder: folder })
    }

    async fn store(&self, snapshot: &Snapshot, destination: Destination) -> anyhow::Result<()> {
        let export = Export { snapshot, step: Step::Compare, generation: 0, now: Timestamp::now() };
        let mut sink = self.sinks.open(&self.sink, destination)?;
        if let Some(row) = sink.export(&export).await?.refused.first() {
            bail!("a row cannot be stored: {row}");
        }
        Ok(())
    }
}

//! A collection in a temporary SQLite file, with the views that a sink would keep.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyhow::bail;
use jiff::Timestamp;
use kollect_engine::{Collector, Export, Plan, ResolvedSink, Step};
use kollect_sinks::Database;
use serde_json::json;
use tempfile::TempDir;

use crate::answers::database::sink_of;
use crate::answers::stores::{Stores, any_inventory, destination};
use crate::print::note;
use crate::session::{self, Exports, Round, Session, health};

pub struct Fresh {
    /// Whether every context and target gave all of its rows.
    pub is_whole: bool,
    sink: ResolvedSink,
    stores: Stores,
    _folder: TempDir,
}

impl Fresh {
    /// Without `with_rows` there are only the views, and no source is asked.
    pub async fn collect(source: &session::Flags, with_rows: bool) -> anyhow::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("kollect-query-").permissions(private).tempdir()?;
        let path = folder.path().join("rows.db");
        let spec =
            json!({"type": "sqlite", "sqlite": {"path": path.to_string_lossy()}, "views": true});
        let (sink, stores) = (sink_of("query", spec)?, Stores::own());
        let mut fresh = Self { is_whole: true, sink, stores, _folder: folder };
        if !with_rows {
            let plan = session::plan_of_config(source, &Self::exports())?;
            let collector = Collector::default();
            collector.configure(&plan);
            fresh.store(&plan, &collector, "").await?;
            return Ok(fresh);
        }

        let mut round = Round::new(session::open(source, &Self::exports())?);
        let mut has_any = false;
        while let Some(collected) = round.next().await {
            match collected {
                Ok(session) => {
                    has_any |= fresh.judge(&session);
                    fresh.store(&session.plan, &session.collector, session.cluster_name()).await?;
                }
                Err(failure) => {
                    fresh.is_whole = false;
                    note(format_args!("error: {failure}"));
                }
            }
        }
        if !has_any {
            bail!("nothing could be collected, so there is no answer");
        }
        Ok(fresh)
    }

    pub fn database(&self) -> anyhow::Result<Box<dyn Database>> {
        Ok(self.stores.sinks.database(&self.sink, destination(&any_inventory(), ""))?)
    }

    fn exports() -> Exports {
        Exports { without_configured: true, ..Exports::default() }
    }

    /// Says what failed, and whether anything did not.
    fn judge(&mut self, session: &Session) -> bool {
        let mut has_any = false;
        for (key, report) in health::reports(&session.plan, &session.collector) {
            self.is_whole &= report.problem.is_none() && report.forbidden.is_none();
            has_any |= health::has_something_to_say(&session.collector, std::slice::from_ref(key));
            for message in health::target_messages(&session::prefix(&session.context), key, &report)
            {
                note(format_args!("{message}"));
            }
        }
        has_any
    }

    /// Each target by itself, so that one which is in two inventories counts once.
    async fn store(&self, plan: &Plan, collector: &Collector, label: &str) -> anyhow::Result<()> {
        for key in plan.own_targets() {
            let snapshot = &collector.snapshot(std::slice::from_ref(key));
            let export =
                Export { snapshot, step: Step::Compare, generation: 0, now: Timestamp::now() };
            let mut sink = self.stores.writer(&self.sink, destination(key, label))?;
            if let Some(row) = sink.export(&export).await?.refused.first() {
                bail!("a row cannot be stored: {row}");
            }
        }
        Ok(())
    }
}

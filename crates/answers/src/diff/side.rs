//! Reads the rows of one side.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::bail;
use jiff::Timestamp;
use kollect_engine::{Row, Snapshot, StoredRow, summarize};
use kollect_runtime::config::{ExportOptions, SourceOptions};
use kollect_runtime::session::{self, Failure, Round};
use kollect_sinks::{Database, Exported, Fidelity, Held, read_path, read_revision};
use serde_json::Value;

use super::Request;
use super::place::Place;
use crate::database::{open_named, select_rows};
use crate::status;

#[derive(Default)]
pub struct Side {
    /// Its doubts are those that could concern any row.
    pub exported: Exported,
    pub rows: Vec<(String, Row, Fidelity)>,
    /// Whether it is one moment of a store that follows its cluster over time.
    pub is_of_history: bool,
    /// Of a fresh collection, one per target.
    snapshots: Vec<Snapshot>,
    /// Why the snapshots do not know everything.
    problems: Vec<String>,
}

impl Side {
    pub async fn read(text: &str, request: &Request) -> anyhow::Result<Self> {
        let (place, is_now) = (Place::parse(text)?, text.ends_with("@now"));
        let source = request.source.clone();
        let mut rows = Vec::new();
        let take = &mut |label: &str, row, kept| rows.push((label.to_owned(), row, kept));
        let mut side = match place {
            Place::Path(path, at) if is_sqlite(&path) => {
                let database = open_named(&request.database.of_file(&path)?)?;
                Self::of_database(&*database, None, at, is_now).await?
            }
            Place::Path(path, Some(_)) if path.exists() => {
                bail!("only a SQLite file has a past; for a repository, write git:BRANCH@TIME")
            }
            Place::Path(path, _) => Self::of_exports(read_path(&path, take)?, false)?,
            Place::Revision { name, inside, at } => Self::of_exports(
                read_revision(&request.repository, &name, at, &inside, take)?,
                true,
            )?,
            Place::Database { cluster, at } => {
                let database = request.database.open(&source, &request.operator).await?;
                Self::of_database(&*database, cluster, at, is_now).await?
            }
            Place::Context(name) => {
                Self::collect(SourceOptions { contexts: vec![name], ..source }).await?
            }
            Place::Manifests(path) => {
                Self::collect(SourceOptions { from: vec![path], ..source }).await?
            }
        };
        side.rows.append(&mut rows);
        if let Some(only) = &request.source.namespace {
            side.rows.retain(|(_, row, _)| row.object().namespace() == only);
        }
        Ok(side)
    }

    pub fn doubts(&self) -> impl Iterator<Item = &String> {
        self.exported.doubts.iter().chain(&self.problems)
    }

    /// Whether a row that is not here is known not to be.
    pub fn rules_out(&self, row: &Row) -> bool {
        let may_have = |snapshot: &Snapshot| snapshot.is_unknown(&StoredRow::from(row));
        self.exported.doubts.is_empty()
            && (self.problems.is_empty() || !self.snapshots.iter().any(may_have))
    }

    /// The attribute in which a row has its whole object, where a profile says.
    pub fn resource_attribute(&self, row: &Row) -> Option<&str> {
        let mut targets = self.snapshots.iter().filter_map(|it| it.targets.get(row.target_name()));
        targets.find_map(|target| target.resource_attribute.as_deref())
    }

    fn of_exports(exported: Exported, is_of_history: bool) -> anyhow::Result<Self> {
        if !exported.is_found {
            bail!("there is no export in it; to collect from manifests, write from:PATH");
        }
        Ok(Self { exported, is_of_history, ..Self::default() })
    }

    async fn of_database(
        database: &dyn Database,
        cluster: Option<String>,
        at: Option<Timestamp>,
        is_now: bool,
    ) -> anyhow::Result<Self> {
        let mut sql = format!("SELECT cluster, payload FROM {}", database.table());
        if let Some(label) = &cluster {
            // A backslash is the one character that the two databases may read differently.
            if label.contains(['\\', '\0']) {
                bail!("a cluster label with a backslash cannot be asked for");
            }
            sql += &format!(" WHERE cluster = '{}'", label.replace('\'', "''"));
        }
        let convert = |mut cells: Vec<Value>| (cells[0].take(), Row::from_item(&cells[1]));
        let (mut exported, mut rows) = (Exported::default(), Vec::new());
        for (label, row) in select_rows(database, &sql, at, convert).await? {
            let held = row.map(|row| Held::Row(row, Fidelity::Json));
            let held = held.unwrap_or_else(|| Held::Damaged("the table".to_owned()));
            exported.add(label.as_str().unwrap_or_default(), held, &mut |label, row, kept| {
                rows.push((label.to_owned(), row, kept))
            });
        }
        // The states of the targets have no history.
        if at.is_none() || is_now {
            exported.doubts.extend(status::doubts(database, cluster.as_deref()).await);
        }
        if cluster.is_some() && rows.is_empty() && exported.doubts.is_empty() {
            bail!("the table has no row with this label; `kollect query` can list the labels");
        }
        Ok(Self { exported, rows, is_of_history: true, ..Self::default() })
    }

    async fn collect(source: SourceOptions) -> anyhow::Result<Self> {
        let sessions = session::open(&source, &ExportOptions::none())?;
        let (mut side, mut round) = (Self::default(), Round::new(sessions, &source));
        while let Some(collected) = round.next().await {
            let doubt = |failure: Failure| side.exported.doubts.push(failure.to_string());
            let Ok(session) = collected.map_err(doubt) else { continue };
            let (label, at) = (session.cluster_name(), session::prefix(&session.context));
            side.exported.clusters.insert(label.to_owned());
            let state = session.state();
            for (key, health, _) in state.targets() {
                side.problems.extend(health.problem().map(|it| format!("{at}target {key}: {it}")));
            }
            for key in state.plan.own_targets() {
                let snapshot = state.collector.snapshot(std::slice::from_ref(key));
                for row in snapshot.rows() {
                    side.rows.push((label.to_owned(), row.clone(), Fidelity::Exact));
                }
                side.snapshots.push(snapshot);
            }
        }
        if side.exported.clusters.is_empty() {
            bail!("{}", summarize(&side.exported.doubts, "; "));
        }
        Ok(side)
    }
}

fn is_sqlite(path: &Path) -> bool {
    let mut start = [0; 16];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"SQLite format 3\0"
}

//! A fresh collection, which hands over one context at a time.

use std::collections::VecDeque;

use anyhow::bail;
use jiff::Timestamp;
use kollect_engine::{Coverage, CoverageState, Gap, Key, Snapshot, SourceCoverage, reason};
use kollect_runtime::Session;
use kollect_runtime::config::ExportOptions;
use kollect_runtime::session::{self, Round};

use super::snapshot::{Part, SnapshotStore};
use super::{Field, StoredCoverage};
use crate::{AnswerCoverage, Question};

/// Collects contexts side by side. Each target is an inventory of its own, so that one which is in
/// two inventories counts once.
pub struct Collection {
    round: Round,
    /// The label and the targets of each context that is still to come.
    waiting: VecDeque<(String, Vec<Key>)>,
    /// Why a source gives nothing.
    failure: &'static str,
    sources: Vec<SourceCoverage>,
    /// Whether any context has answered so far, and whether a target has collected anything there.
    pub(crate) has_reached: bool,
    pub(crate) has_collected: bool,
}

impl Collection {
    /// Prepares to collect the clusters that the question is about.
    pub(crate) fn new(question: &Question) -> anyhow::Result<Self> {
        let (source, filter) = (&question.source, question.filter());
        let mut sessions = session::open(source, &ExportOptions::none())?;
        sessions.retain(|it| filter.admits(&Field::Cluster, it.cluster_name()));
        let expected = |it: &Session| {
            (it.cluster_name().to_owned(), it.state().plan.own_targets().cloned().collect())
        };
        Ok(Self {
            waiting: sessions.iter().map(expected).collect(),
            round: Round::new(sessions, source),
            failure: match source.from.is_empty() {
                true => reason::CLUSTER_UNREACHABLE,
                false => reason::SOURCE_UNREADABLE,
            },
            sources: Vec::new(),
            has_reached: false,
            has_collected: false,
        })
    }

    /// The next context's rows, by target. Those of one that failed are empty, and say so.
    pub(crate) async fn next(&mut self) -> Option<Vec<Part>> {
        let (collected, (cluster, targets)) = (self.round.next().await?, self.waiting.pop_front()?);
        if let Ok(session) = &collected {
            let (state, at) = (session.state(), session::prefix(&session.context));
            self.has_reached = true;
            for (key, _, report) in state.targets() {
                self.has_collected |= state.has_collected(std::slice::from_ref(key));
                report.warnings.iter().for_each(|it| tracing::warn!("{at}target {key}: {it}"));
            }
        }
        let part = |key: &Key| {
            let snapshot = match &collected {
                Ok(session) => session.state().collector.snapshot(std::slice::from_ref(key)),
                Err(failure) => {
                    let (mut snapshot, gap) =
                        (Snapshot::default(), Gap::new(self.failure, failure.to_string()));
                    snapshot.targets.entry(key.name.clone()).or_default().coverage =
                        Coverage::with_gap(CoverageState::Failed, gap);
                    snapshot
                }
            };
            let inventory = format!("{}/{}", key.stored_namespace(), key.name);
            Part { cluster: cluster.clone(), inventory, snapshot }
        };
        let parts = Vec::from_iter(targets.iter().map(part));
        self.sources.extend(parts.iter().flat_map(Part::sources));
        Some(parts)
    }

    /// The coverage of what it has handed over.
    pub(crate) fn coverage(&self) -> StoredCoverage {
        StoredCoverage { sources: self.sources.clone(), ..StoredCoverage::default() }
    }

    /// Fails, with the first cause, if what it has handed over can answer nothing.
    pub(crate) fn check_has_collected(&self, question: &Question) -> anyhow::Result<()> {
        if self.has_collected {
            return Ok(());
        }
        let covered = AnswerCoverage::new(Ok(self.coverage()), question, Timestamp::now());
        let cause = covered.first_cause().unwrap_or_default();
        bail!("nothing could be collected, so there is no answer: {cause}")
    }

    /// Collects every context, and keeps the rows in memory.
    pub async fn all(&mut self) -> SnapshotStore {
        let mut store = SnapshotStore(Vec::new());
        while let Some(parts) = self.next().await {
            store.0.extend(parts);
        }
        store
    }
}

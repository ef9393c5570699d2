//! The rows that a command needs, collected afresh or stored, and their coverage.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{bail, ensure};
use jiff::Timestamp;
use kollect_engine::SinkError;
use kollect_runtime::config::Preset;
use kollect_sinks::{Database, Store, StoredCoverage};

use crate::store::{Collection, Field, Filter, Kind, Opened, SnapshotStore, open};
use crate::stores::Restricted;
use crate::{AnswerCoverage, Question};

const CLUSTERS_IN_A_PART: usize = 15;

/// Hands over stores, each with whole clusters. A database is one, and so is each context of a
/// fresh collection, whose rows then need not all be in memory.
pub(crate) struct Source {
    /// The question, about the targets that it needs.
    pub question: Question,
    rows: Rows,
}

enum Rows {
    Fresh(Box<Collection>),
    Stored(Vec<Arc<dyn Store>>, Result<StoredCoverage, SinkError>, Timestamp),
}

impl Question {
    /// The question about the targets of these presets. It collects them, unless it names a
    /// database, a time or a configuration.
    pub(crate) fn needing(&self, presets: &[&str]) -> anyhow::Result<(Self, Kind)> {
        let targets = presets.iter().map(|&name| name.to_owned()).collect();
        let mut question = Self { targets, ..self.clone() };
        let source = &mut question.source;
        ensure!(
            source.from.is_empty() || self.at.is_none(),
            "files have no past; drop --at, or name a database that keeps history in place of --from"
        );
        if !self.database.names_one() && self.at.is_none() && source.config.is_empty() {
            source.presets.extend(Preset::ALL.iter().filter(|it| presets.contains(&it.name)));
        }
        let kind = if question.is_fresh()? { Kind::Fresh } else { Kind::Database };
        Ok((question, kind))
    }

    /// Fails if there are sources, and none is of a target that the question needs.
    pub(crate) fn check_targets(&self, recorded: &StoredCoverage) -> anyhow::Result<()> {
        let has = |name: &String| recorded.sources.iter().any(|it| it.target == *name);
        if recorded.sources.is_empty() || self.targets.iter().all(has) {
            return Ok(());
        }
        let lacked = Vec::from_iter(self.targets.iter().filter(|it| !has(it)).map(String::as_str));
        if let Some(own) = lacked.iter().find(|name| Preset::ALL.iter().all(|it| it.name != **name))
        {
            bail!("no cluster reports the target {own}; `kollect status` lists those there are");
        }
        bail!(
            "no cluster {} the target {}, which this question needs\nfor the operator, add \
             {list} to the chart's `presets`, or apply `kollect presets {list}` and name the sink \
             in each inventory; on the command line, add `--preset {list}` where you collect",
            if self.at.is_some() { "then reported" } else { "reports" },
            lacked.join(" or "),
            list = lacked.join(","),
        )
    }
}

impl Source {
    /// Opens what a question names, for the targets of these presets.
    pub async fn open(question: &Question, presets: &[&str]) -> anyhow::Result<Self> {
        let (question, kind) = question.needing(presets)?;
        let store: Arc<dyn Store> = match &question.stores {
            Some(stores) => Arc::clone(stores.at(question.at)),
            None => match open(&question, kind).await? {
                Opened::Fresh(it) => return Ok(Self { question, rows: Rows::Fresh(Box::new(it)) }),
                stored => Arc::<dyn Database>::from(stored.into_database()?),
            },
        };
        let recorded = store.coverage(question.at).await;
        recorded.iter().try_for_each(|it| question.check_targets(it))?;
        let rows = Rows::Stored(vec![store], recorded, question.at.unwrap_or_else(Timestamp::now));
        Ok(Self { question, rows })
    }

    /// Hands a database over in several parts, if the question's memory is bounded and it reads whole
    /// clusters. That takes a little longer.
    pub fn in_parts(mut self) -> Self {
        let is_large =
            self.question.most_rows.is_some() && self.question.source.namespace.is_none();
        if let Rows::Stored(stores, Ok(recorded), _) = &mut self.rows {
            let filter = self.question.filter();
            let clusters = recorded.sources.iter().map(|it| &it.cluster);
            let clusters =
                BTreeSet::from_iter(clusters.filter(|it| filter.admits(&Field::Cluster, it)));
            if let Some(whole) = stores.pop_if(|_| is_large && clusters.len() > CLUSTERS_IN_A_PART)
            {
                for part in Vec::from_iter(clusters).chunks(CLUSTERS_IN_A_PART) {
                    let rule = Filter::default().with(Field::Cluster, part.iter().copied());
                    stores.push(Arc::new(Restricted::new(Arc::clone(&whole), [rule].into())));
                }
            }
        }
        self
    }

    /// The next store.
    pub async fn next(&mut self) -> Option<Arc<dyn Store>> {
        match &mut self.rows {
            Rows::Fresh(collection) => Some(Arc::new(SnapshotStore(collection.next().await?))),
            Rows::Stored(stores, ..) => stores.pop(),
        }
    }

    /// What the stores cover, once all are handed over. It fails if nothing could be collected.
    pub fn coverage(self) -> anyhow::Result<AnswerCoverage> {
        match self.rows {
            Rows::Fresh(collection) => {
                collection.check_has_collected(&self.question)?;
                let recorded = collection.coverage();
                self.question.check_targets(&recorded)?;
                Ok(AnswerCoverage::new(Ok(recorded), &self.question, Timestamp::now()))
            }
            Rows::Stored(_, recorded, at) => Ok(AnswerCoverage::new(recorded, &self.question, at)),
        }
    }
}

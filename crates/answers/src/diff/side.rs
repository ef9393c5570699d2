//! One side: what it covers, and its rows, one object at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{anyhow, bail};
use jiff::Timestamp;
use kollect_engine::{Row, SinkError};
use kollect_sinks::{Exported, Fidelity, RowVisitor, read_path, read_revision};

use super::history::{self, Reduced, Stored};
use super::place::Place;
use super::releases::{self, identity};
use super::sorted::{self, Sorted, Sorter};
use crate::store::{Field, Held, Kind, Opened, Store, StoredCoverage, open};
use crate::{AnswerCoverage, DatabaseOptions, Question};

/// The most damaged rows of one cluster that are named.
const MOST_DAMAGED: usize = 5;

pub struct Side {
    /// As the user wrote it.
    name: String,
    pub coverage: AnswerCoverage,
    /// The labels of its clusters.
    pub clusters: BTreeSet<String>,
    /// Whether it is one moment of a store that follows its cluster over time.
    pub is_of_history: bool,
    /// By target, the attribute in which a row has its whole object, where a profile says.
    pub resource_attributes: BTreeMap<String, Arc<str>>,
    /// The next row, with its cluster label.
    pub head: Option<(String, Row, Fidelity)>,
    rows: Sorted,
    /// Where the rows are, until [`Side::start`] has started on them.
    stored: Option<Stored>,
    damaged: BTreeMap<String, usize>,
}

impl Side {
    /// Reads the coverage.
    pub async fn open(text: &str, question: &Question, repository: &Path) -> anyhow::Result<Self> {
        let side = Self::of(Place::parse(text)?, question.clone(), repository).await?;
        Ok(Self { name: text.to_owned(), ..side })
    }

    /// Starts on the rows of stores, and gives the number of equal rows that neither side will have.
    pub async fn start(sides: &mut [Self; 2]) -> anyhow::Result<u64> {
        let stored = sides.each_mut().map(|side| side.stored.take());
        if let [Some(a), Some(b)] = &stored
            && let Some(Reduced { rows, equal }) = (history::reduce([a, b]).await)
                .map_err(|error| anyhow!("{}: {error}", sides[0].name))?
        {
            sides.iter_mut().zip(rows).for_each(|(side, rows)| side.rows = releases::merged(rows));
            return Ok(equal);
        }
        for (side, stored) in sides.iter_mut().zip(stored) {
            if let Some(Stored { store, filter, at, .. }) = stored {
                side.rows = releases::merged(sorted::of_store(store, filter, at));
            }
        }
        Ok(0)
    }

    /// Moves on to the next row, and gives the one that was next.
    ///
    /// A row that has lost its name sorts before the place where it belongs. So it is known of by
    /// the time that the other side's row is judged.
    pub fn advance(&mut self) -> anyhow::Result<Option<(String, Row, Fidelity)>> {
        for entry in &mut self.rows {
            match entry.map_err(|error| anyhow!("{}: {error}", self.name))? {
                (cluster, Held::Row(row, kept)) => {
                    return Ok(self.head.replace((cluster, row, kept)));
                }
                (cluster, Held::Damaged(place)) => {
                    let count = self.damaged.entry(cluster.clone()).or_default();
                    *count += 1;
                    if *count <= MOST_DAMAGED {
                        self.coverage.add_damage(&cluster, &format!("{place} is not a row"));
                    }
                }
            }
        }
        Ok(self.head.take())
    }

    /// Takes the rows of one object or release. Without `cluster`, the label does not count.
    pub fn take(
        &mut self,
        cluster: Option<&str>,
        wanted: [&str; 4],
    ) -> anyhow::Result<Vec<(Row, Fidelity)>> {
        let mut rows: Vec<(Row, Fidelity)> = Vec::new();
        while let Some((label, row, _)) = &self.head
            && cluster.is_none_or(|cluster| cluster == label)
            && identity(row) == wanted
        {
            // A target may be in several inventories.
            let is_known = rows.iter().any(|(known, _)| known == row);
            rows.extend(self.advance()?.filter(|_| !is_known).map(|(_, row, kept)| (row, kept)));
        }
        Ok(rows)
    }

    async fn of(place: Place, mut question: Question, repository: &Path) -> anyhow::Result<Self> {
        let kind = match place {
            Place::Path(path, at) if is_sqlite(&path) => {
                let (sqlite, table) = (Some(path), question.database.table.take());
                question.database = DatabaseOptions { sqlite, table, ..DatabaseOptions::default() };
                question.at = at;
                Kind::Database
            }
            Place::Path(path, Some(_)) if path.exists() => {
                bail!("only a SQLite file has a past; for a repository, write git:BRANCH@TIME")
            }
            Place::Path(path, _) => {
                return Self::of_exports(&question, false, |take| read_path(&path, take));
            }
            Place::Revision { name, inside, at } => {
                let read =
                    |take: RowVisitor<'_>| read_revision(repository, &name, at, &inside, take);
                return Self::of_exports(&Question { at, ..question }, true, read);
            }
            Place::Database { cluster, at } => {
                if let Some(label) = cluster {
                    if !question.filter().admits(&Field::Cluster, &label) {
                        bail!("--cluster leaves this cluster out; drop the flag");
                    }
                    question.clusters = vec![label];
                }
                question.at = at;
                Kind::Database
            }
            Place::Context(name) => {
                question.source.contexts = vec![name];
                Kind::Fresh
            }
            Place::Manifests(path) => {
                question.source.from = vec![path];
                Kind::Fresh
            }
        };
        let mut collection = match open(&question, kind).await? {
            Opened::Fresh(collection) => collection,
            stored => return Self::of_store(stored.into_database()?, &question, kind).await,
        };
        let store = collection.all().await;
        let targets = store.0.iter().flat_map(|part| &part.snapshot.targets);
        let resource_attributes = targets
            .filter_map(|(name, rows)| Some((name.clone(), rows.resource_attribute.clone()?)))
            .collect();
        let side = Self::of_store(Box::new(store), &question, kind).await?;
        if !collection.has_reached {
            bail!("{}", side.coverage.first_cause().unwrap_or_default());
        }
        Ok(Self { is_of_history: false, resource_attributes, ..side })
    }

    async fn of_store(
        store: Box<dyn Store>,
        question: &Question,
        kind: Kind,
    ) -> anyhow::Result<Self> {
        let (recorded, filter) = (store.coverage(question.at).await, question.filter());
        let clusters: BTreeSet<String> = match &recorded {
            Ok(recorded) => recorded.sources.iter().map(|it| it.cluster.clone()).collect(),
            Err(_) => {
                store.count_by(&filter, question.at, &Field::Cluster).await?.into_keys().collect()
            }
        };
        let file = question.database.sqlite.clone().map(|it| it.canonicalize().unwrap_or(it));
        let database =
            (kind == Kind::Database && recorded.is_ok()).then(|| (file, question.clusters.clone()));
        // A cluster that begins to report just now is not covered.
        let filter = filter.with(Field::Cluster, &clusters);
        let stored = Some(Stored { store, filter, at: question.at, database });
        Ok(Self { stored, ..Self::new(recorded, clusters, Box::new(std::iter::empty()), question) })
    }

    fn of_exports(
        question: &Question,
        is_of_history: bool,
        read: impl FnOnce(RowVisitor<'_>) -> Result<Exported, SinkError>,
    ) -> anyhow::Result<Self> {
        let (filter, mut sorter) = (question.filter(), Sorter::default());
        let exported = read(&mut |cluster, row, kept| {
            if filter.admits(&Field::Cluster, cluster)
                && filter.admits(&Field::Target, row.target_name())
                && filter.admits(&Field::Namespace, row.object().namespace())
            {
                sorter.add(cluster, row, kept);
            }
        })?;
        let Exported { mut clusters, coverage: sources, doubts, is_found } = exported;
        if !is_found {
            bail!("there is no export in it; to collect from manifests, write from:PATH");
        }
        clusters.extend(sources.iter().map(|source| source.cluster.clone()));
        let recorded = StoredCoverage { sources, ..StoredCoverage::default() };
        let mut side = Self::new(Ok(recorded), clusters, sorter.finish()?, question);
        doubts.iter().for_each(|doubt| side.coverage.add_damage("", doubt));
        Ok(Self { is_of_history, ..side })
    }

    fn new(
        recorded: Result<StoredCoverage, SinkError>,
        clusters: BTreeSet<String>,
        rows: Sorted,
        question: &Question,
    ) -> Self {
        let at = question.at.unwrap_or_else(Timestamp::now);
        Self {
            name: String::new(),
            coverage: AnswerCoverage::new(recorded, question, at),
            clusters: question.filter().values(&Field::Cluster).cloned().unwrap_or(clusters),
            is_of_history: true,
            resource_attributes: BTreeMap::new(),
            head: None,
            rows: releases::merged(rows),
            stored: None,
            damaged: BTreeMap::new(),
        }
    }
}

fn is_sqlite(path: &Path) -> bool {
    let mut start = [0; 16];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"SQLite format 3\0"
}

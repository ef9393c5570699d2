//! The coverage in records, and the newer confirmations in commit messages.
//!
//! A record that had the time of each export would be part of every commit. So it changes only with
//! the state or the list of files, and each commit has a trailer with the times.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kollect_engine::{Coverage, CoverageState, Gap, Snapshot, reason, summarize};

use super::file_view::FileView;
use super::record::{Record, names_in};
use crate::coverage::{InventoryCoverage, Sources};
use crate::files::Result;

const TRAILER: &str = "Kollect-Confirmed: ";
/// How a line starts in the message that Git, GitLab or GitHub gives a revert, or its merge.
const REVERTS: [&str; 2] = ["This reverts ", "Revert \""];

/// The line `Kollect-Confirmed: RECORD TARGET=TIME…`, if the snapshot confirms any target itself.
pub(super) fn trailer(
    record_path: &str,
    coverage: &InventoryCoverage,
    snapshot: &Snapshot,
) -> Option<String> {
    let mut times = String::new();
    for (name, rows) in &snapshot.targets {
        let recorded = coverage.get(name).and_then(|it| it.confirmed_at);
        let time = rows.coverage.confirmed_at.filter(|time| recorded == Some(*time));
        let is_one_word = !name.contains(|c: char| c.is_whitespace() || c.is_control());
        times.extend(time.filter(|_| is_one_word).map(|time| format!(" {name}={time}")));
    }
    (!times.is_empty()).then(|| format!("{TRAILER}{record_path}{times}"))
}

/// The coverage in some records of one store.
#[derive(Default)]
pub(crate) struct RecordedCoverage {
    records: Vec<Recorded>,
    /// What is damaged or gone, each after its cluster label and inventory.
    faults: Vec<((String, String), String)>,
}

struct Recorded {
    path: String,
    cluster: String,
    inventory: String,
    coverage: InventoryCoverage,
    /// The targets that have a confirmation, and that no commit has named yet.
    sought: BTreeSet<String>,
}

impl RecordedCoverage {
    /// Reads a record, and notes it if that is damaged. For a reader it is not absent, or its
    /// cluster would vanish from the answer.
    pub(crate) fn load(&mut self, store: &mut dyn FileView, path: &str) -> Result<Option<Record>> {
        let record = Record::load(store, path)?;
        let names = match &record {
            Some(record) => record.is_damaged.then(|| record.header.names()),
            None => names_in(path),
        };
        let message = || format!("the record {path} is damaged; restore it, or export again");
        self.faults.extend(names.map(|names| (names, message())));
        Ok(record)
    }

    /// Adds a record's coverage, and notes which of its files are gone.
    pub(crate) fn add(
        &mut self,
        store: &mut dyn FileView,
        path: &str,
        record: &Record,
    ) -> Result<()> {
        let missing = summarize(record.missing_files(store)?, ", ");
        if !missing.is_empty() {
            let message =
                format!("{path} lists what is gone: {missing}; restore that, or export again");
            self.faults.push((record.header.names(), message));
        }
        let confirmed = record.coverage.iter().filter(|(_, it)| it.confirmed_at.is_some());
        self.records.push(Recorded {
            path: path.to_owned(),
            cluster: record.header.cluster.clone(),
            inventory: record.header.inventory(),
            coverage: record.coverage.clone(),
            sought: confirmed.map(|(name, _)| name.clone()).collect(),
        });
        Ok(())
    }

    /// What was found to be damaged or gone.
    pub(crate) fn doubts(&self) -> impl Iterator<Item = String> {
        self.faults.iter().map(|(_, message)| message.clone())
    }

    /// Adds it to `sources`, each target with the time of the last commit that names it. Says
    /// whether the store had that commit for every target.
    ///
    /// A revert ends the search, since older trailers may vouch for rows that it took back.
    pub(crate) fn resolve(mut self, store: &mut dyn FileView, sources: &mut Sources) -> bool {
        if !self.is_resolved() {
            store.commit_messages(&mut |message| {
                if message.lines().any(|line| REVERTS.iter().any(|it| line.starts_with(it))) {
                    self.records.iter_mut().for_each(|record| record.sought.clear());
                }
                let trailers = message.lines().filter_map(|line| line.strip_prefix(TRAILER));
                trailers.for_each(|trailer| self.apply(trailer));
                !self.is_resolved()
            });
        }
        self.records.iter().for_each(|it| sources.add(&it.cluster, &it.inventory, &it.coverage));
        for ((cluster, inventory), message) in &self.faults {
            let (gap, mut failed) =
                (Gap::new(reason::SOURCE_UNREADABLE, message), InventoryCoverage::default());
            failed.insert(String::new(), Coverage::with_gap(CoverageState::Failed, gap));
            sources.add(cluster, inventory, &failed);
        }
        self.is_resolved()
    }

    fn is_resolved(&self) -> bool {
        self.records.iter().all(|record| record.sought.is_empty())
    }

    fn apply(&mut self, trailer: &str) {
        let mut words = trailer.split(' ');
        let path = words.next();
        let Some(record) = self.records.iter_mut().find(|it| path == Some(&it.path)) else {
            return;
        };
        for (name, time) in words.filter_map(|word| word.rsplit_once('=')) {
            if let Ok(time) = time.parse::<Timestamp>()
                && record.sought.remove(name)
                && let Some(coverage) = record.coverage.get_mut(name)
            {
                coverage.confirmed_at = coverage.confirmed_at.max(Some(time));
            }
        }
    }
}

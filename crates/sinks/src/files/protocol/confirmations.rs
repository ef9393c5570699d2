//! Confirmations in commit messages, which are newer than those in a record.
//!
//! A record that had the time of each export would be part of every commit. So it changes only with
//! the state or the list of files, and each commit has a trailer with the times.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kollect_engine::Snapshot;

use super::file_view::FileView;
use super::record::Record;
use crate::coverage::{InventoryCoverage, Sources};

const TRAILER: &str = "Kollect-Confirmed: ";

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
pub(crate) struct RecordedCoverage(Vec<Recorded>);

struct Recorded {
    path: String,
    cluster: String,
    inventory: String,
    coverage: InventoryCoverage,
    /// The targets that have a confirmation, and that no commit has named yet.
    sought: BTreeSet<String>,
}

impl RecordedCoverage {
    pub(crate) fn add(&mut self, path: &str, record: &Record) {
        let confirmed = record.coverage.iter().filter(|(_, it)| it.confirmed_at.is_some());
        self.0.push(Recorded {
            path: path.to_owned(),
            cluster: record.header.cluster.clone(),
            inventory: record.header.inventory(),
            coverage: record.coverage.clone(),
            sought: confirmed.map(|(name, _)| name.clone()).collect(),
        });
    }

    /// Adds it to `sources`, each target with the time of the last commit that names it. Says
    /// whether the store had that commit for every target.
    pub(crate) fn resolve(mut self, store: &mut dyn FileView, sources: &mut Sources) -> bool {
        if !self.is_resolved() {
            store.commit_messages(&mut |message| {
                let trailers = message.lines().filter_map(|line| line.strip_prefix(TRAILER));
                trailers.for_each(|trailer| self.apply(trailer));
                !self.is_resolved()
            });
        }
        self.0.iter().for_each(|it| sources.add(&it.cluster, &it.inventory, &it.coverage));
        self.is_resolved()
    }

    fn is_resolved(&self) -> bool {
        self.0.iter().all(|record| record.sought.is_empty())
    }

    fn apply(&mut self, trailer: &str) {
        let mut words = trailer.split(' ');
        let path = words.next();
        let Some(record) = self.0.iter_mut().find(|it| path == Some(&it.path)) else { return };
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

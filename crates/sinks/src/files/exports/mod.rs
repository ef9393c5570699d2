//! Exports on this machine, read without knowing the sinks that wrote them.

mod disk;
mod revision;

use std::collections::BTreeSet;
use std::sync::Arc;

use kollect_engine::Row;

pub(crate) use self::disk::Disk;
pub use self::disk::read_path;
pub use self::revision::read_revision;
use crate::{Fidelity, Held};

/// The rows that some place holds.
#[derive(Debug, Default)]
pub struct Exported {
    /// Each with its cluster label, which may be empty.
    pub rows: Vec<(Arc<str>, Row, Fidelity)>,
    /// The labels of the rows, and of exports that have none.
    pub clusters: BTreeSet<String>,
    /// Why there may be more rows.
    pub doubts: Vec<String>,
    /// Whether there was any export, even an empty one.
    pub is_found: bool,
}

impl Exported {
    /// What is damaged becomes a doubt.
    pub fn add(&mut self, cluster: &str, held: Held) {
        match held {
            Held::Damaged(place) => self.doubts.push(format!("{place} holds what is not a row")),
            Held::Row(row, fidelity) => {
                let shared = self.rows.last().map(|(last, ..)| last).filter(|it| ***it == *cluster);
                let label = shared.cloned().unwrap_or_else(|| {
                    self.clusters.insert(cluster.to_owned());
                    cluster.into()
                });
                self.rows.push((label, row, fidelity));
            }
        }
    }
}

//! What a scan gives back.

use std::collections::BTreeSet;

use kollect_engine::{Row, SourceCoverage};

use crate::reader::{Fidelity, Held};

/// Takes each row of an export, with its cluster label, which may be empty.
pub type RowVisitor<'a> = &'a mut dyn FnMut(&str, Row, Fidelity);

/// What some place holds besides its rows.
#[derive(Debug, Default)]
pub struct Exported {
    /// The labels of the rows, and of exports that have none.
    pub clusters: BTreeSet<String>,
    /// A sample for each target of each export. Rows and exports without one are `unrecorded`.
    pub coverage: Vec<SourceCoverage>,
    /// What is damaged, so that any row may be missing.
    pub doubts: Vec<String>,
    /// Whether there was any export, even an empty one.
    pub is_found: bool,
}

impl Exported {
    /// Passes on a row of a cluster, or adds a doubt for what is damaged.
    pub(crate) fn add(&mut self, cluster: &str, held: Held, visit: RowVisitor<'_>) {
        match held {
            Held::Damaged(place) => self.doubts.push(format!("{place} holds what is not a row")),
            Held::Row(row, fidelity) => {
                if !self.clusters.contains(cluster) {
                    self.clusters.insert(cluster.to_owned());
                }
                visit(cluster, row, fidelity);
            }
        }
    }
}

//! How the source is faring with one kind.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Reach;
use crate::Problem;

/// Why a list or watch does not work, and when that began.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trouble {
    pub problem: Problem,
    pub since: Timestamp,
}

#[derive(Debug, Default)]
pub(super) struct Contact {
    /// `None` until discovery has answered.
    pub namespaced: Option<bool>,
    pub troubles: BTreeMap<Reach, Trouble>,
}

impl Contact {
    /// Says whether anything changed.
    pub fn set_trouble(&mut self, reach: &Reach, problem: Option<Problem>) -> bool {
        let Some(problem) = problem else {
            return match reach {
                Reach::Cluster => !std::mem::take(&mut self.troubles).is_empty(),
                Reach::Namespace(_) => self.troubles.remove(reach).is_some(),
            };
        };
        let continued = self.troubles.get(reach).or_else(|| {
            let alike = |earlier: &&Trouble| earlier.problem == problem;
            self.troubles.values().find(alike).filter(|_| *reach == Reach::Cluster)
        });
        let since = continued.map_or_else(Timestamp::now, |earlier| earlier.since);
        let trouble = Trouble { problem, since };
        self.troubles.insert(reach.clone(), trouble.clone()) != Some(trouble)
    }

    /// Hands troubles on to the streams that take over. Says whether anything changed.
    pub fn set_reaches(&mut self, reaches: &BTreeSet<Reach>) -> bool {
        if reaches.contains(&Reach::Cluster) {
            return false;
        }
        let count = self.troubles.len();
        let wide = self.troubles.remove(&Reach::Cluster);
        self.troubles.retain(|reach, _| reaches.contains(reach));
        let Some(wide) = wide else { return self.troubles.len() != count };
        for reach in reaches {
            self.troubles.entry(reach.clone()).or_insert_with(|| wide.clone());
        }
        true
    }

    pub fn is_troubled_in(&self, namespace: &str) -> bool {
        self.troubles.contains_key(&Reach::Cluster)
            || self.troubles.contains_key(&Reach::Namespace(namespace.into()))
    }
}

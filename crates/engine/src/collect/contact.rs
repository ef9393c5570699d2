//! How the source is faring with one kind.

use std::collections::BTreeMap;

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
        let Some(problem) = problem else { return self.troubles.remove(reach).is_some() };
        let since = self.troubles.get(reach).map_or_else(Timestamp::now, |earlier| earlier.since);
        let trouble = Trouble { problem, since };
        self.troubles.insert(reach.clone(), trouble.clone()) != Some(trouble)
    }

    pub fn is_troubled_in(&self, namespace: &str) -> bool {
        self.troubles.contains_key(&Reach::Cluster)
            || self.troubles.contains_key(&Reach::Namespace(namespace.into()))
    }
}

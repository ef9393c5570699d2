//! The things that the console asks for.

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum View {
    /// Which clusters and targets there are.
    About,
    Search,
    Versions,
    Timeline,
    /// The workloads that have or had a name.
    Names,
    Workload,
    /// Every change of one object.
    History,
    Rows,
    Counts,
    Fleet,
}

const NAMES: [(View, &str); 10] = [
    (View::About, "about"),
    (View::Search, "search"),
    (View::Versions, "versions"),
    (View::Timeline, "timeline"),
    (View::Names, "names"),
    (View::Workload, "workload"),
    (View::History, "history"),
    (View::Rows, "rows"),
    (View::Counts, "counts"),
    (View::Fleet, "fleet"),
];

impl View {
    /// The view that a path ends in.
    pub fn named(name: &str) -> Result<Self> {
        let unknown =
            || Error::not_found(format!("ask for one of: {}", NAMES.map(|it| it.1).join(", ")));
        NAMES.iter().find(|it| it.1 == name).map(|it| it.0).ok_or_else(unknown)
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|it| it.0 == self).map_or("", |it| it.1)
    }
}

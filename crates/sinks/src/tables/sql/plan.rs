//! The writes that one step needs.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use kollect_engine::{Change, Comparison, Destination, Row, RowStatus, Snapshot, StoredRow};
use serde::Deserialize;

/// One row's share of a step.
#[derive(Debug)]
pub(crate) enum Write<'a> {
    Delete(Removal),
    /// The table is not known to have the key.
    Add(&'a Row),
    /// The table has another value under the key.
    Update(&'a Row),
    /// The table has this value, which only needs a new export time.
    Touch(&'a Row),
}

/// A stored row that must go.
#[derive(Debug)]
pub(crate) struct Removal {
    /// The stored `inventory_name`, where it has a part suffix.
    pub part_name: Option<String>,
    target_name: String,
    uid: String,
    object: String,
}

impl<'a> Write<'a> {
    /// The row's `target_name` and `source_uid`.
    pub fn key(&self) -> (&str, &str) {
        match self {
            Self::Delete(removal) => (&removal.target_name, &removal.uid),
            Self::Add(row) | Self::Update(row) | Self::Touch(row) => key(row),
        }
    }

    /// The value to store, if there is a new one.
    #[cfg(feature = "postgres")]
    pub fn value(&self) -> Option<&'a Row> {
        match self {
            Self::Add(row) | Self::Update(row) => Some(row),
            Self::Delete(_) | Self::Touch(_) => None,
        }
    }

    /// `namespace/name`, for people.
    pub fn object(&self) -> String {
        match self {
            Self::Delete(removal) => removal.object.clone(),
            Self::Add(row) | Self::Update(row) | Self::Touch(row) => row.object().to_string(),
        }
    }

    /// Writes of one group can share a statement.
    pub fn group(&self) -> (u8, Option<&str>, &str) {
        let (rank, part_name) = match self {
            Self::Delete(removal) => (0, removal.part_name.as_deref()),
            Self::Update(_) => (1, None),
            Self::Add(_) => (2, None),
            Self::Touch(_) => (3, None),
        };
        (rank, part_name, self.key().0)
    }
}

/// What a step will do. No two writes store the same key.
#[derive(Debug, Default)]
pub(crate) struct Plan<'a> {
    /// Ordered by [`Write::group`].
    pub writes: Vec<Write<'a>>,
    /// Whether every stored row was read.
    pub compared: bool,
    pub carried: u64,
    pub unseen: u64,
    /// Whether a stored row has a part suffix.
    pub has_parts: bool,
    /// Rows that cannot be stored because a later one of their target has the same UID.
    pub twins: Vec<&'a Row>,
}

impl<'a> Plan<'a> {
    /// Follows the engine's list of changes.
    pub fn of_changes(changes: &'a [Change]) -> Self {
        let mut writes = HashMap::with_capacity(changes.len());
        for change in changes {
            let (row, write) = match change {
                Change::Removed(row) => (row, Write::Delete(Removal::of(row))),
                // A renamed object keeps its key, so its removal and addition are one update.
                Change::Added(row) if writes.contains_key(&key(row)) => (row, Write::Update(row)),
                Change::Added(row) => (row, Write::Add(row)),
                Change::Changed { after, .. } => (after, Write::Update(after)),
            };
            writes.insert(key(row), write);
        }
        Self { writes: writes.into_values().collect(), ..Self::default() }.ordered()
    }

    pub(super) fn ordered(mut self) -> Self {
        self.writes.sort_by(|left, right| left.group().cmp(&right.group()));
        self
    }
}

impl Removal {
    pub(super) fn of(row: &Row) -> Self {
        Self {
            part_name: None,
            target_name: row.target_name().to_owned(),
            uid: row.object().uid().to_owned(),
            object: row.object().to_string(),
        }
    }
}

/// A row as the table holds it.
pub(crate) struct Stored<'a> {
    /// Its `inventory_name`, where that has a part suffix.
    pub part_name: Option<&'a str>,
    pub target_name: &'a str,
    pub uid: &'a str,
    pub payload: &'a str,
}

/// What a stored payload says it is about. All is empty if someone has broken it.
#[derive(Default, Deserialize)]
struct Subject<'a> {
    #[serde(default, borrow)]
    group: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
}

/// Builds a plan from the stored rows, keeping none of their payloads.
pub(crate) struct Planner<'a> {
    snapshot: &'a Snapshot,
    comparison: Comparison<'a>,
    touch: bool,
    live: usize,
    plan: Plan<'a>,
}

impl<'a> Planner<'a> {
    /// With `touch`, unchanged rows get a new export time.
    pub fn new(snapshot: &'a Snapshot, touch: bool) -> Self {
        let plan = Plan { compared: true, ..Plan::default() };
        Self { snapshot, comparison: Comparison::new(snapshot), touch, live: 0, plan }
    }

    /// Judges one stored row. `holds` says whether a stored payload is the value of a row.
    pub fn meet(&mut self, stored: &Stored<'_>, holds: impl FnOnce(&str, &Row) -> bool) {
        let Stored { part_name, target_name, uid, payload } = *stored;
        self.plan.has_parts |= part_name.is_some();
        let identity = StoredRow { target_name, uid, ..StoredRow::default() };
        // The key alone finds a live row, which saves parsing nearly every payload.
        if let RowStatus::Live(row) = self.comparison.meet(&identity) {
            self.live += 1;
            if !holds(payload, row) {
                self.plan.writes.push(Write::Update(row));
            } else if self.touch {
                self.plan.writes.push(Write::Touch(row));
            }
            return;
        }
        self.discard(stored, false);
    }

    /// Deletes a stored row, unless the snapshot cannot tell and no other row takes its place.
    pub(super) fn discard(&mut self, stored: &Stored<'_>, is_replaced: bool) {
        let Stored { part_name, target_name, uid, payload } = *stored;
        let Subject { group, kind, namespace, name } =
            serde_json::from_str(payload).unwrap_or_default();
        let identity = StoredRow {
            target_name,
            uid,
            group: &group,
            kind: &kind,
            namespace: &namespace,
            name: &name,
        };
        if !is_replaced && self.snapshot.is_unknown(&identity) {
            self.plan.carried += 1;
            self.plan.unseen += self.snapshot.count_unseen([identity]);
            self.plan.has_parts |= part_name.is_some();
            return;
        }
        self.plan.writes.push(Write::Delete(Removal {
            part_name: part_name.map(str::to_owned),
            target_name: target_name.to_owned(),
            uid: uid.to_owned(),
            object: if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}") },
        }));
    }

    /// Adds the rows that the table lacks.
    pub fn finish(mut self) -> Plan<'a> {
        let before = self.plan.writes.len();
        self.plan.writes.extend(self.comparison.missing().map(Write::Add));
        if self.live + self.plan.writes.len() - before < self.snapshot.len() {
            let (rows, mut seen) = (self.snapshot.rows().collect::<Vec<_>>(), HashSet::new());
            self.plan.twins = rows.into_iter().rev().filter(|row| !seen.insert(key(row))).collect();
        }
        self.plan.ordered()
    }
}

/// The `resource_namespace` column: the inventory's namespace for a cluster-scoped object.
pub(crate) fn resource_namespace<'a>(row: &'a Row, destination: &'a Destination) -> &'a str {
    match row.object().namespace() {
        "" => &destination.inventory_namespace,
        namespace => namespace,
    }
}

pub(super) fn key(row: &Row) -> (&str, &str) {
    (row.target_name(), row.object().uid())
}

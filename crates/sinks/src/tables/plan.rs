//! The writes that one step needs, and what came of them.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ptr;

use kollect_engine::{Change, Comparison, Row, RowKey, RowStatus, SinkError, Snapshot, StoredRow};
use serde::Deserialize;

/// A step fails when more rows than this are refused: the fault is then the table's.
const MAX_REFUSED: usize = 1000;

/// What a step does to one row.
pub(crate) enum Write<'a> {
    /// Boxed, as a first export has a write for every row.
    Delete(Box<Removal>),
    /// The table has another value under the key.
    Update(&'a Row),
    /// The table is not known to have the key.
    Add(&'a Row),
    /// The table has this value, which only needs a new export time.
    Touch(&'a Row),
}

/// A stored row that is to be deleted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Removal {
    part_name: Option<String>,
    key: RowKey,
    object: String,
}

impl<'a> Write<'a> {
    fn delete(row: &Row) -> Self {
        let (key, object) = (RowKey::of(row).into_owned(), row.object().to_string());
        Self::Delete(Box::new(Removal { part_name: None, key, object }))
    }

    pub fn key(&self) -> RowKey<&str> {
        match self {
            Self::Delete(removal) => removal.key.as_deref(),
            Self::Add(row) | Self::Update(row) | Self::Touch(row) => RowKey::of(row),
        }
    }

    /// The value to store, if there is a new one.
    pub fn value(&self) -> Option<&'a Row> {
        if let Self::Add(row) | Self::Update(row) = self { Some(row) } else { None }
    }

    /// The stored `inventory_name` of a row that is deleted from one of the Go operator's parts.
    pub fn part_name(&self) -> Option<&str> {
        if let Self::Delete(removal) = self { removal.part_name.as_deref() } else { None }
    }

    /// What the writes that can share a statement have in common. Groups run in this order, so
    /// that a part's row is deleted only once the inventory's own name has it.
    pub fn group(&self) -> (Option<&str>, u8, &str) {
        let rank = match self {
            Self::Delete(_) => 0,
            Self::Update(_) => 1,
            Self::Add(_) => 2,
            Self::Touch(_) => 3,
        };
        (self.part_name(), rank, self.key().target_name)
    }
}

/// What a step will do. No two writes store the same key.
#[derive(Default)]
pub(crate) struct Plan<'a> {
    /// Ordered by [`Write::group`].
    pub writes: Vec<Write<'a>>,
    /// Whether every stored row was read.
    pub compared: bool,
    pub findings: Findings,
}

/// What a comparison learns besides the writes. It holds until the next one.
#[derive(Clone, Default)]
pub(crate) struct Findings {
    pub carried: u64,
    pub unseen: u64,
    /// Whether a stored row is in one of the Go operator's parts.
    pub has_parts: bool,
    /// Rows that cannot be stored because a later one has their key: their target's name, and
    /// `namespace/name: cause`.
    pub duplicates: Vec<(String, String)>,
}

impl<'a> Plan<'a> {
    /// Follows the engine's list of changes.
    pub fn of_changes(changes: &'a [Change]) -> Self {
        let mut writes = HashMap::with_capacity(changes.len());
        for change in changes {
            let (row, write) = match change {
                Change::Removed(row) => (row, Write::delete(row)),
                // A renamed object keeps its key, so its removal and addition are one update.
                Change::Added(row) if writes.contains_key(&RowKey::of(row)) => {
                    (row, Write::Update(row))
                }
                Change::Added(row) => (row, Write::Add(row)),
                Change::Changed { after, .. } => (after, Write::Update(after)),
            };
            writes.insert(RowKey::of(row), write);
        }
        Self { writes: writes.into_values().collect(), ..Self::default() }.ordered()
    }

    /// The writes, split by [`Write::group`]. No group is empty.
    pub fn groups(&self) -> impl Iterator<Item = &[Write<'a>]> + Send {
        self.writes.chunk_by(|left, right| left.group() == right.group())
    }

    fn ordered(mut self) -> Self {
        self.writes.sort_by(|left, right| left.group().cmp(&right.group()));
        self
    }
}

/// A row as a table holds it.
#[derive(Clone, Copy)]
pub(crate) struct StoredItem<'a> {
    /// Its `inventory_name`, if that is the name of one of the Go operator's parts.
    pub part_name: Option<&'a str>,
    pub key: RowKey<&'a str>,
    /// JSON text.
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

/// Builds a plan from the stored rows, keeping none of their payloads. The plan leaves each row
/// once, under the inventory's own name: one that is stored twice is deleted and added again.
pub(crate) struct Planner<'a> {
    snapshot: &'a Snapshot,
    comparison: Comparison<'a>,
    touch: bool,
    /// The snapshot's rows, as often as each is stored.
    found: Vec<&'a Row>,
    /// The snapshot's keys, once a part has needed them.
    keys: Option<HashSet<RowKey<&'a str>>>,
    removals: Vec<Removal>,
    plan: Plan<'a>,
}

impl<'a> Planner<'a> {
    /// With `touch`, unchanged rows get a new export time.
    pub fn new(snapshot: &'a Snapshot, touch: bool) -> Self {
        let (comparison, plan) =
            (Comparison::new(snapshot), Plan { compared: true, ..Plan::default() });
        let (found, keys, removals) = Default::default();
        Self { snapshot, comparison, touch, found, keys, removals, plan }
    }

    /// Judges one stored row. `holds` says whether a stored payload is the value of a row.
    pub fn meet(&mut self, item: StoredItem<'_>, holds: fn(&str, &Row) -> bool) {
        if item.part_name.is_some() {
            self.plan.findings.has_parts = true;
            let keys: &HashSet<RowKey<&str>> =
                self.keys.get_or_insert_with(|| self.snapshot.rows().map(RowKey::of).collect());
            let is_replaced = keys.contains(&item.key);
            return self.delete_unless_unknown(item, is_replaced);
        }
        // The key alone finds a live row, which saves parsing nearly every payload.
        let RowKey { target_name, uid } = item.key;
        let identity = StoredRow { target_name, uid, ..StoredRow::default() };
        let RowStatus::Live(row) = self.comparison.meet(&identity) else {
            return self.delete_unless_unknown(item, false);
        };
        self.found.push(row);
        if !holds(item.payload, row) {
            self.plan.writes.push(Write::Update(row));
        } else if self.touch {
            self.plan.writes.push(Write::Touch(row));
        }
    }

    /// Deletes a stored row, unless the snapshot cannot tell and no other row takes its place.
    fn delete_unless_unknown(&mut self, item: StoredItem<'_>, is_replaced: bool) {
        let Subject { group, kind, namespace, name } =
            &serde_json::from_str(item.payload).unwrap_or_default();
        let RowKey { target_name, uid } = item.key;
        let identity = StoredRow { target_name, uid, group, kind, namespace, name };
        if !is_replaced && self.snapshot.is_unknown(&identity) {
            self.plan.findings.carried += 1;
            self.plan.findings.unseen += self.snapshot.count_unseen([identity]);
            return;
        }
        self.removals.push(Removal {
            part_name: item.part_name.map(str::to_owned),
            key: item.key.into_owned(),
            object: match namespace.as_ref() {
                "" => name.to_string(),
                _ => format!("{namespace}/{name}"),
            },
        });
    }

    /// Adds the rows that the table lacks, and replaces those that it has twice.
    pub fn finish(self) -> Plan<'a> {
        let Self { snapshot, comparison, mut found, mut removals, mut plan, .. } = self;
        found.sort_unstable_by_key(|row| ptr::from_ref(*row));
        let copies = || found.chunk_by(|left, right| ptr::eq(*left, *right));
        let doubled: HashMap<_, _> =
            copies().filter(|rows| rows.len() > 1).map(|it| (RowKey::of(it[0]), it[0])).collect();
        plan.writes.retain(|write| !doubled.contains_key(&write.key()));
        plan.writes.extend(doubled.values().flat_map(|row| [Write::delete(row), Write::Add(row)]));

        let before = plan.writes.len();
        plan.writes.extend(comparison.missing().map(Write::Add));
        if copies().count() + plan.writes.len() - before < snapshot.len() {
            let (rows, mut keys) = (Vec::from_iter(snapshot.rows()), HashSet::new());
            for row in rows.into_iter().rev().filter(|row| !keys.insert(RowKey::of(row))) {
                let (object, target) = (row.object(), row.target_name());
                let refusal = format!("{object}: another object of target {target} has its UID");
                plan.findings.duplicates.push((target.to_owned(), refusal));
            }
        }
        removals.sort_unstable();
        removals.dedup_by(|left, right| left.part_name == right.part_name && left.key == right.key);
        plan.writes.extend(removals.into_iter().map(Box::new).map(Write::Delete));
        plan.ordered()
    }
}

/// What the writes of one step did.
#[derive(Default)]
pub(crate) struct Outcome {
    pub written: u64,
    pub deleted: u64,
    /// Whether the history lacked the versions of rows that were stored before.
    pub lacked_history: bool,
    /// Each as `namespace/name: cause`.
    pub refused: BTreeMap<RowKey, String>,
}

impl Outcome {
    /// Counts the rows that a write, or a batch that starts with it, affected.
    pub fn count(&mut self, write: &Write<'_>, rows: u64) {
        match write {
            Write::Delete(_) => self.deleted += rows,
            _ => self.written += rows,
        }
    }

    /// Records a write that the database refused, and fails once there are too many.
    pub fn refuse(&mut self, write: &Write<'_>, cause: &str) -> Result<(), SinkError> {
        let refusal = match write {
            Write::Delete(removal) => format!("{}: {cause}", removal.object),
            Write::Add(row) | Write::Update(row) | Write::Touch(row) => {
                format!("{}: {cause}", row.object())
            }
        };
        if self.refused.len() == MAX_REFUSED {
            return Err(SinkError::terminal(format!(
                "the table refuses more than {MAX_REFUSED} rows, so the export failed; check its \
                 key, constraints and triggers. The last was {refusal}"
            )));
        }
        self.refused.insert(write.key().into_owned(), refusal);
        Ok(())
    }

    /// Whether a write with this one's key was refused. The copies that it was to replace stay.
    pub fn has_refused(&self, write: &Write<'_>) -> bool {
        !self.refused.is_empty() && self.refused.contains_key(&write.key().into_owned())
    }
}

/// Splits items into batches of at most `max_items` and `max_bytes`. No batch is empty, so an
/// item that is larger gets one of its own.
pub(crate) fn batches<T>(
    mut items: &[T],
    (max_items, max_bytes): (usize, usize),
    size: impl Fn(&T) -> usize,
) -> Vec<&[T]> {
    let mut batches = Vec::new();
    while !items.is_empty() {
        let mut bytes = 0;
        let fitting = items.iter().take(max_items).take_while(|item| {
            bytes += size(item);
            bytes <= max_bytes
        });
        let (batch, rest) = items.split_at(fitting.count().max(1));
        batches.push(batch);
        items = rest;
    }
    batches
}

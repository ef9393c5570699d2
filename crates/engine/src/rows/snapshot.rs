//! An inventory at one moment: its rows, and what it does not know.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};
use std::sync::{Arc, LazyLock};

use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};
use kollect_api::NamespaceShard;

use super::order::InExportOrder;
use super::{ObjectId, Row, Seen, StoredRow, Unknown, checksum};
use crate::{Coverage, CoverageState, Gap, GroupKind, reason};

static NO_ROWS: LazyLock<TargetRows> = LazyLock::new(TargetRows::default);

/// An attribute as the profile declares it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Column {
    /// The attribute's key.
    pub name: String,
    /// The profile's `type`, which is free text and may be empty.
    pub type_: String,
    /// The keys of its elements, if it is a list that declares them.
    pub fields: Vec<Column>,
}

impl Column {
    /// A column that declares no fields.
    pub fn new(name: &str, type_: &str) -> Self {
        Self { name: name.to_owned(), type_: type_.to_owned(), fields: Vec::new() }
    }
}

/// One target's share of a snapshot. Clones share their rows.
#[derive(Clone, Debug, Default)]
pub struct TargetRows {
    rows: OrdMap<ObjectId, Row>,
    bytes: u64,
    /// Shared with its clones, and with nothing else: see [`Self::continues`].
    lineage: Arc<()>,
    /// What may be missing from the rows.
    pub unknown: Unknown,
    /// The objects whose extraction fails, and whose stored rows are kept.
    pub(crate) failing: OrdSet<ObjectId>,
    /// Whether a Namespace's labels or annotations decide which objects are selected.
    pub(crate) selects_by_namespace: bool,
    /// Whether part of the unknown will clear up by itself: a list is running, or failing in a way
    /// that passes.
    pub awaits_list: bool,
    /// The profile's attributes; empty while there is no valid profile.
    pub columns: Arc<[Column]>,
    /// The attribute that holds the object itself, when the profile exports resources.
    pub resource_attribute: Option<Arc<str>>,
    /// The reason of the target's `Ready` condition, such as `Collecting` or `Suspended`.
    pub state: &'static str,
    /// How far the rows can be trusted. A sink stores [`Snapshot::coverage`].
    pub coverage: Coverage,
}

impl TargetRows {
    /// The rows of a target that has not been listed: none, and everything is unknown.
    pub(crate) fn unlisted() -> Self {
        let gap = Gap::new(reason::LISTING, "it is being listed");
        let coverage = Coverage::with_gap(CoverageState::Failed, gap);
        Self { unknown: Unknown::everything(), awaits_list: true, coverage, ..Self::default() }
    }

    /// The rows in export order.
    pub fn rows(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().map(|(_, row)| row)
    }

    /// The rows that follow an object's in export order; with `None`, all.
    pub fn rows_after(&self, object: Option<&ObjectId>) -> impl Iterator<Item = &Row> + use<'_> {
        let start = object.cloned().map_or(Bound::Unbounded, Bound::Excluded);
        self.range((start, Bound::Unbounded))
    }

    pub(crate) fn range<R: RangeBounds<ObjectId>>(&self, range: R) -> impl Iterator<Item = &Row> {
        self.rows.range(range).map(|(_, row)| row)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The size of the rows as JSON.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Adds or replaces a row, and says whether that changed anything.
    pub fn put(&mut self, row: Row) -> bool {
        // Looking first keeps an unchanged row from unsharing the map's nodes.
        if self.rows.get(row.object()) == Some(&row) {
            return false;
        }
        self.bytes += row.json_len() as u64;
        if let Some(replaced) = self.rows.insert(row.to_key(), row) {
            self.bytes -= replaced.json_len() as u64;
        }
        true
    }

    /// Removes a row, and says whether there was one.
    pub fn remove(&mut self, object: &ObjectId) -> bool {
        let removed = self.rows.contains_key(object).then(|| self.rows.remove(object)).flatten();
        removed.inspect(|row| self.bytes -= row.json_len() as u64).is_some()
    }

    /// The row of one object.
    pub fn get(&self, object: &ObjectId) -> Option<&Row> {
        self.rows.get(object)
    }

    /// Whether both hold the same rows, at a cost that follows the difference.
    pub(crate) fn has_the_rows_of(&self, other: &Self) -> bool {
        self.rows.diff(&other.rows).next().is_none()
    }

    /// Whether these rows evolved from `earlier`, so that one that is missing was removed. A target
    /// that starts afresh under the same name lacks rows only because it has not listed them yet.
    pub(crate) fn continues(&self, earlier: &Self) -> bool {
        earlier.is_empty() || Arc::ptr_eq(&self.lineage, &earlier.lineage)
    }

    /// Takes everything but the rows from `other`.
    pub(crate) fn copy_all_but_rows(&mut self, other: &Self) {
        *self = Self { rows: std::mem::take(&mut self.rows), bytes: self.bytes, ..other.clone() };
    }

    /// The rows of the objects in one namespace.
    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Row> {
        self.range(ObjectId::namespace_range(namespace))
    }

    /// Whether a partial input leaves it open that the object of a stored row is still selected.
    fn may_still_exist(&self, stored: &StoredRow<'_>, seen: &Seen) -> bool {
        let of_its_name = || ObjectId::name_range(stored.namespace, stored.name);
        let is_replaced = || {
            let kind = GroupKind::new(stored.group, stored.kind);
            self.range(of_its_name()).any(|row| *row.kind() == kind)
        };
        let is_in_doubt = || {
            self.selects_by_namespace && seen.undefined_namespaces.contains(stored.namespace)
                || self.failing.range(of_its_name()).next().is_some()
        };
        !seen.contains(stored) || is_in_doubt() && !is_replaced()
    }
}

/// One row's difference between two snapshots.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The row is new.
    Added(Row),
    /// The row's value changed.
    Changed {
        /// The value that the sink holds.
        before: Row,
        /// The value to store.
        after: Row,
    },
    /// The row is gone; this was its last value.
    Removed(Row),
}

impl Change {
    /// The row's newest value.
    pub fn row(&self) -> &Row {
        match self {
            Self::Added(row) | Self::Changed { after: row, .. } | Self::Removed(row) => row,
        }
    }
}

/// The rows of an inventory, by target name. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The inventory's targets.
    pub targets: BTreeMap<String, TargetRows>,
    /// Whether targets that are not named here may yet turn out to belong to the inventory.
    pub other_targets_unknown: bool,
    /// Set when the input is only a part of the source. Rows of other objects are then unknown.
    pub seen: Option<Seen>,
}

impl Snapshot {
    /// A snapshot that knows everything and holds these rows.
    pub fn from_rows(rows: impl IntoIterator<Item = Row>) -> Self {
        let mut snapshot = Self::default();
        for row in rows {
            snapshot.targets.entry(row.target_name().to_owned()).or_default().put(row);
        }
        snapshot
    }

    /// All rows in export order.
    pub fn rows(&self) -> impl Iterator<Item = &Row> + Clone {
        InExportOrder::of(self.targets.values().map(TargetRows::rows))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.targets.values().map(TargetRows::len).sum()
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length of the `items` array as JSON, without reading a row.
    pub fn items_bytes(&self) -> u64 {
        let commas = self.len().saturating_sub(1) as u64;
        self.targets.values().map(|target| target.bytes).sum::<u64>() + commas + 2
    }

    /// A summary of each `targetNamespace` that has rows. It reads every row.
    pub fn shards(&self) -> Vec<NamespaceShard> {
        let rows = Vec::from_iter(self.rows());
        let shard = |rows: &[&Row]| NamespaceShard {
            namespace: rows[0].target_namespace().to_owned(),
            item_count: rows.len().try_into().ok(),
            target_count: (rows.chunk_by(|a, b| a.target_name() == b.target_name()).count())
                .try_into()
                .ok(),
            checksum: checksum(rows.iter().copied()),
        };
        rows.chunk_by(|a, b| a.target_namespace() == b.target_namespace()).map(shard).collect()
    }

    /// Whether both hold the same rows, at a cost that follows the difference.
    pub fn has_the_rows_of(&self, other: &Self) -> bool {
        self.targets.keys().eq(other.targets.keys())
            && self.walk_changes_since(other).next().is_none()
    }

    /// Whether nothing is unknown.
    pub fn is_complete(&self) -> bool {
        !self.other_targets_unknown
            && self.seen.is_none()
            && self.targets.values().all(|rows| rows.unknown.is_empty())
    }

    /// The names of the targets that may lack rows, sorted.
    pub fn incomplete_targets(&self) -> Vec<String> {
        let incomplete =
            self.targets.iter().filter(|(_, rows)| self.seen.is_some() || !rows.unknown.is_empty());
        incomplete.map(|(name, _)| name.clone()).collect()
    }

    /// The coverage of each target in a sink that holds this snapshot. `carries` says whether the
    /// sink also keeps rows of a target that the snapshot does not know.
    pub fn coverage(&self, carries: impl Fn(&str) -> bool) -> BTreeMap<String, Coverage> {
        let of = |(name, rows): (&String, &TargetRows)| {
            let mut coverage = rows.coverage.clone();
            let may_carry = self.seen.is_some() || !rows.unknown.is_empty();
            let has_gap_in = |namespace: &str| {
                let mut gaps = coverage.gaps.iter();
                gaps.any(|gap| gap.namespace.as_deref().is_none_or(|only| only == namespace))
            };
            // Such rows may lie outside every gap, and nothing confirms them.
            let is_explained = coverage.state > CoverageState::Partial
                || coverage.state == CoverageState::Partial
                    && self.seen.is_none()
                    && rows.unknown.lies_within(has_gap_in);
            if may_carry && !is_explained && carries(name) {
                let message = "rows of an earlier export stay, whose objects this one did not see";
                coverage.add_gap(Gap::new(reason::PARTIAL, message));
            }
            (name.clone(), coverage)
        };
        self.targets.iter().map(of).collect()
    }

    /// Whether the targets of both have the same coverage, but for times and wording.
    pub fn has_the_coverage_of(&self, other: &Self) -> bool {
        let mut targets = self.targets.values().zip(other.targets.values());
        self.targets.keys().eq(other.targets.keys())
            && targets.all(|(ours, theirs)| ours.coverage.continues(&theirs.coverage))
    }

    /// Whether a stored row that this snapshot lacks must be left alone.
    pub fn is_unknown(&self, row: &StoredRow<'_>) -> bool {
        match self.targets.get(row.target_name) {
            Some(target) => target.unknown.covers(row) || self.is_unseen(row),
            None => self.other_targets_unknown,
        }
    }

    /// Whether a stored row is unknown only because the input is partial.
    pub fn is_unseen(&self, row: &StoredRow<'_>) -> bool {
        self.seen.as_ref().is_some_and(|seen| {
            let target = self.targets.get(row.target_name);
            target.is_none_or(|target| {
                target.may_still_exist(row, seen) && !target.unknown.covers(row)
            })
        })
    }

    /// How many of these stored rows are unknown only because the input is partial.
    pub fn count_unseen<'a>(
        &self,
        rows: impl IntoIterator<Item = impl Into<StoredRow<'a>>>,
    ) -> u64 {
        let rows = rows.into_iter().take_while(|_| self.seen.is_some()).map(Into::into);
        rows.filter(|row| self.is_unseen(row)).count() as u64
    }

    /// Whether something that `earlier` did not know may be known now. Both have the same targets.
    pub(crate) fn knows_more_than(&self, earlier: &Self) -> bool {
        let mut targets = self.targets.values().zip(earlier.targets.values());
        earlier.other_targets_unknown && !self.other_targets_unknown
            || earlier.seen != self.seen
            || targets.any(|(now, before)| now.unknown.shrank_since(&before.unknown))
    }

    /// What changed since `earlier`, at a cost that follows the difference.
    ///
    /// Removals come first: an object that is renamed in a file keeps its UID, and with it its
    /// key in a database.
    pub fn changes_since(&self, earlier: &Self) -> Vec<Change> {
        let mut changes = Vec::from_iter(self.walk_changes_since(earlier));
        changes.sort_by_key(|change| !matches!(change, Change::Removed(_)));
        changes
    }

    /// The same changes, found one at a time, so that removals do not come first.
    pub fn walk_changes_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = Change> {
        let gone = earlier.targets.iter().filter(|(name, _)| !self.targets.contains_key(*name));
        let removed = gone.flat_map(|(_, before)| before.rows().cloned().map(Change::Removed));
        removed.chain(self.targets.iter().flat_map(|(name, now)| {
            let before = earlier.targets.get(name).unwrap_or(&NO_ROWS);
            before.rows.diff(&now.rows).map(|item| match item {
                DiffItem::Add(_, row) => Change::Added(row.clone()),
                DiffItem::Update { old, new } => {
                    Change::Changed { before: old.1.clone(), after: new.1.clone() }
                }
                DiffItem::Remove(_, row) => Change::Removed(row.clone()),
            })
        }))
    }
}

//! What to store of an inventory's coverage, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use kollect_engine::{
    Coverage, CoverageState, Envelope, Gap, NamespaceLimits, Snapshot, TargetRows, reason,
};
use kollect_extract::write_canonical;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const BEING_WRITTEN: &str = "an export is writing its rows, or stopped before it had written all";
const TOO_LONG: &str = "the sink has no room for the details; the target's status has them";

/// The coverage of an inventory's targets, by name. It is empty where none is recorded.
///
/// The empty name stands for the whole inventory: it has no target, or too many to name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct InventoryCoverage(BTreeMap<String, Coverage>);

impl Deref for InventoryCoverage {
    type Target = BTreeMap<String, Coverage>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for InventoryCoverage {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// The coverage of an inventory that has no target.
pub(crate) fn without_targets() -> Coverage {
    let message = "the inventory holds no target; give it one, or delete it";
    Coverage::with_gap(CoverageState::Failed, Gap::new(reason::NO_TARGETS, message))
}

/// Whether a snapshot has no row and no whole target. A document of it would pass for an empty
/// inventory with whoever reads only rows.
pub(crate) fn has_only_failures(snapshot: &Snapshot) -> bool {
    snapshot.is_empty()
        && !snapshot.is_complete()
        && !snapshot.targets.values().any(|rows| rows.coverage.state.is_whole())
}

impl InventoryCoverage {
    /// The coverage of a sink that holds the snapshot. `carries` is as for [`Snapshot::coverage`].
    pub fn of(snapshot: &Snapshot, carries: impl Fn(&str) -> bool) -> Self {
        let mut targets = snapshot.coverage(carries);
        if targets.is_empty() {
            targets.insert(String::new(), without_targets());
        }
        Self(targets)
    }

    /// The samples that follow these, for files with the snapshot's rows and with earlier rows of
    /// the `carried` targets.
    pub fn after_export(&self, snapshot: &Snapshot, carried: &BTreeSet<&str>) -> Self {
        let mut stored = self.clone();
        carried.iter().for_each(|target| stored.note_target(target));
        Self::of(snapshot, |target| carried.contains(target)).into_samples(snapshot, &stored)
    }

    /// Reads what was stored. Anything else counts as not recorded, and spoils nothing beside it.
    pub fn parse(stored: &Value) -> Self {
        Self::deserialize(stored).unwrap_or_default()
    }

    pub fn is_unrecorded(&self) -> bool {
        self.is_empty()
    }

    /// Adds a gap to each of the targets of which the sink refuses a row.
    pub fn refusing<'a>(mut self, targets: impl IntoIterator<Item = &'a str>) -> Self {
        let message = "the sink refuses some rows; the inventory's status names them";
        for name in targets {
            if let Some(coverage) = self.get_mut(name).filter(|it| !has(it, reason::ROWS_REFUSED)) {
                coverage.add_gap(Gap::new(reason::ROWS_REFUSED, message));
            }
        }
        self
    }

    /// Notes a target that has rows in the sink, in case nothing is recorded of it.
    pub fn note_target(&mut self, name: &str) {
        if !self.contains_key(name) {
            let of_all = self.get("").cloned().unwrap_or_default();
            self.insert(name.to_owned(), of_all);
        }
    }

    /// Turns the snapshot's coverage into samples that take the place of the `stored` ones.
    pub fn into_samples(self, snapshot: &Snapshot, stored: &Self) -> Self {
        let sample = |(name, coverage): (String, Coverage)| {
            let sample = match stored.get(&name) {
                Some(stored) => sample_after(stored, &coverage, snapshot.targets.get(&name)),
                None => coverage.as_sample(),
            };
            (name, sample)
        };
        let mut samples = BTreeMap::from_iter(self.0.into_iter().map(sample));
        for (name, coverage) in stored.iter().filter(|_| snapshot.other_targets_unknown) {
            samples.entry(name.clone()).or_insert_with(|| coverage.clone());
        }
        if samples.len() > 1 {
            samples.remove("");
        }
        Self(samples)
    }

    /// What is true from the `stored` rows until these are written, for a sink without transactions.
    /// With `hides_rows`, a row that stays may be missing meanwhile.
    pub fn while_writing(&self, stored: &Self, hides_rows: bool) -> Self {
        let meanwhile = |(name, next): (&String, &Coverage)| {
            let gap = Gap::new(reason::LISTING, BEING_WRITTEN);
            let first = || Coverage::with_gap(CoverageState::Failed, gap.clone()).as_sample();
            let mut coverage = stored.get(name).cloned().unwrap_or_else(first);
            let new_gaps = next.gaps.iter().filter(|gap| !coverage.has_gap(gap));
            let new_gaps = Vec::from_iter(new_gaps.cloned());
            coverage.gaps.extend(new_gaps);
            coverage.state = coverage.state.max(next.state);
            if (hides_rows || coverage.limits != next.limits) && !coverage.has_gap(&gap) {
                coverage.add_gap(gap);
            }
            (name.clone(), coverage)
        };
        Self(self.iter().map(meanwhile).collect())
    }

    /// Whether both say the same but for their times and wording.
    pub fn has_the_state_of(&self, other: &Self) -> bool {
        self.keys().eq(other.keys())
            && self.values().zip(other.values()).all(|(ours, theirs)| ours.has_the_state_of(theirs))
    }

    /// The targets that are not whole, for an envelope.
    pub fn incomplete(&self) -> Vec<String> {
        Envelope::incomplete_of(self)
    }

    /// The worst state and the oldest confirmation, without gaps.
    pub fn summary(&self) -> Coverage {
        Coverage {
            state: self.values().map(|it| it.state).max().unwrap_or_default(),
            confirmed_at: self.values().map(|it| it.confirmed_at).min().flatten(),
            is_sample: self.values().any(|it| it.is_sample),
            interval_seconds: self.values().find_map(|it| it.interval_seconds),
            ..Coverage::default()
        }
    }

    /// The most that fits in so many bytes of JSON: all, one gap per target, the summary, or nothing.
    pub fn fit(&self, room: usize) -> Self {
        let fits = |it: &Self| {
            let mut json = Vec::new();
            write_canonical(&mut json, &json!(it));
            json.len() <= room
        };
        let mut shorter = self.clone();
        if fits(&shorter) {
            return shorter;
        }
        shorter
            .values_mut()
            .for_each(|it| it.gaps = Vec::from_iter(it.gaps.first().map(shortened)));
        if fits(&shorter) {
            return shorter;
        }
        let gaps = Vec::from_iter(self.values().find_map(|it| it.gaps.first()).map(shortened));
        let summary = Self([(String::new(), Coverage { gaps, ..self.summary() })].into());
        Some(summary).filter(fits).unwrap_or_default()
    }
}

/// The sample of a target that takes the place of the `stored` one.
///
/// What is stored stays while the target is being listed, and after a run for one namespace. It is
/// still true of the rows, and so a restart changes nothing. Where earlier rows stay beside new ones,
/// it leaves out only the namespaces that both do.
pub(crate) fn sample_after(
    stored: &Coverage,
    coverage: &Coverage,
    rows: Option<&TargetRows>,
) -> Coverage {
    let mut sample = match tells_no_more(coverage, rows, stored) {
        true => stored.clone(),
        false => coverage.clone().after(stored.confirmed_at).as_sample(),
    };
    if has(coverage, reason::PARTIAL) {
        sample.limits = left_out_by_both(&stored.limits, &coverage.limits);
    } else if coverage.confirmed_at.is_none() && stored.confirmed_at.is_some() {
        sample.limits = Arc::clone(&stored.limits);
    }
    if has(coverage, reason::PARTIAL) || coverage.confirmed_at.is_none() {
        sample.unread_namespaces = &stored.unread_namespaces | &coverage.unread_namespaces;
    }
    sample
}

/// Whether rows stay that are unknown without a fault, as they lie outside the namespace that was
/// asked for.
pub(crate) fn is_narrow(coverage: &Coverage, rows: Option<&TargetRows>) -> bool {
    has(coverage, reason::PARTIAL)
        && rows.is_some_and(|rows| rows.coverage.state.is_whole() && !rows.unknown.is_empty())
}

/// The limits of the rows of two exports. Selectors cannot be joined, so the earlier ones stay.
fn left_out_by_both(earlier: &NamespaceLimits, later: &NamespaceLimits) -> Arc<NamespaceLimits> {
    let included = earlier.included_namespaces.as_ref().zip(later.included_namespaces.as_ref());
    let mut excluded_namespaces = &earlier.excluded_namespaces | &later.excluded_namespaces;
    excluded_namespaces.retain(|name| earlier.leaves_out(name) && later.leaves_out(name));
    Arc::new(NamespaceLimits {
        included_namespaces: included.map(|(earlier, later)| earlier | later),
        excluded_namespaces,
        namespace_selectors: earlier.namespace_selectors.clone(),
    })
}

/// A gap that stands for this one and any others, and so concerns every namespace.
fn shortened(gap: &Gap) -> Gap {
    Gap::new(&gap.reason, TOO_LONG)
}

/// Whether the writer has not listed the target or looks at only a part of the stored rows, and
/// knows of no fault that is not stored.
fn tells_no_more(coverage: &Coverage, rows: Option<&TargetRows>, stored: &Coverage) -> bool {
    let is_listing = !coverage.is_sample && has(coverage, reason::LISTING);
    // A writer that has restarted meets only some of the faults that the last one did.
    let still_fails = coverage.confirmed_at.is_none()
        && coverage.state.min(stored.state) >= CoverageState::Stale
        && !has(stored, reason::LISTING);
    let is_no_fault = |gap: &Gap| [reason::LISTING, reason::PARTIAL].contains(&&*gap.reason);
    (is_listing || is_narrow(coverage, rows) || still_fails)
        && coverage.gaps.iter().all(|gap| is_no_fault(gap) || stored.has_gap(gap))
}

fn has(coverage: &Coverage, reason: &str) -> bool {
    coverage.gaps.iter().any(|gap| gap.reason == reason)
}

//! How far a target's rows can be trusted. The collector works it out, sinks store it beside the
//! rows, and every answer reports it.

mod limits;
mod period;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use limits::NamespaceLimits;
pub use period::Period;

use crate::Problem;

/// The states of coverage, from best to worst. docs/coverage.md describes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CoverageState {
    /// A writer follows the source, or the rows were collected for this answer.
    Current,
    /// The rows were right at one time, and nothing follows them for this reader.
    Sampled,
    /// Nothing says how the rows came to be.
    #[default]
    Unrecorded,
    /// Some namespaces, kinds or objects could not be read.
    Partial,
    /// The rows are as they were at the last confirmation, which is too long ago.
    Stale,
    /// The source was never listed.
    Failed,
}

impl CoverageState {
    /// Whether an answer from such rows counts as whole.
    pub fn is_whole(self) -> bool {
        self <= Self::Unrecorded
    }

    /// Its name, as it is stored and printed.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Current => "current",
            Self::Sampled => "sampled",
            Self::Unrecorded => "unrecorded",
            Self::Partial => "partial",
            Self::Stale => "stale",
            Self::Failed => "failed",
        }
    }
}

impl fmt::Display for CoverageState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A part of a target whose rows may be missing or old, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// The only namespace that it concerns. Without one it concerns all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The only kind that it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// One of [`reason`](crate::reason).
    pub reason: String,
    /// The cause and the remedy.
    #[serde(default)]
    pub message: String,
}

impl Gap {
    /// A gap that concerns the whole target.
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        // Postgres could not store it.
        let message = message.into().replace('\0', "\u{fffd}");
        Self { reason: reason.to_owned(), message, ..Self::default() }
    }

    /// The gap without its message, which may be worded anew while the fault stays the same.
    fn identity(&self) -> (&Option<String>, &Option<String>, &str) {
        (&self.namespace, &self.kind, &self.reason)
    }
}

impl From<&Problem> for Gap {
    fn from(problem: &Problem) -> Self {
        Self::new(problem.reason, &problem.message)
    }
}

/// What is known of one target's rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    /// The state when it was recorded. [`Self::at`] gives the state at a later time.
    pub state: CoverageState,
    /// Outside the gaps, the rows hold every change that the source had made by this time.
    #[serde(default)]
    pub confirmed_at: Option<Timestamp>,
    /// What could not be read.
    #[serde(default)]
    pub gaps: Vec<Gap>,
    /// Whether it was taken once, and is not followed.
    #[serde(default, rename = "sample", skip_serializing_if = "std::ops::Not::not")]
    pub is_sample: bool,
    /// How often its writer is to confirm it. Without this it never ages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval_seconds: Option<f64>,
    /// The namespaces that the target leaves out by design.
    #[serde(flatten)]
    pub limits: Arc<NamespaceLimits>,
    /// The Namespaces that the writer may not read. The rows in them are all there, but lack a team
    /// that only the Namespace names. So this is a gap only for a question about teams.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unread_namespaces: BTreeSet<String>,
}

impl Coverage {
    /// How many intervals may pass without a confirmation.
    pub const INTERVALS: u32 = 3;

    /// A state with one gap, and no confirmation.
    pub fn with_gap(state: CoverageState, gap: Gap) -> Self {
        Self { state, gaps: vec![gap], ..Self::default() }
    }

    /// The coverage as it stands at `time`, if nothing newer was recorded.
    pub fn at(mut self, time: Timestamp) -> Self {
        if let Some(limit) = self.longest_silence() {
            self.limit_age(limit, time);
        }
        self
    }

    /// Makes it stale if its confirmation is older than `limit` at `time`, or if it has none.
    pub fn limit_age(&mut self, limit: Duration, time: Timestamp) {
        let is_recent =
            |at: Timestamp| at >= time || time.duration_since(at).unsigned_abs() <= limit;
        if !self.confirmed_at.is_some_and(is_recent) {
            self.state = self.state.max(CoverageState::Stale);
        }
    }

    /// The coverage of a store that holds rows from an `earlier` confirmation. A writer that has
    /// restarted does not know of it.
    pub fn after(mut self, earlier: Option<Timestamp>) -> Self {
        if self.confirmed_at.is_none() && earlier.is_some() {
            (self.state, self.confirmed_at) = (CoverageState::Stale, earlier);
        }
        self
    }

    /// The coverage of a copy that is not confirmed again, and so does not age.
    pub fn as_sample(mut self) -> Self {
        self.state = self.state.max(CoverageState::Sampled);
        (self.is_sample, self.interval_seconds) = (true, None);
        self
    }

    /// Adds a gap, which makes whole coverage partial.
    pub fn add_gap(&mut self, gap: Gap) {
        self.state = self.state.max(CoverageState::Partial);
        self.gaps.push(gap);
    }

    /// Whether it has this gap, however that is worded.
    pub fn has_gap(&self, gap: &Gap) -> bool {
        self.gaps.iter().any(|own| own.identity() == gap.identity())
    }

    /// Drops the gaps in namespaces that are not wanted. Partial coverage may so become whole.
    pub fn narrow(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.unread_namespaces.retain(|name| is_wanted(name));
        let had_gaps = !self.gaps.is_empty();
        self.gaps.retain(|gap| gap.namespace.as_deref().is_none_or(&is_wanted));
        if self.state == CoverageState::Partial && had_gaps && self.gaps.is_empty() {
            self.state =
                if self.is_sample { CoverageState::Sampled } else { CoverageState::Current };
        }
    }

    /// Whether both say the same but for their times and wording. Only a difference is worth a
    /// commit, a message or a row of history.
    pub fn has_the_state_of(&self, other: &Self) -> bool {
        self.state == other.state
            && self.limits == other.limits
            && self.unread_namespaces == other.unread_namespaces
            && self.gaps.iter().map(Gap::identity).eq(other.gaps.iter().map(Gap::identity))
    }

    /// Whether both have the same state and interval, so that one only confirms the other anew.
    pub(crate) fn continues(&self, other: &Self) -> bool {
        self.has_the_state_of(other) && self.interval_seconds == other.interval_seconds
    }

    /// Whether a sink that writes rows must also store this in place of `stored`.
    ///
    /// A confirmation goes back when new rows come from a watch that is behind the others, and the
    /// stored one would vouch for them. One that is an interval ahead keeps the stored one from
    /// lapsing while changes wait out a long batch window.
    pub fn outdates(&self, stored: &Self) -> bool {
        let times = self.confirmed_at.zip(stored.confirmed_at);
        let ahead = times.map_or(0.0, |(ours, theirs)| ours.duration_since(theirs).as_secs_f64());
        !self.continues(stored)
            || ahead < 0.0
            || self.interval_seconds.is_some_and(|interval| ahead >= interval)
    }

    fn longest_silence(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.interval_seconds? * f64::from(Self::INTERVALS)).ok()
    }
}

/// The coverage of one target of one inventory in one cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceCoverage {
    /// The cluster label, or empty.
    pub cluster: String,
    /// `namespace/name`, as the inventory is stored.
    pub inventory: String,
    /// The target's name. Empty for an inventory that has none.
    pub target: String,
    /// What is known of its rows.
    #[serde(flatten)]
    pub coverage: Coverage,
}

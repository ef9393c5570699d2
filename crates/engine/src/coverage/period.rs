//! The history of one target's coverage. It grows with changes of state and with samples.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Coverage, CoverageState, Gap};
use crate::reason;

const SILENT: &str = "the writer was not running, could not reach the sink, or found it changed";

/// A span of time in which a target's coverage had one state.
///
/// Its JSON leaves out its start and its end, which are stored in columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Period {
    /// The state, with the newest confirmation of the period.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The earliest confirmation of the period.
    pub first_confirmed_at: Option<Timestamp>,
    /// When the process started that recorded it. A single run has no such time.
    pub writer_started_at: Option<Timestamp>,
    /// Whether the target had rows at the last report, which the history must then have too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_rows: bool,
    /// Its start.
    #[serde(skip)]
    pub valid_from: Timestamp,
    /// Its end, which is not part of it. The last period has none.
    #[serde(skip)]
    pub valid_to: Option<Timestamp>,
}

impl Period {
    /// The period that a writer begins with a report.
    pub fn new(coverage: Coverage, writer_started_at: Option<Timestamp>, now: Timestamp) -> Self {
        Self {
            first_confirmed_at: coverage.confirmed_at,
            coverage,
            writer_started_at,
            has_rows: false,
            valid_from: now,
            valid_to: None,
        }
    }

    /// The periods that take the place of this open one once `next` is reported, oldest first. One
    /// of them starts when this one does, and no two start at the same time.
    pub fn followed_by(self, mut next: Self) -> Vec<Self> {
        next.coverage = next.coverage.after(self.coverage.confirmed_at);
        next.valid_from = next.valid_from.max(self.valid_from);
        next.first_confirmed_at = next.coverage.confirmed_at;
        // Otherwise each report of a confirmation that stands still would be a new period.
        if next.has_lapsed(next.valid_from) {
            next.coverage.state = CoverageState::Stale;
        }
        let is_same_process = self.writer_started_at == next.writer_started_at;
        let is_unbroken = is_same_process && !self.has_lapsed(next.valid_from);
        let is_same_state = next.coverage.continues(&self.coverage);
        let is_confirmed = self.coverage.state < CoverageState::Stale;
        if is_same_state && (!is_confirmed || is_unbroken && !next.coverage.is_sample) {
            // A confirmation can go back: see `Coverage::outdates`.
            let first_confirmed_at = self.first_confirmed_at.min(next.first_confirmed_at);
            let Self { coverage, has_rows, .. } = next;
            return vec![Self { coverage, first_confirmed_at, has_rows, ..self }];
        }
        let has_missed_nothing = is_unbroken
            || is_same_process && next.coverage.confirmed_at <= self.coverage.confirmed_at;
        let mut periods = match next.coverage.state {
            // Its writer has lost the source, which may have changed since the last confirmation.
            CoverageState::Stale if has_missed_nothing && self.is_followed() => {
                let lost_at = next.coverage.confirmed_at.unwrap_or(self.valid_from);
                next.valid_from = lost_at.clamp(self.valid_from, next.valid_from);
                vec![Self { valid_to: Some(next.valid_from), ..self }]
            }
            _ => self.end(next.valid_from, is_unbroken),
        };
        periods.retain(|period| period.valid_to > Some(period.valid_from));
        periods.push(next);
        periods
    }

    /// The periods that take the place of this open one when its target is removed.
    pub fn closed_by(self, writer_started_at: Option<Timestamp>, now: Timestamp) -> Vec<Self> {
        let is_unbroken = self.writer_started_at == writer_started_at && !self.has_lapsed(now);
        let now = now.max(self.valid_from);
        self.end(now, is_unbroken)
    }

    /// Whether `time` lies in the period.
    pub fn contains(&self, time: Timestamp) -> bool {
        self.valid_from <= time && self.valid_to.is_none_or(|end| time < end)
    }

    /// The coverage at a time in the period, as it is known `now`.
    pub fn coverage_at(&self, time: Timestamp, now: Timestamp) -> Coverage {
        let mut coverage = self.coverage.clone();
        let Some(last) = coverage.confirmed_at.filter(|_| self.is_followed()) else {
            if coverage.confirmed_at > Some(time) {
                coverage.confirmed_at = self.first_confirmed_at;
            }
            return coverage.at(time);
        };
        // Whether a confirmation is still to come shows only now.
        if time >= last && self.valid_to.is_none() && (time >= now || self.has_lapsed(now)) {
            return coverage.at(now);
        }
        // Which confirmation the sink had at that time is not kept, only that it had not lapsed.
        // Even one that is older than that time may have been written, with its rows, after it.
        let oldest = coverage.longest_silence().and_then(|it| time.checked_sub(it).ok());
        coverage.confirmed_at = oldest.max(self.first_confirmed_at).min(Some(last));
        coverage
    }

    /// Whether a writer kept confirming it.
    fn is_followed(&self) -> bool {
        !self.coverage.is_sample && self.coverage.state < CoverageState::Stale
    }

    fn has_lapsed(&self, now: Timestamp) -> bool {
        self.is_followed() && self.coverage.clone().at(now).state == CoverageState::Stale
    }

    /// Closes it. After a break, the time since its last confirmation becomes a stale period.
    fn end(self, now: Timestamp, is_unbroken: bool) -> Vec<Self> {
        let last =
            self.coverage.confirmed_at.unwrap_or(self.valid_from).clamp(self.valid_from, now);
        if is_unbroken || !self.is_followed() || last == now {
            return vec![Self { valid_to: Some(now), ..self }];
        }
        let mut silence = Self { valid_from: last, valid_to: Some(now), ..self.clone() };
        silence.coverage.state = CoverageState::Stale;
        silence.coverage.gaps.push(Gap::new(reason::WRITER_SILENT, SILENT));
        let confirmed = (last > self.valid_from).then_some(Self { valid_to: Some(last), ..self });
        confirmed.into_iter().chain([silence]).collect()
    }
}

//! The work that falls due for a binding with time alone, while nothing changes.

use tokio::time::Instant;

use super::exporter::StepKind;
use crate::plan::{COMPARISON_INTERVAL, SHORTEST_CHECK_INTERVAL};
use crate::{BindingPlan, TARGET_GRACE};

/// When a binding next checks its sink, and when it exports without a change.
pub(super) struct Schedule {
    check: Instant,
    hourly_comparison: Instant,
    /// When the last write of an earlier leader must have ended, until that has passed.
    takeover_comparison: Option<Instant>,
    /// Until this has passed, the stored rows of targets that do not exist are kept.
    pub grace_end: Option<Instant>,
}

impl Schedule {
    pub fn new(plan: &BindingPlan, takeover_comparison: Option<Instant>) -> Self {
        let now = Instant::now();
        Self {
            check: now,
            hourly_comparison: now + COMPARISON_INTERVAL,
            takeover_comparison: takeover_comparison.filter(|at| now < *at),
            grace_end: plan.targets_arrive_late.then_some(now + TARGET_GRACE),
        }
    }

    /// The earliest time at which something is due.
    pub fn next(&self, plan: &BindingPlan) -> Option<Instant> {
        let check = (!plan.interval.is_zero()).then_some(self.check);
        let hourly = (!plan.is_write_only()).then_some(self.hourly_comparison);
        [check, hourly, self.takeover_comparison, self.grace_end].into_iter().flatten().min()
    }

    /// The export that is due now, if one is. The hourly one stays due until it has succeeded.
    pub fn take_export(&mut self, plan: &BindingPlan) -> Option<StepKind> {
        let now = Instant::now();
        let grace_ended = self.grace_end.take_if(|at| *at <= now).is_some();
        let compares = self.takeover_comparison.take_if(|at| *at <= now).is_some()
            || !plan.is_write_only() && self.hourly_comparison <= now;
        if compares { Some(StepKind::Compare) } else { grace_ended.then_some(StepKind::Changes) }
    }

    /// Whether a check is due now. If so, the next is an interval away.
    pub fn take_check(&mut self, plan: &BindingPlan) -> bool {
        let is_due = !plan.interval.is_zero() && self.check <= Instant::now();
        if is_due {
            self.restart_interval(plan);
        }
        is_due
    }

    pub fn restart_interval(&mut self, plan: &BindingPlan) {
        self.check = Instant::now() + plan.interval.max(SHORTEST_CHECK_INTERVAL);
    }

    pub fn check_now(&mut self) {
        self.check = Instant::now();
    }

    pub fn restart_hour(&mut self) {
        self.hourly_comparison = Instant::now() + COMPARISON_INTERVAL;
    }

    /// Brings the next check forward if a new plan has a shorter interval.
    pub fn shorten_interval(&mut self, plan: &BindingPlan) {
        self.check = self.check.min(Instant::now() + plan.interval);
    }
}

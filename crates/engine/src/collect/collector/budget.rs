//! Keeps the rows of all targets within one budget, so that none ends the process for the others.
//!
//! Nothing is reserved: a target may use all that the others leave. Once the budget is exceeded,
//! a target that holds more than its share is stopped, and its rows leave memory. To sinks it then
//! looks as it would after a restart, so they keep what they have.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Collector, State};
use crate::collect::target::{OverBudget, Retry, TargetState};
use crate::{Backoff, Key, Problem, RowBudget, reason};

/// Only a list can tell whether a stopped target's rows fit by now, so lists are spaced out.
const FIRST_RETRY: Duration = Duration::from_secs(30);
const LONGEST_RETRY: Duration = Duration::from_secs(900);

impl Collector {
    /// Lists a target again that was stopped for its size, if one is due. Call it every few seconds.
    ///
    /// One is tried at a time, or a target that would fit could fail for one that does not.
    pub fn retry_stopped_target(&self) {
        let mut guard = self.lock();
        let state = &mut *guard;
        if state.targets.values().any(|it| it.retry() == Some(Retry::Unchanged) && !it.settled) {
            return;
        }
        let waiting = state.targets.values_mut().filter_map(|target| match target.retry()? {
            Retry::DueAt(time) => Some((time, target)).filter(|_| time <= Instant::now()),
            Retry::Unchanged | Retry::Edited => None,
        });
        if let Some((_, target)) = waiting.min_by_key(|(time, _)| *time) {
            target.start_retry();
            target.configure(&state.namespaces, &state.kinds);
            state.publish_demands();
        }
    }
}

impl State {
    /// Stops targets until the rows fit the budget, after they have grown by `bytes`.
    pub(super) fn keep_within_budget(&mut self, bytes: u64) {
        // Adding up every target is needed only when the room that the last sum left is used up.
        if let Some(room) = self.room.checked_sub(bytes) {
            self.room = room;
            return;
        }
        let Some(budget) = self.budget.clone() else { return };
        self.room = loop {
            match budget.bytes.checked_sub(self.targets.values().map(TargetState::bytes).sum()) {
                Some(room) => break room,
                None => self.stop_largest(&budget),
            }
        };
    }

    /// Stops the largest target of whoever holds most. The platform's targets are sure of half the
    /// budget together, and so are the tenants'. One that is retried unchanged goes before all.
    fn stop_largest(&mut self, budget: &RowBudget) {
        let mut held: BTreeMap<&str, u64> = BTreeMap::new();
        for (key, target) in &self.targets {
            *held.entry(budget.tenant_of(key)).or_default() += target.bytes();
        }
        let is_platform_over = held.get("").is_some_and(|bytes| *bytes > budget.bytes / 2);
        let rank = |(key, target): &(&Key, &TargetState)| {
            let tenant = budget.tenant_of(key);
            let is_side_over = tenant.is_empty() == is_platform_over;
            (target.retry() == Some(Retry::Unchanged), is_side_over, held[tenant], target.bytes())
        };
        let holding = self.targets.iter().filter(|(_, target)| target.bytes() > 0);
        let Some(key) = holding.max_by_key(rank).map(|(key, _)| key.clone()) else { return };
        let Some(target) = self.targets.get_mut(&key) else { return };

        let message = format!(
            "its rows take more than its share of the operator's {} bytes for rows, so it is \
             stopped and its stored rows stay. Extract less or select fewer objects, or raise the \
             operator's memory limit or --max-total-row-bytes",
            budget.bytes
        );
        tracing::warn!(target = %key, reason = reason::ROW_BUDGET_EXCEEDED, "{message}");
        let earlier = target.over_budget.take().map(|earlier| earlier.backoff);
        let mut backoff = earlier.unwrap_or(Backoff::new(FIRST_RETRY, LONGEST_RETRY));
        target.stop(OverBudget {
            problem: Problem::new(reason::ROW_BUDGET_EXCEEDED, message),
            plan: Arc::clone(&target.plan),
            retry: Retry::DueAt(Instant::now() + backoff.fail()),
            backoff,
        });
        target.configure(&self.namespaces, &self.kinds);
        self.publish_demands();
    }
}

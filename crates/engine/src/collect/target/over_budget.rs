//! Stops a target whose rows take too much memory, and lets it try again.

use std::sync::Arc;

use tokio::time::Instant;

use super::TargetState;
use crate::{Backoff, Problem, TargetPlan, TargetRows, Unknown};

/// About what an object takes whose extraction fails: its id, and a message.
const FAILURE_BYTES: u64 = 512;

/// Why a target was stopped for its size. It lasts until a retry has listed all that it can, so that
/// neither status nor sinks notice a retry that fails.
pub(in crate::collect) struct OverBudget {
    pub problem: Problem,
    /// What the target is meant to collect.
    pub plan: Arc<TargetPlan>,
    pub retry: Retry,
    pub backoff: Backoff,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::collect) enum Retry {
    DueAt(Instant),
    /// It is listed as it was, and so must not cost another target its place.
    Unchanged,
    /// It has a new plan, and the claim of a new target.
    Edited,
}

impl TargetState {
    /// About the memory that its rows and failures take.
    pub fn bytes(&self) -> u64 {
        // Helm's current revisions are in both.
        self.rows.bytes().max(self.helm_revisions.bytes())
            + self.failures.len() as u64 * FAILURE_BYTES
    }

    /// Why it collects nothing: for its plan, or for its size.
    pub fn why_stopped(&self) -> Option<&Problem> {
        self.plan.problem().or(self.over_budget.as_ref().map(|it| &it.problem))
    }

    /// How far it is with trying again, if it was stopped for its size.
    pub fn retry(&self) -> Option<Retry> {
        self.over_budget.as_ref().map(|it| it.retry)
    }

    /// The plan that it was given, also while it is stopped for its size.
    pub fn given_plan(&self) -> &Arc<TargetPlan> {
        self.over_budget.as_ref().map_or(&self.plan, |it| &it.plan)
    }

    /// Takes a new plan. That is a retry if it was stopped for its size.
    pub fn set_plan(&mut self, plan: &Arc<TargetPlan>) {
        match &mut self.over_budget {
            Some(over) if over.plan == *plan => return,
            Some(over) => (over.plan, over.retry) = (Arc::clone(plan), Retry::Edited),
            None => {}
        }
        self.plan = Arc::clone(plan);
    }

    /// Drops its rows, which makes all of them unknown. Call `configure` next.
    pub fn stop(&mut self, over_budget: OverBudget) {
        self.retire_parts();
        *self = Self {
            interval: self.interval,
            own_watches: std::mem::take(&mut self.own_watches),
            limits: Arc::clone(&self.limits),
            holds_secret_data: self.holds_secret_data,
            holds_secret_copies: self.holds_secret_copies,
            has_withdrawn_secrets: self.has_withdrawn_secrets,
            ..Self::new(&Arc::new(over_budget.plan.stopped_by(over_budget.problem.clone())))
        };
        self.over_budget = Some(over_budget);
    }

    /// Lets a stopped target collect again. Call `configure` next.
    pub fn start_retry(&mut self) {
        if let Some(over) = &mut self.over_budget {
            (self.plan, over.retry) = (Arc::clone(&over.plan), Retry::Unchanged);
        }
    }

    /// Its share of a snapshot while it is stopped for its size: no rows, and all unknown that may
    /// be stored. It awaits a list, so that no write-only sink is sent that.
    pub fn rows_while_over_budget(&self) -> Option<TargetRows> {
        self.over_budget.as_ref()?;
        let mut rows = TargetRows::unlisted();
        rows.unknown = Unknown {
            allowed_scope: Arc::clone(&self.rows.unknown.allowed_scope),
            secrets_forbidden: self.rows.unknown.secrets_forbidden,
            secrets_only_in: self.opt_in_namespaces.clone(),
            ..Unknown::everything()
        };
        Some(rows)
    }
}

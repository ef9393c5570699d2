//! Works out a target's coverage from what has been listed, what fails, and what was confirmed.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use jiff::Timestamp;

use super::WatchScope;
use super::demand::FeedState;
use super::kind_status::{KindStatuses, WatchError};
use super::refusals::refusal_of_kinds;
use super::target::TargetState;
use crate::rows::KindGap;
use crate::{Coverage, CoverageState, Gap, NamespaceLimits, ObjectId, reason, summarize};

/// The most gaps that name a namespace. One more, without a namespace, then stands for the rest.
const MOST_GAPS: usize = 100;
/// The most failing objects that one gap names.
const MOST_NAMES: usize = 5;

/// The oldest confirmation among some parts.
#[derive(Default)]
struct Oldest(Option<Timestamp>);

impl Oldest {
    fn add(&mut self, time: Timestamp) {
        self.0 = Some(self.0.map_or(time, |oldest| oldest.min(time)));
    }
}

/// How far discovery is confirmed, in the groups that answer and in those that no longer do.
#[derive(Default)]
struct GroupTimes {
    answering: Oldest,
    failing: Oldest,
}

impl TargetState {
    pub(super) fn coverage(&self, kinds: &KindStatuses) -> Coverage {
        let (state, confirmed_at, mut gaps) = match self.why_stopped() {
            None => self.judge_parts(kinds),
            Some(problem) => {
                let is_paused = [reason::SUSPENDED, reason::DELETED].contains(&problem.reason);
                let has_run = is_paused || self.confirmed_before_stop.is_some();
                let state = if has_run { CoverageState::Stale } else { CoverageState::Failed };
                (state, self.confirmed_before_stop, vec![problem.into()])
            }
        };
        if let Some(more) = gaps.get(MOST_GAPS) {
            let rest = Gap::new(&more.reason, "further namespaces or kinds are not covered");
            gaps.truncate(MOST_GAPS);
            gaps.push(rest);
        }
        let (limits, unread_namespaces) =
            (Arc::clone(&self.limits), self.unread_namespaces.clone());
        Coverage { state, confirmed_at, gaps, limits, unread_namespaces, ..Coverage::default() }
    }

    fn judge_parts(&self, kinds: &KindStatuses) -> (CoverageState, Option<Timestamp>, Vec<Gap>) {
        let mut gaps = Vec::from_iter(self.denial().iter().map(Gap::from));
        let (mut followed, mut refused) = (Oldest::default(), Oldest::default());
        let (mut is_lost, mut listing) = (false, 0);
        let discovered_at = self.judge_groups(kinds, &mut gaps, &mut is_lost);
        for (feed, (_, unlisted)) in self.feeds.iter().zip(&self.rows.unknown.kinds) {
            let Some(status) = kinds.get(&feed.kind) else { continue };
            let gap = |namespace: Option<&str>, gap: Gap| Gap {
                namespace: namespace.filter(|name| !name.is_empty()).map(str::to_owned),
                kind: Some(feed.feed.origin.gvk().kind.clone()),
                ..gap
            };
            // Among hundreds of kinds, one that fails is a gap. Discovery tells if all are lost.
            let is_local = |error: &WatchError| error.needs_action() || feed.is_one_of_many();
            let mut is_blocked = false;
            for (scope, error) in feed.errors(status) {
                is_lost |= !is_local(error);
                is_blocked |= *scope == WatchScope::Cluster;
                if !feed.is_refused_among_many(error) {
                    gaps.push(gap(scope.namespace(), (&error.problem).into()));
                }
            }
            // What is being listed for an edit or a new namespace was not wanted before. So the
            // rows are still whole as of the confirmation that they had then.
            let mut await_list = |namespace, followed: &mut Oldest| match self.whole_before_edit {
                Some(time) => followed.add(time),
                None if listing > MOST_GAPS => {}
                None => {
                    listing += 1;
                    gaps.push(gap(namespace, Gap::new(reason::LISTING, "it is being listed")));
                }
            };
            let Some(parts) = &feed.parts else {
                if !is_blocked {
                    await_list(None, &mut followed);
                }
                continue;
            };
            if let Some(time) = status.answered_at.filter(|_| parts.is_empty()) {
                followed.add(time);
            }
            let is_listed = matches!(unlisted, KindGap::In(namespaces) if namespaces.is_empty());
            let distinct = if is_listed && status.is_uniform() { 1 } else { parts.len() };
            for (namespace, part) in parts.iter().take(distinct) {
                let confirmed = status.confirmed_in(namespace).filter(|_| part.is_listed());
                let error = status.error_in(namespace);
                let before_error = error.and_then(|error| error.confirmed_at);
                match (error, confirmed.map(|time| before_error.unwrap_or(time).min(time))) {
                    (Some(error), Some(time)) if is_local(error) => refused.add(time),
                    (_, Some(time)) => followed.add(time),
                    (Some(_), None) => {}
                    (None, None) => await_list(Some(namespace), &mut followed),
                }
            }
        }
        gaps.extend(self.failure_gaps().take(MOST_GAPS + 1));
        for (scope, refused) in self.refused_kinds(kinds).into_iter().take(MOST_GAPS + 1) {
            let gap = Gap::from(&refusal_of_kinds(&refused, scope.namespace()));
            gaps.extend(refused.into_iter().take(MOST_GAPS + 1).map(|kind| Gap {
                namespace: scope.namespace().map(str::to_owned),
                kind: Some(kind.to_owned()),
                ..gap.clone()
            }));
        }
        // Discovery confirms by itself only that there is nothing to list.
        let has_no_part = |feed: &FeedState| feed.parts.as_ref().is_some_and(BTreeMap::is_empty);
        if let Some(time) = discovered_at.answering.0 {
            match followed.0.is_some() || self.feeds.iter().all(has_no_part) {
                true => followed.add(time),
                false => refused.0 = refused.0.map(|own| own.min(time)),
            }
        }
        discovered_at.failing.0.into_iter().for_each(|time| refused.add(time));
        match (followed.0, refused.0.or(self.whole_before_edit)) {
            (Some(time), _) if is_lost => (CoverageState::Stale, Some(time), gaps),
            (Some(time), _) if gaps.is_empty() => (CoverageState::Current, Some(time), gaps),
            (Some(time), _) => {
                if self.holds_replaced_kinds && gaps.iter().all(|gap| gap.namespace.is_some()) {
                    let message =
                        "rows of an earlier kind stay until each new kind has been listed";
                    gaps.push(Gap::new(reason::PARTIAL, message));
                }
                (CoverageState::Partial, Some(time), gaps)
            }
            (None, earlier) => {
                // A first list is one gap, however many namespaces it takes.
                let mut is_first = true;
                gaps.retain_mut(|gap| {
                    if gap.reason == reason::LISTING {
                        (gap.namespace, gap.kind) = (None, None);
                    }
                    gap.reason != reason::LISTING || std::mem::take(&mut is_first)
                });
                (earlier.map_or(CoverageState::Failed, |_| CoverageState::Stale), earlier, gaps)
            }
        }
    }

    /// Adds the gaps of the groups that its patterns ask about, and tells how far those are confirmed.
    fn judge_groups(
        &self,
        kinds: &KindStatuses,
        gaps: &mut Vec<Gap>,
        is_lost: &mut bool,
    ) -> GroupTimes {
        let mut times = GroupTimes::default();
        let Some(patterns) = &self.patterns else { return times };
        for (group, status) in patterns.statuses(kinds) {
            let has_failed = status.answer.iter().any(|answer| answer.failed.contains_key(group));
            let is_refused = status.error.as_ref().is_some_and(WatchError::needs_action);
            *is_lost |= status.error.is_some() && !is_refused;
            gaps.extend(status.error.iter().map(|error| Gap::from(&error.problem)));
            match (status.confirmed_at, self.whole_before_edit) {
                (Some(time), _) if has_failed || is_refused => times.failing.add(time),
                (Some(time), _) => times.answering.add(time),
                (None, _) if has_failed || status.error.is_some() => {}
                (None, Some(time)) => times.answering.add(time),
                (None, None) => gaps.push(Gap::new(reason::LISTING, "it is being listed")),
            }
        }
        gaps.extend(patterns.failed_groups(kinds).into_iter().map(Gap::from));
        times
    }

    /// A gap for each namespace with objects that fail. It reads only the first few of each.
    fn failure_gaps(&self) -> impl Iterator<Item = Gap> {
        let mut start = Bound::Unbounded;
        std::iter::from_fn(move || {
            let (first, (_, problem)) =
                self.failures.range((start.clone(), Bound::Unbounded)).next()?;
            let range = ObjectId::namespace_range(first.namespace());
            start = Bound::Included(range.end.clone());
            let mut names = self.failures.range(range).map(|(object, _)| object.name());
            let shown = summarize(names.by_ref().take(MOST_NAMES), ", ");
            let others = if names.next().is_some() { " and others" } else { "" };
            Some(Gap {
                namespace: Some(first.namespace().to_owned()).filter(|name| !name.is_empty()),
                ..Gap::new(problem.reason, format!("{shown}{others}: {problem}"))
            })
        })
    }

    /// The rules that limit its namespaces, with the namespaces that have opted out.
    pub(super) fn namespace_limits(&self) -> NamespaceLimits {
        let parts = || self.feeds.iter().flat_map(|state| state.parts.iter().flatten());
        let is_cluster_scoped = |state: &FeedState| {
            state.parts.as_ref().is_some_and(|parts| parts.contains_key(""))
                && !state.feed.origin.kind().is_namespace()
        };
        let mut limits = NamespaceLimits::default();
        if let Ok(collection) = &self.plan.collection
            && !self.feeds.iter().all(is_cluster_scoped)
        {
            limits = collection.filter.limits(&self.plan.allowed_scope);
            let opted_out = parts().filter(|(_, part)| part.placement.has_opted_out());
            limits.excluded_namespaces.extend(opted_out.map(|(name, _)| name.to_string()));
            let selectors = self.feeds.iter().flat_map(|state| state.feed.namespace_selectors());
            limits.namespace_selectors.extend(selectors);
        }
        limits
    }
}

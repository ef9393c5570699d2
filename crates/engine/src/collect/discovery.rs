//! Which kinds a source has in the groups that patterns ask about, and which of them a target gets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kollect_api::Gvk;

use super::MatchedKind;
use super::kind_status::{GroupStatus, KindStatuses, WatchError};
use crate::select::{Feed, Patterns};
use crate::{GroupKind, Problem};

impl Patterns {
    /// A feed for each discovered kind that is to be collected and is not among the `named`.
    pub(super) fn feeds(
        &self,
        named: &[Arc<Feed>],
        kinds: &KindStatuses,
    ) -> Vec<(Arc<Feed>, Option<MatchedKind>)> {
        let mut taken = BTreeSet::from_iter(named.iter().map(|feed| feed.origin.kind().clone()));
        let answers =
            self.groups().into_iter().filter_map(|it| kinds.groups.get(&it)?.answer.as_ref());
        let feeds = answers.flat_map(|answer| &answer.kinds).filter_map(|served| {
            let is_one_of_many = self.judge(served).ok()?.kind == Gvk::ANY;
            taken.insert(GroupKind::of(&served.gvk)).then(|| {
                let matched = MatchedKind { served: served.clone(), is_one_of_many };
                (Arc::new(self.template.for_kind(&served.gvk, false)), Some(matched))
            })
        });
        feeds.collect()
    }

    /// What the patterns could match where discovery has not answered, or has failed.
    pub(super) fn undiscovered(&self, kinds: &KindStatuses) -> Arc<[Gvk]> {
        let mut undiscovered = Vec::new();
        for group in self.groups() {
            match kinds.groups.get(&group).and_then(|status| status.answer.as_ref()) {
                Some(it) => undiscovered.extend(it.failed.keys().flat_map(|it| self.within(it))),
                None => undiscovered.extend(self.within(&group)),
            }
        }
        undiscovered.into()
    }

    /// Each group that they ask about, with what the source has reported.
    pub(super) fn statuses<'a>(
        &self,
        kinds: &'a KindStatuses,
    ) -> impl Iterator<Item = (&'a String, &'a GroupStatus)> {
        let groups = self.groups().into_iter();
        groups.filter_map(|group| kinds.groups.get_key_value(&group))
    }

    /// Why groups in which they could match did not tell their kinds.
    pub(super) fn failed_groups<'a>(&self, kinds: &'a KindStatuses) -> Vec<&'a Problem> {
        let answers = self.statuses(kinds).filter_map(|(_, status)| status.answer.as_ref());
        let mut failed = BTreeMap::from_iter(answers.flat_map(|answer| &answer.failed));
        failed.retain(|group, _| !self.within(group).is_empty());
        failed.into_values().collect()
    }

    /// Whether a group's first answer is still to come, with no error that `stops` the wait.
    pub(super) fn awaits_discovery(
        &self,
        kinds: &KindStatuses,
        stops: fn(&WatchError) -> bool,
    ) -> bool {
        self.groups().into_iter().any(|group| {
            let status = kinds.groups.get(&group);
            status.is_none_or(|it| it.answer.is_none() && !it.error.as_ref().is_some_and(stops))
        })
    }
}

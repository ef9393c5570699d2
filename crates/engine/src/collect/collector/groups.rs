//! Asks a source for the kinds of the groups that patterns name, and takes its answers.

use jiff::Timestamp;
use tokio::sync::watch;

use super::{Collector, State};
use crate::Problem;
use crate::collect::kind_status::WatchError;
use crate::collect::target::TargetState;
use crate::collect::{Discovered, GroupDemand, GroupDemands};

impl Collector {
    /// The groups whose kinds a source is to tell.
    pub fn group_demands(&self) -> watch::Receiver<GroupDemands> {
        self.lock().group_demands.subscribe()
    }

    /// Records which kinds a group had at `time`, or why the source gives no answer. Patterns then
    /// match those kinds, and the rows of any that are gone are deleted. `epoch` is the demand's.
    pub fn set_discovered(
        &self,
        group: &str,
        epoch: u64,
        time: Timestamp,
        outcome: Result<Discovered, Problem>,
    ) {
        let mut guard = self.lock();
        let state = &mut *guard;
        let is_demanded =
            state.group_demands.borrow().get(group).is_some_and(|it| it.epoch == epoch);
        let Some(status) = state.kinds.groups.get(group).filter(|_| is_demanded) else { return };
        let is_new = outcome.as_ref().is_ok_and(|answer| status.answer.as_ref() != Some(answer));
        let is_concerned = |it: &&mut TargetState| {
            is_new && it.patterns.iter().any(|patterns| patterns.groups().contains(group))
        };
        let mut concerned = Vec::from_iter(state.targets.values_mut().filter(is_concerned));
        concerned.iter_mut().for_each(|target| target.prepare_edit(&state.kinds));
        let Some(status) = state.kinds.groups.get_mut(group) else { return };
        let error = outcome.as_ref().err().cloned();
        let error = error.map(|problem| WatchError { problem, confirmed_at: status.confirmed_at });
        let is_news = std::mem::replace(&mut status.error, error) != status.error;
        if let Ok(answer) = outcome {
            if !answer.failed.contains_key(group) {
                status.confirmed_at = Some(time);
            }
            status.answer = Some(answer);
        }
        concerned.iter_mut().for_each(|target| target.configure(&state.namespaces, &state.kinds));
        if is_new {
            state.publish_demands();
        } else if is_news {
            state.notify_all();
        }
    }
}

impl State {
    pub(super) fn publish_group_demands(&mut self) {
        let (earlier, mut demands) = (self.group_demands.borrow().clone(), GroupDemands::new());
        for TargetState { patterns, interval, .. } in self.targets.values() {
            for group in patterns.iter().flat_map(|patterns| patterns.groups()) {
                let epoch = earlier.get(&group).map_or(self.revision, |earlier| earlier.epoch);
                self.kinds.groups.entry(group.clone()).or_default();
                let demand =
                    demands.entry(group).or_insert(GroupDemand { interval: *interval, epoch });
                demand.interval = demand.interval.min(*interval);
            }
        }
        self.kinds.groups.retain(|group, _| demands.contains_key(group));
        if demands != earlier {
            self.group_demands.send_replace(demands);
        }
    }
}

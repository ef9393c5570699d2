//! `--watch`: keeps the sinks and the printed rows up to date until stopped.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kollect_engine::{
    BindingId, BindingState, Bindings, Collector, Delivery, Intent, Key, Plan, reason,
};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use super::once::describe;
use super::{Job, NOTHING_DONE, exit_code};
use crate::print::{Printer, is_closed_pipe, note};
use crate::process;
use crate::session::health::{has_something_to_say, is_at_fault, reports, target_messages};
use crate::session::{Live, Session, prefix};

/// How often the terminal is brought up to date. Exports do not wait for it.
pub const REFRESH: Duration = Duration::from_millis(200);
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn run(job: Job) -> anyhow::Result<u8> {
    let Job { sessions, mut printer, names_contexts } = job;
    let mut stop = pin!(process::stop_signal()?);
    let exports = sessions.iter().any(|session| exported(&session.plan).next().is_some());
    let mut starting = JoinSet::from_iter(sessions.into_iter().map(Session::follow));
    let (mut followers, mut worst) = (Vec::new(), 0);
    let mut refresh = interval(REFRESH);
    refresh.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !(starting.is_empty() && followers.is_empty()) {
        tokio::select! {
            () = &mut stop => break,
            Some(started) = starting.join_next() => match started? {
                Ok(live) => followers.push(Follower::new(live, names_contexts)),
                Err(failure) => {
                    note(format_args!("error: {failure}"));
                    worst = NOTHING_DONE;
                }
            },
            _ = refresh.tick() => {}
        }
        followers.iter_mut().for_each(|follower| follower.refresh(printer.as_mut()));
        match printer.as_mut().map(Printer::print) {
            Some(Err(error)) if is_closed_pipe(&error) && exports => printer = None,
            Some(outcome) => outcome?,
            None => {}
        }
    }
    if exports && !starting.is_empty() {
        worst = NOTHING_DONE;
    }
    let codes = JoinSet::from_iter(followers.into_iter().map(Follower::stop)).join_all().await;
    Ok(codes.into_iter().fold(worst, u8::max))
}

fn exported(plan: &Plan) -> impl Iterator<Item = &BindingId> {
    let active = plan.inventories.values().filter(|inventory| inventory.intent == Intent::Export);
    active.flat_map(|inventory| &inventory.bindings).map(|binding| &binding.id)
}

/// The exports of one context.
pub struct Follower {
    live: Live,
    pub bindings: Bindings,
    /// The inventories that have something that is not a failure, and so have started.
    exporting: Plan,
    progress: Progress,
}

impl Follower {
    pub fn new(live: Live, names_context: bool) -> Self {
        let bindings = Bindings::new(live.collector.clone(), Arc::clone(&live.backends));
        let at = if names_context { prefix(&live.context) } else { String::new() };
        let progress = Progress { at, ..Progress::default() };
        Self { live, bindings, exporting: Plan::default(), progress }
    }

    pub fn refresh(&mut self, printer: Option<&mut Printer>) {
        let Live { context, cluster_name, collector, plan, .. } = &mut self.live;
        let plan = plan.borrow_and_update();
        let is_listed = |key: &Key| collector.report(key).is_some_and(|report| !report.listing);
        let is_ready =
            |keys: &[Key]| keys.iter().any(is_listed) && has_something_to_say(collector, keys);
        let mut changed = false;
        for (key, inventory) in &plan.inventories {
            let has_started = self.exporting.inventories.contains_key(key);
            if has_started && plan.has_changed()
                || !has_started && is_ready(&inventory.members.targets)
            {
                self.exporting.inventories.insert(key.clone(), inventory.clone());
                changed = true;
            }
        }
        if changed {
            self.bindings.configure(&self.exporting);
        }
        if let Some(printer) = printer {
            printer.add(context, cluster_name, collector, is_ready);
        }
        self.progress.tell(&plan, collector, &self.bindings);
    }

    pub async fn stop(self) -> u8 {
        let Self { live, bindings, exporting, .. } = self;
        let (plan, collector) = (live.plan.borrow().clone(), live.collector.clone());
        drop(live);
        let exports = Vec::from_iter(exported(&plan).map(|id| bindings.report(id)));
        bindings.stop(SHUTDOWN_PATIENCE).await;
        let exports = Vec::from_iter(exports.iter().map(|report| {
            report.as_ref().map(|report| report.borrow().clone()).unwrap_or_default()
        }));
        let failed = exports.iter().any(|report| report.state != BindingState::Synced)
            || exports.iter().flat_map(|report| &report.delivery).any(|it| it.receipt.unseen > 0)
            || reports(&plan, &collector).any(|(_, report)| is_at_fault(&report));
        let succeeded = exports.iter().any(|report| report.delivery.is_some())
            || exports.is_empty() && !exporting.inventories.is_empty();
        exit_code(failed, succeeded)
    }
}

/// What has been told already, so that each thing is told once.
#[derive(Default)]
struct Progress {
    at: String,
    targets: BTreeMap<Key, Vec<String>>,
    bindings: BTreeMap<BindingId, (BindingState, Option<Arc<Delivery>>)>,
}

impl Progress {
    fn tell(&mut self, plan: &Plan, collector: &Collector, bindings: &Bindings) {
        let at = &self.at;
        for (key, report) in reports(plan, collector).filter(|(_, report)| !report.listing) {
            let messages = target_messages(at, key, &report);
            let told = self.targets.insert(key.clone(), messages.clone()).unwrap_or_default();
            messages
                .iter()
                .filter(|message| !told.contains(message))
                .for_each(|message| note(format_args!("{message}")));
            if messages.is_empty() && !told.is_empty() {
                note(format_args!("{at}target {key} is collecting again"));
            }
        }
        for binding in plan.inventories.values().flat_map(|inventory| &inventory.bindings) {
            let id = &binding.id;
            let Some(report) = bindings.report(id).map(|report| report.borrow().clone()) else {
                continue;
            };
            let (state, delivery) = self.bindings.entry(id.clone()).or_default();
            match (&report.state, &report.delivery) {
                (BindingState::Failed(problem) | BindingState::Blocked(problem), _)
                    if report.state != *state =>
                {
                    let level = if problem.reason == reason::WAITING_FOR_TARGET {
                        "warning"
                    } else {
                        "error"
                    };
                    note(format_args!("{level}: {at}{} to {id}: {problem}", id.inventory));
                }
                (BindingState::Synced, Some(now)) => {
                    let is_new =
                        delivery.as_ref().is_none_or(|told| told.last_write != now.last_write);
                    if is_new || report.state != *state {
                        describe(at, id, &now.receipt)
                            .iter()
                            .for_each(|line| note(format_args!("{line}")));
                    }
                }
                _ => {}
            }
            (*state, *delivery) = (report.state, report.delivery);
        }
    }
}

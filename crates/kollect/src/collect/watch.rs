//! `--watch`: keeps the sinks and the printed rows up to date until stopped.

use std::collections::BTreeMap;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use kollect_engine::{BindingId, BindingState, Bindings, Collector, Config, Delivery, Key, Plan};
use tokio::time::{MissedTickBehavior, interval};

use super::once::{describe, has_something_to_say, reports, target_messages};
use super::{Job, PARTLY_DONE, Source};
use crate::print::note;
use crate::process;

/// How often the terminal is brought up to date. Exports do not wait for it.
const REFRESH: Duration = Duration::from_millis(200);
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(10);

pub async fn run(job: Job, source: Source) -> anyhow::Result<ExitCode> {
    let Job { mut config, collector, backends, mut printer } = job;
    let mut stop = pin!(process::stop_signal()?);
    let mut bindings = Bindings::new(collector.clone(), backends);
    let plan = Plan::of(&config);
    let targets = Vec::from_iter(plan.targets.keys().cloned());
    let mut progress = Progress::default();
    {
        let mut follow = pin!(follow(source, &mut config, &collector));
        let mut refresh = interval(REFRESH);
        refresh.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut exporting = false;
        loop {
            tokio::select! {
                () = &mut stop => break,
                failure = &mut follow => return failure.map(|never| match never {}),
                _ = refresh.tick() => {}
            }
            let is_listed =
                |key: &&Key| collector.report(key).is_some_and(|report| !report.listing);
            let listed: Vec<Key> = targets.iter().filter(is_listed).cloned().collect();
            // Nothing is written before the source has answered at all.
            if !exporting && !listed.is_empty() {
                exporting = true;
                bindings.configure(&plan);
            }
            if let Some(printer) = &mut printer {
                let has_something =
                    |key: &Key| has_something_to_say(&collector, std::slice::from_ref(key));
                printer.print(
                    &collector,
                    &targets,
                    &Vec::from_iter(listed.into_iter().filter(has_something)),
                )?;
            }
            progress.tell(&plan, &collector, &bindings);
        }
    }
    let ids = plan
        .inventories
        .values()
        .flat_map(|inventory| &inventory.bindings)
        .map(|binding| &binding.id);
    let reports: Vec<_> = ids.filter_map(|id| bindings.report(id)).collect();
    bindings.stop(SHUTDOWN_PATIENCE).await;
    let failing =
        reports.iter().any(|report| matches!(report.borrow().state, BindingState::Failed(_)));
    Ok(if failing { ExitCode::from(PARTLY_DONE) } else { ExitCode::SUCCESS })
}

/// Feeds the collector. It fails only at the start; later faults are told and outlasted.
async fn follow(
    source: Source,
    config: &mut Config,
    collector: &Collector,
) -> anyhow::Result<std::convert::Infallible> {
    match source {
        Source::Files(files) => {
            let mut seen = files.fingerprint();
            files.load(config, collector)?;
            loop {
                files.changed(&mut seen).await;
                if let Err(error) = files.load(config, collector) {
                    note(format_args!("error: {error}; the rows stay as they were"));
                }
            }
        }
        #[cfg(feature = "cluster")]
        Source::Cluster(cluster) => {
            use kollect_source::cluster::{Follow, collect};
            let listable = super::cluster::load_namespaces(&cluster, config).await?;
            let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
            let _namespaces = listable.then(|| super::cluster::follow_namespaces(&cluster, sender));
            let _source =
                kollect_engine::Task::spawn(collect(cluster, collector.clone(), Follow::Forever));
            collector.configure(&Plan::of(config));
            while let Some(event) = events.recv().await {
                if event.apply_to(&mut config.namespaces) {
                    collector.configure(&Plan::of(config));
                }
            }
            std::future::pending().await
        }
    }
}

/// What has been told already, so that each thing is told once.
#[derive(Default)]
struct Progress {
    targets: BTreeMap<Key, Vec<String>>,
    bindings: BTreeMap<BindingId, (BindingState, Option<Arc<Delivery>>)>,
}

impl Progress {
    fn tell(&mut self, plan: &Plan, collector: &Collector, bindings: &Bindings) {
        for (key, report) in reports(plan, collector).filter(|(_, report)| !report.listing) {
            let messages = target_messages(key, &report);
            let told = self.targets.insert(key.clone(), messages.clone()).unwrap_or_default();
            messages
                .iter()
                .filter(|message| !told.contains(message))
                .for_each(|message| note(format_args!("{message}")));
            if messages.is_empty() && !told.is_empty() {
                note(format_args!("target {key} is collecting again"));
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
                    note(format_args!("error: {} to {id}: {problem}", id.inventory));
                }
                (BindingState::Synced, Some(now)) => {
                    let is_new =
                        delivery.as_ref().is_none_or(|told| told.last_write != now.last_write);
                    if is_new || report.state != *state {
                        describe(id, &now.receipt)
                            .iter()
                            .for_each(|line| note(format_args!("{line}")));
                        now.receipt
                            .refused
                            .iter()
                            .for_each(|row| note(format_args!("error: {id} refuses {row}")));
                    }
                }
                _ => {}
            }
            (*state, *delivery) = (report.state, report.delivery);
        }
    }
}

//! One collection, one export per binding, and an exit code that says how it went.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use kollect_engine::{Backends, BindingId, Intent, InventoryPlan, Receipt, export_once};

use super::{Job, NOTHING_DONE, dry_run, exit_code};
use crate::print::{StatusLine, is_closed_pipe, note};
use crate::session::health::{has_something_to_say, is_at_fault, reports, target_messages};
use crate::session::{Round, Session, prefix};

const NOTHING_COLLECTED: &str = "nothing could be collected, so the sink is left as it is";

pub(super) async fn run(job: Job, is_dry: bool) -> anyhow::Result<u8> {
    let Job { sessions, mut printer, names_contexts } = job;
    let (mut round, mut worst) = (Round::new(sessions), 0);
    // What follows the rows, so that it does not scroll away above them.
    let mut summary = Vec::new();
    while let Some(outcome) = round.next().await {
        match outcome {
            Err(failure) => {
                summary.push(format!("error: {failure}"));
                worst = NOTHING_DONE;
            }
            Ok(session) => {
                let at = if names_contexts { prefix(&session.context) } else { String::new() };
                let mut tally = Tally { at, summary: &mut summary, failed: false, exported: None };
                tally.targets(&session);
                StatusLine::during("exporting", tally.exports(&session, is_dry)).await;
                let Session { context, collector, .. } = &session;
                let has_rows = printer.as_mut().is_some_and(|printer| {
                    let is_ready = |target: &_| has_something_to_say(collector, target);
                    printer.add(context, session.cluster_name(), collector, is_ready)
                });
                worst = worst.max(exit_code(tally.failed, tally.exported.unwrap_or(has_rows)));
            }
        }
        if printer.is_none() {
            summary.drain(..).for_each(|line| note(format_args!("{line}")));
        }
    }
    // Exports come first: a closed pipe must not cost a sink its data.
    // The process is about to end, and freeing a million rows one by one is slow.
    let printed = printer.map(|printer| ManuallyDrop::new(printer).print());
    summary.iter().for_each(|line| note(format_args!("{line}")));
    match printed {
        Some(Err(error)) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(worst),
    }
}

/// How one context went.
struct Tally<'a> {
    at: String,
    summary: &'a mut Vec<String>,
    failed: bool,
    /// Whether any export succeeded; `None` when there was none to make.
    exported: Option<bool>,
}

impl Tally<'_> {
    fn targets(&mut self, session: &Session) {
        for (key, report) in reports(&session.plan, &session.collector) {
            self.failed |= is_at_fault(&report);
            self.summary.extend(target_messages(&self.at, key, &report));
            self.summary.push(format!("debug: {}target {key}: {} row(s)", self.at, report.rows));
        }
    }

    /// Inventories take turns, as they often share a repository or a database file.
    async fn exports(&mut self, session: &Session, is_dry: bool) {
        let inventories = session.plan.inventories.iter();
        // A single export finds a conflict by itself.
        let bindings = inventories.clone().flat_map(|(_, inventory)| &inventory.bindings).count();
        if bindings > 1
            && !is_dry
            && let Err(conflict) = crate::session::preview::check_sources(
                &session.backends,
                &session.plan,
                Some(&session.collector),
            )
            .await
        {
            (self.failed, self.exported) = (true, Some(false));
            return self.summary.push(format!("error: {}{conflict}", self.at));
        }
        for (key, inventory) in inventories.filter(|(_, inventory)| !inventory.bindings.is_empty())
        {
            if let Intent::Pause(problem) = &inventory.intent {
                self.summary.push(format!("warning: {}{key} is not exported: {problem}", self.at));
            } else if !has_something_to_say(&session.collector, &inventory.members.targets) {
                inventory
                    .bindings
                    .iter()
                    .for_each(|binding| self.fail(&binding.id, NOTHING_COLLECTED));
            } else if is_dry {
                self.exported = Some(false);
                for binding in &inventory.bindings {
                    self.summary.extend(dry_run::describe(&self.at, session, binding).await);
                }
            } else {
                self.export(session, inventory).await;
            }
        }
    }

    /// One inventory's sinks are written side by side, so that a slow one delays no other.
    async fn export(&mut self, session: &Session, inventory: &InventoryPlan) {
        let exports = Vec::from_iter(inventory.bindings.iter().map(|binding| {
            let (backends, collector, binding) = (
                session.backends.clone() as Arc<dyn Backends>,
                session.collector.clone(),
                Arc::clone(binding),
            );
            tokio::spawn(async move { export_once(&backends, &collector, &binding).await })
        }));
        for (binding, export) in inventory.bindings.iter().zip(exports) {
            match export.await {
                Ok(Ok(receipt)) => {
                    self.exported = Some(true);
                    self.failed |= !receipt.refused.is_empty() || receipt.unseen > 0;
                    self.summary.extend(describe(&self.at, &binding.id, &receipt));
                }
                Ok(Err(problem)) => self.fail(&binding.id, &problem.message),
                Err(crash) => self.fail(&binding.id, &crash.to_string()),
            }
        }
    }

    fn fail(&mut self, id: &BindingId, cause: &str) {
        self.failed = true;
        self.exported.get_or_insert(false);
        self.summary.push(format!("error: {}{} to {id}: {cause}", self.at, id.inventory));
    }
}

pub fn unseen_rows(count: u64) -> String {
    format!(
        "{count} stored row(s) stay, as the input lacks their objects or Namespaces; if it is the whole cluster, pass --prune to delete them"
    )
}

pub fn describe(at: &str, id: &BindingId, receipt: &Receipt) -> Vec<String> {
    let Receipt { written, deleted, carried, location, .. } = receipt;
    let mut effect = match (written, deleted) {
        (0, 0) => "no row changed".to_owned(),
        _ => format!("{written} written, {deleted} deleted"),
    };
    if *carried > 0 {
        effect += &format!(", {carried} left as they were");
    }
    let refused = receipt.refused.iter().map(|row| format!("error: {at}{id} refuses {row}"));
    let notes =
        receipt.notes.iter().map(|note| format!("warning: {at}{} to {id}: {note}", id.inventory));
    let unseen = (receipt.unseen > 0).then(|| {
        format!("warning: {at}{} to {id} is partial: {}", id.inventory, unseen_rows(receipt.unseen))
    });
    [format!("{at}{} -> {location}: {effect}", id.inventory)]
        .into_iter()
        .chain(unseen)
        .chain(notes)
        .chain(refused)
        .collect()
}

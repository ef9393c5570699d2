//! `kollect verify`: collects afresh, reads each sink back, and writes nothing.

mod audit;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::bail;
use clap::Args;
use jiff::SignedDuration;
use kollect_engine::{BindingPlan, Intent, InventoryPlan, reason};

use self::audit::Audit;
use self::report::Report;
use super::database::is_called;
use super::stores::{OperatorFlags, Stores};
use super::{Format, Verdict};
use crate::session::{self, Exports, Round, Session};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

const AFTER_HELP: &str = "\
Without --config or --preset, the inventories, sinks and Secrets are the cluster's own, and
--namespace chooses among the inventories.

Examples:
  kollect verify --cluster-name prod-eu               what the operator wrote
  kollect verify --wait 30s --sink warehouse          on a cluster that keeps changing
  kollect verify --config config/ --format json       what `kollect collect` wrote
  kollect verify --preset images --sqlite inventory.db

Exit codes:
  0  every sink that can be read back is equal to the source
  1  a sink differs
  2  could not tell";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Flags {
    /// Only these inventories; may be a list
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_delimiter = ',')]
    inventory: Vec<String>,
    /// Only these sinks; may be a list
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_delimiter = ',')]
    sink: Vec<String>,
    /// Compare again for up to this long, and report only the rows that were wrong every time
    #[arg(long, value_name = "DURATION")]
    wait: Option<SignedDuration>,
    /// How the result is printed
    #[arg(long, default_value = "text")]
    format: Format,
    /// Check this folder in place of the configured sinks
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Check this SQLite database in place of the configured sinks
    #[arg(long, value_name = "FILE")]
    sqlite: Option<PathBuf>,

    #[command(flatten)]
    source: session::Flags,
    #[command(flatten)]
    operator: OperatorFlags,
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    if flags.wait.is_some() && flags.source.from.iter().any(|path| path.as_os_str() == "-") {
        bail!("--wait cannot read standard input again; give --from a file or folder");
    }
    let (started, patience) = (Instant::now(), flags.wait.unwrap_or_default().unsigned_abs());
    let mut report = compare(&flags).await?;
    while report.verdict() != Verdict::Equal && started.elapsed() < patience {
        // Lists are not cheap, so the pauses grow.
        let pause = (started.elapsed() / 2).max(SHORTEST_PAUSE);
        tokio::time::sleep(pause.min(patience.saturating_sub(started.elapsed()))).await;
        report = compare(&flags).await?.confirming(&report);
    }
    report.show(flags.format)?;
    if report.is_vacuous() {
        bail!("no inventory is bound to a sink that can be read back, so nothing was compared");
    }
    Ok(report.verdict().exit_code())
}

async fn compare(flags: &Flags) -> anyhow::Result<Report> {
    let (folder, sqlite) = (flags.output.clone(), flags.sqlite.clone());
    let mut report = Report::default();
    let mut sessions = Vec::new();
    let is_own = flags.source.has_config() || folder.is_some() || sqlite.is_some();
    let stores = if is_own {
        let exports = Exports { folder, sqlite, only_reads: true, ..Exports::default() };
        sessions = session::open(&flags.source, &exports)?;
        Stores::own()
    } else {
        for opened in session::open_installed(&flags.source, &flags.operator.installation).await? {
            match opened {
                Ok(session) => sessions.push(session),
                Err(failure) => report.failures.push(failure.to_string()),
            }
        }
        Stores::of_operator(&flags.operator)
    };
    if report.failures.is_empty() {
        flags.check_names(&sessions)?;
    }

    let mut round = Round::new(sessions);
    while let Some(collected) = round.next().await {
        let session = match collected {
            Ok(session) => session,
            Err(failure) => {
                report.failures.push(failure.to_string());
                continue;
            }
        };
        for inventory in session.plan.inventories.values() {
            for binding in inventory.bindings.iter().filter(|binding| flags.asks_for(binding)) {
                report.audits.push(audit(&session, &stores, inventory, binding).await);
            }
        }
    }
    // A mistyped namespace would otherwise pass for equal.
    if let Some(only) = &flags.source.namespace
        && is_own
        && report.verdict() == Verdict::Equal
        && report.audits.iter().all(|audit| audit.equal == 0)
    {
        let failure =
            format!("neither side has a row in namespace {only}, so nothing was compared");
        report.failures.push(failure);
    }
    Ok(report)
}

async fn audit(
    session: &Session,
    stores: &Stores,
    inventory: &InventoryPlan,
    binding: &BindingPlan,
) -> Audit {
    let audit = Audit::new(&session.context, binding);
    match (&inventory.intent, binding.sink()) {
        (Intent::Retract, _) => audit.skipped("the inventory is being deleted"),
        // A suspended inventory's rows are still read by people.
        (Intent::Pause(problem), _) if problem.reason != reason::SUSPENDED => {
            audit.doubting(problem)
        }
        (_, Err(problem)) => audit.doubting(problem),
        (_, Ok(sink)) if !sink.spec.can_be_read_back() => audit.skipped("it cannot be read back"),
        (_, Ok(sink)) => match stores.reader(sink, binding.destination().clone()) {
            Ok(reader) => audit.compare(session, &inventory.members, reader).await,
            Err(error) => audit.doubting(&error),
        },
    }
}

impl Flags {
    fn asks_for(&self, binding: &BindingPlan) -> bool {
        let in_namespace = self.source.has_config()
            || self.source.namespace.iter().all(|only| *only == binding.id.inventory.namespace);
        let any = |names: &[String], is: fn(&BindingPlan, &str) -> bool| {
            names.is_empty() || names.iter().any(|name| is(binding, name))
        };
        in_namespace && any(&self.inventory, is_of_inventory) && any(&self.sink, is_to_sink)
    }

    /// A mistyped name in a list would otherwise pass for equal.
    fn check_names(&self, sessions: &[Session]) -> anyhow::Result<()> {
        let inventories = sessions.iter().flat_map(|session| session.plan.inventories.values());
        let bindings = Vec::from_iter(inventories.flat_map(|inventory| &inventory.bindings));
        let unknown = |names: &[String], is: fn(&BindingPlan, &str) -> bool| {
            names.iter().find(|name| !bindings.iter().any(|binding| is(binding, name))).cloned()
        };
        if let Some(name) = unknown(&self.inventory, is_of_inventory) {
            bail!("--inventory: there is no inventory {name} with a sink");
        }
        if let Some(name) = unknown(&self.sink, is_to_sink) {
            bail!("--sink: no inventory is bound to a sink {name}");
        }
        Ok(())
    }
}

fn is_of_inventory(binding: &BindingPlan, name: &str) -> bool {
    is_called(&binding.id.inventory.namespace, &binding.id.inventory.name, name)
}

fn is_to_sink(binding: &BindingPlan, name: &str) -> bool {
    is_called(&binding.sink_namespace, &binding.id.sink, name) || binding.id.to_string() == name
}

//! Collects afresh, reads each sink back, and writes nothing.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use kollect_engine::{BindingId, BindingPlan, Intent, InventoryPlan, Key, reason};

use crate::config::{ExportOptions, OperatorOptions, SourceOptions};
use crate::difference::Verdict;
use crate::health::TargetHealth;
pub use crate::readback::Finding;
use crate::readback::ReadBack;
use crate::session::{self, Round, Session};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// What to verify.
#[derive(Default)]
pub struct Request {
    /// The source. Without files or presets, the configuration is the cluster's own.
    pub source: SourceOptions,
    /// How the operator runs, when the configuration is the cluster's.
    pub operator: OperatorOptions,
    /// A folder to check in place of the configured sinks.
    pub folder: Option<PathBuf>,
    /// A SQLite file to check in place of the configured sinks.
    pub sqlite: Option<PathBuf>,
    /// Only these inventories, if any are named.
    pub inventories: Vec<String>,
    /// Only these sinks, if any are named.
    pub sinks: Vec<String>,
    /// How long to compare again, keeping only the rows that were wrong every time.
    pub wait: Duration,
}

/// What was found in all sinks.
#[derive(Default)]
pub struct Report {
    /// One per binding.
    pub audits: Vec<Audit>,
    /// Why a source gave nothing.
    pub failures: Vec<String>,
}

/// What was found in one binding's sink.
pub struct Audit {
    /// The kubeconfig's context.
    pub context: String,
    /// The binding.
    pub id: BindingId,
    /// Its cluster label.
    pub cluster: String,
    /// Where its data is.
    pub location: String,
    /// Why it was not looked at.
    pub skipped: Option<&'static str>,
    /// The number of rows that are as they should be.
    pub equal: usize,
    /// What differs, by kind and title.
    pub findings: Vec<Finding>,
    /// Why there may be more findings.
    pub doubts: Vec<String>,
    /// What else a person should know.
    pub notes: Vec<String>,
}

/// Compares the sinks with the source.
pub async fn verify(request: &Request) -> anyhow::Result<Report> {
    if !request.wait.is_zero() && request.source.from.iter().any(|path| path == "-") {
        bail!("--wait cannot read standard input again; give --from a file or folder");
    }
    let started = Instant::now();
    let mut report = request.compare().await?;
    while report.verdict() != Verdict::Equal && started.elapsed() < request.wait {
        // Lists are not cheap, so the pauses grow.
        let pause = (started.elapsed() / 2).max(SHORTEST_PAUSE);
        tokio::time::sleep(pause.min(request.wait.saturating_sub(started.elapsed()))).await;
        report = request.compare().await?.confirming(&report);
    }
    Ok(report)
}

impl Request {
    async fn compare(&self) -> anyhow::Result<Report> {
        let (folder, sqlite) = (self.folder.clone(), self.sqlite.clone());
        let (mut report, mut sessions) = (Report::default(), Vec::new());
        let has_local_config = self.source.has_config() || folder.is_some() || sqlite.is_some();
        if has_local_config {
            let exports = ExportOptions { folder, sqlite, only_reads: true, ..Default::default() };
            sessions = session::open(&self.source, &exports)?;
        } else {
            for opened in session::open_installed(&self.source, &self.operator).await? {
                sessions.extend(opened.map_err(|it| report.failures.push(it.to_string())));
            }
        }
        if report.failures.is_empty() {
            self.check_names(&sessions)?;
        }
        let mut round = Round::new(sessions, &self.source);
        while let Some(collected) = round.next().await {
            let Ok(session) = collected.map_err(|it| report.failures.push(it.to_string())) else {
                continue;
            };
            for inventory in session.state().plan.inventories.values() {
                for binding in inventory.bindings.iter().filter(|it| self.asks_for(it)) {
                    report.audits.push(Audit::of(&session, inventory, binding).await);
                }
            }
        }
        // A mistyped namespace would otherwise pass for equal.
        if let Some(only) = &self.source.namespace
            && has_local_config
            && report.verdict() == Verdict::Equal
            && report.audits.iter().all(|audit| audit.equal == 0)
        {
            report.failures.push(format!(
                "neither side has a row in namespace {only}, so nothing was compared"
            ));
        }
        Ok(report)
    }

    fn asks_for(&self, binding: &BindingPlan) -> bool {
        let inventory = &binding.id.inventory;
        let Self { source, inventories, sinks, .. } = self;
        (source.has_config() || source.namespace.iter().all(|it| *it == inventory.namespace))
            && (inventories.is_empty() || inventories.iter().any(|it| inventory.is_called(it)))
            && (sinks.is_empty() || sinks.iter().any(|it| is_to_sink(binding, it)))
    }

    /// Fails on a name that no binding has, which would otherwise pass for equal.
    fn check_names(&self, sessions: &[Session]) -> anyhow::Result<()> {
        let bindings = || sessions.iter().flat_map(|session| session.state().plan.bindings());
        for name in &self.inventories {
            let is_known = bindings().any(|it| it.id.inventory.is_called(name));
            ensure!(is_known, "--inventory: there is no inventory {name} with a sink");
        }
        for name in &self.sinks {
            let is_known = bindings().any(|it| is_to_sink(it, name));
            ensure!(is_known, "--sink: no inventory is bound to a sink {name}");
        }
        Ok(())
    }
}

fn is_to_sink(binding: &BindingPlan, name: &str) -> bool {
    Key::new(&binding.sink_namespace, &binding.id.sink).is_called(name)
        || binding.id.to_string() == name
}

impl Report {
    /// The verdict over all sinks.
    pub fn verdict(&self) -> Verdict {
        let least = Verdict::of(false, !self.failures.is_empty() || self.compared_nothing());
        self.audits.iter().map(Audit::verdict).fold(least, Verdict::max)
    }

    /// Whether nothing failed, and yet no sink was looked at.
    pub fn compared_nothing(&self) -> bool {
        self.failures.is_empty() && self.audits.iter().all(|audit| audit.skipped.is_some())
    }

    /// Drops the findings about rows that `earlier` saw to be right: those are on their way.
    fn confirming(mut self, earlier: &Self) -> Self {
        for audit in &mut self.audits {
            let is_same = |it: &&Audit| it.context == audit.context && it.id == audit.id;
            if let Some(earlier) = earlier.audits.iter().find(is_same)
                && earlier.doubts.is_empty()
            {
                let suspects: HashSet<_> = earlier.findings.iter().map(Finding::title).collect();
                audit.findings.retain(|finding| suspects.contains(&finding.title()));
            }
        }
        self
    }
}

impl Audit {
    /// The verdict for this sink.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(!self.findings.is_empty(), !self.doubts.is_empty())
    }

    async fn of(session: &Session, inventory: &InventoryPlan, binding: &BindingPlan) -> Self {
        let mut audit = Self {
            context: session.context.clone(),
            id: binding.id.clone(),
            cluster: binding.cluster().to_owned(),
            location: String::new(),
            skipped: None,
            equal: 0,
            findings: Vec::new(),
            doubts: Vec::new(),
            notes: Vec::new(),
        };
        if let Err(doubt) = audit.compare(session, inventory, binding).await {
            audit.doubts.push(doubt.to_string());
        }
        audit
    }

    async fn compare(
        &mut self,
        session: &Session,
        inventory: &InventoryPlan,
        binding: &BindingPlan,
    ) -> anyhow::Result<()> {
        self.skipped = match (&inventory.intent, binding.sink()) {
            (Intent::Retract, _) => Some("the inventory is being deleted"),
            // A suspended inventory's rows are still read by people.
            (Intent::Pause(problem), _) if problem.reason != reason::SUSPENDED => {
                bail!("{problem}")
            }
            (_, sink) => {
                sink.is_ok_and(|it| !it.spec.can_be_read_back()).then_some("it cannot be read back")
            }
        };
        if self.skipped.is_some() {
            return Ok(());
        }
        let sink = binding.sink().map_err(Clone::clone)?;
        let mut reader = session.sinks.reader(sink, binding.destination().clone())?;
        let (state, members) = (session.state(), &inventory.members);
        let only_namespace = &session.pipeline.config().settings().only_namespace;
        let snapshot = state.collector.rows_of(members);
        for key in state.plan.targets.keys().filter(|key| members.targets.contains(key)) {
            let Some(report) = state.collector.report(key) else { continue };
            let health = TargetHealth::of(&report);
            let doubt = health.problem().map(|it| format!("target {}: {it}", key.resource()));
            self.doubts.extend(doubt);
        }
        if self.doubts.is_empty() && only_namespace.is_none() && !snapshot.is_complete() {
            self.doubts.push("not everything could be collected".to_owned());
        }

        let ReadBack { reading, equal, mut findings, has_common_row, .. } =
            ReadBack::of(&mut *reader, &snapshot).await?;
        let mut gaps = snapshot.targets.values().flat_map(|rows| &rows.coverage.gaps);
        let has_unread = gaps.any(|gap| gap.reason == reason::SOURCE_UNREADABLE);
        findings.retain(|finding| match (finding, only_namespace) {
            (Finding::Extra(_), _) if has_unread => false,
            (Finding::Extra(row), Some(only)) => row.object().namespace() == only,
            _ => true,
        });
        findings.sort_by_cached_key(|finding| (finding.kind(), finding.title()));
        (self.location, self.notes, self.equal, self.findings) =
            (reading.location, reading.notes, equal, findings);
        if !reading.is_labelled && !has_common_row && !snapshot.is_empty() {
            self.notes.push(format!(
                "it holds nothing of this inventory under the cluster label {:?}; if its writer \
                 has another, give that with --cluster-name",
                self.cluster
            ));
        }
        Ok(())
    }
}

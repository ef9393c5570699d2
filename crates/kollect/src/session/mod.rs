//! What the commands that collect have in common: flags, configuration and sources.
//!
//! [`open`] gives one [`Session`] per context, configured but not yet in touch with anything. A
//! session then collects once ([`Session::collect`], or [`Round`] for several side by side) or
//! goes on following its source ([`Session::follow`]).

#[cfg(feature = "cluster")]
pub mod cluster;
#[cfg(feature = "cluster")]
mod contexts;
mod destinations;
mod documents;
mod files;
mod flags;
pub mod health;
#[cfg(feature = "cluster")]
mod installed;
mod live;
pub mod preview;
mod round;
mod setup;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::bail;
use kollect_engine::{Collector, Config, Plan};

pub use self::destinations::{Exports, addresses};
use self::documents::Documents;
pub use self::documents::variable_name;
pub use self::files::Files;
pub use self::flags::{Flags, Installation};
#[cfg(feature = "cluster")]
pub use self::installed::open_installed;
pub use self::live::Live;
pub use self::round::Round;

/// One context, or the files of `--from`, with the configuration that applies to it.
pub struct Session {
    /// The kubeconfig's context. Empty for files, and inside a pod.
    pub context: String,
    /// Its namespaces are known once it has collected.
    pub config: Config,
    /// Targets, inventories with their bindings, and resolved sinks. It is made anew on collecting,
    /// as a cluster inventory's members depend on the namespaces.
    pub plan: Plan,
    /// Holds the rows. A target may have failed by itself: see [`health`].
    pub collector: Collector,
    /// Opens the plan's sinks.
    pub backends: Arc<kollect_sinks::Sinks>,
    /// Whether `--config` has any. Otherwise the plan has one for each target.
    pub has_inventories: bool,
    pub source: Source,
}

/// Where objects come from.
pub enum Source {
    Files(Files),
    #[cfg(feature = "cluster")]
    Cluster(kollect_source::cluster::ConnectOptions),
}

/// A source that gave nothing. It has no collector, so it cannot pass for an empty one.
#[derive(Debug)]
pub struct Failure {
    pub context: String,
    pub cause: anyhow::Error,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", prefix(&self.context), self.cause)
    }
}

impl std::error::Error for Failure {}

/// The start of a message about a context.
pub fn prefix(context: &str) -> String {
    if context.is_empty() { String::new() } else { format!("context {context}: ") }
}

/// One session per context, in name order, and never none. Only local files are read.
pub fn open(flags: &Flags, exports: &Exports) -> anyhow::Result<Vec<Session>> {
    let documents = Documents::read(flags)?;
    if crate::program::is_pipeline() {
        setup::check_one_destination(&documents, exports)?;
    }
    let sources = sources(flags)?;
    let several = sources.len() > 1;
    let mut labels = BTreeMap::new();
    for (context, _) in &sources {
        if let Some(other) = labels.insert(setup::label_of(context), context) {
            bail!("contexts {other:?} and {context:?} would get one cluster label; rename one");
        }
    }
    // A pattern keeps its labels and paths on a day when it matches one context only.
    let is_fleet = several || flags.names_a_fleet() && !crate::program::is_pipeline();
    let backends = destinations::backends();
    let has_inventories = documents.has_inventories();
    let mut sessions = Vec::new();
    for (context, source) in sources {
        let config = setup::configure(&documents, flags, exports, &context, is_fleet)?;
        let (plan, collector, backends) =
            (Plan::of(&config), Collector::default(), Arc::clone(&backends));
        let session =
            Session { context, config, plan, collector, backends, has_inventories, source };
        if several {
            session.check_own_label()?;
        }
        sessions.push(session);
    }
    Ok(sessions)
}

/// What `--config` and `--preset` say, for a command that needs no source.
pub fn plan_of_config(flags: &Flags, exports: &Exports) -> anyhow::Result<Plan> {
    Ok(Plan::of(&setup::configure(&Documents::read(flags)?, flags, exports, "", false)?))
}

#[cfg(not(feature = "cluster"))]
pub async fn open_installed(
    _: &Flags,
    _: &Installation,
) -> anyhow::Result<Vec<Result<Session, Failure>>> {
    bail!("this build cannot read a cluster's resources; give --config or --preset");
}

/// Each context with the way to it, or the files.
pub fn sources(flags: &Flags) -> anyhow::Result<Vec<(String, Source)>> {
    if !flags.from.is_empty() {
        return Ok(vec![(String::new(), Source::Files(Files::new(flags)))]);
    }
    #[cfg(feature = "cluster")]
    return Ok(contexts::choose(flags.kubeconfig.as_deref(), &flags.context)?
        .into_iter()
        .map(|options| (options.context.clone().unwrap_or_default(), Source::Cluster(options)))
        .collect());
    #[cfg(not(feature = "cluster"))]
    bail!("this build cannot read a cluster; give --from, or build with the `cluster` feature");
}

impl Session {
    /// The cluster label, where neither a sink nor an inventory sets its own.
    pub fn cluster_name(&self) -> &str {
        &self.config.settings().cluster_name
    }

    /// Lists everything once. The session that comes back holds the rows.
    pub async fn collect(mut self) -> Result<Self, Failure> {
        let outcome = match &self.source {
            Source::Files(files) => files.load(&mut self.config, &self.collector),
            #[cfg(feature = "cluster")]
            Source::Cluster(options) => {
                cluster::load(options, &mut self.config, &self.collector).await
            }
        };
        match outcome {
            Ok(plan) => Ok(Self { plan, ..self }),
            Err(cause) => Err(Failure { context: self.context, cause }),
        }
    }

    /// Under one label, each context would delete the rows of the one before.
    fn check_own_label(&self) -> anyhow::Result<()> {
        let own = setup::label_of(&self.context);
        if self.cluster_name() != own {
            bail!(
                "--cluster-name would label several contexts alike; drop it, and each is labelled with its name"
            );
        }
        let mut bindings = self.plan.inventories.values().flat_map(|inventory| &inventory.bindings);
        if let Some(binding) = bindings.find(|binding| binding.cluster() != own) {
            bail!(
                "{} to {}: spec.cluster would label several contexts alike; remove it, and each is labelled with its name",
                binding.id.inventory,
                binding.id
            );
        }
        Ok(())
    }
}

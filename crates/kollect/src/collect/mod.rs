//! `kollect collect`: the operator's pipeline, configured from files.

#[cfg(feature = "cluster")]
mod cluster;
mod destinations;
mod documents;
mod files;
mod once;
mod setup;
mod watch;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::bail;
use clap::Args;
use kollect_engine::{Backends, Collector, Config};

use self::destinations::Destinations;
use self::documents::Documents;
use crate::flags;
use crate::print::{Format, Printer};

/// The exit code when something was skipped or failed, but something was exported.
const PARTLY_DONE: u8 = 1;
/// The exit code for bad usage or configuration, and for a failure with nothing exported.
pub const NOTHING_DONE: u8 = 2;

const AFTER_HELP: &str = "\
Examples:
  kollect collect --config config/                       export to the configured sinks
  kollect collect --config config/ --output - --format csv
  kollect collect --config config/ --sqlite inventory.db --watch
  kubectl get deployments -A -o json | kollect collect --config config/ --from -

Exit codes:
  0  everything was collected and exported
  1  something was skipped or failed, and something was exported
  2  bad usage or configuration, or a failure with nothing exported";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Flags {
    /// Profiles, targets, and optionally inventories, sinks and Secrets; may be repeated
    #[arg(long, value_name = "DIR|FILE", required = true)]
    config: Vec<PathBuf>,
    /// Go on following changes until stopped
    #[arg(long, short)]
    watch: bool,

    /// Read objects from YAML or JSON, not from a cluster; may be repeated
    #[arg(long, value_name = "FILE|DIR|-", help_heading = "Source")]
    from: Vec<PathBuf>,
    /// The kubeconfig [default: KUBECONFIG, then ~/.kube/config]
    #[arg(long, value_name = "FILE", conflicts_with = "from", help_heading = "Source")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME", conflicts_with = "from", help_heading = "Source")]
    context: Option<String>,
    /// Collect this namespace only; what sinks hold of others is left as it is
    #[arg(long, short, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new(), help_heading = "Source")]
    namespace: Option<String>,

    /// Write to a folder, or with - to standard output, in place of the configured sinks
    #[arg(long, short, value_name = "DIR|-", help_heading = "Destination")]
    output: Option<PathBuf>,
    /// Write to a SQLite database, with history and views, in place of the configured sinks
    #[arg(long, value_name = "FILE", help_heading = "Destination")]
    sqlite: Option<PathBuf>,
    /// Print the rows as well as exporting them
    #[arg(long, help_heading = "Destination")]
    print: bool,
    /// How rows are printed [default: ndjson with --output -, else table]
    #[arg(long, help_heading = "Destination")]
    format: Option<Format>,
    /// Replace data in a destination that the command line did not write
    #[arg(long, help_heading = "Destination")]
    take_over: bool,

    #[command(flatten)]
    collection: flags::Collection,
}

impl Flags {
    fn outputs_to_stdout(&self) -> bool {
        self.output.as_deref() == Some(Path::new("-"))
    }

    fn output_folder(&self) -> Option<&Path> {
        self.output.as_deref().filter(|_| !self.outputs_to_stdout())
    }
}

/// Where objects come from.
enum Source {
    Files(files::Files),
    #[cfg(feature = "cluster")]
    Cluster(kollect_source::cluster::Cluster),
}

/// Everything that a run needs.
struct Job {
    config: Config,
    collector: Collector,
    backends: Arc<dyn Backends>,
    printer: Option<Printer>,
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    let documents = Documents::read(&flags.config)?;
    let source = Source::open(&flags).await?;
    let config = setup::configure(documents, &flags, source.context())?;

    let exports = kollect_engine::Plan::of(&config)
        .inventories
        .values()
        .any(|inventory| !inventory.bindings.is_empty());
    let prints = flags.print || flags.outputs_to_stdout() || !exports;
    if flags.format.is_some() && !prints {
        bail!("--format says how rows are printed, and none are; add --output - or --print");
    }
    let format = flags.format.unwrap_or(if flags.outputs_to_stdout() {
        Format::Ndjson
    } else {
        Format::Table
    });
    let job = Job {
        printer: prints.then(|| {
            Printer::new(format, source.context(), &config.settings().cluster_name, flags.watch)
        }),
        config,
        collector: Collector::default(),
        backends: Arc::new(Destinations::new(flags.output_folder())),
    };
    if flags.watch { watch::run(job, source).await } else { once::run(job, source).await }
}

impl Source {
    async fn open(flags: &Flags) -> anyhow::Result<Self> {
        if !flags.from.is_empty() {
            return files::Files::new(flags).map(Self::Files);
        }
        #[cfg(feature = "cluster")]
        return cluster::connect(flags).await.map(Self::Cluster);
        #[cfg(not(feature = "cluster"))]
        bail!("this build cannot read a cluster; give --from, or build with the `cluster` feature");
    }

    fn context(&self) -> &str {
        match self {
            Self::Files(_) => "",
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => cluster.context(),
        }
    }
}

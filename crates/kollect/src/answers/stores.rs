//! Opens sinks, or the folder of `--output`, for reading and for retracting.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kollect_api::{SinkFamily, SinkType};
use kollect_engine::{Backends, Destination, Key, ResolvedSink, Sink, SinkError};
use kollect_sinks::{LocalFiles, Reader, SinkEnvironment, Sinks, directory_reader, directory_sink};

use crate::session::{Installation, addresses};

/// How long a sink may take to be read or emptied.
const DEADLINE: Duration = Duration::from_secs(600);

/// What the operator's flags decide, for commands that act on its resources.
#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Without --config, as the operator has them")]
pub struct OperatorFlags {
    #[command(flatten)]
    pub installation: Installation,
    /// Where this machine has the operator's SQLite files
    #[arg(long, value_name = "DIR", conflicts_with = "config")]
    data_dir: Option<PathBuf>,
}

pub struct Stores {
    pub sinks: Sinks,
    /// In the place of every snapshot sink.
    folder: Option<PathBuf>,
    lacks_data_dir: bool,
}

impl Stores {
    /// For sinks that the user has written down.
    pub fn own(folder: Option<PathBuf>) -> Self {
        Self { sinks: sinks(LocalFiles::WorkingDirectory), folder, lacks_data_dir: false }
    }

    /// For a cluster's sinks. Whoever wrote them gets no more of the user's files and logins than
    /// of the operator's.
    pub fn of_operator(flags: &OperatorFlags) -> Self {
        let sinks = sinks(LocalFiles::DataDir(flags.data_dir.clone()));
        Self { sinks, folder: None, lacks_data_dir: flags.data_dir.is_none() }
    }

    pub fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
    ) -> Result<Box<dyn Reader>, SinkError> {
        self.check_reachable(sink)?;
        match self.root(sink, &to)? {
            Some(root) => Ok(directory_reader(root, to)),
            None => self.sinks.reader(sink, to),
        }
    }

    pub fn writer(&self, sink: &ResolvedSink, to: Destination) -> Result<Box<dyn Sink>, SinkError> {
        match self.root(sink, &to)? {
            Some(root) => directory_sink(root, to),
            None => self.sinks.open(sink, to),
        }
    }

    pub fn check_reachable(&self, sink: &ResolvedSink) -> Result<(), SinkError> {
        if self.lacks_data_dir && sink.spec.type_ == SinkType::Sqlite {
            let message = "the file is on the operator's volume; name that with --data-dir";
            return Err(SinkError::terminal(message));
        }
        Ok(())
    }

    /// Several contexts are exported into a subfolder each.
    fn root(&self, sink: &ResolvedSink, to: &Destination) -> Result<Option<PathBuf>, SinkError> {
        let is_replaced = sink.spec.type_.family() == SinkFamily::Snapshot;
        let Some(folder) = self.folder.as_ref().filter(|_| is_replaced) else { return Ok(None) };
        let of_cluster = folder.join(&to.cluster);
        if to.cluster.is_empty() || !of_cluster.join("inventory").is_dir() {
            return Ok(Some(folder.clone()));
        }
        let beside = folder.join("inventory");
        if beside.is_dir() {
            let (beside, of_cluster) = (beside.display(), of_cluster.display());
            return Err(SinkError::terminal(format!(
                "both {beside} and {of_cluster}/inventory hold exports; move the first into a \
                 folder of its own, and give each folder to --output in turn"
            )));
        }
        Ok(Some(of_cluster))
    }
}

fn sinks(local_files: LocalFiles) -> Sinks {
    Sinks::new(SinkEnvironment { addresses: addresses(), local_files, proxy: None })
}

/// An inventory as it is stored, for a writer that replaces nobody.
pub fn destination(inventory: &Key, cluster: &str) -> Destination {
    Destination::new(inventory.stored_namespace(), &inventory.name, cluster)
}

/// Stands in where a sink is opened for no inventory in particular.
pub fn any_inventory() -> Key {
    Key::new("namespace", "name")
}

pub async fn in_time<T>(call: impl Future<Output = Result<T, SinkError>>) -> Result<T, SinkError> {
    tokio::time::timeout(DEADLINE, call).await.unwrap_or_else(|_| {
        let seconds = DEADLINE.as_secs();
        Err(SinkError::transient(format!("the sink did not answer within {seconds} s")))
    })
}

//! Opens sinks, or the folder of `--output`, for reading and for retracting.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kollect_api::SinkType;
use kollect_engine::{Backends, Destination, Key, ResolvedSink, Sink, SinkError};
use kollect_sinks::{Reader, SinkEnvironment, Sinks};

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
    lacks_data_dir: bool,
}

impl Stores {
    /// For sinks that the user has written down.
    pub fn own() -> Self {
        Self { sinks: Sinks::new(SinkEnvironment::trusted()), lacks_data_dir: false }
    }

    /// For a cluster's sinks. Whoever wrote them gets no more of the user's files and logins than
    /// of the operator's.
    pub fn of_operator(flags: &OperatorFlags) -> Self {
        let sinks =
            Sinks::new(SinkEnvironment::confined(addresses(), flags.data_dir.clone(), None));
        Self { sinks, lacks_data_dir: flags.data_dir.is_none() }
    }

    pub fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
    ) -> Result<Box<dyn Reader>, SinkError> {
        self.check_reachable(sink)?;
        self.sinks.reader(sink, to)
    }

    pub fn writer(&self, sink: &ResolvedSink, to: Destination) -> Result<Box<dyn Sink>, SinkError> {
        self.sinks.open(sink, to)
    }

    pub fn check_reachable(&self, sink: &ResolvedSink) -> Result<(), SinkError> {
        if self.lacks_data_dir && sink.spec.type_ == SinkType::Sqlite {
            let message = "the file is on the operator's volume; name that with --data-dir";
            return Err(SinkError::terminal(message));
        }
        Ok(())
    }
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

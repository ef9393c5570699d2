//! Where a session exports to: the configured sinks, or what flags put in their place.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use kollect_api::{AddressPolicy, SinkFamily};
use kollect_engine::{
    Backends, BindingPlan, Destination, ResolvedSink, RowVersion, Sink, SinkError,
};
use kollect_sinks::{LocalFiles, Reader, SinkEnvironment, Sinks, directory_reader, directory_sink};
use serde_json::{Value, json};

use crate::print::PER_TARGET_PATH;

/// By default, the sinks of `--config`.
#[derive(Clone, Default)]
pub struct Exports {
    /// A folder in place of the configured sinks.
    pub folder: Option<PathBuf>,
    /// A SQLite file, with history and views, in place of the configured sinks.
    pub sqlite: Option<PathBuf>,
    /// Leaves the configured sinks out even so. Their Secrets are then not needed.
    pub without_configured: bool,
    /// May replace data that is from another source, or that the command line did not write.
    pub take_over: bool,
    /// Takes the files of `--from` for the whole source, and deletes the rows that they lack.
    pub prune: bool,
}

/// The operator's backends, and the folder.
pub struct Destinations {
    sinks: Sinks,
    folder: Option<PathBuf>,
    /// Each cluster has a subfolder.
    is_fleet: bool,
}

/// The command line runs with its user's own rights.
pub fn addresses() -> AddressPolicy {
    AddressPolicy { unrestricted: true, ..AddressPolicy::default() }
}

/// Under one path, each context would replace the file of the one before.
pub fn per_target_path(is_fleet: bool) -> String {
    format!("{}{PER_TARGET_PATH}", if is_fleet { "{cluster}/" } else { "" })
}

/// No resource can name a folder as its sink, so this one holds the folder's place in the plan.
/// With `--output` it is the only snapshot sink.
pub fn folder_spec(is_fleet: bool) -> Value {
    json!({"type": "git", "endpoint": "file:output", "pathTemplate": per_target_path(is_fleet),
        "serialization": {"format": "json"}, "batchWindow": "200ms"})
}

impl Exports {
    pub(super) fn replaces_sinks(&self) -> bool {
        self.without_configured || self.folder.is_some() || self.sqlite.is_some()
    }

    pub(super) fn backends(&self, is_fleet: bool) -> Arc<Destinations> {
        let environment = SinkEnvironment {
            addresses: addresses(),
            local_files: LocalFiles::WorkingDirectory,
            proxy: None,
        };
        Arc::new(Destinations {
            sinks: Sinks::new(environment),
            folder: self.folder.clone(),
            is_fleet,
        })
    }
}

impl Destinations {
    /// Prepares to read a binding's data back.
    pub fn reader(&self, binding: &BindingPlan) -> Result<Box<dyn Reader>, SinkError> {
        let sink = binding.sink().map_err(|problem| SinkError::terminal(&problem.message))?;
        let destination = binding.destination().clone();
        match self.folder_of(sink, &destination) {
            Some(root) => Ok(directory_reader(root, destination)),
            None => self.sinks.reader(sink, destination),
        }
    }

    fn folder_of(&self, sink: &ResolvedSink, destination: &Destination) -> Option<PathBuf> {
        let folder =
            self.folder.as_ref().filter(|_| sink.spec.type_.family() == SinkFamily::Snapshot)?;
        Some(if self.is_fleet { folder.join(&destination.cluster) } else { folder.clone() })
    }
}

#[async_trait]
impl Backends for Destinations {
    fn open(
        &self,
        sink: &ResolvedSink,
        destination: Destination,
    ) -> Result<Box<dyn Sink>, SinkError> {
        match self.folder_of(sink, &destination) {
            Some(root) => directory_sink(root, destination),
            None => self.sinks.open(sink, destination),
        }
    }

    async fn probe(&self, sink: &ResolvedSink) -> Result<(), SinkError> {
        self.sinks.probe(sink).await
    }

    async fn history_of(
        &self,
        sink: &ResolvedSink,
        destination: &Destination,
        target_name: &str,
        uid: &str,
    ) -> Result<Option<Vec<RowVersion>>, SinkError> {
        self.sinks.history_of(sink, destination, target_name, uid).await
    }
}

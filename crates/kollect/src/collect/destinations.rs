//! The backends of the command line: the operator's, and the folder of `--output`.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use kollect_api::{AddressPolicy, SinkFamily};
use kollect_engine::{Backends, Destination, ResolvedSink, Sink, SinkError};
use kollect_sinks::{LocalFiles, SinkEnvironment, Sinks, directory_sink};
use serde_json::{Value, json};

pub struct Destinations {
    sinks: Sinks,
    folder: Option<PathBuf>,
}

/// The command line runs with its user's own rights.
pub fn addresses() -> AddressPolicy {
    AddressPolicy { unrestricted: true, ..AddressPolicy::default() }
}

/// No resource can name a folder as its sink, so this one holds the folder's place in the plan.
/// With `--output` it is the only snapshot sink.
pub fn folder_spec() -> Value {
    json!({"type": "git", "endpoint": "file:output", "serialization": {"format": "json"}, "batchWindow": "200ms"})
}

impl Destinations {
    pub fn new(folder: Option<&Path>) -> Self {
        let environment = SinkEnvironment {
            addresses: addresses(),
            local_files: LocalFiles::WorkingDirectory,
            proxy: None,
        };
        Self { sinks: Sinks::new(environment), folder: folder.map(Path::to_owned) }
    }
}

#[async_trait]
impl Backends for Destinations {
    fn open(
        &self,
        sink: &ResolvedSink,
        destination: Destination,
    ) -> Result<Box<dyn Sink>, SinkError> {
        match &self.folder {
            Some(folder) if sink.spec.type_.family() == SinkFamily::Snapshot => {
                directory_sink(folder.clone(), destination)
            }
            _ => self.sinks.open(sink, destination),
        }
    }

    async fn probe(&self, sink: &ResolvedSink) -> Result<(), SinkError> {
        self.sinks.probe(sink).await
    }
}

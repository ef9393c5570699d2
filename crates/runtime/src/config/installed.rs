//! Reads the configuration that is installed in a cluster, once.

use kollect_api::Kind;
use kollect_engine::{Config, SecretState, Settings};
use kollect_source::cluster::{ApiError, Cluster, MirrorEvent};
use serde_json::Value;

use super::input::Input;

/// What has been read of a cluster's configuration.
pub struct Installed {
    /// All of it, for the engine.
    pub config: Config,
    /// The resources as they are stored, each with its status.
    pub resources: Vec<(Kind, Value)>,
}

impl Installed {
    /// Starts with nothing read.
    pub fn new(settings: Settings) -> Self {
        Self { config: Config::new(settings), resources: Vec::new() }
    }

    /// Reads these inputs, and gives those that are forbidden or not served, for the caller to
    /// judge. Any other failure is an error, except a Secret's, which stops only its sinks.
    pub async fn read(
        &mut self,
        cluster: &Cluster,
        inputs: impl IntoIterator<Item = Input>,
    ) -> anyhow::Result<Vec<(Input, ApiError)>> {
        let mut refused = Vec::new();
        for input in Vec::from_iter(inputs) {
            match (&input, input.read(cluster).await) {
                (Input::Secret(key), MirrorEvent::Failed(error)) => {
                    let state = SecretState::Unavailable(format!("cannot be read: {error}"));
                    self.config.secrets.insert(key.clone(), state);
                    refused.push((input, error));
                }
                (_, MirrorEvent::Failed(error)) if error.is(403) || error.is(404) => {
                    refused.push((input, error))
                }
                (_, MirrorEvent::Failed(error)) => return Err(input.unreadable(cluster, &error)),
                (Input::Resources(kind, _), MirrorEvent::Listed(objects)) => {
                    for object in objects {
                        self.config.insert(*kind, &object);
                        self.resources.push((*kind, object));
                    }
                }
                (_, event) => _ = input.apply(event, &mut self.config),
            }
        }
        Ok(refused)
    }
}

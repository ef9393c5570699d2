//! Changes and replaces ConfigMaps without a pause. No name is used twice.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use kollect_source::cluster::{ApiError, Cluster, ConnectOptions};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::api::{Api, collection};
use crate::manifests::{config_map, config_map_name};

pub const NAMESPACES: usize = 6;
/// A prime, so that every object gets its share of both kinds of change.
const OBJECTS: usize = 499;
const BETWEEN_CHANGES: Duration = Duration::from_millis(100);
const REPLACE_EVERY: usize = 3;

pub struct Churn {
    stopping: Arc<AtomicBool>,
    thread: JoinHandle<anyhow::Result<Churned>>,
}

#[derive(Default)]
pub struct Churned {
    pub changes: usize,
    /// Each object's writes in order, by name.
    pub writes: HashMap<String, Vec<Write>>,
}

/// A change that the API server made at some moment from `sent` to `done`.
#[derive(Debug)]
pub struct Write {
    /// `None` for a deletion.
    pub version: Option<String>,
    pub sent: Timestamp,
    pub done: Timestamp,
}

impl Churned {
    /// When the first request to delete an object was sent.
    pub fn deletion_of(&self, name: &str) -> Option<Timestamp> {
        self.writes.get(name)?.last().filter(|it| it.version.is_none()).map(|it| it.sent)
    }

    fn note(&mut self, index: usize, version: Option<&str>, sent: Timestamp) {
        let write = Write { version: version.map(str::to_owned), sent, done: Timestamp::now() };
        self.writes.entry(config_map_name(index)).or_default().push(write);
    }
}

impl Churn {
    pub fn start(api: &Api) -> anyhow::Result<Self> {
        let (mut churned, sent) = (Churned::default(), Timestamp::now());
        api.create((0..OBJECTS).map(|index| config_map(index, NAMESPACES, "first")))?;
        (0..OBJECTS).for_each(|index| churned.note(index, Some("first"), sent));
        let options =
            ConnectOptions { kubeconfig: Some(api.plane.kubeconfig().into()), context: None };
        let stopping = Arc::new(AtomicBool::new(false));
        let signal = Arc::clone(&stopping);
        let thread = thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let cluster = runtime.block_on(Cluster::connect(&options))?;
            runtime.block_on(churn(&cluster, &signal, &mut churned));
            Ok(churned)
        });
        Ok(Self { stopping, thread })
    }

    pub fn stop(self) -> anyhow::Result<Churned> {
        self.stopping.store(true, Ordering::Relaxed);
        self.thread.join().map_err(|_| anyhow!("the churn panicked"))?
    }
}

async fn churn(cluster: &Cluster, stopping: &AtomicBool, churned: &mut Churned) {
    let mut living = Vec::from_iter(0..OBJECTS);
    while !stopping.load(Ordering::Relaxed) {
        let (change, version) = (churned.changes, churned.changes.to_string());
        let index = &mut living[change % OBJECTS];
        let (object, name) = (config_map(*index, NAMESPACES, &version), config_map_name(*index));
        let path = format!("{}/{name}", collection(&object));
        let sent = Timestamp::now();
        if change % REPLACE_EVERY == 0 {
            insist(404, async || cluster.delete(&path, &json!({})).await).await;
            churned.note(*index, None, sent);
            *index = OBJECTS + change / REPLACE_EVERY;
            let successor = config_map(*index, NAMESPACES, &version);
            insist(409, async || cluster.post(&collection(&successor), &successor).await).await;
        } else {
            insist(404, async || cluster.patch(&path, &object).await).await;
        }
        churned.note(*index, Some(&version), sent);
        churned.changes += 1;
        sleep(BETWEEN_CHANGES).await;
    }
}

/// Repeats a request until it works, or the status `settled` says that there is nothing left to do.
async fn insist(settled: u16, request: impl AsyncFn() -> Result<Value, ApiError>) {
    while request().await.is_err_and(|error| !error.is(settled)) {
        sleep(BETWEEN_CHANGES).await;
    }
}

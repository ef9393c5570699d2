//! Sends patches and Events to the API server, beside the controller and never in its way.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use kollect_api::{API_VERSION, ObjectMeta};
use kollect_engine::format_time;
use kollect_runtime::config::resource_query;
use kollect_source::cluster::{ApiError, Cluster, Query};
use serde_json::{Value, json};

use crate::metrics::Metrics;
use crate::resources::Id;

const CONCURRENT_WRITES: usize = 8;
const LONGEST_EVENT_MESSAGE: usize = 1024;

/// One change to one resource.
pub(crate) struct Write {
    pub action: Action,
    /// Recorded once the change has been accepted.
    pub events: Vec<Event>,
}

pub(crate) enum Action {
    Patch(Value),
    SetStatus(Value),
    /// Unless the resource has changed since it was last seen.
    Delete,
}

pub(crate) struct Event {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

impl Event {
    pub fn warning(reason: &str, message: &str) -> Self {
        Self { is_warning: true, reason: reason.to_owned(), message: message.to_owned() }
    }
}

pub(crate) struct Writer {
    cluster: Cluster,
    metrics: Arc<Metrics>,
    running: FuturesUnordered<BoxFuture<'static, (Id, Result<Value, ApiError>)>>,
    busy: BTreeSet<Id>,
    /// Resources whose last write failed. They wait for the next round, not for the next news.
    resting: BTreeSet<Id>,
    last_logged: Option<ApiError>,
}

impl Writer {
    pub fn new(cluster: &Cluster, metrics: Arc<Metrics>) -> Self {
        Self {
            cluster: cluster.clone(),
            metrics,
            running: FuturesUnordered::new(),
            busy: BTreeSet::new(),
            resting: BTreeSet::new(),
            last_logged: None,
        }
    }

    pub fn is_full(&self) -> bool {
        self.busy.len() >= CONCURRENT_WRITES
    }

    pub fn takes(&self, id: &Id) -> bool {
        !self.busy.contains(id) && !self.resting.contains(id)
    }

    pub fn retry_failed(&mut self) {
        self.resting.clear();
    }

    pub fn start(&mut self, id: &Id, metadata: &ObjectMeta, write: Write) {
        self.busy.insert(id.clone());
        let (cluster, id, uid) = (self.cluster.clone(), id.clone(), metadata.uid.clone());
        let unchanged = json!({"uid": uid, "resourceVersion": metadata.resource_version});
        let metrics = Arc::clone(&self.metrics);
        self.running.push(Box::pin(async move {
            let (kind, key) = &id;
            let path = resource_query(*kind, &key.namespace).object_path(&key.name);
            let outcome = match &write.action {
                Action::Patch(patch) => cluster.patch(&path, patch).await,
                Action::SetStatus(status) => set_status(&cluster, &path, &uid, status).await,
                Action::Delete => cluster.delete(&path, &json!({"preconditions": unchanged})).await,
            };
            if outcome.as_ref().is_err_and(is_fault) {
                metrics.count_write_error(*kind);
            }
            if outcome.is_ok() {
                for event in write.events {
                    record(&cluster, &id, &uid, event).await;
                }
            }
            (id, outcome)
        }));
    }

    /// Waits for a write to end, and gives the resource as the server then had it.
    pub async fn finished(&mut self) -> (Id, Option<Value>) {
        let Some((id, outcome)) = self.running.next().await else {
            return std::future::pending().await;
        };
        self.busy.remove(&id);
        let error = match outcome {
            Ok(object) => {
                self.last_logged = None;
                return (id, Some(object));
            }
            Err(error) => error,
        };
        self.resting.insert(id.clone());
        if is_fault(&error) && self.last_logged.as_ref() != Some(&error) {
            tracing::warn!(kind = id.0.name(), resource = %id.1, "cannot update the resource: {error}");
            self.last_logged = Some(error);
        }
        (id, None)
    }

    /// The resource has changed, so a write that conflicted may work now.
    pub fn wake(&mut self, id: &Id) {
        self.resting.remove(id);
    }
}

/// Answers with the status as it was sent. An outdated CRD prunes some of it, and what is missing
/// for that reason must not be sent again and again.
async fn set_status(
    cluster: &Cluster,
    path: &str,
    uid: &str,
    status: &Value,
) -> Result<Value, ApiError> {
    let patch = json!([
        {"op": "test", "path": "/metadata/uid", "value": uid},
        {"op": "add", "path": "/status", "value": status},
    ]);
    match cluster.patch(&format!("{path}/status"), &patch).await {
        Ok(stored) => Ok(json!({"metadata": stored["metadata"], "status": status})),
        // A failed `test` has the code of an invalid status, and no words that tell them apart.
        Err(error) if error.is(422) && cluster.get(path).await?["metadata"]["uid"] != uid => {
            Err(ApiError::Status { code: 409, message: "the resource was made anew".to_owned() })
        }
        Err(error) => Err(error),
    }
}

/// A conflict or a resource that has gone is settled by the watch's next event.
fn is_fault(error: &ApiError) -> bool {
    !error.is(409) && !error.is(404)
}

async fn record(cluster: &Cluster, (kind, key): &Id, uid: &str, event: Event) {
    let Event { is_warning, reason, message } = event;
    if is_warning {
        tracing::warn!(kind = kind.name(), resource = %key, reason, "{message}");
    } else {
        tracing::info!(kind = kind.name(), resource = %key, reason, "{message}");
    }
    let now = format_time(Timestamp::now());
    let body = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": format!("{}-", key.name)},
        "involvedObject": {
            "apiVersion": API_VERSION, "kind": kind.name(), "namespace": key.namespace, "name": key.name, "uid": uid,
        },
        "type": if is_warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": &message[..message.floor_char_boundary(LONGEST_EVENT_MESSAGE)],
        "source": {"component": format!("{}-controller", kind.name().to_lowercase())},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let namespace = if kind.is_namespaced() { &key.namespace } else { "default" };
    // An Event is a courtesy: the condition and the log line say the same.
    if let Err(error) =
        cluster.post(&Query::new("", "v1", "events").in_namespace(namespace).path(), &body).await
    {
        tracing::debug!(resource = %key, "cannot record an Event: {error}");
    }
}

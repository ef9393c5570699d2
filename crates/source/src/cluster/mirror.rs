//! Follows the few objects that are kept whole: configuration, namespaces and Secrets.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use kollect_engine::{Backoff, Namespace, Namespaces};
use kollect_extract::Fields;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::Instant;
use tracing::{debug, instrument};

use super::client::back_off;
use super::list::list;
use super::watch::{Event, watch};
use super::{ApiError, Cluster, Query};

/// What [`mirror`] reports.
#[derive(Debug)]
pub enum MirrorEvent {
    /// These are all the objects there are.
    Listed(Vec<Value>),
    /// One was added or changed.
    Changed(Value),
    /// One was deleted.
    Deleted(Value),
    /// The list or watch failed and will be tried again. It says nothing about the objects.
    Failed(ApiError),
}

impl MirrorEvent {
    /// Takes this as an event about Namespaces, and says whether it changed anything.
    pub fn apply_to(self, namespaces: &mut Namespaces) -> bool {
        let before = Arc::clone(namespaces);
        match self {
            Self::Listed(objects) => {
                *namespaces = Arc::new(objects.iter().map(Namespace::of).collect())
            }
            Self::Changed(object) => Arc::make_mut(namespaces).extend([Namespace::of(&object)]),
            Self::Deleted(object) => {
                drop(Arc::make_mut(namespaces).remove(&Namespace::of(&object).0))
            }
            Self::Failed(_) => {}
        }
        *namespaces != before
    }
}

/// What is read of the metadata of configuration.
pub fn metadata_fields() -> Fields {
    let mut fields = kollect_engine::identity_fields();
    for field in [
        "generation",
        "labels",
        "annotations",
        "finalizers",
        "ownerReferences",
        "deletionTimestamp",
    ] {
        fields.add(&["metadata", field]);
    }
    fields
}

/// Lists `fields` of all objects once.
pub async fn list_objects(
    cluster: &Cluster,
    query: &Query,
    fields: &Fields,
) -> Result<Vec<Value>, ApiError> {
    Ok(list_with_version(cluster, query, fields).await?.0)
}

/// Lists and watches `fields` of the query's objects for ever, and reports every change.
#[instrument(name = "watch", level = "debug", skip_all,
    fields(kind = query.plural, namespace = query.namespace))]
pub async fn mirror(
    cluster: Cluster,
    query: Query,
    fields: Fields,
    mut report: impl FnMut(MirrorEvent),
) {
    let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
    loop {
        let started = Instant::now();
        if let Err(error) = follow(&cluster, &query, &fields, &mut report).await {
            debug!(%error, expired = error.is(410), "list or watch failed");
            if !error.is(410) {
                report(MirrorEvent::Failed(error));
            }
        }
        if started.elapsed() > cluster.timing.watch {
            backoff.reset();
        }
        back_off(backoff.fail()).await;
    }
}

async fn follow(
    cluster: &Cluster,
    query: &Query,
    fields: &Fields,
    report: &mut impl FnMut(MirrorEvent),
) -> Result<(), ApiError> {
    let (objects, version) = list_with_version(cluster, query, fields).await?;
    report(MirrorEvent::Listed(objects));
    let mut events = pin!(watch(cluster, query, &version, cluster.timing.watch));
    let decode = |json: Box<RawValue>| decode(fields, json.get().as_bytes());
    while let Some((event, _)) = events.try_next().await? {
        match event {
            Event::Applied(json) => report(MirrorEvent::Changed(decode(json)?)),
            Event::Deleted(json) => report(MirrorEvent::Deleted(decode(json)?)),
            Event::Bookmark | Event::Confirmed(_) => {}
        }
    }
    Ok(())
}

async fn list_with_version(
    cluster: &Cluster,
    query: &Query,
    fields: &Fields,
) -> Result<(Vec<Value>, String), ApiError> {
    let mut objects = Vec::new();
    let version =
        list(cluster, query, None, |json| decode(fields, json).map(|object| objects.push(object)))
            .await?;
    Ok((objects, version))
}

/// Decodes an object. One that cannot be decoded keeps its metadata and gets a `spec` that no kind
/// accepts, so that it neither hides the others nor passes for deleted.
fn decode(fields: &Fields, json: &[u8]) -> Result<Value, ApiError> {
    fields.decode(json).or_else(|error| {
        let mut object = metadata_fields()
            .decode(json)
            .map_err(|error| ApiError::Malformed(error.to_string()))?;
        if let Some(members) = object.as_object_mut() {
            members.insert("spec".to_owned(), error.to_string().into());
        }
        Ok(object)
    })
}

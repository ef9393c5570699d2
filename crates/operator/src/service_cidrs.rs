//! Follows the cluster's ServiceCIDRs, so that a Service counts as private in any range.

use std::collections::BTreeMap;
use std::time::Duration;

use kollect_api::{Cidr, SharedCidrs};
use kollect_engine::Key;
use kollect_source::cluster::{Cluster, MirrorEvent, Query, metadata_fields, mirror};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::sleep;

/// Each refusal is a line in the audit log, and a role or the cluster's version seldom changes.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(600);

/// Keeps `shared` current, and passes each event on once it has taken effect.
///
/// Kubernetes serves the kind from 1.33 on. Where it does not, or the operator may not list it,
/// an empty list is reported, and the ranges stay as they are.
pub(crate) async fn follow(cluster: Cluster, shared: SharedCidrs, report: impl Fn(MirrorEvent)) {
    let mut fields = metadata_fields();
    fields.add(&["spec", "cidrs"]);
    let mut by_name: BTreeMap<Key, Vec<Cidr>> = BTreeMap::new();
    loop {
        let refused = Notify::new();
        let query = Query::new("networking.k8s.io", "v1", "servicecidrs");
        let following = mirror(cluster.clone(), query, fields.clone(), |event| {
            match &event {
                MirrorEvent::Listed(objects) => by_name = objects.iter().map(ranges).collect(),
                MirrorEvent::Changed(object) => by_name.extend([ranges(object)]),
                MirrorEvent::Deleted(object) => drop(by_name.remove(&Key::of(object))),
                MirrorEvent::Failed(error) if error.is(403) || error.is(404) => {
                    tracing::info!(
                        "cannot follow servicecidrs, so a Service counts as private only in the \
                         usual ranges: {error}"
                    );
                    refused.notify_one();
                    return report(MirrorEvent::Listed(Vec::new()));
                }
                MirrorEvent::Failed(_) => return report(event),
            }
            shared.set(by_name.values().flatten().copied().collect());
            report(event);
        });
        tokio::select! {
            () = following => {}
            () = refused.notified() => {}
        }
        sleep(PAUSE_AFTER_REFUSAL).await;
    }
}

fn ranges(object: &Value) -> (Key, Vec<Cidr>) {
    let texts = object["spec"]["cidrs"].as_array().into_iter().flatten();
    (Key::of(object), texts.filter_map(|text| text.as_str()?.parse().ok()).collect())
}

//! Says when the installed CRDs are older than the operator, as they are after `helm upgrade`.
//!
//! The API server silently drops a field that its CRD lacks, so `deletionPolicy: Retain` could go
//! missing unnoticed. The schemas are read from its OpenAPI document, which needs no RBAC rule.

use std::sync::Arc;
use std::time::Duration;

use kollect_api::{API_VERSION, GROUP, VERSION};
use kollect_engine::{Backoff, summarize};
use kollect_extract::Fields;
use kollect_source::cluster::Cluster;
use serde_json::Value;
use tokio::time::sleep;

use crate::metrics::Metrics;

/// Logs and counts the outdated CRDs, and returns once all are current.
pub(crate) async fn watch(cluster: Cluster, metrics: Arc<Metrics>) {
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
    let mut logged = Vec::new();
    loop {
        if let Some(gaps) = installed_gaps(&cluster).await {
            metrics.set_outdated_crds(gaps.len());
            if gaps.is_empty() {
                if !logged.is_empty() {
                    tracing::info!("the installed CRDs are current now");
                }
                return;
            }
            if gaps != logged {
                tracing::warn!(
                    "the installed CRDs are older than this operator, so the API server drops or \
                     refuses what they lack ({}); run `kollect crds | kubectl apply --server-side \
                     --force-conflicts -f -`",
                    summarize(&gaps, "; ")
                );
                logged = gaps;
            }
        }
        sleep(backoff.fail()).await;
    }
}

/// A sentence for each outdated CRD, or `None` while that cannot be told.
async fn installed_gaps(cluster: &Cluster) -> Option<Vec<String>> {
    let mut fields = Fields::default();
    fields.add(&["components", "schemas"]);
    let document = cluster.get_fields(&format!("/openapi/v3/apis/{API_VERSION}"), &fields).await;
    let document = document.inspect_err(|error| tracing::debug!("cannot read the CRDs: {error}"));
    let schemas = &document.ok()?["components"]["schemas"];
    let package = Vec::from_iter(GROUP.rsplit('.')).join(".");
    let (mut gaps, mut all_are_published) = (Vec::new(), true);
    for crd in kollect_api::crds() {
        let kind = crd["spec"]["names"]["kind"].as_str()?;
        // A CRD is published a moment after it is made. One that is missing fails its watch.
        let Some(installed) = schemas.get(format!("{package}.{VERSION}.{kind}")) else {
            all_are_published = false;
            continue;
        };
        let (own, mut missing) = (&crd["spec"]["versions"][0]["schema"], Vec::new());
        compare(&own["openAPIV3Schema"], installed, "", &mut missing);
        match missing.as_slice() {
            [] => {}
            [only] => gaps.push(format!("{kind}: {only}")),
            [first, more @ ..] => gaps.push(format!("{kind}: {first} and {} more", more.len())),
        }
    }
    (all_are_published || !gaps.is_empty()).then_some(gaps)
}

/// Notes the fields and choices of `own` that `installed` lacks. A newer CRD lacks none.
fn compare(own: &Value, installed: &Value, path: &str, missing: &mut Vec<String>) {
    if installed["x-kubernetes-preserve-unknown-fields"] == true {
        return;
    }
    if let Some((own, installed)) = own["enum"].as_array().zip(installed["enum"].as_array()) {
        let lacking = own.iter().filter(|choice| !installed.contains(choice));
        missing.extend(lacking.map(|choice| format!("{path}={choice}")));
    }
    for (name, field) in own["properties"].as_object().into_iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        match installed["properties"].get(name) {
            Some(counterpart) => compare(field, counterpart, &path, missing),
            None => missing.push(path),
        }
    }
    if let Some(items) = own.get("items") {
        compare(items, &installed["items"], &format!("{path}[]"), missing);
    }
}

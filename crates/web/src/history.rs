//! The earlier values of one row, from a sink that keeps them.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use kollect_api::API_VERSION;
use kollect_engine::{BindingPlan, Key, Plan, RowKey, RowVersion};
use kollect_extract::scrub_stored;
use serde_json::{Value, json};

use crate::chunks::without_empty;
use crate::error::{Error, Result};
use crate::query::Scope;
use crate::view::inventories_on;
use crate::{Need, ReadApi};

/// A row's versions as JSON. They come from the first sink that keeps history and answers, among
/// those of the inventories that hold the row's target.
pub(crate) async fn history(
    api: &ReadApi,
    headers: &HeaderMap,
    scope: &Scope,
    row: &RowKey,
) -> Result<String> {
    api.authorize(headers, scope.need()).await?;
    let (plan, mut failure) = (Arc::clone(&api.pipeline()?.plan), None);
    for binding in readable(api, headers, &plan, scope).await {
        let key = &binding.id.inventory;
        let target = Key::new(&key.namespace, &row.target_name);
        let Some(inventory) = plan.inventories.get(key).filter(|it| it.members.holds(&target))
        else {
            continue;
        };
        match api.versions(&binding, row).await {
            Ok(mut versions) => {
                versions.retain(|it| scope.takes_namespace(it.row.target_namespace()));
                return Ok(encode(Some(&binding), &versions, inventory.max_export_bytes));
            }
            Err(cause) => failure = Some(format!("cannot read {}: {cause}", binding.id)),
        }
    }
    match failure {
        Some(text) => Err(Error::Plain(StatusCode::BAD_GATEWAY, text)),
        None => Ok(encode(None, &[], None)),
    }
}

/// The bindings of a scope that keep a history which the caller may read.
pub(crate) async fn readable(
    api: &ReadApi,
    headers: &HeaderMap,
    plan: &Plan,
    scope: &Scope,
) -> Vec<Arc<BindingPlan>> {
    let mut readable = Vec::new();
    let served = inventories_on(plan, scope.port).filter(|(key, _)| scope.takes_inventory(key));
    for (key, inventory) in Vec::from_iter(served) {
        let keeping =
            Vec::from_iter(inventory.bindings.iter().filter(|it| keeps_history(it)).cloned());
        // Rights in a namespace do not cover a cluster inventory's sinks.
        let need = Need { kind: key.inventory_kind(), namespace: "", name: &key.name };
        if !keeping.is_empty()
            && (!key.namespace.is_empty() || api.authorize(headers, need).await.is_ok())
        {
            readable.extend(keeping);
        }
    }
    readable
}

pub(crate) fn keeps_history(binding: &BindingPlan) -> bool {
    binding.sink().is_ok_and(|sink| sink.spec.history.as_ref().is_some_and(|it| it.enabled))
}

/// Writes the response. Each version is scrubbed, since an earlier release may have stored a
/// credential.
///
/// The oldest versions are left out to fit `max_bytes`, but the newest is always sent.
fn encode(sink: Option<&BindingPlan>, versions: &[RowVersion], max_bytes: Option<u64>) -> String {
    let versions = Vec::from_iter(versions.iter().filter_map(|version| {
        let mut item: Value = serde_json::from_str(&version.row.json()).ok()?;
        scrub_stored(&mut item);
        let (from, to) =
            (version.valid_from.to_string(), version.valid_to.map(|it| it.to_string()));
        Some(without_empty(json!({"validFrom": from, "validTo": to, "item": item})))
    }));
    let sink = sink.map(|binding| binding.id.to_string());
    let mut history = without_empty(json!({"schemaVersion": API_VERSION, "sink": sink}));
    let mut count = versions.len();
    history["versions"] = Value::Array(versions);
    loop {
        let text = history.to_string();
        if count <= 1 || max_bytes.is_none_or(|most| text.len() as u64 <= most) {
            return text;
        }
        history["versions"].as_array_mut().and_then(Vec::pop);
        count -= 1;
    }
}

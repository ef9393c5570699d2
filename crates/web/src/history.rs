//! The earlier values of one row, from a sink that keeps them.

use axum::http::{HeaderMap, StatusCode};
use kollect_api::API_VERSION;
use kollect_engine::{BindingPlan, Key, RowKey, RowVersion};
use kollect_extract::scrub_stored;
use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::query::Scope;
use crate::view::inventories_on;
use crate::{Need, ReadApi};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct History {
    schema_version: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    sink: Option<String>,
    versions: Vec<Version>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    valid_from: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    valid_to: Option<String>,
    item: Value,
}

/// A row's versions as JSON. They come from the first sink that keeps history and answers, among
/// those of the inventories that hold the row's target.
pub(crate) async fn history(
    api: &ReadApi,
    headers: &HeaderMap,
    scope: &Scope,
    row: &RowKey,
) -> Result<String> {
    api.authorize(headers, scope.need()).await?;
    let (plan, mut failure) = (api.plan()?, None);
    let holders = inventories_on(&plan, scope.port).filter(|(key, inventory)| {
        scope.takes_inventory(key)
            && inventory.members.holds(&Key::new(&key.namespace, &row.target_name))
    });
    for (key, inventory) in Vec::from_iter(holders) {
        let keeping = inventory.bindings.iter().filter(|binding| keeps_history(binding));
        for binding in Vec::from_iter(keeping) {
            // Rights in a namespace do not cover a cluster inventory's sinks.
            let need = Need { kind: key.inventory_kind(), namespace: "", name: &key.name };
            if key.namespace.is_empty() && api.authorize(headers, need).await.is_err() {
                break;
            }
            match api.versions(binding, row).await {
                Ok(mut versions) => {
                    versions.retain(|it| scope.takes_namespace(it.row.target_namespace()));
                    return encode(Some(binding), &versions, inventory.max_export_bytes);
                }
                Err(cause) => failure = Some(format!("cannot read {}: {cause}", binding.id)),
            }
        }
    }
    failure.map_or_else(
        || encode(None, &[], None),
        |text| Err(Error::Plain(StatusCode::BAD_GATEWAY, text)),
    )
}

fn keeps_history(binding: &BindingPlan) -> bool {
    binding.sink().is_ok_and(|sink| sink.spec.history.as_ref().is_some_and(|it| it.enabled))
}

/// Writes the response. Each version is scrubbed, since an earlier release may have stored a
/// credential.
///
/// The oldest versions are left out to fit `max_bytes`, but the newest is always sent.
fn encode(
    binding: Option<&BindingPlan>,
    versions: &[RowVersion],
    max_bytes: Option<u64>,
) -> Result<String> {
    let versions = versions.iter().filter_map(|version| {
        let mut item = serde_json::from_str(version.row.json()).ok()?;
        scrub_stored(&mut item);
        Some(Version {
            valid_from: version.valid_from.to_string(),
            valid_to: version.valid_to.map(|time| time.to_string()),
            item,
        })
    });
    let sink = binding.map(|binding| binding.id.to_string());
    let mut history = History { schema_version: API_VERSION, sink, versions: versions.collect() };
    loop {
        let text = serde_json::to_string(&history).map_err(Error::internal)?;
        if history.versions.len() <= 1 || max_bytes.is_none_or(|most| text.len() as u64 <= most) {
            return Ok(text);
        }
        history.versions.pop();
    }
}

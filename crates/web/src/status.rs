//! The status of resources, in the forms that the Go operator's clients know.

use kollect_api::{API_VERSION, Kind};
use kollect_engine::{BindingId, Key, Plan};
use serde_json::{Value, json};

use crate::chunks::without_empty;
use crate::error::Result;
use crate::view::inventories_on;
use crate::{ReadApi, Reported};

/// The resources of a kind that callers of this port see, in one namespace or in all.
pub(crate) fn visible(api: &ReadApi, plan: &Plan, kind: Kind, namespace: &str) -> Vec<Reported> {
    let is_served = |key: &Key| {
        inventories_on(plan, api.port).any(|(own, inventory)| match kind.sink_family() {
            Some(family) => inventory.bindings.iter().any(|binding| {
                let BindingId { family: bound, sink, .. } = &binding.id;
                (*bound, &binding.sink_namespace, sink) == (family, &key.namespace, &key.name)
            }),
            None if kind.is_target() => inventory.members.holds(key),
            None => own == key,
        })
    };
    let mut resources = api.host.statuses(kind);
    resources.retain(|Reported { key, .. }| {
        (namespace.is_empty() || key.namespace == namespace)
            && (api.port.is_none() || is_served(key))
    });
    resources
}

pub(crate) fn list(api: &ReadApi, kind: Kind, namespace: &str) -> Result<Value> {
    let unless_zero = |number: Option<i64>| number.filter(|number| *number != 0);
    let item = |Reported { key, generation, status }| {
        without_empty(json!({
            "name": key.name,
            "namespace": key.namespace,
            "generation": unless_zero(Some(generation)),
            "observedGeneration": unless_zero(status["observedGeneration"].as_i64()),
            "itemCount": unless_zero(status["itemCount"].as_i64()),
            "conditions": status["conditions"],
            "lastExportTime": status["lastExportTime"],
        }))
    };
    let items = visible(api, &api.pipeline()?.plan, kind, namespace).into_iter().map(item);
    Ok(json!({"schemaVersion": API_VERSION, "items": Vec::from_iter(items)}))
}

/// The `exportStatus` of an inventory: one entry per sink reference.
pub(crate) fn exports(api: &ReadApi, key: &Key) -> Vec<Value> {
    let pipeline = api.host.pipeline();
    let inventory = pipeline.as_ref().and_then(|it| it.plan.inventories.get(key));
    let mut resources = api.host.statuses(key.inventory_kind()).into_iter();
    let status = resources.find(|it| it.key == *key).map(|it| it.status).unwrap_or_default();
    let bindings = inventory.into_iter().flat_map(|inventory| &inventory.bindings);
    let entries = bindings.map(|binding| {
        let export = export_of(&status, &binding.id);
        let synced = condition(export, "Synced").or_else(|| condition(&status, "Synced"));
        let synced = synced.unwrap_or(&Value::Null);
        let state = match synced["status"].as_str() {
            Some("True") => "ok",
            Some("False") if synced["reason"] == "Debounced" => "debounced",
            Some("False") => "degraded",
            _ => "unknown",
        };
        without_empty(json!({
            "sinkName": binding.id.sink,
            "sinkNamespace": binding.sink_namespace,
            "status": state,
            "lastExportTime": export["lastExportTime"],
            "message": synced["message"],
        }))
    });
    entries.collect()
}

/// A binding's entry in its inventory's status, or null.
pub(crate) fn export_of<'a>(status: &'a Value, binding: &BindingId) -> &'a Value {
    find(&status["sinkExports"], "name", &binding.to_string()).unwrap_or(&Value::Null)
}

pub(crate) fn condition<'a>(status: &'a Value, type_: &str) -> Option<&'a Value> {
    find(&status["conditions"], "type", type_)
}

fn find<'a>(list: &'a Value, member: &str, wanted: &str) -> Option<&'a Value> {
    list.as_array()?.iter().find(|entry| entry[member] == wanted)
}

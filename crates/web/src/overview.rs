//! The health and freshness of inventories, targets and sinks.

use axum::http::{HeaderMap, StatusCode};
use futures::future::join_all;
use kollect_api::{API_VERSION, Kind, TargetStatus};
use kollect_engine::{BindingPlan, Coverage, format_time, reason};
use kollect_runtime::status::target_status;
use kollect_runtime::{PipelineState, lasting_gap};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::chunks::without_empty;
use crate::error::Result;
use crate::status::{condition, export_of, visible};
use crate::{Need, ReadApi, Reported};

const KINDS: [Kind; 7] = [
    Kind::Inventory,
    Kind::ClusterInventory,
    Kind::Target,
    Kind::ClusterTarget,
    Kind::SnapshotSink,
    Kind::DatabaseSink,
    Kind::EventSink,
];

/// Holds the kinds that the caller may list, and names the others.
pub(crate) async fn overview(api: ReadApi, headers: &HeaderMap, namespace: &str) -> Result<Value> {
    let need = |kind| Need { kind, namespace, name: "" };
    api.authorize(headers, need(Kind::Inventory)).await?;
    let kinds = KINDS.into_iter().filter(|kind| namespace.is_empty() || kind.is_namespaced());
    let verdicts = kinds.map(async |kind| (kind, api.authorize(headers, need(kind)).await));
    let (mut shown, mut hidden) = (Vec::new(), Vec::new());
    for (kind, verdict) in join_all(Vec::from_iter(verdicts)).await {
        match verdict {
            Ok(()) => shown.push(kind),
            Err(error) if error.status() == StatusCode::FORBIDDEN => hidden.push(kind.to_string()),
            Err(error) => return Err(error),
        }
    }
    let (pipeline, namespace, reader) = (api.pipeline()?, namespace.to_owned(), api.clone());
    let describe = move || {
        let (mut inventories, mut targets, mut sinks) = (Vec::new(), Vec::new(), Vec::new());
        for kind in shown {
            for resource in visible(&reader, &pipeline.plan, kind, &namespace) {
                let (section, mut entry) = match kind.sink_family() {
                    Some(family) => {
                        let sink = pipeline.plan.sink(family, &resource.key).ok();
                        let type_ = sink.map(|sink| sink.spec.type_);
                        (&mut sinks, json!({"type": type_, "health": health(&resource.status)}))
                    }
                    None if kind.is_target() => (&mut targets, target(&pipeline, &resource)),
                    None => (&mut inventories, inventory(&pipeline, &resource)),
                };
                entry["kind"] = kind.to_string().into();
                entry["namespace"] = resource.key.namespace.into();
                entry["name"] = resource.key.name.into();
                section.push(without_empty(entry));
            }
        }
        json!({
            "schemaVersion": API_VERSION,
            "inventories": inventories,
            "targets": targets,
            "sinks": sinks,
            "hidden": hidden,
        })
    };
    api.scan(describe).await
}

fn inventory(pipeline: &PipelineState, resource: &Reported) -> Value {
    let Some(inventory) = pipeline.plan.inventories.get(&resource.key) else {
        return json!({"health": health(&resource.status)});
    };
    let exports = inventory.bindings.iter().map(|it| export(pipeline, it, &resource.status));
    let snapshot = pipeline.collector.rows_of(&inventory.members);
    let worst = snapshot.targets.values().map(|rows| &rows.coverage).max_by_key(|it| it.state);
    json!({
        "health": health_with(&resource.status, worst),
        "coverage": worst,
        "rows": snapshot.len(),
        "targets": Vec::from_iter(inventory.members.targets.iter().map(|key| &key.name)),
        "lastExportTime": resource.status["lastExportTime"],
        "exports": Vec::from_iter(exports),
    })
}

fn export(pipeline: &PipelineState, binding: &BindingPlan, inventory_status: &Value) -> Value {
    let stored = export_of(inventory_status, &binding.id);
    let report = pipeline.report(&binding.id).unwrap_or_default();
    without_empty(json!({
        "kind": binding.id.family.kind().to_string(),
        "namespace": binding.sink_namespace,
        "name": binding.id.sink,
        "health": health(stored),
        "lastExportTime": stored["lastExportTime"],
        "lastSuccessTime": report.last_success.map(format_time),
        "behindSince": report.behind_since.map(format_time),
    }))
}

fn target(pipeline: &PipelineState, Reported { key, generation, status }: &Reported) -> Value {
    // The stored status is old while the API server is out of reach, and is not a standby's own.
    let stored = TargetStatus::deserialize(&**status).unwrap_or_default();
    let present = target_status(pipeline, key, *generation, &stored).unwrap_or(stored);
    let coverage = pipeline.coverage(key);
    json!({
        "health": health_with(&json!(present), coverage.as_ref()),
        "rows": pipeline.collector.report(key).map(|report| report.rows),
        "profile": pipeline.plan.targets.get(key).map(|target| &target.profile),
        "lastContactTime": coverage.as_ref().and_then(|it| it.confirmed_at).map(format_time),
        "coverage": coverage,
    })
}

/// The health by the conditions, which is never `ok` while the coverage is not whole.
fn health_with(status: &Value, coverage: Option<&Coverage>) -> Value {
    let health = health(status);
    match coverage.filter(|it| !it.state.is_whole() && health["state"] == "ok").map(lasting_gap) {
        None => health,
        Some(None) => json!({"state": "pending", "reason": reason::LISTING}),
        Some(Some(gap)) => {
            json!({"state": "warning", "reason": gap.reason, "message": gap.message})
        }
    }
}

/// Sums the conditions up in one state, with the reason and message of the one that decides it.
fn health(status: &Value) -> Value {
    let that = |type_, holds: &str| condition(status, type_).filter(|it| it["status"] == holds);
    let fault = (that("Degraded", "True").or_else(|| that("Ready", "False")))
        .or_else(|| that("Synced", "False"));
    let warning = that("Warning", "True")
        .or_else(|| that("ExportShardWarning", "True"))
        .or_else(|| that("TLSInsecure", "True"));
    let is_degraded = that("Degraded", "True").is_some();
    let (state, deciding) = match (fault, warning) {
        (Some(fault), _) => match fault["reason"].as_str().unwrap_or_default() {
            reason::SUSPENDED | reason::DELETED => ("paused", Some(fault)),
            reason::LISTING | reason::WAITING_FOR_TARGET | "Progressing" if !is_degraded => {
                ("pending", Some(fault))
            }
            _ => ("failing", Some(fault)),
        },
        (None, Some(warning)) => ("warning", Some(warning)),
        (None, None) => {
            let good = that("Ready", "True").or_else(|| that("Synced", "True"));
            (if good.is_some() { "ok" } else { "pending" }, good)
        }
    };
    let deciding = deciding.unwrap_or(&Value::Null);
    without_empty(json!({
        "state": state,
        "reason": deciding["reason"],
        "message": deciding["message"],
        "since": deciding["lastTransitionTime"],
    }))
}

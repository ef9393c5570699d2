//! The CustomResourceDefinitions, generated from the types.

use serde_json::{Value, json};

use crate::schema::structural;
use crate::{
    ClusterInventorySpec, ClusterInventoryStatus, ClusterScopeSpec, ClusterTargetSpec,
    ConnectionTestSpec, ConnectionTestStatus, DatabaseSinkSpec, EventSinkSpec, GROUP,
    InventorySpec, InventoryStatus, Kind, ProfileSpec, ProfileStatus, ScopeSpec, SinkStatus,
    SnapshotSinkSpec, Spec, TargetSpec, TargetStatus, VERSION,
};

/// The eleven CRDs as manifests, in the order of [`Kind::ALL`].
pub fn crds() -> Vec<Value> {
    vec![
        crd::<ProfileSpec>("kprof", Some(structural::<ProfileStatus>())),
        crd::<TargetSpec>("ktgt", Some(structural::<TargetStatus>())),
        crd::<InventorySpec>("kinv", Some(structural::<InventoryStatus>())),
        crd::<SnapshotSinkSpec>("ksnap", Some(structural::<SinkStatus>())),
        crd::<DatabaseSinkSpec>("kdb", Some(structural::<SinkStatus>())),
        crd::<EventSinkSpec>("kevt", Some(structural::<SinkStatus>())),
        crd::<ConnectionTestSpec>("kconntest", Some(structural::<ConnectionTestStatus>())),
        crd::<ScopeSpec>("kscope", None),
        crd::<ClusterTargetSpec>("kctgt", Some(structural::<TargetStatus>())),
        crd::<ClusterInventorySpec>("kcinv", Some(structural::<ClusterInventoryStatus>())),
        crd::<ClusterScopeSpec>("kcscope", None),
    ]
}

fn crd<S: Spec>(short_name: &str, status: Option<Value>) -> Value {
    let kind = S::KIND;
    let mut schema = json!({
        "type": "object",
        "description": description(kind),
        "required": ["spec"],
        "properties": {
            "apiVersion": { "type": "string", "description": "The API group and version." },
            "kind": { "type": "string", "description": "The kind of resource." },
            // The API server allows no description here, and supplies its own.
            "metadata": { "type": "object" },
            "spec": structural::<S>(),
        },
    });
    let mut version = json!({
        "name": VERSION,
        "served": true,
        "storage": true,
        "additionalPrinterColumns": columns(kind),
    });
    if let Some(status) = status {
        schema["properties"]["status"] = status;
        version["subresources"] = json!({ "status": {} });
    }
    version["schema"] = json!({ "openAPIV3Schema": schema });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{}.{GROUP}", kind.plural()) },
        "spec": {
            "group": GROUP,
            "scope": if kind.is_namespaced() { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "plural": kind.plural(),
                "singular": kind.name().to_lowercase(),
                "shortNames": [short_name],
            },
            "versions": [version],
        },
    })
}

fn description(kind: Kind) -> &'static str {
    match kind {
        Kind::Profile => "Says which values to read from one kind of object. Targets apply it.",
        Kind::Target => {
            "Applies a profile to selected objects, and keeps a row for each. The inventories in \
             the same namespace export those rows."
        }
        Kind::Inventory => {
            "Exports the rows of the targets in its namespace to sinks, and keeps them up to date."
        }
        Kind::SnapshotSink => {
            "A Git repository or a bucket that holds an inventory's current rows as files."
        }
        Kind::DatabaseSink => {
            "A table or a collection that holds one record for each row of an inventory."
        }
        Kind::EventSink => {
            "A Kafka topic or a NATS subject that receives an inventory as messages."
        }
        Kind::ConnectionTest => {
            "Probes a sink once, reports the result in its own status, and is then deleted."
        }
        Kind::Scope => {
            "Limits what the resources in its namespace may collect, and where they may export it."
        }
        Kind::ClusterTarget => {
            "Applies a profile to objects across namespaces, and keeps a row for each. Cluster \
             inventories export those rows."
        }
        Kind::ClusterInventory => {
            "Exports the rows of cluster targets to sinks, and keeps them up to date."
        }
        Kind::ClusterScope => {
            "Limits what cluster targets may collect, and where cluster inventories may export it."
        }
    }
}

/// What `kubectl get` shows after the name.
fn columns(kind: Kind) -> Vec<Value> {
    let column = |name, type_, path: &str| json!({ "name": name, "type": type_, "jsonPath": path });
    let condition = |name, type_: &str, field: &str| {
        column(name, "string", &format!(r#".status.conditions[?(@.type=="{type_}")].{field}"#))
    };
    let ready = condition("Ready", "Ready", "status");
    let degraded = condition("Degraded", "Degraded", "reason");
    let verified = condition("Verified", "ConnectionVerified", "status");
    let coverage = column("Coverage", "string", ".status.coverage.state");
    let mut columns = match kind {
        Kind::Profile => vec![column("Collects", "string", ".spec.targetGVK.kind"), ready],
        Kind::Target => vec![
            column("Collected", "integer", ".status.collectedCount"),
            column("Updated", "date", ".status.collectedCountUpdatedAt"),
            ready,
            coverage,
            degraded,
        ],
        Kind::ClusterTarget => {
            let collected = column("Collected", "integer", ".status.collectedCount");
            let profile = column("Profile", "string", ".spec.profileRef.name");
            vec![profile, ready, coverage, degraded, collected]
        }
        Kind::Inventory | Kind::ClusterInventory => vec![
            ready,
            condition("Synced", "Synced", "status"),
            column("Items", "integer", ".status.itemCount"),
            column("Last-Export", "date", ".status.lastExportTime"),
            degraded,
        ],
        Kind::SnapshotSink | Kind::DatabaseSink | Kind::EventSink => {
            vec![column("Type", "string", ".spec.type"), verified, degraded]
        }
        Kind::ConnectionTest => vec![column("Sink", "string", ".spec.sinkRef"), verified],
        Kind::Scope | Kind::ClusterScope => Vec::new(),
    };
    columns.push(column("Age", "date", ".metadata.creationTimestamp"));
    columns
}

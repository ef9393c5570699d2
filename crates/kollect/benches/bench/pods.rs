//! Pods as a Deployment's controllers, a mesh's injector and the kubelet leave them.

use serde_json::{Value, json};

use crate::deployments::deployment;

pub const PER_DEPLOYMENT: usize = 10;
const HASH: &str = "7c9d8f6b54";
const TIME: &str = "2026-01-01T00:00:00Z";

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The metadata of an object that `owner` controls, whose name ends in `suffix`.
fn owned_by(owner: &Value, suffix: &str) -> Value {
    let (name, template) = (text(&owner["metadata"]["name"]), &owner["spec"]["template"]);
    let mut labels = template["metadata"]["labels"].clone();
    labels["pod-template-hash"] = HASH.into();
    json!({
        "name": format!("{name}-{suffix}"),
        "namespace": owner["metadata"]["namespace"],
        "labels": labels,
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": owner["kind"], "name": name,
            "uid": "5b1f7c2e-0000-4000-8000-000000000000", "controller": true, "blockOwnerDeletion": true}],
    })
}

pub fn replica_set(index: usize) -> Value {
    let owner = deployment(index);
    json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": owned_by(&owner, HASH), "spec": owner["spec"]})
}

/// With two containers, an init container and a service account's token.
pub fn pod(index: usize) -> Value {
    let owner = replica_set(index / PER_DEPLOYMENT);
    let mut spec = owner["spec"]["template"]["spec"].clone();
    spec["nodeName"] = format!("ip-10-0-{}-17.eu-west-1.compute.internal", index % 200).into();
    spec["serviceAccountName"] = "default".into();
    spec["initContainers"] = json!([{"name": "proxy-init", "image": "registry.example.com/platform/proxy-init:2.4",
        "args": ["--port", "4143"], "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}]);
    spec["volumes"] = json!([{"name": "api-access", "projected": {"sources": [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    ]}}]);
    for container in spec["containers"].as_array_mut().into_iter().flatten() {
        container["volumeMounts"] = json!([{"name": "api-access", "readOnly": true,
            "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}]);
    }
    let metadata = owned_by(&owner, &format!("{:05}", index % PER_DEPLOYMENT));
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

/// That Pod with a status in place of its spec. `build` decides the digests that it runs.
pub fn status(index: usize, restarts: usize, build: usize) -> Value {
    let mut pod = pod(index);
    let spec = pod["spec"].take();
    let statuses = |list: &str| {
        Value::from_iter(spec[list].as_array().into_iter().flatten().map(|container| {
            let repository = text(&container["image"]).split(':').next().unwrap_or_default();
            json!({"name": container["name"], "image": container["image"], "ready": true, "started": true,
                "imageID": format!("{repository}@sha256:{:064x}", index / PER_DEPLOYMENT + build),
                "containerID": format!("containerd://{:064x}", index + restarts),
                "restartCount": restarts, "state": {"running": {"startedAt": TIME}}})
        }))
    };
    let conditions =
        ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
            .map(|type_| json!({"type": type_, "status": "True", "lastTransitionTime": TIME}));
    let address = format!("10.1.{}.{}", index / 250, 1 + index % 250);
    pod["status"] = json!({
        "phase": "Running", "startTime": TIME, "conditions": conditions,
        "hostIP": "10.0.0.17", "podIP": address, "podIPs": [{"ip": address}],
        "containerStatuses": statuses("containers"), "initContainerStatuses": statuses("initContainers"),
    });
    pod
}

//! What runs in the scene's clusters. They have no controllers, so this makes the Pods too.

use kollect_testbed::ControlPlane;
use serde_json::{Value, json};

/// The namespace, kind, name and number of Pods, and the image in production and in staging.
const WORKLOADS: &str = "
    shop        Deployment   cart        2  cart:1                  cart:2
    shop        Deployment   search      1  -                       search:4
    shop        Deployment   web         3  nginx:1.25.3            nginx:1.25.3
    shop        StatefulSet  db          1  postgres:17             postgres:17
    shop        StatefulSet  cache       1  valkey/valkey:8.1       valkey/valkey:8.1
    payments    Deployment   checkout    2  ghcr.io/acme/checkout:2 ghcr.io/acme/checkout:2
    payments    Deployment   gateway     2  nginx:1.26.2-alpine     nginx:1.26.2-alpine
    payments    StatefulSet  ledger      1  ghcr.io/acme/ledger:4.2 ghcr.io/acme/ledger:4.2
    platform    Deployment   docs        1  nginx:1.27.4            nginx:1.27.4
    platform    Deployment   grafana     1  grafana/grafana:12.1.0  grafana/grafana:12.1.0
    platform    StatefulSet  prometheus  1  prom/prometheus:v3.5.0  prom/prometheus:v3.5.0
    platform    DaemonSet    logs        1  timberio/vector:0.40    timberio/vector:0.40
    sandbox     Deployment   demo        1  nginx                   nginx
    sandbox     Deployment   toolbox     1  busybox:latest          busybox:latest";

pub fn deploy(cluster: &ControlPlane, is_staging: bool) {
    cluster.apply(include_str!("cluster.yaml"));
    let environment = if is_staging { "env=staging" } else { "env=prod" };
    cluster.kubectl(&["label", "namespace", "shop", "payments", environment]);
    let mut pods = Vec::new();
    for line in WORKLOADS.trim().lines() {
        let words = Vec::from_iter(line.split_whitespace());
        let [namespace, kind, name, count] = words[..4].try_into().unwrap();
        let (image, count) = (words[4 + usize::from(is_staging)], count.parse().unwrap());
        if image == "-" {
            continue;
        }
        let labels = json!({"app": name});
        let pod = json!({"containers": [{"name": "app", "image": image}]});
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let mut spec = json!({"selector": {"matchLabels": labels}, "template": template});
        if kind != "DaemonSet" {
            spec["replicas"] = json!(count);
        }
        let create = |kind: &str, name: &str, spec: &Value, owner: Option<&Value>| {
            let version = if kind == "Pod" { "v1" } else { "apps/v1" };
            let metadata = json!({"name": name, "namespace": namespace, "labels": labels,
                "ownerReferences": Vec::from_iter(owner)});
            let object =
                json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec});
            cluster.apply(&object.to_string());
            json!({"apiVersion": version, "kind": kind, "name": name, "uid": name, "controller": true})
        };
        let mut owner = create(kind, name, &spec, None);
        if kind == "Deployment" {
            owner = create("ReplicaSet", &format!("{name}-5d9c"), &spec, Some(&owner));
        }
        let hash =
            image.bytes().fold(0_u32, |sum, it| (sum ^ u32::from(it)).wrapping_mul(0x0100_0193));
        let digest = format!("{:08x}", if name == "web" { 0x5be1_ecc7 } else { hash }).repeat(8);
        let running = json!({"name": "app", "image": image, "ready": true, "restartCount": 0,
            "imageID": format!("{}@sha256:{digest}", image.split(':').next().unwrap())});
        for name in (0..count).map(|number: u8| format!("{name}-{number}")) {
            create("Pod", &name, &pod, Some(&owner));
            pods.push(json!({"apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": name, "namespace": namespace},
                "status": {"phase": "Running", "containerStatuses": [running]}}));
        }
    }
    let pods = json!({"apiVersion": "v1", "kind": "List", "items": pods}).to_string();
    let apply = "apply --server-side --force-conflicts --subresource=status --validate=false -f -";
    cluster.try_kubectl(&Vec::from_iter(apply.split(' ')), &pods).unwrap();
}

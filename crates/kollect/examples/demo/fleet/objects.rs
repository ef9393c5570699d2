//! What runs in the demo's clusters at each time of the last day.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

/// Each cluster, with how many minutes after staging a release reaches it.
pub const CLUSTERS: [(&str, i64); 5] =
    [("staging", 0), ("prod-eu", 25), ("prod-us", 55), ("prod-ap", 90), ("edge", 400)];

struct App {
    namespace: &'static str,
    name: &'static str,
    repository: &'static str,
    /// The first tag, and then each later one with how many minutes ago it reached staging. With the
    /// empty tag it is deleted.
    tags: &'static [(i64, &'static str)],
    /// The image of a second container, or nothing.
    proxy: &'static str,
}

const FIRST: i64 = i64::MAX / 2;
const NAMESPACES: [(&str, &str); 4] = [
    ("shop", "storefront"),
    ("payments", "billing"),
    ("monitoring", "platform"),
    ("catalog", "discovery"),
];
#[rustfmt::skip]
const APPS: [App; 12] = [
    App { namespace: "shop", name: "frontend", repository: "ghcr.io/acme/frontend", tags: &[(FIRST, "5.1.0"), (1210, "5.2.0"), (610, "5.2.1"), (72, "5.3.0")], proxy: "nginx:1.25.3" },
    App { namespace: "shop", name: "cart", repository: "ghcr.io/acme/cart", tags: &[(FIRST, "2.8.4"), (980, "2.9.0"), (930, "2.8.4"), (41, "2.9.1")], proxy: "" },
    App { namespace: "shop", name: "sessions", repository: "redis", tags: &[(FIRST, "7.4.1"), (1100, ""), (1040, "7.4.2")], proxy: "" },
    App { namespace: "shop", name: "promo", repository: "ghcr.io/acme/promo", tags: &[(FIRST, "0.9.0"), (760, "")], proxy: "" },
    App { namespace: "payments", name: "ledger", repository: "ghcr.io/acme/ledger", tags: &[(FIRST, "11.0.2"), (840, "11.1.0")], proxy: "nginx:1.26.2" },
    App { namespace: "payments", name: "gateway", repository: "nginx", tags: &[(FIRST, "1.26.2"), (330, "1.27.3")], proxy: "" },
    App { namespace: "payments", name: "fraud", repository: "europe-west3-docker.pkg.dev/acme-risk-production/machine-learning/models/fraud", tags: &[(FIRST, "3.4.0"), (480, "3.5.0"), (12, "3.5.1")], proxy: "" },
    App { namespace: "monitoring", name: "grafana", repository: "grafana/grafana", tags: &[(FIRST, "11.3.1"), (1320, "11.4.0")], proxy: "nginx:stable" },
    App { namespace: "monitoring", name: "collector", repository: "otel/opentelemetry-collector", tags: &[(FIRST, "0.115.1")], proxy: "" },
    App { namespace: "catalog", name: "indexer", repository: "ghcr.io/acme/indexer", tags: &[(FIRST, "1.14.0"), (700, "1.15.0"), (190, "1.16.0")], proxy: "" },
    App { namespace: "catalog", name: "thumbnails", repository: "ghcr.io/acme/thumbnails", tags: &[(FIRST, ""), (560, "1.0.0"), (58, "1.0.1")], proxy: "nginx:1.27.3" },
    App { namespace: "catalog", name: "opensearch", repository: "opensearchproject/opensearch", tags: &[(FIRST, "2.18.0")], proxy: "" },
];

/// How many minutes ago each release reached a cluster with this delay.
pub fn releases(delay: i64) -> impl Iterator<Item = i64> {
    APPS.iter()
        .flat_map(|app| &app.tags[1..])
        .map(move |(ago, _)| ago - delay)
        .filter(|ago| *ago > 0)
}

/// A list of every object of a cluster, so many minutes ago.
pub fn at((cluster, delay): (&str, i64), ago: i64) -> String {
    let namespace = |(name, team)| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": team}}});
    let mut items = Vec::from(NAMESPACES.map(namespace));
    for app in &APPS {
        let past =
            Vec::from_iter(app.tags.iter().filter(|it| it.0 - delay >= ago.max(1)).map(|it| it.1));
        let deletions = past.iter().filter(|tag| tag.is_empty()).count();
        if let Some(tag) = past.last().filter(|tag| !tag.is_empty()) {
            items.extend(workload(app, tag, cluster, deletions));
        }
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

/// A Deployment, its ReplicaSet and its Pods.
fn workload(app: &App, tag: &str, cluster: &str, deletions: usize) -> Vec<Value> {
    let images = [("app", format!("{}:{tag}", app.repository)), ("proxy", app.proxy.to_owned())];
    let images = || images.iter().filter(|it| !it.1.is_empty());
    let spec = json!({"containers": Vec::from_iter(images().map(|(name, image)| json!({"name": name, "image": image})))});
    let object = |kind: &str, name: &str, owner: Option<(&str, &str)>| {
        let owners =
            owner.map(|(kind, name)| json!([{"kind": kind, "name": name, "controller": true}]));
        json!({"apiVersion": if kind == "Pod" { "v1" } else { "apps/v1" }, "kind": kind, "metadata": {
            "name": name, "namespace": app.namespace, "labels": {"app": app.name},
            "uid": hash((cluster, name, deletions)), "ownerReferences": owners}})
    };
    let (mut deployment, set) =
        (object("Deployment", app.name, None), format!("{}-{}", app.name, &hash(tag)[..9]));
    deployment["spec"] =
        json!({"template": {"metadata": {"labels": {"app": app.name}}, "spec": spec}});
    deployment["metadata"]["managedFields"] = json!([{"manager": "argocd-controller", "fieldsV1":
        {"f:spec": {"f:template": {"f:spec": {"f:containers": {"k:{}": {"f:image": {}}}}}}}}]);
    let pod = |number: usize| {
        let name = format!("{set}-{}", &hash((cluster, &set, number))[..5]);
        let statuses = images().map(|(name, image)| json!({"name": name, "imageID": format!("image@sha256:{}", hash(image).repeat(4))}));
        let mut pod = object("Pod", &name, Some(("ReplicaSet", &set)));
        (pod["spec"], pod["status"]) =
            (spec.clone(), json!({"containerStatuses": Vec::from_iter(statuses)}));
        pod
    };
    let pods = (0..if cluster.starts_with("prod") { 3 } else { 1 }).map(pod);
    [deployment, object("ReplicaSet", &set, Some(("Deployment", app.name)))]
        .into_iter()
        .chain(pods)
        .collect()
}

fn hash(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

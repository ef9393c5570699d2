//! One cluster's objects through three rollouts of every app.

use serde_json::{Value, json};

pub const APPS: usize = 1000;
pub const REPLICAS: usize = 6;
/// The first state, and for each rollout one with its Pods pending and one with them running.
pub const STATES: usize = 7;
/// One app in so many has an nginx container.
pub const NGINX_EVERY: usize = 100;

/// A list of every object in a state. `multiply.sql` puts each cluster's own text for `HASH`.
pub fn state(number: usize) -> String {
    let items = Vec::from_iter((0..APPS).flat_map(|app| objects(app, number)));
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

fn objects(app: usize, state: usize) -> Vec<Value> {
    let (revision, is_running) = (state.div_ceil(2), state.is_multiple_of(2));
    let name = format!("app-{app}");
    let mut deployment = object(app, "Deployment", &name, None);
    deployment["metadata"]["managedFields"] = json!([{"manager": "argocd-controller", "fieldsV1":
        {"f:spec": {"f:template": {"f:spec": {"f:containers": {"k:{}": {"f:image": {}}}}}}}}]);
    deployment["spec"] = json!({"template": {"metadata": {"labels": {"app": name}},
        "spec": {"containers": containers(app, revision)}}});
    let replica_set =
        |it| object(app, "ReplicaSet", &format!("{name}-HASH{it}"), Some(&deployment));
    let mut all = Vec::from_iter((revision.saturating_sub(2)..=revision).map(replica_set));
    let pods =
        (0..REPLICAS).map(|index| pod(app, &replica_set(revision), revision, index, is_running));
    all.extend(pods);
    // The last rollout of one app is not over.
    if app == 0 && revision == STATES / 2 {
        all.push(pod(app, &replica_set(revision - 1), revision - 1, 0, true));
    }
    all.push(deployment);
    all
}

fn object(app: usize, kind: &str, name: &str, owner: Option<&Value>) -> Value {
    let owners = owner.map(
        |it| json!([{"kind": it["kind"], "name": it["metadata"]["name"], "controller": true}]),
    );
    let team = format!("team-{}", app / 10);
    json!({"apiVersion": if kind == "Pod" { "v1" } else { "apps/v1" }, "kind": kind, "metadata": {
        "name": name, "namespace": team, "ownerReferences": owners,
        "labels": {"app": format!("app-{app}"), "team": team}}})
}

/// A mesh injects its proxy into the Pods of every other app.
fn pod(app: usize, owner: &Value, revision: usize, index: usize, is_running: bool) -> Value {
    let name = format!("{}-{index:05}", owner["metadata"]["name"].as_str().unwrap_or_default());
    let (mut pod, mut containers) =
        (object(app, "Pod", &name, Some(owner)), containers(app, revision));
    containers.extend((app % 2 == 1).then(|| container("proxy", "mesh/proxy:2.4.1")));
    let status = |(place, it): (usize, &Value)| {
        let digits = format!(
            "{:016x}",
            fastrand::Rng::with_seed((app * 100 + revision * 10 + place) as u64).u64(..)
        );
        json!({"name": it["name"], "imageID": format!("image@sha256:{}", digits.repeat(4))})
    };
    let statuses = containers.iter().enumerate().filter(|_| is_running).map(status);
    pod["status"] = json!({"containerStatuses": Vec::from_iter(statuses)});
    pod["spec"] = json!({"containers": containers});
    pod
}

fn containers(app: usize, revision: usize) -> Vec<Value> {
    let own = container("app", &format!("acme/app-{app}:1.{revision}.0"));
    let nginx = container("web", &format!("library/nginx:1.{}.1", 23 + revision));
    [own].into_iter().chain(app.is_multiple_of(NGINX_EVERY).then_some(nginx)).collect()
}

fn container(name: &str, image: &str) -> Value {
    json!({"name": name, "image": format!("registry.example.com/{image}"),
        "resources": {"limits": {"cpu": "500m", "memory": "512Mi"}}})
}

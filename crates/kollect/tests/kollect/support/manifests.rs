//! Manifests for tests. Each starts with `---`, so they can be concatenated.

/// A Kollect resource in `default`. `spec` is the inside of a YAML flow mapping.
pub fn resource(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: kollect.dev/v1alpha1\nkind: Kollect{kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
    )
}

/// The profile `apps`, with one attribute `image` of Deployments.
pub fn profile(path: &str) -> String {
    let kind = "targetGVK: {group: apps, version: v1, kind: Deployment}";
    resource("Profile", "apps", &format!("{kind}, attributes: [{{name: image, path: {path:?}}}]"))
}

pub const IMAGE: &str = "$.spec.template.spec.containers[0].image";

/// The profile and the target `apps`, which collects every Deployment's image.
pub fn apps() -> String {
    profile(IMAGE) + &resource("Target", "apps", "profileRef: apps")
}

pub fn namespace(name: &str, labels: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}, labels: {{{labels}}}}}\n"
    )
}

pub fn deployment(namespace: &str, name: &str, image: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}, namespace: {namespace}}}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec: {{containers: [{{name: app, image: {image:?}}}]}}
"
    )
}

/// The Secret `pg`.
pub fn dsn_secret(dsn: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: pg}}\nstringData: {{dsn: {dsn:?}}}\n"
    )
}

/// The sink `pg`, on the table `items`. `more` are further fields of its spec.
pub fn postgres_sink(more: &str) -> String {
    resource(
        "DatabaseSink",
        "pg",
        &format!("type: postgres, postgres: {{databaseRef: {{name: pg}}, table: items}}, {more}"),
    )
}

/// The sink `git`, which writes NDJSON to `<cluster>/<namespace>/<inventory>.ndjson`.
pub fn git_sink(url: &str, more: &str) -> String {
    let path = "pathTemplate: '{cluster}/{namespace}/{name}{extension}'";
    let spec = format!(
        "type: git, endpoint: '{url}', {path}, serialization: {{format: ndjson}}, batchWindow: 50ms, {more}"
    );
    resource("SnapshotSink", "git", &spec)
}

/// The inventory `all`, bound to the sinks `git` and `pg`.
pub fn inventory(more: &str) -> String {
    resource(
        "Inventory",
        "all",
        &format!("snapshotSinkRefs: [git], databaseSinkRefs: [pg], {more}"),
    )
}

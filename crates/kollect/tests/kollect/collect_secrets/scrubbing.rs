//! Credentials in ordinary objects, on their way from an API server to Git.

use kollect_testbed::wait_for_eq;
use serde_json::{Value, json};

use super::{OPT_IN, annotated};
use crate::or_skip;
use crate::support::World;
use crate::support::manifests::{git_sink, resource};

/// Every planted credential starts with this.
const PLANTED: &str = "hunter2";

/// Each credential stands between `«` and `»`. One that is a whole value has no quotes.
const DEPLOYMENT: &str = r#"---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  annotations:
    example.com/config: '{"region": "eu", "apiKey": "«hunter2-1»"}'
    example.com/token: «hunter2-2»
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      automountServiceAccountToken: false
      tolerations: [{key: dedicated, value: shop}]
      volumes: [{name: tls, secret: {secretName: shop-tls}}]
      containers:
      - name: app
        image: registry.example:5000/auth-token:1.2
        command: [sh, -c, 'PGPASSWORD=«hunter2-3» exec app --db-password «hunter2-4»']
        args: [--api-token, '«hunter2-5»', '--password=«hunter2-6»', --token-ttl, 1h]
        readinessProbe:
          httpGet:
            port: 80
            path: '/ready?token=«hunter2-7»&deep=1'
            httpHeaders:
            - {name: Authorization, value: «hunter2-8»}
            - {name: Accept, value: text/plain}
        env:
        - {name: AWS_SECRET_ACCESS_KEY, value: «hunter2-9»}
        - {name: SECRET_KEY_BASE, value: «hunter2-10»}
        - {name: DB_PASS, value: «hunter2-11»}
        - {name: MYSQL_PWD, value: «hunter2-12»}
        - {name: GOOGLE_CREDENTIALS, value: «hunter2-13»}
        - {name: DATABASE_URL, value: 'postgres://app:«hunter2-14»@db/x'}
        - {name: CONNECTION, value: 'Server=db;Password=«hunter2-15»;Encrypt=true'}
        - {name: JAVA_OPTS, value: '-Xmx1g -Dssl.keyStorePassword=«hunter2-16»'}
        - {name: UPSTREAM_HEADER, value: 'Bearer «hunter2-17»'}
        - {name: ENABLE_AUTH, value: 'true'}
        - {name: TOKEN_TTL, value: '3600'}
        - {name: PASSWORD_FILE, value: /run/password}
        - {name: REPLICA_URL, value: 'postgres://app:$(DB_PASS)@replica/x'}
        - {name: API_TOKEN, valueFrom: {secretKeyRef: {name: shop, key: token}}}
"#;

const APPLICATION_CRD: &str = "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applications.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Application, plural: applications}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

const APPLICATION_AND_SECRET: &str = r#"---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, annotations: {owner: payments}}
spec:
  source:
    repoURL: https://ci:hunter2-1@git.example/shop.git
    helm:
      values: "replicas: 2\ndb:\n  password: hunter2-2\n"
      valuesObject: {auth: {enabled: true, adminPassword: hunter2-3}}
      parameters: [{name: api.token, value: hunter2-4}, {name: image.tag, value: v1}]
---
apiVersion: v1
kind: Secret
metadata:
  name: vault
  annotations: {owner: payments, kapp.k14s.io/original: '{"stringData":{"pin":"hunter2-5"}}'}
stringData: {pin: hunter2-5}
"#;

fn marker() -> Value {
    json!({"reason": "sensitive-key", "redacted": true})
}

fn profile_and_target(name: &str, fields: &str) -> String {
    resource("Profile", name, fields)
        + &resource("Target", name, &format!("profileRef: {name}, names: [shop, vault]"))
}

fn to_git(world: &World) -> String {
    git_sink(&world.git.url(), "layout: {mode: document}")
        + &resource("Inventory", "all", "snapshotSinkRefs: [git]")
}

/// The attributes of the target's one row in Git, or null.
fn exported(world: &World, target: &str) -> Value {
    let document = world.git.file("default/default/all.ndjson").unwrap_or_default();
    let mut items = document.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    items.find(|item| item["targetName"] == target).unwrap_or_default()["attributes"].clone()
}

#[track_caller]
fn assert_nothing_planted_in_git(world: &World) {
    let log = world.git.git(&["log", "-p", "--all"]);
    assert!(log.contains("redacted") && !log.contains(PLANTED), "{log}");
}

/// What a copy of `value` should be, given which credentials are whole values.
fn expected(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(expected).collect(),
        Value::Object(map) => map.iter().map(|(key, it)| (key.clone(), expected(it))).collect(),
        Value::String(text) if DEPLOYMENT.contains(&format!(": «{text}»")) => marker(),
        Value::String(text) => {
            let each = (1..=17).rev().map(|number| format!("{PLANTED}-{number}"));
            each.fold(text.clone(), |text, it| text.replace(&it, "[redacted]")).into()
        }
        other => other.clone(),
    }
}

#[test]
fn a_whole_deployment_reaches_git_without_its_credentials_and_with_its_settings() {
    let world = or_skip!(World::start());
    let kind = "targetGVK: {group: apps, version: v1, kind: Deployment}";
    let whole =
        format!("{kind}, export: {{mode: Resource, include: All, prune: {{defaults: false}}}}");
    world.apply(&[
        DEPLOYMENT.replace(['«', '»'], ""),
        profile_and_target("whole", &whole),
        to_git(&world),
    ]);
    let live = world.cluster.get_json(&["deployment/shop"]);
    let _operator = world.operator("");
    let copy = || exported(&world, "whole")["resource"].clone();
    wait_for_eq("the copy", || copy()["spec"].clone(), expected(&live["spec"]));
    assert_eq!(
        copy()["metadata"]["annotations"],
        json!({
            "example.com/config": r#"{"region": "eu", "apiKey": "[redacted]"}"#,
            "example.com/token": marker(),
            "kollect.dev/collectedGeneration": "1",
        })
    );
    assert_nothing_planted_in_git(&world);
}

#[test]
fn annotations_urls_and_helm_values_reach_git_scrubbed_until_the_opt_in_asks_for_one_value() {
    let world = or_skip!(World::start());
    world.cluster.apply(APPLICATION_CRD);
    world.cluster.wait_for_crds();
    let annotations = "{name: annotations, path: $.metadata.annotations}";
    let applications = profile_and_target(
        "apps",
        &format!(
            "targetGVK: {{group: argoproj.io, version: v1alpha1, kind: Application}}, attributes: [\
             {annotations}, {{name: url, path: $.spec.source.repoURL}}, {{name: helm, path: $.spec.source.helm}}]"
        ),
    );
    let secrets = format!("targetGVK: {{version: v1, kind: Secret}}, attributes: [{annotations}]");
    world.apply(&[
        APPLICATION_AND_SECRET.to_owned(),
        applications.clone(),
        profile_and_target("secrets", &secrets),
        to_git(&world),
    ]);
    let _operator = world.operator("");
    let mut application = json!({
        "annotations": {"owner": "payments"},
        "url": "https://ci:[redacted]@git.example/shop.git",
        "helm": {
            "values": "replicas: 2\ndb:\n  password: [redacted]\n",
            "valuesObject": {"auth": {"enabled": true, "adminPassword": marker()}},
            "parameters": [{"name": "api.token", "value": marker()}, {"name": "image.tag", "value": "v1"}],
        },
    });
    wait_for_eq("the Application", || exported(&world, "apps"), application.clone());
    let secret = json!({"annotations": {"owner": "payments"}});
    wait_for_eq("the Secret", || exported(&world, "secrets"), secret);
    assert_nothing_planted_in_git(&world);

    world.apply(&[annotated(applications, OPT_IN)]);
    application["url"] = "https://ci:hunter2-1@git.example/shop.git".into();
    wait_for_eq("the URL as it is", || exported(&world, "apps"), application);
}

//! Rows, snapshots and settings for tests.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use kollect_api::{AddressPolicy, Gvk};
use kollect_engine::{
    Credentials, Destination, ObjectId, Origin, ResolvedSink, Row, SecretData, Snapshot, SourceId,
    Writer,
};
use kollect_sinks::{LocalFiles, SinkEnvironment, Sinks};
use serde_json::{Value, json};

/// The check interval of every [`destination`], in seconds.
pub const INTERVAL: i64 = 30;

/// This many seconds after 2026-01-01T00:00:00Z.
pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_767_225_600 + seconds).unwrap()
}

/// The inventory `shop/<name>` of a cluster, written by that cluster's operator.
pub fn destination(cluster: &str, name: &str) -> Destination {
    Destination {
        writer: Writer::Inventory(format!("uid-of-{name}-in-{cluster}")),
        source: SourceId::parse(&format!("uid=cluster-{cluster}")),
        check_interval: Duration::from_secs(INTERVAL as u64),
        ..Destination::new("shop", name, cluster)
    }
}

/// The destination of tests that need only one.
pub fn home() -> Destination {
    destination("east", "all")
}

/// [`home`], as the operator of another cluster has it that was given the same label.
pub fn rival() -> Destination {
    let writer = Writer::Inventory("uid-of-a-copy".to_owned());
    Destination { writer, source: SourceId::parse("uid=other"), ..home() }
}

/// A Deployment's row in any target.
pub fn row_of(target: &str, object: ObjectId, attributes: &Value) -> Row {
    let gvk = Gvk { group: "apps".into(), version: "v1".into(), kind: "Deployment".into() };
    Row::new(&Origin::new("shop", target, gvk), object, attributes)
}

/// The row of Deployment `shop/<name>` in target `apps`. Its UID is `uid-<name>`.
pub fn row_with(name: &str, attributes: &Value) -> Row {
    row_of("apps", ObjectId::new("shop", name, &format!("uid-{name}")), attributes)
}

/// As [`row_with`], with an image as its one attribute.
pub fn row(name: &str, image: &str) -> Row {
    row_with(name, &json!({ "image": image }))
}

/// A complete snapshot of Deployments and their images.
pub fn deployments(images: &[(&str, &str)]) -> Snapshot {
    Snapshot::from_rows(images.iter().map(|(name, image)| row(name, image)))
}

/// The three rows that most tests start from.
pub fn three() -> Snapshot {
    deployments(&[("api", "api:1"), ("cache", "redis:7"), ("web", "web:1")])
}

/// A row as a reader sees it.
pub fn item(row: &Row) -> Value {
    serde_json::from_str(&row.json()).unwrap()
}

/// The sink `shop/sink`, from the `spec` of its manifest.
pub fn resolved(spec: Value) -> ResolvedSink {
    ResolvedSink {
        namespace: "shop".to_owned(),
        name: "sink".to_owned(),
        spec: serde_json::from_value(spec).unwrap(),
        secrets: Credentials::default(),
    }
}

/// The Secret `shop/secret`.
pub fn secret(values: &[(&str, &str)]) -> Option<SecretData> {
    let values: BTreeMap<_, _> =
        values.iter().map(|(key, value)| (key.to_string(), value.as_bytes().to_vec())).collect();
    Some(SecretData { name: "shop/secret".to_owned(), values })
}

/// Backends that may use loopback and any local path.
pub fn local_sinks() -> Sinks {
    let addresses = AddressPolicy { allow_loopback: true, ..AddressPolicy::default() };
    Sinks::new(SinkEnvironment {
        addresses,
        local_files: LocalFiles::WorkingDirectory,
        proxy: None,
    })
}

/// The block of code on a page of the docs that starts with this comment.
pub fn documented(page: &'static str, comment: &str) -> &'static str {
    let (_, block) = page.split_once(&format!("\n{comment}\n")).unwrap();
    block.split_once("```").unwrap().0.trim()
}

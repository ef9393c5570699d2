//! Memory must stay small however many kinds one target collects.

use std::collections::BTreeSet;

use anyhow::ensure;
use kollect_testbed::{wait_for_eq, wait_until};
use serde_json::{Value, json};

use super::Case;
use crate::api::{Api, namespace};
use crate::figures::{Amount, Figure, MIB, rounds};
use crate::operator::Operator;
use crate::scratch::{Scratch, output};
use crate::usage::{Usage, measure};

pub const CASE: Case =
    Case { name: "resources", about: "collect every kind of a cluster with 300 CRDs", run };

const CRDS: usize = 300;
const GROUPS: usize = 40;
const NAMESPACES: usize = 200;
const OBJECTS: usize = 9_000;
const LIMIT: Amount = Amount::Bytes(128.0 * MIB);

fn run() -> anyhow::Result<Vec<Figure>> {
    let (api, scratch) = (Api::start(NAMESPACES)?, Scratch::new()?);
    api.create((0..CRDS).map(crd))?;
    wait_for_kinds(&api, 0..CRDS);
    api.create((0..OBJECTS).map(|index| object(index % CRDS, index)))?;

    let mut kollect = scratch.kollect(&api);
    kollect.args(["collect", "--preset", "resources", "--output", "-"]);
    let [once] = rounds(3, |_| Ok([measure(&[&kollect], &scratch.path("ours"))?]))?
        .map(|runs| Usage::median(&runs));
    let identity = |object: &Value, metadata: &Value, labels: &Value| {
        json!([object["kind"], metadata["namespace"], metadata["name"], labels]).to_string()
    };
    let mut rows = scratch.read_rows("ours")?;
    rows.retain(|row| row["group"].as_str().is_some_and(|group| group.ends_with(".example.com")));
    let ours = rows.iter().map(|row| identity(row, row, &row["attributes"]["labels"]));
    let made = (0..OBJECTS).map(|index| object(index % CRDS, index));
    let made = made.map(|it| identity(&it, &it["metadata"], &it["metadata"]["labels"]));
    let is_right = rows.len() == OBJECTS && BTreeSet::from_iter(ours) == BTreeSet::from_iter(made);
    ensure!(is_right, "Kollect's {} rows are not those of the objects", rows.len());

    let home = Scratch::new()?;
    let mut watch = home.kollect(&api);
    watch.args(["collect", "--preset", "resources", "--watch", "--sqlite"]).arg(scratch.path("db"));
    let watching = Operator::spawn(watch, home);
    let mut count = scratch.tool("sqlite3")?;
    count.args([
        "-readonly",
        "db",
        "SELECT count(*) FROM inventory_items_v_resources WHERE kind LIKE 'Thing%'",
    ]);
    let mut wait_for_rows = |rows: usize| {
        wait_for_eq("the rows", || output(&mut count).unwrap_or_default(), format!("{rows}\n"));
    };
    wait_for_rows(OBJECTS);
    // A new namespace is listed for every kind, and a new CRD for every namespace.
    let name = namespace(NAMESPACES);
    api.create([
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        crd(CRDS),
    ])?;
    wait_for_kinds(&api, [CRDS]);
    let mut late = [object(0, OBJECTS), object(CRDS, OBJECTS)];
    late[0]["metadata"]["namespace"] = name.into();
    api.create(late)?;
    wait_for_rows(OBJECTS + 2);
    Ok(vec![
        Figure::new("peak memory", once.peak()).at_most(LIMIT),
        Figure::new("wall time", once.wall()),
        Figure::new("peak memory with --watch", watching.peak()?).at_most(LIMIT),
    ])
}

/// Waits until these kinds are served. `kubectl wait` takes over a minute for so many.
fn wait_for_kinds(api: &Api, kinds: impl IntoIterator<Item = usize>) {
    for kind in kinds {
        let is_served = |list: Value| list.to_string().contains(&format!("\"thing{kind}s\""));
        let path = format!("/apis/{}/v1", group(kind));
        wait_until("a CRD", || api.plane.get_path(&path).is_ok_and(is_served));
    }
}

fn group(kind: usize) -> String {
    format!("group{}.example.com", kind % GROUPS)
}

fn crd(kind: usize) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("thing{kind}s.{}", group(kind))},
        "spec": {
            "group": group(kind),
            "scope": "Namespaced",
            "names": {"plural": format!("thing{kind}s"), "kind": format!("Thing{kind}")},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}},
            ],
        },
    })
}

fn object(kind: usize, index: usize) -> Value {
    let name = format!("object-{index:05}");
    json!({
        "apiVersion": format!("{}/v1", group(kind)),
        "kind": format!("Thing{kind}"),
        "metadata": {
            "name": name,
            "namespace": namespace(index / 7 % NAMESPACES),
            "labels": {"app.kubernetes.io/name": name, "app.kubernetes.io/managed-by": "Helm"},
        },
        "spec": {"settings": "x".repeat(2_000)},
    })
}

//! The commands that read rows, and `forget`.

#[cfg(all(feature = "bigquery", feature = "kafka", feature = "mongodb", feature = "nats"))]
mod backends;
mod bom;
mod coverage;
mod diff;
mod diff_releases;
mod file_coverage;
mod fleet;
mod forget;
mod query;
mod questions;
mod verify;

use jiff::Timestamp;
use serde_json::Value;

use crate::support::manifests::{deployment, resource};
use crate::support::{Folder, Run};

/// The target `apps`, with the typed attributes `image` and `labels`.
fn apps() -> String {
    let attributes = "{name: image, type: string, path: '$.spec.template.spec.containers[0].image'}, \
        {name: labels, type: map, path: $.spec.template.metadata.labels}";
    let kind = "targetGVK: {group: apps, version: v1, kind: Deployment}";
    resource("Profile", "apps", &format!("{kind}, attributes: [{attributes}]"))
        + &resource("Target", "apps", "profileRef: apps")
}

/// Deployments in `shop`, each given as `name=image`.
fn shop(running: &str) -> String {
    let pairs = running.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, image)| deployment("shop", name, image)).collect()
}

/// Runs `collect --config config` on these Deployments, and gives a time just after that.
fn collect(folder: &Folder, running: &str, flags: &str) -> Timestamp {
    folder.write("objects.yaml", shop(running));
    folder.run(&format!("collect --config config --from objects.yaml --prune {flags}")).succeeded();
    Timestamp::now()
}

fn query(folder: &Folder, flags: &str, sql: &str) -> Run {
    Run::of(folder.command(&format!("query {flags}")).arg(sql), "")
}

/// Standard output as JSON, after a run that ended with this code.
#[track_caller]
fn json(run: Run, code: i32) -> Value {
    assert_eq!(run.code, code, "{run:?}");
    serde_json::from_str(&run.stdout).unwrap()
}

/// The names of the rows in a list, joined by spaces.
fn names(rows: &Value) -> String {
    let names = rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap());
    Vec::from_iter(names).join(" ")
}

/// Every file below a folder, with its size and time.
fn files(folder: &Folder, below: &str) -> String {
    let mut find = std::process::Command::new("find");
    find.arg(folder.path(below)).args(["-type", "f", "-printf", "%p %s %T@\n"]);
    Run::of(&mut find, "").stdout
}

//! What each sink holds and what it ever deleted, read without Kollect.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde_json::Value;

use super::churn::Churned;
use super::scene::{STORE, Scene};

pub struct Record {
    sink: &'static str,
    rows: Vec<String>,
    /// An object's name, and a time by which its row was gone.
    pub deletions: Vec<(String, Timestamp)>,
}

impl Record {
    pub fn check(&self, objects: &BTreeSet<String>, truth: &Churned) -> anyhow::Result<()> {
        let sink = self.sink;
        ensure!(!self.deletions.is_empty(), "{sink} shows no deletion at all");
        let is_wrong =
            |(name, at): &&(String, Timestamp)| truth.deletion_of(name).is_none_or(|it| *at < it);
        let wrong = Vec::from_iter(self.deletions.iter().filter(is_wrong));
        ensure!(wrong.is_empty(), "live rows were deleted from {sink}: {wrong:?}");
        let rows = BTreeSet::from_iter(self.rows.iter().cloned());
        let differing = Vec::from_iter(rows.symmetric_difference(objects));
        ensure!(differing.is_empty(), "{sink} and kubectl differ in {differing:?}");
        ensure!(rows.len() == self.rows.len(), "{sink} holds a row twice");
        Ok(())
    }
}

fn line(identity: &Value, values: &Value) -> String {
    let [namespace, name, uid] = ["namespace", "name", "uid"].map(|field| &identity[field]);
    format!("{namespace} {name} {uid} {}", values["version"])
}

fn line_of_item(item: &Value) -> String {
    line(item, &item["attributes"])
}

pub fn by_kubectl(scene: &Scene) -> BTreeSet<String> {
    let outside = "--field-selector=metadata.namespace!=kube-system";
    let list = scene.api.plane.get_json(&["configmaps", "--all-namespaces", outside]);
    let objects = list["items"].as_array().into_iter().flatten();
    objects.map(|object| line(&object["metadata"], &object["data"])).collect()
}

/// A version that closed without a successor at that moment was deleted.
pub fn of_postgres(scene: &Scene) -> anyhow::Result<Record> {
    let ends = scene.postgres.psql(&format!(
        "SELECT payload ->> 'name', to_json(valid_to) #>> '{{}}' FROM (
           SELECT *, lead(valid_from) OVER (PARTITION BY source_uid ORDER BY version_id) AS next
           FROM {STORE}_history) AS versions
         WHERE valid_to IS NOT NULL AND next IS DISTINCT FROM valid_to"
    ));
    let ends = ends.lines().filter_map(|line| line.split_once('|'));
    let deletions = ends.map(|(name, at)| Ok((name.to_owned(), at.parse()?)));
    let items = scene.postgres.psql(&format!("SELECT payload FROM {STORE}"));
    let rows = items.lines().map(|item| Ok(line_of_item(&serde_json::from_str(item)?)));
    Ok(Record {
        sink: "Postgres",
        rows: rows.collect::<anyhow::Result<_>>()?,
        deletions: deletions.collect::<anyhow::Result<_>>()?,
    })
}

pub fn of_git(scene: &Scene) -> anyhow::Result<Record> {
    let mut record = Record { sink: "Git", rows: Vec::new(), deletions: Vec::new() };
    let log =
        scene.git(&["log", "--no-renames", "--diff-filter=D", "--name-only", "--format=%ct"])?;
    let mut committed = Timestamp::MIN;
    for line in log.lines().filter(|line| !line.is_empty()) {
        match line.strip_prefix("rows/").and_then(|file| file.strip_suffix(".json")) {
            Some(name) => record.deletions.push((name.to_owned(), committed)),
            // Git rounds down to seconds.
            None => committed = Timestamp::from_second(line.parse::<i64>()? + 1)?,
        }
    }
    for file in fs::read_dir(scene.scratch.path(STORE).join("rows"))? {
        record.rows.push(line_of_item(&serde_json::from_slice(&fs::read(file?.path())?)?));
    }
    Ok(record)
}

/// Follows the consumer's rules of docs/sinks/events.md. There is one target and one kind, so a
/// `synced` that names anything as unknown is taken to prove nothing.
pub fn of_nats(scene: &Scene) -> anyhow::Result<Record> {
    let (mut latest, mut deletions) = (BTreeMap::<String, Value>::new(), Vec::new());
    for message in scene.nats.messages(STORE) {
        let event = message.value;
        let text = |field: &str| event[field].as_str().unwrap_or_default().to_owned();
        let time: Timestamp = text("time").parse()?;
        let knows_all = event["data"]["unknown"].as_array().is_none_or(Vec::is_empty);
        let removed = match text("type").as_str() {
            "dev.kollect.row.upserted" => {
                latest.insert(text("subject"), event);
                continue;
            }
            "dev.kollect.row.deleted" => Vec::from_iter(latest.remove(&text("subject"))),
            _ => {
                let old =
                    latest.extract_if(.., |_, row| knows_all && row["epoch"] != event["epoch"]);
                old.map(|(_, row)| row).collect()
            }
        };
        for row in removed {
            let name = row["data"]["name"].as_str().context("an item has no name")?;
            deletions.push((name.to_owned(), time));
        }
    }
    let rows = latest.values().map(|event| line_of_item(&event["data"])).collect();
    Ok(Record { sink: "NATS", rows, deletions })
}

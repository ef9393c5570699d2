//! Clusters as short texts, and databases that they export to at chosen times.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;

use jiff::{Timestamp, ToSpan};
use kollect_answers::store::{Kind, Opened, open};
use kollect_answers::{DatabaseOptions, Question};
use kollect_engine::{Backends, Coverage, CoverageState, Destination, Export, Sink, Step};
use kollect_runtime::config::{Preset, SourceOptions};
use kollect_sinks::{SinkEnvironment, Sinks};
use kollect_testbed::Postgres;
use serde::Serialize;
use serde_json::{Value, json};
use tempfile::TempDir;

pub fn minute(number: i64) -> Timestamp {
    "2020-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + number.minutes()
}

/// A line is `Kind/name`, perhaps after `namespace:`, and then any of `<Kind/owner`, `label:k=v`,
/// `by:manager` and `container=image`, which may end in `#` and the digit of a digest that runs.
fn object(line: &str) -> Value {
    let mut words = line.split_whitespace();
    let first = words.next().unwrap();
    let (namespace, first) = first.split_once(':').unwrap_or(("shop", first));
    let (kind, name) = first.split_once('/').unwrap();
    let mut metadata =
        json!({"name": name, "namespace": (kind != "Namespace").then_some(namespace)});
    let (mut containers, mut statuses) = (Vec::new(), Vec::new());
    for word in words {
        if let Some((kind, name)) = word.strip_prefix('<').and_then(|it| it.split_once('/')) {
            metadata["ownerReferences"] = json!([{"kind": kind, "name": name, "controller": true}]);
        } else if let Some((key, value)) =
            word.strip_prefix("label:").and_then(|it| it.split_once('='))
        {
            metadata["labels"][key] = json!(value);
        } else if let Some(manager) = word.strip_prefix("by:") {
            metadata["managedFields"] = json!([{"manager": manager,
                "fieldsV1": {"f:spec": {"f:template": {"f:spec": {"f:containers": {}}}}}}]);
        } else {
            let (name, image) = word.split_once('=').unwrap();
            let (image, digit) = image.split_once('#').unwrap_or((image, ""));
            containers.push(json!({"name": name, "image": image}));
            statuses
                .push(json!({"name": name, "imageID": format!("x@sha256:{}", digit.repeat(64))}));
        }
    }
    let spec = json!({"containers": containers});
    match kind {
        "Pod" | "Namespace" => {
            json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec,
            "status": {"containerStatuses": statuses}})
        }
        _ => {
            json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": {"template": {"spec": spec}}})
        }
    }
}

/// The question about a file with these objects, which are parted by lines or by `;`.
pub fn of_file(folder: &TempDir, objects: &str) -> Question {
    let lines = objects.split(['\n', ';']).filter(|it| !it.trim().is_empty());
    let (path, items) = (folder.path().join("objects.json"), Vec::from_iter(lines.map(object)));
    fs::write(&path, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
        .unwrap();
    Question {
        source: SourceOptions { from: vec![path], ..Default::default() },
        ..Question::default()
    }
}

/// An empty database with history.
pub struct Fleet {
    pub question: Question,
    pub postgres: Option<Postgres>,
    pub folder: TempDir,
    pub retention: Option<&'static str>,
    /// When the writer's process started.
    pub started: Option<Timestamp>,
    /// That process's sinks, by cluster, inventory and its start.
    pub open: RefCell<BTreeMap<String, Box<dyn Sink>>>,
}

impl Fleet {
    /// One in SQLite, and one in Postgres.
    pub fn both() -> impl Iterator<Item = Self> {
        [None].into_iter().chain(Postgres::start().map(Some)).map(|postgres| {
            let folder = TempDir::new().unwrap();
            let file = postgres.is_none().then(|| folder.path().join("rows.db"));
            file.iter().for_each(|it| fs::write(it, "").unwrap());
            let dsn = postgres.as_ref().map(Postgres::dsn);
            let database = DatabaseOptions { sqlite: file, postgres: dsn, ..Default::default() };
            Self {
                question: Question { database, ..Question::default() },
                postgres,
                folder,
                retention: None,
                started: None,
                open: RefCell::default(),
            }
        })
    }

    pub fn at(&self, number: i64) -> Question {
        Question { at: Some(minute(number)), ..self.question.clone() }
    }

    /// Exports as a writer that follows its cluster, and has just confirmed it.
    pub async fn export(&self, cluster: &str, number: i64, objects: &str) {
        self.export_as(cluster, number, objects, |_| ()).await;
    }

    pub async fn export_as(
        &self,
        cluster: &str,
        number: i64,
        objects: &str,
        adjust: impl Fn(&mut Coverage),
    ) {
        let mut question = of_file(&self.folder, objects);
        let presets =
            Preset::ALL.iter().filter(|it| ["containers", "namespaces"].contains(&it.name));
        question.source.presets.extend(presets);
        let Ok(Opened::Fresh(mut collection)) = open(&question, Kind::Fresh).await else {
            panic!()
        };
        let now = minute(number);
        for mut part in collection.all().await.0 {
            for rows in part.snapshot.targets.values_mut() {
                rows.coverage = Coverage {
                    state: CoverageState::Current,
                    confirmed_at: Some(now),
                    ..Coverage::default()
                };
                adjust(&mut rows.coverage);
            }
            part.snapshot.seen = None;
            let export =
                Export { snapshot: &part.snapshot, step: Step::Compare, generation: 0, now };
            let key = format!("{cluster} {} {:?}", part.inventory, self.started);
            let open = self.open.borrow_mut().remove(&key).filter(|_| self.started.is_some());
            let mut sink = open.unwrap_or_else(|| self.sink(cluster, &part.inventory));
            sink.export(&export).await.unwrap();
            self.open.borrow_mut().insert(key, sink);
        }
    }

    pub fn sink(&self, cluster: &str, inventory: &str) -> Box<dyn Sink> {
        let (namespace, name) = inventory.split_once('/').unwrap();
        let mut sink = self.question.database.named_sink().unwrap().unwrap();
        let history = json!({"enabled": true, "retention": self.retention});
        sink.spec.history = serde_json::from_value(history).unwrap();
        Sinks::new(SinkEnvironment::trusted())
            .open(
                &sink,
                Destination { started: self.started, ..Destination::new(namespace, name, cluster) },
            )
            .unwrap()
    }
}

/// A line per row with these members. A time is its minute, and a digest its digit.
pub fn lines(rows: &[impl Serialize], members: &str) -> Vec<String> {
    fn text(value: &Value) -> String {
        match value {
            Value::String(it) if it.starts_with("sha256:") => it[7..8].to_owned(),
            Value::String(it) => it.parse().map_or(it.clone(), |time: Timestamp| {
                time.duration_since(minute(0)).as_mins().to_string()
            }),
            Value::Array(list) => format!("[{}]", Vec::from_iter(list.iter().map(text)).join(",")),
            Value::Object(it) if it.contains_key("path") => {
                format!("{} {}>{}", text(&it["path"]), text(&it["before"]), text(&it["after"]))
            }
            Value::Object(map) => {
                Vec::from_iter(map.iter().map(|(key, it)| format!("{key}={}", text(it)))).join(" ")
            }
            Value::Null => "-".to_owned(),
            other => other.to_string(),
        }
    }
    let line = |row| Vec::from_iter(members.split(' ').map(|it| text(&json!(row)[it]))).join(" ");
    rows.iter().map(line).collect()
}

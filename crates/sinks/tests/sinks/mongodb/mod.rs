//! The MongoDB sink, read back with pymongo.

mod collections;
mod connecting;

use std::collections::BTreeMap;

use kollect_engine::{Backends, Destination, ResolvedSink, Sink};
use kollect_testbed::Mongodb;
use serde_json::{Value, json};

use crate::suite::*;

/// A sink for collection `items`, with further fields of its spec.
fn sink_at(uri: &str, database: &str, mut spec: Value) -> ResolvedSink {
    spec["type"] = json!("mongodb");
    spec["mongodb"] =
        json!({ "databaseRef": { "name": "secret" }, "database": database, "collection": "items" });
    let mut sink = resolved(spec);
    sink.secrets.credentials = secret(&[("uri", uri)]);
    sink
}

fn scope(destination: &Destination) -> Value {
    let Destination { inventory_namespace, inventory_name, cluster, .. } = destination;
    json!({ "inventory_namespace": inventory_namespace, "inventory_name": inventory_name, "cluster": cluster })
}

/// What the sink stores for an item, but for the time.
fn document(destination: &Destination, item: &Value) -> Value {
    let mut document = scope(destination);
    document["target_name"] = item["targetName"].clone();
    document["source_uid"] = item["uid"].clone();
    document["payload"] = item.clone();
    document
}

/// An empty database of the shared server.
struct Database {
    server: &'static Mongodb,
    name: String,
}

impl Database {
    fn sink(&self, spec: Value) -> ResolvedSink {
        sink_at(&self.server.uri(), &self.name, spec)
    }

    fn drive(&self, spec: Value) -> Driver {
        Driver::new(local_sinks().open(&self.sink(spec), home()).unwrap())
    }

    #[track_caller]
    fn python(&self, expression: &str, given: &Value) -> Value {
        self.server.python(&self.name, expression, given)
    }

    #[track_caller]
    fn eval(&self, expression: &str) -> Value {
        self.python(expression, &Value::Null)
    }
}

impl Fixture for Database {
    const WRITES_SINGLE_ROWS: bool = true;

    fn start() -> Option<Self> {
        Some(Self { server: Mongodb::shared()?, name: format!("d{:x}", fastrand::u64(..)) })
    }

    fn open(&self, destination: &Destination) -> Box<dyn Sink> {
        local_sinks().open(&self.sink(json!({})), destination.clone()).unwrap()
    }

    fn items(&self, destination: &Destination) -> Vec<Value> {
        let items = "[it['payload'] for it in db.items.find(given)]";
        serde_json::from_value(self.python(items, &scope(destination))).unwrap()
    }

    fn marks(&self, destination: &Destination) -> BTreeMap<String, String> {
        let marks = "{it['source_uid']: str(it.get('exported_at')) for it in db.items.find(given)}";
        serde_json::from_value(self.python(marks, &scope(destination))).unwrap()
    }

    fn tamper(&self, destination: &Destination, tampering: Tampering<'_>) {
        let mut filter = scope(destination);
        filter["source_uid"] = match tampering {
            Tampering::Remove(uid) => json!(uid),
            Tampering::Put(item) => item["uid"].clone(),
        };
        self.python("db.items.delete_many(given)", &filter);
        if let Tampering::Put(item) = tampering {
            self.python("db.items.insert_one(given)", &document(destination, item));
        }
    }

    fn normalise(item: Value) -> Value {
        let entry =
            |(key, value): (String, _)| (key.replace('\0', "\u{fffd}"), Self::normalise(value));
        match item {
            Value::Array(items) => items.into_iter().map(Self::normalise).collect(),
            Value::Object(map) => map.into_iter().map(entry).collect(),
            other => other,
        }
    }
}

impl Readable for Database {
    const IS_SAMPLE: bool = false;

    fn reader(&self, destination: &Destination) -> Box<dyn kollect_sinks::Reader> {
        local_sinks().reader(&self.sink(json!({})), destination.clone()).unwrap()
    }
}

sink_suite!(Database);
coverage_suite!(Database);

//! The Postgres sink, read back with `psql`.

use std::collections::BTreeMap;

use kollect_engine::{Backends, Destination, ResolvedSink, Sink};
use kollect_testbed::Postgres;
use serde_json::{Value, json};

use crate::suite::*;

/// A sink for table `inventory_items`, with further fields of its spec.
fn sink_at(dsn: &str, mut spec: Value) -> ResolvedSink {
    spec["type"] = json!("postgres");
    spec["postgres"]["databaseRef"] = json!({ "name": "secret" });
    if spec["postgres"]["table"].is_null() {
        spec["postgres"]["table"] = json!("inventory_items");
    }
    let mut sink = resolved(spec);
    sink.secrets.credentials = secret(&[("dsn", dsn)]);
    sink
}

fn scope(destination: &Destination) -> String {
    let Destination { inventory_namespace, inventory_name, cluster, .. } = destination;
    format!(
        "(inventory_namespace, inventory_name, cluster) = \
         ('{inventory_namespace}', '{inventory_name}', '{cluster}')"
    )
}

impl Fixture for Postgres {
    const WRITES_SINGLE_ROWS: bool = true;

    fn start() -> Option<Self> {
        Postgres::start()
    }

    fn open(&self, destination: &Destination) -> Box<dyn Sink> {
        local_sinks().open(&sink_at(&self.dsn(), json!({})), destination.clone()).unwrap()
    }

    fn items(&self, destination: &Destination) -> Vec<Value> {
        let rows =
            self.psql(&format!("SELECT payload FROM inventory_items WHERE {}", scope(destination)));
        rows.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn marks(&self, destination: &Destination) -> BTreeMap<String, String> {
        let sql =
            format!("SELECT source_uid, xmin FROM inventory_items WHERE {}", scope(destination));
        let rows = self.psql(&sql);
        let pairs = rows.lines().map(|line| line.split_once('|').unwrap());
        pairs.map(|(uid, xmin)| (uid.to_owned(), xmin.to_owned())).collect()
    }

    fn tamper(&self, destination: &Destination, tampering: Tampering<'_>) {
        let remove = |uid: &str| {
            let scope = scope(destination);
            self.psql(&format!(
                "DELETE FROM inventory_items WHERE {scope} AND source_uid = '{uid}'"
            ));
        };
        match tampering {
            Tampering::Remove(uid) => remove(uid),
            Tampering::Put(item) => {
                let [target, uid] =
                    ["targetName", "uid"].map(|field| item[field].as_str().unwrap());
                let Destination { inventory_namespace, inventory_name, cluster, .. } = destination;
                remove(uid);
                self.psql(&format!(
                    "INSERT INTO inventory_items VALUES ('{inventory_namespace}', '{inventory_name}',
                     '{target}', '{uid}', '{cluster}', 'shop', '{item}', now())"
                ));
            }
        }
    }

    fn normalise(item: Value) -> Value {
        let replace = |text: String| text.replace('\0', "\u{fffd}");
        match item {
            Value::String(text) => replace(text).into(),
            Value::Array(items) => items.into_iter().map(Self::normalise).collect(),
            Value::Object(map) => {
                map.into_iter().map(|(key, value)| (replace(key), Self::normalise(value))).collect()
            }
            other => other,
        }
    }
}

sink_suite!(Postgres);

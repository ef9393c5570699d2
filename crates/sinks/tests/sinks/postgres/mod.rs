//! The Postgres sink, read back with `psql`.

mod connecting;
mod pooler;
mod server;
mod takeover;
mod tenants;
mod tls;

use std::collections::BTreeMap;

use kollect_engine::{Backends, Destination, ResolvedSink, Sink, Snapshot};
use kollect_testbed::Postgres;
use serde_json::{Value, json};

use crate::sql::Database;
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

fn drive(sink: &ResolvedSink) -> Driver {
    Driver::new(local_sinks().open(sink, home()).unwrap())
}

/// Enough rows for `COPY`.
fn many(image: &str) -> Snapshot {
    Snapshot::from_rows((0..300).map(|n| row(&format!("d{n}"), image)))
}

/// Makes the role `kollect`, with no rights, and gives its connection string.
fn add_role(db: &Postgres) -> String {
    db.psql("CREATE ROLE kollect LOGIN PASSWORD 'first'");
    format!("host=127.0.0.1 port={} dbname=postgres user=kollect password=first", db.port())
}

/// Replaces `pg_hba.conf`, keeping the superuser's access, and restarts the server.
fn set_access_rules(db: &mut Postgres, rules: &str) {
    let rules = format!("host all postgres 127.0.0.1/32 scram-sha-256\n{rules}\n");
    std::fs::write(db.psql("SHOW hba_file"), rules).unwrap();
    db.restart();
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

impl Database for Postgres {
    const PAGE: &str = include_str!("../../../../../docs/sinks/postgres.md");

    fn sink(&self, spec: Value) -> ResolvedSink {
        sink_at(&self.dsn(), spec)
    }

    fn query(&self, sql: &str) -> String {
        self.psql(sql)
    }

    fn run(&self, sql: &str) {
        self.psql(sql);
    }

    fn columns(&self, table: &str) -> String {
        self.psql(&format!(
            "SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute
             WHERE attrelid = '{table}'::regclass AND attnum > 0"
        ))
    }

    fn clock(column: &str) -> String {
        format!("(extract(epoch FROM {column}) - {})::bigint", at(0).as_second())
    }

    fn add_rules(&self) {
        self.psql(
            r#"ALTER TABLE inventory_items
                 ADD CONSTRAINT "no such image" CHECK (payload #>> '{attributes,image}' <> 'bad');
               CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''pinned''; END';
               CREATE CONSTRAINT TRIGGER pin AFTER DELETE ON inventory_items INITIALLY DEFERRED
                 FOR EACH ROW WHEN (OLD.payload #>> '{attributes,image}' = 'pinned')
                 EXECUTE FUNCTION refuse()"#,
        );
    }
}

impl Readable for Postgres {
    const IS_SAMPLE: bool = false;

    fn reader(&self, destination: &Destination) -> Box<dyn kollect_sinks::Reader> {
        local_sinks().reader(&sink_at(&self.dsn(), json!({})), destination.clone()).unwrap()
    }
}

sink_suite!(Postgres);
coverage_suite!(Postgres);
database_suite!(Postgres);

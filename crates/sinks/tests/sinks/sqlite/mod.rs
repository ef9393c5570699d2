//! The SQLite sink, read back over a connection of the test's own.

mod files;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use kollect_engine::{Backends, Destination, ResolvedSink, Sink};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::sql::Database;
use crate::suite::*;

pub struct Sqlite(TempDir);

/// A sink for the default table of a file, with further fields of its spec.
fn sink_at(path: &str, mut spec: Value) -> ResolvedSink {
    spec["type"] = json!("sqlite");
    spec["sqlite"]["path"] = json!(path);
    resolved(spec)
}

impl Sqlite {
    fn path(&self) -> PathBuf {
        self.0.path().join("inventory.db")
    }

    fn connect(&self) -> Connection {
        let connection = Connection::open(self.path()).unwrap();
        // A reader must never have to wait.
        connection.busy_timeout(Duration::ZERO).unwrap();
        connection
    }
}

impl Database for Sqlite {
    const PAGE: &str = include_str!("../../../../../docs/sinks/sqlite.md");

    fn sink(&self, spec: Value) -> ResolvedSink {
        sink_at(self.path().to_str().unwrap(), spec)
    }

    fn run(&self, sql: &str) {
        self.connect().execute_batch(sql).unwrap();
    }

    fn columns(&self, table: &str) -> String {
        self.query(&format!("SELECT group_concat(name, ' ') FROM pragma_table_info('{table}')"))
    }

    fn clock(column: &str) -> String {
        format!("unixepoch({column}) - {}", at(0).as_second())
    }

    fn add_rules(&self) {
        self.run(
            "CREATE TRIGGER bad BEFORE INSERT ON inventory_items
               WHEN NEW.payload ->> '$.attributes.image' = 'bad'
               BEGIN SELECT RAISE(ABORT, 'no such image'); END;
             CREATE TRIGGER pin BEFORE DELETE ON inventory_items
               WHEN OLD.payload ->> '$.attributes.image' = 'pinned'
               BEGIN SELECT RAISE(ABORT, 'pinned'); END",
        );
    }

    fn query(&self, sql: &str) -> String {
        let connection = self.connect();
        let mut statement = connection.prepare(sql).unwrap();
        let columns = statement.column_count();
        let cell = |value: ValueRef<'_>| match value {
            ValueRef::Null => String::new(),
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => number.to_string(),
            text => text.as_str().unwrap().to_owned(),
        };
        let lines = statement.query_map([], |row| {
            Ok((0..columns).map(|at| cell(row.get_ref_unwrap(at))).collect::<Vec<_>>().join("|"))
        });
        lines.unwrap().map(Result::unwrap).collect::<Vec<_>>().join("\n")
    }
}

fn scope(destination: &Destination) -> String {
    let Destination { inventory_namespace, inventory_name, cluster, .. } = destination;
    format!(
        "(inventory_namespace, inventory_name, cluster) = \
         ('{inventory_namespace}', '{inventory_name}', '{cluster}')"
    )
}

impl Fixture for Sqlite {
    const WRITES_SINGLE_ROWS: bool = true;

    fn start() -> Option<Self> {
        Some(Self(TempDir::new().unwrap()))
    }

    fn open(&self, destination: &Destination) -> Box<dyn Sink> {
        local_sinks().open(&self.sink(json!({})), destination.clone()).unwrap()
    }

    fn items(&self, destination: &Destination) -> Vec<Value> {
        let rows = self
            .query(&format!("SELECT payload FROM inventory_items WHERE {}", scope(destination)));
        rows.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn marks(&self, destination: &Destination) -> BTreeMap<String, String> {
        let scope = scope(destination);
        let rows = self.query(&format!(
            "SELECT source_uid, rowid, exported_at FROM inventory_items WHERE {scope}"
        ));
        let pairs = rows.lines().map(|line| line.split_once('|').unwrap());
        pairs.map(|(uid, mark)| (uid.to_owned(), mark.to_owned())).collect()
    }

    fn tamper(&self, destination: &Destination, tampering: Tampering<'_>) {
        let Destination { inventory_namespace, inventory_name, cluster, .. } = destination;
        self.query(&match tampering {
            Tampering::Remove(uid) => {
                format!(
                    "DELETE FROM inventory_items WHERE {} AND source_uid = '{uid}'",
                    scope(destination)
                )
            }
            Tampering::Put(item) => format!(
                "REPLACE INTO inventory_items VALUES ('{inventory_namespace}', '{inventory_name}',
                 '{item}' ->> 'targetName', '{item}' ->> 'uid', '{cluster}', 'shop', '{item}', '')"
            ),
        });
    }
}

impl Readable for Sqlite {
    const IS_SAMPLE: bool = false;

    fn reader(&self, destination: &Destination) -> Box<dyn kollect_sinks::Reader> {
        local_sinks().reader(&self.sink(json!({})), destination.clone()).unwrap()
    }
}

sink_suite!(Sqlite);
coverage_suite!(Sqlite);
database_suite!(Sqlite);

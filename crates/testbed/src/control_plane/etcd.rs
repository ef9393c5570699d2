//! The API server's storage, and a way to put it back as it was.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::command::remove_variables;
use crate::http::is_listening;
use crate::{Process, WebRequest, free_port};

/// The range of the API server's keys, from `/registry/` to `/registry0`. etcd's JSON has base64.
const REGISTRY: [&str; 2] = ["L3JlZ2lzdHJ5Lw==", "L3JlZ2lzdHJ5MA=="];
/// etcd refuses a transaction with more operations.
const MAX_OPERATIONS: usize = 128;

#[derive(Debug)]
pub(super) struct Etcd {
    _process: Process,
    pub port: u16,
}

/// Every stored object, as etcd's record of its `value` and `mod_revision`, by its key.
#[derive(Debug, Default)]
pub(super) struct Backup(BTreeMap<String, Value>);

impl Etcd {
    pub fn start(program: &Path, folder: &Path) -> Self {
        let port = free_port();
        let client_url = format!("http://127.0.0.1:{port}");
        let peer_url = format!("http://127.0.0.1:{}", free_port());
        let mut command = Command::new(program);
        remove_variables(&mut command, "ETCD_");
        command
            .current_dir(folder)
            .args(["--data-dir=etcd", "--unsafe-no-fsync"])
            .args(["--listen-client-urls", &client_url, "--advertise-client-urls", &client_url])
            .args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url])
            .arg(format!("--initial-cluster=default={peer_url}"));
        let mut process = Process::spawn(command, folder.join("etcd.log"));
        process.wait_until("etcd to listen", || is_listening(port));
        Self { _process: process, port }
    }

    pub fn back_up(&self) -> Backup {
        Backup(self.records(false))
    }

    /// Deletes the objects that were created since the backup, and writes back those that were
    /// changed or deleted. A running API server sees these as ordinary events, which no finalizer
    /// or webhook can hold up.
    pub fn restore(&self, Backup(saved): &mut Backup) {
        let stored = self.records(true);
        let created = stored.keys().filter(|key| !saved.contains_key(*key));
        let deletes =
            Vec::from_iter(created.map(|key| json!({"request_delete_range": {"key": key}})));
        for operations in deletes.chunks(MAX_OPERATIONS) {
            self.call("txn", &json!({"success": operations}));
        }
        for (key, record) in saved {
            if stored.get(key).is_none_or(|it| it["mod_revision"] != record["mod_revision"]) {
                let mut answer = self.call("put", &json!({"key": key, "value": record["value"]}));
                record["mod_revision"] = answer["header"]["revision"].take();
            }
        }
    }

    fn records(&self, keys_only: bool) -> BTreeMap<String, Value> {
        let range = json!({"key": REGISTRY[0], "range_end": REGISTRY[1], "keys_only": keys_only});
        let Value::Array(records) = self.call("range", &range)["kvs"].take() else {
            panic!("etcd holds no objects");
        };
        records.into_iter().map(|it| (it["key"].as_str().unwrap().to_owned(), it)).collect()
    }

    fn call(&self, method: &str, request: &Value) -> Value {
        let request = WebRequest::new("POST", &format!("/v3/kv/{method}"), request.to_string());
        serde_json::from_slice(&request.send(self.port).unwrap().expect_success()).unwrap()
    }
}

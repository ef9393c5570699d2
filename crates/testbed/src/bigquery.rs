//! An emulator of BigQuery's REST API, which runs queries in DuckDB.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::pool::Shared;
use crate::{Process, WebRequest, WebResponse, free_port, program, temp_dir};

#[derive(Debug)]
struct Emulator {
    _server: Process,
    _folder: TempDir,
    port: u16,
}

/// An empty dataset in an emulator that all tests of this process share. It checks no login.
#[derive(Clone, Debug)]
pub struct Bigquery {
    emulator: &'static Emulator,
    dataset: String,
}

impl Emulator {
    fn start() -> Option<Self> {
        let program = program("bqemulator")?;
        let (folder, port) = (temp_dir("bigquery"), free_port());
        let arguments = format!(
            "start --ephemeral --log-level warning --rest-host 127.0.0.1 --rest-port {port} \
             --grpc-host 127.0.0.1 --grpc-port {}",
            free_port()
        );
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(&folder).env("TMPDIR", folder.path());
        let mut server = Process::spawn(command, folder.path().join("log"));
        let health = WebRequest::new("GET", "/healthz", "");
        server.wait_until("the emulator", || health.send(port).is_ok_and(|it| it.status == 200));
        Some(Self { _server: server, _folder: folder, port })
    }

    fn send(&self, method: &str, target: &str, body: &[u8]) -> WebResponse {
        let answer = WebRequest::new(method, target, body).send(self.port).unwrap();
        WebResponse { headers: Vec::new(), ..answer }
    }
}

impl Bigquery {
    /// The project of every dataset.
    pub const PROJECT: &str = "test-project";

    /// Makes the dataset, and starts the emulator if this is the first.
    pub fn start() -> Option<Self> {
        static SHARED: Shared<Emulator> = Shared::new();
        let emulator = SHARED.get_or_start(Emulator::start)?;
        let this = Self { emulator, dataset: format!("d{:016x}", fastrand::u64(..)) };
        let reference = json!({ "projectId": Self::PROJECT, "datasetId": this.dataset });
        this.api("POST", "datasets", &json!({ "datasetReference": reference }));
        Some(this)
    }

    /// The emulator's `host:port`.
    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.emulator.port)
    }

    /// The dataset's ID.
    pub fn dataset(&self) -> &str {
        &self.dataset
    }

    /// Passes on a request whose body is JSON or empty. A patch of labels is merged as BigQuery
    /// does it, where the emulator would replace them all.
    pub fn send(&self, method: &str, target: &str, body: &[u8]) -> WebResponse {
        let parse = |text: &[u8]| serde_json::from_slice::<Value>(text).unwrap_or_default();
        if method != "PATCH" || parse(body)["labels"].is_null() {
            return self.emulator.send(method, target, body);
        }
        let mut patch = parse(body);
        let stored = parse(&self.emulator.send("GET", target, &[]).body);
        let mut labels = stored["labels"].as_object().cloned().unwrap_or_default();
        labels.append(patch["labels"].as_object_mut().unwrap());
        labels.retain(|_, value| !value.is_null());
        patch["labels"] = labels.into();
        self.emulator.send(method, target, patch.to_string().as_bytes())
    }

    /// Calls the API at a path below the project, in which `DATASET` stands for the dataset.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: &Value) -> Value {
        let path = path.replace("DATASET", &self.dataset);
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let target = format!("/bigquery/v2/projects/{}/{path}", Self::PROJECT);
        let answer = self.send(method, &target, body.as_bytes());
        assert!(answer.status < 300, "{path}: {}", String::from_utf8_lossy(&answer.body));
        serde_json::from_slice(&answer.body).unwrap_or_default()
    }

    /// The cells of each row. In `sql`, `DATASET` stands for the project and dataset.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<Vec<String>> {
        let sql = sql.replace("DATASET", &format!("{}.{}", Self::PROJECT, self.dataset));
        let answer = self.api("POST", "queries", &json!({ "query": sql, "useLegacySql": false }));
        assert!(answer["errors"].is_null(), "{sql}: {answer}");
        let text = |cell: &Value| cell["v"].as_str().unwrap_or_default().to_owned();
        let cells = |row: &Value| row["f"].as_array().unwrap().iter().map(text).collect();
        answer["rows"].as_array().into_iter().flatten().map(cells).collect()
    }
}

//! Runs jobs to their end, each at most once.

use std::time::{Duration, Instant};

use kollect_engine::{Backoff, SinkError};
use reqwest::StatusCode;
use serde_json::{Value, json};
use url::Url;

use super::api::{Retry, not_understood};
use super::error::job_failed;
use super::table::{Job, Table};
use crate::shared::lock;

/// The fields of a job to ask for. Without this an answer would repeat all of the job's parameters.
const JOB_FIELDS: &str = "jobReference,status,statistics";
const READ_TIMEOUT_MILLIS: usize = 600_000;
/// When BigQuery is to stop a write that nobody waits for, which it does not promise to do. It
/// follows the engine's deadline for a step, after which a new leader compares again.
const WRITE_TIMEOUT_MILLIS: usize = 120_000;
/// How long Google's own clients look for a job that exists and is not found.
const LONGEST_HIDING: Duration = Duration::from_secs(200);
const FIRST_POLL: Duration = Duration::from_millis(200);
const LONGEST_POLL: Duration = Duration::from_secs(2);
const PAGE_ROWS: &str = "10000";

impl Table {
    /// Waits for the job that an earlier step left running, whatever comes of it.
    pub async fn wait_for_pending_job(&self) -> Result<(), SinkError> {
        let Some(job) = lock(&self.pending).get(&self.binding()).cloned() else {
            return Ok(());
        };
        tracing::debug!("waiting for the job of an earlier step");
        // The job may never have started, or be hidden from credentials that are new.
        let answer = self.api.get(self.job_url("jobs", &job.reference)).await?;
        if answer.status.is_success() {
            self.wait(answer.body).await?;
        } else if job.hidden_since.is_some_and(|since| since.elapsed() < LONGEST_HIDING) {
            return Err(hidden());
        }
        lock(&self.pending).remove(&self.binding());
        Ok(())
    }

    /// Runs a statement that writes. It gets a millisecond more for each of `rows`.
    pub async fn execute(
        &self,
        sql: &str,
        parameters: Vec<Value>,
        rows: usize,
    ) -> Result<Value, SinkError> {
        self.run_job(sql, parameters, WRITE_TIMEOUT_MILLIS + rows).await
    }

    /// Runs a statement with `@namespace`, `@cluster`, `@name` and `parameters`, and returns the
    /// job that succeeded. One that failed has changed nothing, so another may follow.
    async fn run_job(
        &self,
        sql: &str,
        mut parameters: Vec<Value>,
        timeout_millis: usize,
    ) -> Result<Value, SinkError> {
        let to = &self.settings.table.destination;
        let names = [
            ("namespace", &to.inventory_namespace),
            ("cluster", &to.cluster),
            ("name", &to.inventory_name),
        ];
        parameters.extend(names.map(|(name, value)| parameter(name, "STRING", value)));
        let mut request = json!({ "configuration": {
            "jobTimeoutMs": timeout_millis.to_string(),
            "query": { "query": sql, "useLegacySql": false, "parameterMode": "NAMED" },
        } });
        request["configuration"]["query"]["queryParameters"] = parameters.into();
        let mut retry = Retry::default();
        loop {
            request["jobReference"] = self.new_job();
            let job = Job { reference: request["jobReference"].clone(), hidden_since: None };
            lock(&self.pending).insert(self.binding(), job);
            let job = self.wait(self.insert(&request).await?).await?;
            lock(&self.pending).remove(&self.binding());
            match outcome(&job) {
                Ok(()) => return Ok(job),
                Err(error) => retry.wait_after(error).await?,
            }
        }
    }

    /// Runs a query, and gives the cells of each row to `take`.
    pub async fn each_row<const N: usize>(
        &self,
        sql: &str,
        mut take: impl FnMut([Option<&str>; N]),
    ) -> Result<(), SinkError> {
        let job = self.run_job(sql, Vec::new(), READ_TIMEOUT_MILLIS).await?;
        let mut page_token: Option<String> = None;
        loop {
            let mut url = self.job_url("queries", &job["jobReference"]);
            url.query_pairs_mut()
                .append_pair("maxResults", PAGE_ROWS)
                .extend_pairs(page_token.iter().map(|token| ("pageToken", token)));
            let page = self.api.get(url).await?.json()?;
            if page["jobComplete"] != true {
                return Err(not_understood());
            }
            for row in page["rows"].as_array().into_iter().flatten() {
                let cells = row["f"].as_array().ok_or_else(not_understood)?;
                take(std::array::from_fn(|place| cells.get(place)?["v"].as_str()));
            }
            match page["pageToken"].as_str().filter(|token| !token.is_empty()) {
                Some(token) => page_token = Some(token.to_owned()),
                None => return Ok(()),
            }
        }
    }

    /// Tests the right to run jobs, and is not billed.
    pub async fn dry_run(&self) -> Result<(), SinkError> {
        let query = json!({ "query": "SELECT 1", "useLegacySql": false });
        let configuration = json!({ "dryRun": true, "query": query });
        let request = json!({ "jobReference": self.new_job(), "configuration": configuration });
        outcome(&self.insert(&request).await?)
    }

    /// Polls until the job is done, and returns it whether it failed or not.
    pub async fn wait(&self, mut job: Value) -> Result<Value, SinkError> {
        let mut backoff = Backoff::new(FIRST_POLL, LONGEST_POLL);
        while job["status"]["state"].as_str().ok_or_else(not_understood)? != "DONE" {
            tracing::debug!(job = job["jobReference"]["jobId"].as_str(), "waiting for a job");
            tokio::time::sleep(backoff.fail()).await;
            let mut url = self.job_url("jobs", &job["jobReference"]);
            url.query_pairs_mut().append_pair("fields", JOB_FIELDS);
            job = self.api.get(url).await?.json()?;
        }
        Ok(job)
    }

    /// A `jobReference`. Because the ID is ours, BigQuery knows a repeated request.
    pub fn new_job(&self) -> Value {
        let id = format!("kollect_{:032x}", fastrand::u128(..));
        let mut reference = json!({ "projectId": self.settings.project, "jobId": id });
        if let Some(location) = &self.settings.location {
            reference["location"] = json!(location);
        }
        reference
    }

    async fn insert(&self, request: &Value) -> Result<Value, SinkError> {
        let mut url = self.url(&["jobs"]);
        url.query_pairs_mut().append_pair("fields", JOB_FIELDS);
        let answer = self.api.post(url, request).await?;
        if answer.status != StatusCode::CONFLICT {
            return answer.json();
        }
        // An earlier attempt arrived, and only its answer was lost. Its job may be slow to show.
        let mut retry = Retry::default();
        if let Some(job) = lock(&self.pending).get_mut(&self.binding()) {
            job.hidden_since.get_or_insert_with(Instant::now);
        }
        loop {
            let answer = self.api.get(self.job_url("jobs", &request["jobReference"])).await?;
            if let Some(job) = answer.found()? {
                return Ok(job);
            }
            retry.wait_after(hidden()).await?;
        }
    }

    fn job_url(&self, collection: &str, reference: &Value) -> Url {
        let mut url = self.url(&[collection, reference["jobId"].as_str().unwrap_or_default()]);
        if let Some(location) = reference["location"].as_str() {
            url.query_pairs_mut().append_pair("location", location);
        }
        url
    }

    /// Tells this binding's rows from all others.
    fn binding(&self) -> String {
        let (table, to) = (self.table_url(self.settings.items()), &self.settings.table.destination);
        format!("{table} {}/{} {}", to.inventory_namespace, to.inventory_name, to.cluster)
    }
}

pub(super) fn parameter(name: &str, type_: &str, value: &str) -> Value {
    json!({ "name": name, "parameterType": { "type": type_ }, "parameterValue": { "value": value } })
}

fn hidden() -> SinkError {
    SinkError::transient("BigQuery has taken a job, and does not show it yet")
}

/// Whether a finished job succeeded.
pub(super) fn outcome(job: &Value) -> Result<(), SinkError> {
    job["status"].get("errorResult").map_or(Ok(()), |error| Err(job_failed(error)))
}

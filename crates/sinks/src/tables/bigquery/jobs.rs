//! Runs jobs to their end, each at most once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kollect_engine::{Backoff, SinkError};
use reqwest::StatusCode;
use serde_json::{Value, json};
use url::Url;

use super::api::{Patience, not_understood};
use super::failure::job_failed;
use super::store::Store;

/// Without this an answer would repeat all of the job's parameters.
const JOB_FIELDS: &str = "jobReference,status,statistics";
const READ_TIMEOUT_MILLIS: usize = 600_000;
/// Asks BigQuery to stop a write that its process has lost sight of, which it does not promise to
/// do. It follows the engine's deadline for a step, after which a new leader compares again.
const WRITE_TIMEOUT_MILLIS: usize = 120_000;
/// How long Google's own clients look for a job that exists and is not found.
const LONGEST_HIDING: Duration = Duration::from_secs(200);
const FIRST_POLL: Duration = Duration::from_millis(200);
const LONGEST_POLL: Duration = Duration::from_secs(2);
const PAGE_ROWS: &str = "10000";

/// Each binding's job whose end nobody has seen, because its step was cancelled or failed. It
/// could land on top of a later step.
#[derive(Clone, Default)]
pub(super) struct Unsettled(Arc<Mutex<HashMap<String, Job>>>);

#[derive(Clone)]
struct Job {
    reference: Value,
    /// When BigQuery answered that it has the job, in place of showing it.
    hidden_since: Option<Instant>,
}

impl Unsettled {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Job>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    /// Waits for the job that an earlier step left running, whatever comes of it.
    pub async fn settle(&self) -> Result<(), SinkError> {
        let Some(job) = self.unsettled.lock().get(&self.binding()).cloned() else {
            return Ok(());
        };
        // The job may never have started, or be hidden from credentials that are new.
        let answer = self.api.get(self.job_url("jobs", &job.reference)).await?;
        if answer.status.is_success() {
            self.wait(answer.body).await?;
        } else if job.hidden_since.is_some_and(|since| since.elapsed() < LONGEST_HIDING) {
            return Err(hidden());
        }
        self.unsettled.lock().remove(&self.binding());
        Ok(())
    }

    /// Runs a statement that only reads.
    pub async fn query(&self, sql: &str, parameters: Vec<Value>) -> Result<Value, SinkError> {
        self.run_job(sql, parameters, READ_TIMEOUT_MILLIS).await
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

    /// Returns the job that succeeded. One that failed has changed nothing, so another may follow.
    async fn run_job(
        &self,
        sql: &str,
        parameters: Vec<Value>,
        timeout_millis: usize,
    ) -> Result<Value, SinkError> {
        let mut request = json!({ "configuration": {
            "jobTimeoutMs": timeout_millis.to_string(),
            "query": { "query": sql, "useLegacySql": false, "parameterMode": "NAMED" },
        } });
        request["configuration"]["query"]["queryParameters"] = parameters.into();
        let mut patience = Patience::default();
        loop {
            request["jobReference"] = self.new_job();
            let job = Job { reference: request["jobReference"].clone(), hidden_since: None };
            self.unsettled.lock().insert(self.binding(), job);
            let job = self.wait(self.insert(&request).await?).await?;
            self.unsettled.lock().remove(&self.binding());
            match outcome(&job) {
                Ok(()) => return Ok(job),
                Err(error) => patience.wait_after(error).await?,
            }
        }
    }

    /// Gives the cells of each row of a finished query to `take`.
    pub async fn each_row(
        &self,
        job: &Value,
        mut take: impl FnMut(&[Value]),
    ) -> Result<(), SinkError> {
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
                take(row["f"].as_array().ok_or_else(not_understood)?);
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
        outcome(
            &self
                .insert(&json!({ "jobReference": self.new_job(), "configuration": configuration }))
                .await?,
        )
    }

    /// Polls until the job is done, and returns it whether it failed or not.
    pub async fn wait(&self, mut job: Value) -> Result<Value, SinkError> {
        let mut backoff = Backoff::new(FIRST_POLL, LONGEST_POLL);
        while job["status"]["state"].as_str().ok_or_else(not_understood)? != "DONE" {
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
        let mut patience = Patience::default();
        if let Some(job) = self.unsettled.lock().get_mut(&self.binding()) {
            job.hidden_since.get_or_insert_with(Instant::now);
        }
        loop {
            let answer = self.api.get(self.job_url("jobs", &request["jobReference"])).await?;
            if let Some(job) = answer.found()? {
                return Ok(job);
            }
            patience.wait_after(hidden()).await?;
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

fn hidden() -> SinkError {
    SinkError::transient("BigQuery has taken a job, and does not show it yet")
}

/// Whether a finished job succeeded.
pub(super) fn outcome(job: &Value) -> Result<(), SinkError> {
    job["status"].get("errorResult").map_or(Ok(()), |error| Err(job_failed(error)))
}

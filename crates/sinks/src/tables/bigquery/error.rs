//! Says what BigQuery's errors mean.

use std::time::Duration;

use kollect_engine::SinkError;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::net::http;

const LONGEST_MESSAGE: usize = 300;
/// The pause that Google asks for after a quota has run out.
const QUOTA_PAUSE: Duration = Duration::from_secs(600);

const PASSING_REASONS: [&str; 8] = [
    "backendError",
    "internalError",
    "jobBackendError",
    "jobInternalError",
    "jobRateLimitExceeded",
    "rateLimitExceeded",
    "stopped",
    "timeout",
];

/// What BigQuery says of writers that get in each other's way. It has no `reason` for that.
const CONTENTION: [&str; 3] = [
    "due to concurrent update",
    "too many dml statements outstanding",
    "dml jobs writing to a table",
];

/// A request that was answered with `status`.
pub(super) fn refused(status: StatusCode, headers: &HeaderMap, body: &Value) -> SinkError {
    let error = &body["error"];
    let reason = error["errors"][0]["reason"].as_str().unwrap_or_default();
    let message = shortened(&error["message"]);
    passing(reason, &message).unwrap_or_else(|| {
        let remedy = match status.as_u16() {
            401 => "check the sink's credentials",
            _ => remedy(reason),
        };
        http::refusal("BigQuery", status, headers, &format!("{message} ({remedy})"))
    })
}

/// A job that ended with this `errorResult`.
pub(super) fn job_failed(error: &Value) -> SinkError {
    let reason = error["reason"].as_str().unwrap_or_default();
    let message = shortened(&error["message"]);
    passing(reason, &message).unwrap_or_else(|| {
        SinkError::terminal(format!("a BigQuery job failed: {message} ({})", remedy(reason)))
    })
}

fn passing(reason: &str, message: &str) -> Option<SinkError> {
    let error = SinkError::transient(format!("BigQuery says: {message}"));
    let is_contention = CONTENTION.iter().any(|words| message.to_lowercase().contains(words));
    if reason == "quotaExceeded" && !is_contention {
        return Some(SinkError { retry_after: Some(QUOTA_PAUSE), ..error });
    }
    (is_contention || PASSING_REASONS.contains(&reason)).then_some(error)
}

fn remedy(reason: &str) -> &'static str {
    match reason {
        "accessDenied" => {
            "grant roles/bigquery.jobUser on the project and roles/bigquery.dataEditor on the dataset"
        }
        "notFound" => "check the project, dataset and location; Kollect creates no dataset",
        _ => "check spec.bigquery",
    }
}

fn shortened(message: &Value) -> String {
    let text = message.as_str().unwrap_or("no reason given");
    text[..text.floor_char_boundary(LONGEST_MESSAGE)].replace(char::is_control, " ")
}

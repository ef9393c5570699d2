//! Loads the writes of a large step into a table of their own.

use std::borrow::Cow;

use bytes::{Bytes, BytesMut};
use jiff::{SignedDuration, Timestamp};
use kollect_engine::{Row, SinkError};
use reqwest::header::{CONTENT_RANGE, HeaderMap, HeaderValue, LOCATION, RANGE};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::api::{Answer, not_understood};
use super::jobs::outcome;
use super::table::Table;

pub(super) const FIELDS: [&str; 6] =
    ["action", "inventory_name", "target_name", "source_uid", "resource_namespace", "payload"];

/// One write: the values of [`FIELDS`] but the last, and the row that is its payload.
#[derive(Clone, Copy)]
pub(super) struct Record<'a>(pub [&'a str; 5], pub Option<&'a Row>);

impl Record<'_> {
    /// The values of [`FIELDS`].
    pub fn values(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let payload = self.1.map_or("null".into(), |row| row.json().into());
        self.0.into_iter().map(Cow::from).chain([payload])
    }
}

/// When BigQuery drops the table by itself, if the step does not get to it.
const LIFE: SignedDuration = SignedDuration::from_hours(6);
/// The size of every piece of an upload but the last. It must be a multiple of 256 KiB.
const PIECE_BYTES: usize = 8 << 20;
/// The upload protocol's "resume incomplete".
const SEND_MORE: StatusCode = StatusCode::PERMANENT_REDIRECT;

impl Table {
    /// Loads the records into a new table, and returns its name.
    pub async fn stage(&self, records: &[Record<'_>]) -> Result<String, SinkError> {
        let name = format!("kollect_staging_{:032x}", fastrand::u128(..));
        let reference = self.settings.reference(&name);
        let schema =
            json!({ "fields": FIELDS.map(|name| json!({ "name": name, "type": "STRING" })) });
        let expiry = (Timestamp::now() + LIFE).as_millisecond().to_string();
        let table =
            json!({ "tableReference": reference, "schema": schema, "expirationTime": expiry });
        self.create_table(&table).await?;

        let load = json!({
            "destinationTable": reference,
            "schema": schema,
            "sourceFormat": "NEWLINE_DELIMITED_JSON",
            "createDisposition": "CREATE_NEVER",
            "writeDisposition": "WRITE_APPEND",
        });
        let job = json!({ "jobReference": self.new_job(), "configuration": { "load": load } });
        tracing::debug!(rows = records.len(), "loading a staging table");
        let loaded = async { outcome(&self.wait(self.upload(&job, records).await?).await?) }.await;
        if loaded.is_err() {
            self.drop_staging(&name).await;
        }
        loaded.map(|()| name)
    }

    /// Drops the table. A failure is of no account, since the table expires.
    pub async fn drop_staging(&self, name: &str) {
        let _ = self.api.delete(self.table_url(name)).await;
    }

    /// Sends the records piece by piece, and returns the job that then starts.
    async fn upload(&self, job: &Value, records: &[Record<'_>]) -> Result<Value, SinkError> {
        let session = self.begin_upload(job).await?;
        let (mut waiting, mut sent) = (BytesMut::new(), 0);
        for record in records {
            let line: Value = FIELDS.into_iter().zip(record.values()).collect();
            waiting.extend_from_slice(format!("{line}\n").as_bytes());
            while waiting.len() > PIECE_BYTES {
                let piece = waiting.split_to(PIECE_BYTES).freeze();
                let answer = self.send_piece(&session, piece, sent, "*").await?;
                sent += PIECE_BYTES;
                if answer.status != SEND_MORE {
                    return Err(answer.json().err().unwrap_or_else(not_understood));
                }
                if answer
                    .headers
                    .get(RANGE)
                    .is_none_or(|kept| *kept != format!("bytes=0-{}", sent - 1))
                {
                    return Err(kept_in_part());
                }
            }
        }
        let total = (sent + waiting.len()).to_string();
        let answer = self.send_piece(&session, waiting.freeze(), sent, &total).await?;
        if answer.status == SEND_MORE { Err(kept_in_part()) } else { answer.json() }
    }

    /// Starts an upload, and returns where to send the pieces.
    async fn begin_upload(&self, job: &Value) -> Result<Url, SinkError> {
        let mut url =
            self.api.url(["upload", "bigquery", "v2", "projects", &self.settings.project, "jobs"]);
        url.set_query(Some("uploadType=resumable"));
        let answer = self.api.post(url.clone(), job).await?;
        if !answer.status.is_success() {
            return Err(answer.refusal());
        }
        // Only the query is taken, so that no answer can send the token to another server.
        let location = answer.headers.get(LOCATION).and_then(|header| header.to_str().ok());
        let (_, query) =
            location.and_then(|text| text.split_once('?')).ok_or_else(not_understood)?;
        url.set_query(Some(query));
        Ok(url)
    }

    async fn send_piece(
        &self,
        session: &Url,
        piece: Bytes,
        start: usize,
        total: &str,
    ) -> Result<Answer, SinkError> {
        let range = format!("bytes {start}-{}/{total}", start + piece.len() - 1);
        let range = HeaderValue::try_from(range).map_err(|_| not_understood())?;
        let headers = HeaderMap::from_iter([(CONTENT_RANGE, range)]);
        let answer = self.api.send(Method::PUT, session.clone(), headers, piece).await?;
        // The upload protocol's way to say that the upload must start again.
        if matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::GONE) {
            return Err(SinkError::transient("BigQuery lost an upload"));
        }
        Ok(answer)
    }
}

fn kept_in_part() -> SinkError {
    SinkError::transient("BigQuery kept only a part of an upload")
}

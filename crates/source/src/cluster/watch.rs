//! A watch that resumes by itself for as long as no event can have been missed.

use std::time::Duration;

use bytes::BytesMut;
use futures::{Stream, stream};
use kollect_engine::Backoff;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::client::{Response, wait_as_told};
use super::{ApiError, Cluster, Query};
use crate::list_scanner::MAX_PIECE_BYTES;

/// A watch that ends sooner than this has not shown that it works.
const PROOF_OF_HEALTH: Duration = Duration::from_secs(1);
/// So many watches in a row that bring nothing are a failure, if they end at once or if they go
/// silent. Resuming for ever would pass stale rows off as current.
const MOST_SHORT_WATCHES: u32 = 3;
const MOST_SILENT_WATCHES: u32 = 2;

/// What a watch reports. The first event shows that it works, and comes within about a second.
pub(super) enum Event {
    /// An object was added or changed.
    Present(Box<RawValue>),
    /// An object was deleted, or left the label selector.
    Deleted(Box<RawValue>),
    /// Nothing happened up to this version.
    Quiet,
}

#[derive(Deserialize)]
struct Frame {
    r#type: String,
    object: Box<RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    metadata: Version,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    retry_after_seconds: Option<u64>,
}

/// Yields each event with the resource version that it leads to. After an error, list again:
/// the server may have been restored, and would accept a version that it has never reached.
pub(super) fn watch(
    cluster: &Cluster,
    query: &Query,
    from: &str,
) -> impl Stream<Item = Result<(Event, String), ApiError>> + use<> {
    let watch = Watch {
        cluster: cluster.clone(),
        query: query.clone(),
        version: from.to_owned(),
        open: None,
        buffer: BytesMut::new(),
        searched: 0,
        proven: false,
        fruitless: 0,
        backoff: Backoff::new(Duration::from_millis(100), Duration::from_secs(10)),
    };
    stream::try_unfold(watch, |mut watch| async {
        let event = watch.next().await?;
        watch.proven = true;
        Ok(Some(((event, watch.version.clone()), watch)))
    })
}

struct Watch {
    cluster: Cluster,
    query: Query,
    version: String,
    open: Option<(Response, Instant)>,
    buffer: BytesMut,
    /// So much of the buffer is known to hold no line break.
    searched: usize,
    /// Whether an event has been yielded.
    proven: bool,
    /// Connections in a row that brought no event and did not end as agreed.
    fruitless: u32,
    backoff: Backoff,
}

impl Watch {
    async fn next(&mut self) -> Result<Event, ApiError> {
        loop {
            if let Some(line) = self.take_line()? {
                match line.trim_ascii() {
                    [] => continue,
                    line => return self.parse(line).await,
                }
            }
            let Some((response, since)) = &mut self.open else {
                self.reopen().await?;
                continue;
            };
            let lifetime = self.cluster.timing.watch;
            let overdue = if self.proven { lifetime + lifetime / 4 } else { Duration::ZERO };
            match response.chunk(overdue + PROOF_OF_HEALTH).await {
                Ok(Some(chunk)) => self.buffer.extend_from_slice(&chunk),
                Err(ApiError::Silent(_)) if !self.proven => return Ok(Event::Quiet),
                end => {
                    let lasted = since.elapsed();
                    self.close(lasted, end.err()).await?;
                }
            }
        }
    }

    /// `Ok` means that the watch is to be resumed.
    async fn close(&mut self, lasted: Duration, error: Option<ApiError>) -> Result<(), ApiError> {
        (self.open, self.buffer, self.searched) = (None, BytesMut::new(), 0);
        self.fruitless += 1;
        if let Some(silence @ ApiError::Silent(_)) = error {
            self.cluster.start_afresh();
            if self.fruitless >= MOST_SILENT_WATCHES {
                return Err(silence);
            }
        } else if lasted >= PROOF_OF_HEALTH {
            self.fruitless = 0;
            self.backoff.reset();
        } else if self.fruitless >= MOST_SHORT_WATCHES {
            return Err(ApiError::Transport("its watches end as soon as they start".to_owned()));
        } else {
            sleep(self.backoff.fail()).await;
        }
        Ok(())
    }

    async fn reopen(&mut self) -> Result<(), ApiError> {
        let seconds = self.cluster.timing.watch.as_secs().max(1).to_string();
        let url = self.query.url(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &self.version),
            ("timeoutSeconds", &seconds),
        ]);
        self.open = Some((self.cluster.open(&url, self.query.accept(true)).await?, Instant::now()));
        Ok(())
    }

    fn take_line(&mut self) -> Result<Option<BytesMut>, ApiError> {
        let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.searched..]) else {
            self.searched = self.buffer.len();
            if self.searched > MAX_PIECE_BYTES {
                return Err(ApiError::Malformed(format!(
                    "an event is larger than {MAX_PIECE_BYTES} bytes"
                )));
            }
            return Ok(None);
        };
        let end = std::mem::take(&mut self.searched) + offset;
        Ok(Some(self.buffer.split_to(end + 1)))
    }

    async fn parse(&mut self, line: &[u8]) -> Result<Event, ApiError> {
        let malformed = |_| ApiError::Malformed("a watch event does not parse".to_owned());
        let Frame { r#type, object } = serde_json::from_slice(line).map_err(malformed)?;
        if r#type == "ERROR" {
            let Status { code, message, details } =
                serde_json::from_str(object.get()).map_err(malformed)?;
            if code == 429 {
                wait_as_told(details.retry_after_seconds).await;
            }
            return Err(ApiError::Status { code, message });
        }
        self.fruitless = 0;
        let header: Header = serde_json::from_str(object.get()).map_err(malformed)?;
        if !header.metadata.resource_version.is_empty() {
            self.version = header.metadata.resource_version;
        }
        match r#type.as_str() {
            "ADDED" | "MODIFIED" => Ok(Event::Present(object)),
            "DELETED" => Ok(Event::Deleted(object)),
            "BOOKMARK" => Ok(Event::Quiet),
            _ => Err(ApiError::Malformed("a watch event has an unknown type".to_owned())),
        }
    }
}

//! A watch that resumes by itself for as long as no event can have been missed.

use std::time::Duration;

use bytes::BytesMut;
use futures::{Stream, stream};
use jiff::Timestamp;
use kollect_engine::Backoff;
use kube::core::{ListMeta, Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;
use tracing::debug;

use super::client::{Response, back_off, wait_for_retry_after};
use super::{ApiError, Cluster, Query};
use crate::list_scanner::MAX_PIECE_BYTES;

/// A watch that ends sooner than this has not shown that it works.
const SHORTEST_HEALTHY_WATCH: Duration = Duration::from_secs(1);
/// How many watches in a row may end at once, or go silent, without an event. Resuming for ever
/// would pass stale rows off as current.
const MAX_SHORT_WATCHES: u32 = 3;
const MAX_SILENT_WATCHES: u32 = 2;
/// An event is taken to be on its way for at most this long. So one that comes after a longer
/// silence shows that none was waiting before it.
const LONGEST_TRANSIT: Duration = Duration::from_millis(250);

/// What a watch reports. The first event shows that it works, and comes within about a second.
pub(super) enum Event {
    /// An object was added or changed.
    Applied(Box<RawValue>),
    /// An object was deleted, or left the label selector.
    Deleted(Box<RawValue>),
    /// Nothing changed up to this version: the server said so, or a new watch stayed open.
    Bookmark,
    /// The events so far hold every change that was made before this time.
    Confirmed(Timestamp),
}

#[derive(Deserialize)]
struct Frame {
    r#type: String,
    object: Box<RawValue>,
}

#[derive(Deserialize)]
struct Versioned {
    /// An object's metadata, read as a list's so that all but the resource version is skipped.
    #[serde(default)]
    metadata: ListMeta,
}

/// Yields each event with the resource version that it leads to. After an error, list again:
/// the server may have been restored, and would accept a version that it has never reached.
///
/// The server is asked to end each connection after `lifetime`, which confirms an idle watch.
pub(super) fn watch(
    cluster: &Cluster,
    query: &Query,
    from: &str,
    lifetime: Duration,
) -> impl Stream<Item = Result<(Event, String), ApiError>> + use<> {
    let watch = Watch {
        cluster: cluster.clone(),
        query: query.clone(),
        version: from.to_owned(),
        lifetime: Duration::from_secs(lifetime.as_secs().max(1)),
        open: None,
        buffer: BytesMut::new(),
        searched: 0,
        confirmed: None,
        has_worked: false,
        empty_attempts: 0,
        backoff: Backoff::new(Duration::from_millis(100), Duration::from_secs(10)),
    };
    stream::try_unfold(watch, |mut watch| async {
        let event = watch.next().await?;
        watch.has_worked = true;
        Ok(Some(((event, watch.version.clone()), watch)))
    })
}

struct Watch {
    cluster: Cluster,
    query: Query,
    version: String,
    lifetime: Duration,
    /// The connection, and when the server accepted it.
    open: Option<(Response, Instant)>,
    buffer: BytesMut,
    /// So much of the buffer is known to hold no line break.
    searched: usize,
    /// What an event after a pause has confirmed. It is yielded at the next pause, so that the
    /// events that were held up together with that one come first.
    confirmed: Option<Timestamp>,
    /// Whether an event has been yielded.
    has_worked: bool,
    /// Connections in a row that brought no event and did not end as agreed.
    empty_attempts: u32,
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
            let (lifetime, idle_since) = (self.lifetime, Instant::now());
            let patience = lifetime.max(self.cluster.timing.watch / 3);
            let overdue = if self.has_worked { patience + patience / 4 } else { Duration::ZERO };
            let wait = self.confirmed.map_or(overdue + SHORTEST_HEALTHY_WATCH, |_| LONGEST_TRANSIT);
            let (read, lasted) = (response.chunk(wait).await, since.elapsed());
            // What comes late may have been held up, in the server, the network or this process.
            let late = lasted.saturating_sub(lifetime);
            let sent_after =
                (late < SHORTEST_HEALTHY_WATCH).then(|| Timestamp::now() - late - LONGEST_TRANSIT);
            match (read, self.confirmed.take()) {
                (Ok(Some(chunk)), earlier) => {
                    let was_idle = idle_since.elapsed() > LONGEST_TRANSIT;
                    self.confirmed = earlier.or(sent_after.filter(|_| was_idle));
                    self.buffer.extend_from_slice(&chunk);
                }
                (Err(ApiError::Silent(_)), Some(time)) if self.buffer.is_empty() => {
                    return Ok(Event::Confirmed(time));
                }
                (Err(ApiError::Silent(_)), Some(_)) => {}
                (Err(ApiError::Silent(_)), None) if !self.has_worked => return Ok(Event::Bookmark),
                (end, _) => {
                    let is_agreed = end.is_ok()
                        && self.buffer.is_empty()
                        && lasted + LONGEST_TRANSIT >= lifetime;
                    self.close(lasted, end.err()).await?;
                    if let Some(time) = sent_after.filter(|_| is_agreed) {
                        return Ok(Event::Confirmed(time));
                    }
                }
            }
        }
    }

    /// Handles the end of a connection. `Ok` means that the watch is to be resumed.
    async fn close(&mut self, lasted: Duration, error: Option<ApiError>) -> Result<(), ApiError> {
        debug!(?lasted, error = error.as_ref().map(tracing::field::display), "watch ended");
        (self.open, self.buffer, self.searched) = (None, BytesMut::new(), 0);
        self.empty_attempts += 1;
        if let Some(silence @ ApiError::Silent(_)) = error {
            self.cluster.discard_client();
            if self.empty_attempts >= MAX_SILENT_WATCHES {
                return Err(silence);
            }
        } else if lasted + LONGEST_TRANSIT >= SHORTEST_HEALTHY_WATCH {
            self.empty_attempts = 0;
            self.backoff.reset();
        } else if self.empty_attempts >= MAX_SHORT_WATCHES {
            return Err(ApiError::Transport("its watches end as soon as they start".to_owned()));
        } else {
            back_off(self.backoff.fail()).await;
        }
        Ok(())
    }

    async fn reopen(&mut self) -> Result<(), ApiError> {
        debug!(version = self.version, resumes = self.has_worked, "watching");
        let seconds = self.lifetime.as_secs().to_string();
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
            let Status { code, message, details, .. } =
                serde_json::from_str(object.get()).map_err(malformed)?;
            if code == 429 {
                wait_for_retry_after(details.map(|it| it.retry_after_seconds.into())).await;
            }
            return Err(ApiError::Status { code, message });
        }
        self.empty_attempts = 0;
        let Versioned { metadata } = serde_json::from_str(object.get()).map_err(malformed)?;
        if let Some(version) = metadata.resource_version.filter(|version| !version.is_empty()) {
            self.version = version;
        }
        match r#type.as_str() {
            "ADDED" | "MODIFIED" => Ok(Event::Applied(object)),
            "DELETED" => Ok(Event::Deleted(object)),
            "BOOKMARK" => Ok(Event::Bookmark),
            _ => Err(ApiError::Malformed("a watch event has an unknown type".to_owned())),
        }
    }
}

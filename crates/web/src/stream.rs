//! Server-sent events: a page whenever its rows change, or the changes themselves.
//!
//! There is no queue. A stream compares the rows that it last sent with the newest when its client
//! has taken everything, so a slow client sees fewer, larger steps.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::HeaderMap;
use axum::http::header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures::future::select_all;
use futures::stream::unfold;
use kollect_engine::{Change, Collector, Row};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{Instant, sleep, timeout_at};

use crate::ReadApi;
use crate::backlog::{BATCH, Backlog};
use crate::chunks::{self, Chunks};
use crate::error::{Error, Result};
use crate::page::{Page, metadata};
use crate::query::Query;
use crate::view::View;

/// How often a quiet stream gets a comment and its caller is authorized again. Proxies close a
/// connection after a minute of silence.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// Changes are gathered for this long, so that a burst costs one step.
const BATCH_WINDOW: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub(crate) enum Events {
    Pages,
    Changes { initial: bool },
}

struct Stream {
    api: ReadApi,
    events: Events,
    query: Arc<Query>,
    headers: HeaderMap,
    /// What the client has once it has taken `unsent` and the backlog.
    view: Arc<View>,
    metadata: Value,
    unsent: Chunks,
    /// What follows `unsent`, when much changed at once.
    backlog: Option<Backlog>,
    /// The collector's signals of change, by the namespace of the targets.
    watches: BTreeMap<String, watch::Receiver<()>>,
    next_heartbeat: Instant,
    has_ended: bool,
    _permit: OwnedSemaphorePermit,
}

pub(crate) async fn open(
    api: ReadApi,
    headers: HeaderMap,
    query: Arc<Query>,
    events: Events,
) -> Result<Response> {
    let view = api.view(&headers, &query).await?;
    let mut stream = Stream {
        _permit: api.stream_permit()?,
        metadata: metadata(&api, &query, &view),
        unsent: Box::new(std::iter::empty()),
        backlog: None,
        watches: BTreeMap::new(),
        next_heartbeat: Instant::now() + HEARTBEAT,
        has_ended: false,
        api,
        events,
        query,
        headers,
        view,
    };
    stream.unsent = stream.first_events().await?;
    let chunks = unfold(stream, async |mut stream| {
        stream.next().await.map(|chunk| (Ok::<_, Infallible>(chunk), stream))
    });
    let headers = [
        (CONTENT_TYPE.as_str(), "text/event-stream"),
        (CACHE_CONTROL.as_str(), "no-cache"),
        (CONNECTION.as_str(), "keep-alive"),
        // nginx would otherwise hold events back.
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, Body::from_stream(chunks)).into_response())
}

impl Stream {
    async fn first_events(&mut self) -> Result<Chunks> {
        match self.events {
            Events::Pages => self.page().await,
            Events::Changes { initial: false } => Ok(self.synced()),
            Events::Changes { initial: true } => {
                let permit = self.api.download_permit().await?;
                let rows = self.api.with_rows(&self.query, &self.view, |rows, _, _| rows).await?;
                let added = chunks::of(0..rows.len(), move |position, out| {
                    write_event("added", &rows[position], out);
                });
                Ok(Box::new(chunks::holding(permit, added).chain(self.synced())))
            }
        }
    }

    async fn next(&mut self) -> Option<Bytes> {
        loop {
            if let Some(chunk) = self.unsent.next() {
                return Some(chunk);
            }
            if self.has_ended {
                return None;
            }
            // Lets go of the rows that were sent.
            self.unsent = Box::new(std::iter::empty());
            self.unsent = self.step().await.unwrap_or_else(|error| {
                self.has_ended = true;
                event("end", &json!({"status": error.status().as_u16(), "message": error.text()}))
            });
        }
    }

    async fn step(&mut self) -> Result<Chunks> {
        if self.backlog.is_none() {
            let collector = self.api.pipeline()?.collector.clone();
            self.wait(&collector).await;
        }
        let mut heartbeat = None;
        if Instant::now() >= self.next_heartbeat {
            self.api.authorize(&self.headers, self.query.selection.scope.need()).await?;
            self.next_heartbeat = Instant::now() + HEARTBEAT;
            heartbeat = Some(Bytes::from_static(b": heartbeat\n\n"));
        }
        let changes = match self.backlog.take() {
            Some(backlog) => Some(self.next_backlog_batch(backlog).await?),
            None => self.compare_views().await?,
        };
        Ok(Box::new(heartbeat.into_iter().chain(changes.into_iter().flatten())))
    }

    /// Waits until the rows may have changed, or a heartbeat is due.
    async fn wait(&mut self, collector: &Collector) {
        // Every signal also fires for a new plan, so one is needed even without a target.
        let namespaces = self.view.snapshots.keys().map(String::as_str).chain([""]);
        for namespace in namespaces {
            self.watches.entry(namespace.to_owned()).or_insert_with(|| {
                let mut receiver = collector.changes(namespace);
                // The rows may have changed since the view was taken.
                receiver.mark_changed();
                receiver
            });
        }
        let changed = select_all(self.watches.values_mut().map(|it| Box::pin(it.changed())));
        if timeout_at(self.next_heartbeat, changed).await.is_ok() {
            sleep(BATCH_WINDOW).await;
        }
        self.watches.values_mut().for_each(watch::Receiver::mark_unchanged);
    }

    /// Takes a new view, and gives the events that lead to it. Very many become the backlog.
    async fn compare_views(&mut self) -> Result<Option<Chunks>> {
        let view = self.api.view_now(&self.query)?;
        let were_stopped = self.view.over_budget();
        let stopped = view.over_budget().into_iter().find(|it| !were_stopped.contains(it));
        if let (Events::Changes { .. }, Some(target)) = (self.events, stopped) {
            // Its objects still exist, so its rows must not be sent as removed.
            return Err(Error::unavailable(format!("target {target} has stopped; connect again")));
        }
        let metadata = metadata(&self.api, &self.query, &view);
        let earlier_metadata = std::mem::replace(&mut self.metadata, metadata);
        let earlier = std::mem::replace(&mut self.view, Arc::clone(&view));
        let (query, before) = (Arc::clone(&self.query), Arc::clone(&earlier));
        let most = if matches!(self.events, Events::Pages) { 1 } else { BATCH + 1 };
        let compare = move || view.changes_since(&before, &query.selection, most);
        let changes = self.api.scan(compare).await?;
        match self.events {
            _ if changes.is_empty() && earlier_metadata == self.metadata => Ok(None),
            Events::Pages => self.page().await.map(Some),
            Events::Changes { .. } if changes.len() > BATCH => {
                self.backlog = Some(Backlog::between(&earlier, &self.view));
                Ok(None)
            }
            Events::Changes { .. } => Ok(Some(Box::new(events(changes).chain(self.synced())))),
        }
    }

    async fn next_backlog_batch(&mut self, mut backlog: Backlog) -> Result<Chunks> {
        let query = Arc::clone(&self.query);
        let walk = move || {
            let seen = |batch: Vec<Change>| {
                batch.into_iter().filter_map(|it| query.selection.filter_change(it))
            };
            let changes = backlog.next_batch().map(|batch| Vec::from_iter(seen(batch)));
            changes.map(|changes| (backlog, changes))
        };
        let Some((backlog, changes)) = self.api.scan(walk).await? else { return Ok(self.synced()) };
        self.backlog = Some(backlog);
        Ok(events(changes))
    }

    async fn page(&mut self) -> Result<Chunks> {
        let page = Page::load(&self.api, &self.query, &self.view, self.metadata.clone()).await?;
        let frame = chunks::text("event: inventory\ndata: ").chain(page.into_chunks());
        Ok(Box::new(frame.chain(chunks::text("\n"))))
    }

    fn synced(&self) -> Chunks {
        event("synced", &self.metadata)
    }
}

fn events(changes: Vec<Change>) -> Chunks {
    chunks::of(changes.into_iter(), |change, out| match change {
        Change::Added(row) => write_event("added", &row, out),
        Change::Changed { after, .. } => write_event("changed", &after, out),
        Change::Removed(row) => write_event("removed", &row, out),
    })
}

fn event(name: &str, data: &Value) -> Chunks {
    chunks::text(format!("event: {name}\ndata: {data}\n\n"))
}

fn write_event(name: &str, row: &Row, out: &mut Vec<u8>) {
    for piece in ["event: ", name, "\ndata: ", &row.json(), "\n\n"] {
        out.extend_from_slice(piece.as_bytes());
    }
}

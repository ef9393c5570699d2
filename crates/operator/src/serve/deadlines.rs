//! The read, write and idle deadlines of a connection.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use axum::body::Body;
use http_body_util::BodyExt;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, sleep_until};

use super::Limits;

/// The deadlines of one connection. Clones share them.
#[derive(Clone)]
pub(super) struct Deadlines {
    limits: Limits,
    /// Whether it speaks HTTP/2, where bytes between requests are pings and start no request.
    pub http2: bool,
    state: Arc<Mutex<State>>,
}

struct State {
    requests: usize,
    /// When the next request's head must have arrived. It counts only while there is no request.
    next_request_by: Instant,
    /// When the client must take more bytes. It is set only while a write waits.
    writable_by: Option<Instant>,
}

impl Deadlines {
    pub fn new(limits: Limits) -> Self {
        // Clients connect ahead of need, so a new connection is an idle one.
        let next_request_by = Instant::now() + limits.idle;
        let state = State { requests: 0, next_request_by, writable_by: None };
        Self { limits, http2: false, state: Arc::new(Mutex::new(state)) }
    }

    /// When it is closed for being idle. `None` during a request.
    pub fn idle_until(&self) -> Option<Instant> {
        let state = self.state();
        (state.requests == 0).then_some(state.next_request_by)
    }

    /// Wraps the connection's stream, so that its traffic moves the deadlines.
    pub fn watch<S>(&self, stream: S) -> TimedStream<S> {
        TimedStream { stream, deadlines: self.clone() }
    }

    pub fn begin_request(&self) -> ActiveRequest {
        self.state().requests += 1;
        ActiveRequest(self.clone())
    }

    /// Resolves once a deadline has passed.
    pub async fn expired(&self) {
        let Limits { read, write, idle, .. } = self.limits;
        loop {
            let now = Instant::now();
            // No deadline that is set meanwhile can be earlier.
            let latest = now + read.min(write).min(idle);
            let writable_by = self.state().writable_by;
            let wake = self.idle_until().into_iter().chain(writable_by).fold(latest, Instant::min);
            if wake <= now {
                return;
            }
            sleep_until(wake).await;
        }
    }

    fn note_write<T>(&self, outcome: Poll<T>) -> Poll<T> {
        let mut state = self.state();
        let deadline = state.writable_by.unwrap_or_else(|| Instant::now() + self.limits.write);
        state.writable_by = outcome.is_pending().then_some(deadline);
        outcome
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A request in progress.
pub(super) struct ActiveRequest(Deadlines);

impl ActiveRequest {
    /// Keeps the request in progress until `body` has been sent.
    pub fn until(self, body: Body) -> Body {
        // The closure only holds the request. Unlike `map_frame`, this keeps the body's length.
        Body::new(body.map_err(move |error| {
            let _request = &self;
            error
        }))
    }
}

impl Drop for ActiveRequest {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.requests -= 1;
        state.next_request_by = Instant::now() + self.0.limits.idle;
    }
}

/// A stream whose traffic moves the deadlines.
pub(super) struct TimedStream<S> {
    stream: S,
    deadlines: Deadlines,
}

impl<S: AsyncRead + Unpin> AsyncRead for TimedStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_read(context, buffer);
        if outcome.is_ready() && !self.deadlines.http2 {
            let mut state = self.deadlines.state();
            state.next_request_by =
                state.next_request_by.min(Instant::now() + self.deadlines.limits.read);
        }
        outcome
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for TimedStream<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.deadlines.note_write(outcome)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_flush(context);
        self.deadlines.note_write(outcome)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_shutdown(context);
        self.deadlines.note_write(outcome)
    }
}

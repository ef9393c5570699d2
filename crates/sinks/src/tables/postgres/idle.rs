//! The connections to one server that are open and not in use.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kollect_engine::Task;
use tokio::time::{Instant, sleep_until};

use super::connect::Connection;
use crate::shared::lock;

/// Idle connections, the one that was used last at the back.
#[derive(Default)]
pub(super) struct Idle(Arc<Mutex<VecDeque<Entry>>>);

struct Entry {
    connection: Connection,
    closes_at: Instant,
    _timer: Task,
}

impl Idle {
    /// Keeps a connection, and closes it unless it is taken within `time`.
    pub fn keep(&self, connection: Connection, time: Duration) {
        let (entries, closes_at) = (Arc::downgrade(&self.0), Instant::now() + time);
        let timer = Task::spawn(async move {
            sleep_until(closes_at).await;
            let Some(entries) = entries.upgrade() else { return };
            let mut entries = lock(&entries);
            while let Some(due) = entries.iter().position(|entry| entry.closes_at <= closes_at) {
                // Removing its entry ends this task, so another one does the closing.
                entries.remove(due).map(|entry| tokio::spawn(entry.connection.close()));
            }
        });
        lock(&self.0).push_back(Entry { connection, closes_at, _timer: timer });
    }

    /// Takes the newest connection that `fits`. Failing that it takes the oldest, unless fewer than
    /// `room` are idle.
    pub fn take(
        &self,
        fits: impl Fn(&Connection) -> bool,
        room: impl FnOnce() -> usize,
    ) -> Option<Connection> {
        let mut entries = lock(&self.0);
        entries.retain(|entry| !entry.connection.client.is_closed());
        let fitting = entries.iter().rposition(|entry| fits(&entry.connection));
        let place = fitting.or_else(|| (entries.len() >= room()).then_some(0))?;
        entries.remove(place).map(|entry| entry.connection)
    }
}

//! Several sessions collecting once, side by side.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::anyhow;
use kollect_engine::{Collector, Key};
use tokio::task::JoinHandle;

use super::{Failure, Session};
use crate::config::SourceOptions;

/// How many collect at once: enough to hide slow clusters, and few enough to bound the memory.
const SIDE_BY_SIDE: usize = 8;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// Hands over each session as it has collected, in the order given.
pub struct Round {
    waiting: VecDeque<Session>,
    running: VecDeque<Running>,
    total: usize,
    rows_handed_over: Option<usize>,
    on_progress: fn(&str),
}

struct Running {
    context: String,
    collector: Collector,
    targets: Vec<Key>,
    task: JoinHandle<Result<Session, Failure>>,
}

impl Round {
    /// Prepares to collect, and to tell `options.on_progress` how far it is.
    pub fn new(sessions: Vec<Session>, options: &SourceOptions) -> Self {
        let (total, on_progress) = (sessions.len(), options.on_progress.unwrap_or(|_| ()));
        let (waiting, running) = (sessions.into(), VecDeque::new());
        Self { waiting, running, total, rows_handed_over: None, on_progress }
    }

    /// The next session with its rows, or why it has none.
    pub async fn next(&mut self) -> Option<Result<Session, Failure>> {
        while self.running.len() < SIDE_BY_SIDE
            && let Some(session) = self.waiting.pop_front()
        {
            self.running.push_back(Running {
                context: session.context.clone(),
                collector: session.state().collector.clone(),
                targets: session.state().plan.own_targets().cloned().collect(),
                task: tokio::spawn(session.collect()),
            });
        }
        let joined = loop {
            let task = &mut self.running.front_mut()?.task;
            match tokio::time::timeout(PROGRESS_INTERVAL, task).await {
                Ok(joined) => break joined,
                Err(_) => self.show_progress(),
            }
        };
        (self.on_progress)("");
        let done = self.running.pop_front()?;
        *self.rows_handed_over.get_or_insert(0) += done.rows().unwrap_or(0);
        let context = done.context.clone();
        Some(joined.unwrap_or_else(|crash| Err(Failure { context, cause: anyhow!(crash) })))
    }

    fn show_progress(&self) {
        let counts = self.running.iter().filter_map(Running::rows).chain(self.rows_handed_over);
        // Until a cluster has answered, a credential plugin may be asking for a password.
        let Some(rows) = counts.reduce(|a, b| a + b) else { return };
        let left = self.running.iter().filter(|running| !running.task.is_finished()).count();
        let done = self.total - self.waiting.len() - left;
        (self.on_progress)(&match self.total {
            1 => format!("collecting: {rows} rows"),
            total => format!("collecting: {done} of {total} contexts done, {rows} rows"),
        });
    }
}

impl Running {
    /// `None` until the source has answered.
    fn rows(&self) -> Option<usize> {
        let reports = self.targets.iter().filter_map(|target| self.collector.report(target));
        reports.map(|report| report.rows).reduce(|a, b| a + b)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

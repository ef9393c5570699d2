//! Stores that stay open for many questions, and that may be restricted to some rows.

mod restricted;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kollect_api::SinkType;
use kollect_engine::{Destination, ResolvedSink, SinkError};
use kollect_sinks::{Database, Filter, Sinks, Store};
use tokio::time::timeout;

pub use self::restricted::Restricted;

const HISTORY_PATIENCE: Duration = Duration::from_secs(2);

/// Where the present and the past are read. A program that collects has the one in memory, and the
/// other in a sink.
#[derive(Clone)]
pub struct Stores {
    /// The rows of now.
    pub present: Arc<dyn Store>,
    /// The rows of earlier times, and their changes.
    pub past: Arc<dyn Store>,
}

impl Stores {
    /// One store for both.
    pub fn of(store: Arc<dyn Store>) -> Self {
        Self { present: Arc::clone(&store), past: store }
    }

    /// The one that knows of a time.
    pub fn at(&self, at: Option<Timestamp>) -> &Arc<dyn Store> {
        if at.is_some() { &self.past } else { &self.present }
    }

    /// Awaits something that the past adds to an answer. Rows in memory are an answer also while the
    /// sink with their history is away: it then gives nothing, and a note that says so.
    pub async fn beside_present<T>(
        &self,
        reading: impl Future<Output = Result<T, SinkError>>,
        notes: &mut Vec<String>,
    ) -> Result<Option<T>, SinkError> {
        if Arc::ptr_eq(&self.present, &self.past) {
            return reading.await.map(Some);
        }
        let cause = match timeout(HISTORY_PATIENCE, reading).await {
            Ok(Ok(value)) => return Ok(Some(value)),
            Ok(Err(error)) => error.message,
            Err(_) => "its sink does not answer".to_owned(),
        };
        notes.push(format!("the history cannot be read, so earlier times are left out: {cause}"));
        Ok(None)
    }

    /// The same, with only the rows that one of the rules admits.
    pub fn restricted(self, rules: Arc<[Filter]>) -> Self {
        let restrict = |store| Arc::new(Restricted::new(store, Arc::clone(&rules)));
        match Arc::ptr_eq(&self.present, &self.past) {
            true => Self::of(restrict(self.present)),
            false => Self { present: restrict(self.present), past: restrict(self.past) },
        }
    }
}

/// Prepares to read a sink's database. A server stops each statement after `limit`, since it would
/// go on with one that its caller has given up.
pub fn database(
    sinks: &Sinks,
    sink: &ResolvedSink,
    to: Destination,
    limit: Option<Duration>,
) -> Result<Box<dyn Database>, SinkError> {
    let mut sink = sink.clone();
    if let Some(limit) = limit.filter(|_| sink.spec.type_ == SinkType::Postgres) {
        // Under another name it has connections of its own, and takes none from an export.
        sink.name += " (read)";
        sink.spec.options.insert("statement_timeout".to_owned(), limit.as_millis().to_string());
    }
    sinks.database(&sink, to)
}

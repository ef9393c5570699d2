//! Carries a sink's call to a thread that may block, since planning reads and encodes files.

use jiff::Timestamp;
use kollect_engine::{Change, Export, SinkError, Snapshot, Step};

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SinkError> + Send + 'static,
) -> Result<T, SinkError> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| SinkError::transient(format!("the export stopped: {error}")))?
}

/// An [`Export`] that borrows nothing. It shares the rows of the original.
pub(crate) struct OwnedExport {
    snapshot: Snapshot,
    /// Files have no export time per row, so `Resend` is a comparison like any other.
    changes: Option<Vec<Change>>,
    generation: i64,
    now: Timestamp,
}

impl OwnedExport {
    pub(crate) fn of(export: &Export<'_>) -> Self {
        let changes = match export.step {
            Step::Changes(changes) => Some(changes.to_vec()),
            Step::Compare | Step::Resend => None,
        };
        Self {
            snapshot: export.snapshot.clone(),
            changes,
            generation: export.generation,
            now: export.now,
        }
    }

    pub(crate) fn borrow(&self) -> Export<'_> {
        let step = self.changes.as_deref().map_or(Step::Compare, Step::Changes);
        Export { snapshot: &self.snapshot, step, generation: self.generation, now: self.now }
    }
}

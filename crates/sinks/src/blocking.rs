//! Carries a sink's call to a thread that may block, since planning reads and encodes files.

use jiff::Timestamp;
use kollect_engine::{Change, Export, SinkError, Snapshot, Step};

/// Runs `work` on a thread that may block, inside the caller's span.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SinkError> + Send + 'static,
) -> Result<T, SinkError> {
    let span = tracing::Span::current();
    let outcome = tokio::task::spawn_blocking(move || span.in_scope(work)).await;
    outcome.map_err(|error| SinkError::transient(format!("the export stopped: {error}")))?
}

/// An [`Export`] that borrows nothing. It shares the rows of the original.
pub(crate) struct OwnedExport {
    snapshot: Snapshot,
    changes: Option<Vec<Change>>,
    is_resend: bool,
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
            is_resend: matches!(export.step, Step::Resend),
            generation: export.generation,
            now: export.now,
        }
    }

    pub(crate) fn borrow(&self) -> Export<'_> {
        let whole = if self.is_resend { Step::Resend } else { Step::Compare };
        let step = self.changes.as_deref().map_or(whole, Step::Changes);
        Export { snapshot: &self.snapshot, step, generation: self.generation, now: self.now }
    }
}

//! What bindings tell whoever counts their work.

use std::time::Duration;

use crate::{BindingPlan, Problem, Receipt, SinkError};

/// Is told what bindings do. It must not block.
pub trait Observer: Send + Sync {
    /// Called from the binding's own task.
    fn note(&self, binding: &BindingPlan, event: &ExportEvent<'_>);
}

/// One thing that a binding did.
#[derive(Debug)]
pub enum ExportEvent<'a> {
    /// It asked the sink to store a snapshot.
    Attempted {
        /// How long the sink took.
        took: Duration,
        /// The size of the snapshot's rows as JSON.
        bytes: u64,
        /// What the sink did, if it succeeded.
        receipt: Option<&'a Receipt>,
    },
    /// It retracted what it had exported.
    Retracted(&'a Receipt),
    /// An export, a check or a retraction failed.
    Failed(&'a SinkError),
    /// A size gate kept a snapshot from the sink.
    Gated(&'a Problem),
    /// A snapshot that is subject to the size gates has reached the inline cap.
    ReachedInlineCap,
}

/// Counts nothing.
impl Observer for () {
    fn note(&self, _: &BindingPlan, _: &ExportEvent<'_>) {}
}

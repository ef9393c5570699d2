//! The hooks by which metrics count the client's work.

/// Is told what a [`Cluster`](super::Cluster) does. It must not block.
pub trait Monitor: Send + Sync {
    /// A request was answered with this status, or with `None` not at all.
    fn requested(&self, host: &str, method: &str, status: Option<u16>);
}

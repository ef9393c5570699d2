//! Background work with an owner.

use tokio::task::JoinHandle;

/// A task that ends when its handle is dropped.
pub struct Task(pub(crate) JoinHandle<()>);

impl Task {
    /// Starts the task.
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

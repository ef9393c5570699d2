//! The connection of one sink, shared by all inventories that bind it.

use std::sync::Arc;

use kollect_engine::{ErrorClass, SinkError};

use super::connect::{Connection, connect};
use super::server::Server;
use crate::Guard;
use crate::tables::store::Failure;

pub(super) struct Pool {
    pub server: Server,
    guard: Guard,
    current: tokio::sync::Mutex<Option<Arc<Connection>>>,
}

impl Pool {
    pub fn new(server: Server, guard: &Guard) -> Self {
        Self { server, guard: guard.clone(), current: Default::default() }
    }

    pub async fn connection(&self) -> Result<Arc<Connection>, SinkError> {
        tracing::debug!("waiting for the sink's connection");
        let mut current = self.current.lock().await;
        let connection = match current.take().filter(|connection| !connection.is_lost()) {
            Some(connection) => connection,
            // Boxed, because the driver's options make it a large future.
            None => Arc::new(Box::pin(connect(&self.server, &self.guard)).await?),
        };
        Ok(current.insert(connection).clone())
    }

    /// Runs `work`, and drops the connection after a failure that may pass: the primary may have
    /// moved.
    pub async fn run<T>(
        &self,
        connection: &Arc<Connection>,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, SinkError> {
        let outcome = connection.run(work).await;
        if outcome.as_ref().is_err_and(|error| error.class == ErrorClass::Transient) {
            self.current.lock().await.take_if(|current| Arc::ptr_eq(current, connection));
        }
        outcome
    }
}

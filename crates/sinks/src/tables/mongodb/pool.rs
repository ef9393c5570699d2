//! The connection of one sink, shared by all inventories that bind it.

use std::sync::Arc;

use kollect_engine::{ErrorClass, ResolvedSink, SinkError};

use super::connect::{Connection, connect};
use super::error::Failure;
use super::server::Server;
use crate::Guard;
use crate::tables::sql::PerSink;

#[derive(Default)]
pub(crate) struct Clients(PerSink<Pool>);

impl Clients {
    pub(super) fn get(&self, sink: &ResolvedSink, server: Server, guard: &Guard) -> Arc<Pool> {
        let fresh = Pool { server, guard: guard.clone(), current: Default::default() };
        self.0.share(sink, fresh, |old, new| old.server == new.server)
    }
}

pub(super) struct Pool {
    server: Server,
    guard: Guard,
    current: tokio::sync::Mutex<Option<Arc<Connection>>>,
}

impl Pool {
    pub async fn connection(&self) -> Result<Arc<Connection>, SinkError> {
        let mut current = self.current.lock().await;
        let connection = match current.take().filter(|connection| !connection.is_lost()) {
            Some(connection) => connection,
            // Boxed, because the driver's options make it a large future.
            None => Arc::new(Box::pin(connect(&self.server, &self.guard)).await?),
        };
        Ok(current.insert(connection).clone())
    }

    /// After a failure that may pass, another server may be the primary.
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

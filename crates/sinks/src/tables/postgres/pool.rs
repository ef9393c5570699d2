//! The connections of one sink, shared by all inventories that bind it.

use std::sync::{Arc, Mutex};

use kollect_engine::SinkError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::connect::{Connection, connect};
use super::server::Server;
use crate::Guard;
use crate::tables::connections::lock;

pub(super) struct Pool {
    pub server: Server,
    guard: Guard,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    pub fn new(server: Server, guard: &Guard) -> Self {
        let permits = Arc::new(Semaphore::new(server.max_connections.into()));
        Self { server, guard: guard.clone(), permits, idle: Mutex::default() }
    }

    /// Opens a connection that is not counted, and so keeps no export waiting.
    pub async fn connect(&self) -> Result<Connection, SinkError> {
        connect(&self.server, &self.guard).await
    }

    /// Waits until fewer than the most connections are in use, and takes or opens one.
    pub async fn lease(self: &Arc<Self>) -> Result<Lease, SinkError> {
        tracing::debug!(free = self.permits.available_permits(), "waiting for a pooled connection");
        let permit = Arc::clone(&self.permits).acquire_owned().await;
        let permit = permit.map_err(|error| SinkError::transient(error.to_string()))?;
        let idle = {
            let mut idle = lock(&self.idle);
            idle.retain(|connection| !connection.client.is_closed());
            idle.pop()
        };
        let connection = match idle {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        Ok(Lease { connection, pool: Arc::clone(self), _permit: permit })
    }
}

/// A borrowed connection. Unless it is given back it is closed, since a call that failed or was
/// cancelled may have left it in any state.
pub(super) struct Lease {
    pub connection: Connection,
    pool: Arc<Pool>,
    _permit: OwnedSemaphorePermit,
}

impl Lease {
    pub fn give_back(self) {
        lock(&self.pool.idle).push(self.connection);
    }

    /// Closes the connection, which rolls its transaction back, and opens another.
    pub async fn reconnect(&mut self) -> Result<(), SinkError> {
        self.connection.driver = None;
        self.connection = self.pool.connect().await?;
        Ok(())
    }
}

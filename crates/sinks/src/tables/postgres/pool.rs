//! The connections of one sink, shared by all inventories that bind it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kollect_engine::{ResolvedSink, SinkError};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::connect::{Connection, connect};
use super::server::Server;
use crate::Guard;
use crate::tables::sql::PerSink;

#[derive(Default)]
pub(crate) struct Pools(PerSink<Pool>);

impl Pools {
    pub(super) fn get(&self, sink: &ResolvedSink, server: Server, guard: &Guard) -> Arc<Pool> {
        let turns = Semaphore::new(server.max_connections.into());
        let fresh = Pool { server, guard: guard.clone(), turns, idle: Mutex::default() };
        self.0.share(sink, fresh, |old, new| old.server == new.server)
    }
}

pub(super) struct Pool {
    server: Server,
    guard: Guard,
    turns: Semaphore,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    pub async fn lease(&self) -> Result<Lease<'_>, SinkError> {
        let turn = self.turns.acquire().await.map_err(|e| SinkError::transient(e.to_string()))?;
        let idle = {
            let mut idle = lock(&self.idle);
            idle.retain(|connection| !connection.is_closed());
            idle.pop()
        };
        let connection = match idle {
            Some(connection) => connection,
            None => connect(&self.server, &self.guard).await?,
        };
        Ok(Lease { connection, pool: self, _turn: turn })
    }
}

/// A borrowed connection. Unless it is given back it is closed, since a call that failed or was
/// cancelled may have left it in any state.
pub(super) struct Lease<'a> {
    pub connection: Connection,
    pool: &'a Pool,
    _turn: SemaphorePermit<'a>,
}

impl Lease<'_> {
    pub fn give_back(self) {
        lock(&self.pool.idle).push(self.connection);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! The connections of one sink, shared by all inventories that bind it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use kollect_engine::{ResolvedSink, SinkError};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::connect::{Connection, connect};
use super::server::Server;
use crate::Guard;

/// The pools that some sink still uses, by the sink's namespace and name.
#[derive(Default)]
pub(crate) struct Pools(Mutex<HashMap<(String, String), Weak<Pool>>>);

impl Pools {
    /// An edited sink or Secret gets a new pool.
    pub(super) fn get(&self, sink: &ResolvedSink, server: Server, guard: &Guard) -> Arc<Pool> {
        let mut pools = lock(&self.0);
        pools.retain(|_, pool| pool.strong_count() > 0);
        let entry = pools.entry((sink.namespace.clone(), sink.name.clone())).or_default();
        entry.upgrade().filter(|pool| pool.server == server).unwrap_or_else(|| {
            let turns = Semaphore::new(server.max_connections.into());
            let pool =
                Arc::new(Pool { server, guard: guard.clone(), turns, idle: Mutex::default() });
            *entry = Arc::downgrade(&pool);
            pool
        })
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

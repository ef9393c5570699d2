//! Shares a few connections to each server among all its sinks.
//!
//! A call waits for a permit of its sink, of its namespace and of the server, in that order. Each
//! queue is first come, first served, and no call that has a connection waits for another.

use std::sync::Arc;
use std::time::Duration;

use kollect_engine::{Key, ResolvedSink, SinkError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::connect::{Connection, Login, connect};
use super::idle::Idle;
use super::server::{Host, Server};
use crate::Guard;
use crate::shared::Shared;

/// How many connections the sinks of one namespace may use, unless `pool_max_conns` is more. A
/// server gets twice as many, so a tenant whose calls hang leaves half to the others.
const NAMESPACE_CONNECTIONS: u16 = 5;
/// How many of a server's connections may build indexes, which can take minutes.
const INDEX_BUILDS: usize = 2;

/// How long a write waits for a connection. It leaves the call half of its deadline.
const WRITE_WAIT: Duration = Duration::from_secs(60);
/// How long a connection test waits. It leaves the test the time to connect.
const TEST_WAIT: Duration = Duration::from_secs(15);
/// How long an index build waits. The next comparison tries again.
const INDEX_WAIT: Duration = Duration::from_secs(600);

/// How long a writer's connection stays idle. A cluster that only confirms its coverage then holds
/// one for a thirtieth of the time.
const WRITER_IDLE: Duration = Duration::from_secs(1);
/// How long a reader's connection stays idle, so that a person's next question finds it open.
const READER_IDLE: Duration = Duration::from_secs(300);

/// What a connection is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Write,
    Read,
    /// A connection test. It always logs in anew.
    Test,
    BuildIndexes,
}

/// A server's hosts, and how many connections a namespace may have to it.
type ServerKey = (Vec<Host>, u16);

/// The pools of one process.
#[derive(Default)]
pub(super) struct Pools {
    sinks: Shared<Pool>,
    namespaces: Shared<Semaphore, (String, ServerKey)>,
    servers: Shared<ServerPool, ServerKey>,
}

/// What all sinks of one server share.
struct ServerPool {
    permits: Arc<Semaphore>,
    index_permits: Arc<Semaphore>,
    idle: Idle,
}

/// One sink's share of a server's connections.
pub(super) struct Pool {
    login: Arc<Login>,
    permits: Arc<Semaphore>,
    namespace_permits: Arc<Semaphore>,
    server: Arc<ServerPool>,
}

impl Pools {
    /// The pool that all inventories of the sink use.
    pub fn of(&self, sink: &ResolvedSink, server: Server, guard: &Guard) -> Arc<Pool> {
        let share = server.max_connections.max(NAMESPACE_CONNECTIONS);
        let key = (server.hosts.clone(), share);
        let shared = ServerPool {
            permits: Semaphore::new(2 * usize::from(share)).into(),
            index_permits: Semaphore::new(INDEX_BUILDS).into(),
            idle: Idle::default(),
        };
        let namespace = (sink.namespace.clone(), key.clone());
        let pool = Pool {
            permits: Semaphore::new(server.max_connections.into()).into(),
            namespace_permits: self.namespaces.get_or(namespace, Semaphore::new(share.into())),
            server: self.servers.get_or(key, shared),
            login: Arc::new(Login { server, guard: guard.clone() }),
        };
        self.sinks.get(Key::new(&sink.namespace, &sink.name), pool, |a, b| a.login == b.login)
    }
}

impl Pool {
    /// Waits for its turn, and takes an idle connection of the same login or opens one. If the
    /// server has its most, another login's idle connection is closed first.
    pub async fn lease(self: &Arc<Self>, use_: Use) -> Result<Lease, SinkError> {
        let (permits, server) = (self.wait_for_permits(use_).await?, &self.server);
        let fits = |idle: &Connection| use_ != Use::Test && idle.login == self.login;
        let connection = match server.idle.take(fits, || server.permits.available_permits() + 1) {
            Some(idle) if fits(&idle) => self.adopt(idle).await?,
            Some(idle) => self.replace(idle).await?,
            None => connect(&self.login).await?,
        };
        let idle_time = if use_ == Use::Read { READER_IDLE } else { WRITER_IDLE };
        Ok(Lease { connection, pool: Arc::clone(self), idle_time, _permits: permits })
    }

    async fn wait_for_permits(&self, use_: Use) -> Result<Vec<OwnedSemaphorePermit>, SinkError> {
        let (sink, namespace, server) = (&self.permits, &self.namespace_permits, &self.server);
        let (queues, limit) = match use_ {
            Use::Write => (vec![sink, namespace], WRITE_WAIT),
            Use::Read => (vec![sink, namespace], Duration::MAX),
            Use::Test => (vec![namespace], TEST_WAIT),
            Use::BuildIndexes => (vec![&server.index_permits, namespace], INDEX_WAIT),
        };
        tracing::debug!(
            free = server.permits.available_permits(),
            "waiting for a pooled connection"
        );
        let waiting = async {
            let mut permits = Vec::new();
            for queue in queues.into_iter().chain([&server.permits]) {
                permits.push(Arc::clone(queue).acquire_owned().await.ok()?);
            }
            Some(permits)
        };
        tokio::time::timeout(limit, waiting).await.ok().flatten().ok_or_else(|| {
            SinkError::transient(format!(
                "waited {} s for one of Kollect's own connections to this Postgres server, which \
                 other calls are using; look for slow or failing exports to it",
                limit.as_secs()
            ))
        })
    }

    /// Makes an idle connection this sink's. Another sink's triggers may have changed its session.
    async fn adopt(&self, idle: Connection) -> Result<Connection, SinkError> {
        if Arc::ptr_eq(&idle.login, &self.login)
            || idle.client.batch_execute("DISCARD ALL").await.is_ok()
                // Behind a pooler, that went back to the database's encoding.
                && idle.client.batch_execute("SET client_encoding = 'UTF8'").await.is_ok()
        {
            return Ok(Connection { login: Arc::clone(&self.login), ..idle });
        }
        self.replace(idle).await
    }

    async fn replace(&self, idle: Connection) -> Result<Connection, SinkError> {
        idle.close().await;
        connect(&self.login).await
    }
}

/// A borrowed connection. Unless it is given back it is closed, since a call that failed or was
/// cancelled may have left it in any state.
pub(super) struct Lease {
    pub connection: Connection,
    pool: Arc<Pool>,
    idle_time: Duration,
    _permits: Vec<OwnedSemaphorePermit>,
}

impl Lease {
    pub fn give_back(self) {
        self.pool.server.idle.keep(self.connection, self.idle_time);
    }

    /// Closes the connection, which rolls its transaction back, and opens another.
    pub async fn reconnect(&mut self) -> Result<(), SinkError> {
        self.connection.driver.shutdown().await;
        self.connection = connect(&self.pool.login).await?;
        Ok(())
    }
}

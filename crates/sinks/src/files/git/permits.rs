//! Bounds how many calls run `git` at once. Each runs one command at a time, or two on its cache.

use std::sync::{Arc, LazyLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::remote::Remote;
use crate::shared::Shared;

const CALLS_IN_ALL: usize = 12;
/// Fewer than all, so that a server that hangs leaves room for the others.
const CALLS_PER_SERVER: usize = 4;
/// Fewer still, so that a tenant whose calls hang leaves room for the others.
const CALLS_PER_NAMESPACE: usize = 3;

static NAMESPACES: LazyLock<Shared<Semaphore, String>> = LazyLock::new(Shared::default);
static ALL: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Semaphore::new(CALLS_IN_ALL).into());
static SERVERS: LazyLock<Shared<Semaphore, String>> = LazyLock::new(Shared::default);

/// One call's right to run `git`, until it is dropped.
pub(super) struct Permit {
    _permits: [Option<OwnedSemaphorePermit>; 3],
}

/// Waits until a call to the remote may start. Calls start in the order in which they asked.
pub(super) async fn acquire(namespace: &str, remote: &Remote) -> Permit {
    let server = match remote {
        Remote::Http { host, port, .. } | Remote::Ssh { host, port, .. } => {
            format!("{host}:{port}")
        }
        Remote::Local(_) => remote.to_string(),
    };
    let server = SERVERS.get_or(server, Semaphore::new(CALLS_PER_SERVER));
    let namespace = NAMESPACES.get_or(namespace.to_owned(), Semaphore::new(CALLS_PER_NAMESPACE));
    // None is ever closed.
    let of_namespace = namespace.acquire_owned().await.ok();
    let of_server = server.acquire_owned().await.ok();
    Permit { _permits: [of_namespace, of_server, Arc::clone(&ALL).acquire_owned().await.ok()] }
}

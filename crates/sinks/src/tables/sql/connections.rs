//! What the databases on the network do alike about their connections.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use kollect_engine::ResolvedSink;

/// The clients that some binding still uses, by their sink's namespace and name.
pub(crate) struct PerSink<T>(Mutex<HashMap<(String, String), Weak<T>>>);

impl<T> Default for PerSink<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> PerSink<T> {
    /// The client that the sink has already, if it is the `same` as `fresh`. So an edited sink or
    /// Secret gets a new one.
    pub fn share(&self, sink: &ResolvedSink, fresh: T, same: impl Fn(&T, &T) -> bool) -> Arc<T> {
        let mut clients = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        clients.retain(|_, client| client.strong_count() > 0);
        let entry = clients.entry((sink.namespace.clone(), sink.name.clone())).or_default();
        entry.upgrade().filter(|client| same(client, &fresh)).unwrap_or_else(|| {
            let client = Arc::new(fresh);
            *entry = Arc::downgrade(&client);
            client
        })
    }
}

//! Shares a connection among the bindings that use it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use kollect_engine::Key;

/// The clients that some binding still uses, by default under their sink's namespace and name.
pub(crate) struct Shared<T, K = Key>(Mutex<HashMap<K, Weak<T>>>);

impl<T, K> Default for Shared<T, K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T, K: Eq + Hash> Shared<T, K> {
    /// The client that `key` has already, if it is the `same` as `fresh`. So an edited sink or
    /// Secret gets a new one.
    pub fn get(&self, key: K, fresh: T, same: impl Fn(&T, &T) -> bool) -> Arc<T> {
        let mut clients = lock(&self.0);
        clients.retain(|_, client| client.strong_count() > 0);
        let entry = clients.entry(key).or_default();
        entry.upgrade().filter(|client| same(client, &fresh)).unwrap_or_else(|| {
            let client = Arc::new(fresh);
            *entry = Arc::downgrade(&client);
            client
        })
    }
}

/// Locks a mutex, also after a panic: no holder leaves its value half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

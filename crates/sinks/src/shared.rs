//! Shares a connection or a queue among the bindings that use it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use kollect_engine::Key;

/// The clients that some binding still uses, by default under their sink's namespace and name.
pub(crate) struct Shared<T, K = Key>(Mutex<Vec<(K, Weak<T>)>>);

impl<T, K> Default for Shared<T, K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T, K: PartialEq> Shared<T, K> {
    /// The client that `key` has already, if it is the `same` as `fresh`. So an edited sink or
    /// Secret gets a new one.
    pub fn get(&self, key: K, fresh: T, same: impl Fn(&T, &T) -> bool) -> Arc<T> {
        let mut clients = lock(&self.0);
        clients.retain(|(_, client)| client.strong_count() > 0);
        let of_key = clients.iter().filter(|(its_key, _)| *its_key == key);
        let found = of_key.filter_map(|(_, client)| client.upgrade()).find(|it| same(it, &fresh));
        found.unwrap_or_else(|| {
            let client = Arc::new(fresh);
            clients.push((key, Arc::downgrade(&client)));
            client
        })
    }

    /// The client that `key` has already, or else `fresh`.
    pub fn get_or(&self, key: K, fresh: T) -> Arc<T> {
        self.get(key, fresh, |_, _| true)
    }
}

/// Locks a mutex, also after a panic: no holder leaves its value half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

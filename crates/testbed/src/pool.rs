//! Two ways for tests to share a server: one after another, or at the same time.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;

static REUSE: AtomicBool = AtomicBool::new(true);

/// Makes every server stop when it is dropped. A benchmark calls this, so that one case leaves
/// nothing running during the next.
pub fn disable_server_reuse() {
    REUSE.store(false, Ordering::Relaxed);
}

/// The servers of one kind that no test is using.
#[derive(Debug)]
pub(crate) struct Pool<T>(Mutex<Vec<T>>);

/// A server that one test has to itself. Dropping it returns it to its pool, unless the test failed.
#[derive(Debug)]
pub(crate) struct Pooled<T: 'static> {
    server: Option<T>,
    pool: Option<&'static Pool<T>>,
}

impl<T> Pool<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Takes out an idle server, if possible one that is `preferred`. It is as its last test left it.
    pub fn take(&self, preferred: impl Fn(&T) -> bool) -> Option<T> {
        let mut idle = self.0.lock().unwrap();
        match idle.iter().position(preferred) {
            Some(position) => Some(idle.remove(position)),
            None => idle.pop(),
        }
    }

    pub fn lend(&'static self, server: T) -> Pooled<T> {
        Pooled { server: Some(server), pool: REUSE.load(Ordering::Relaxed).then_some(self) }
    }
}

impl<T> Pooled<T> {
    /// Makes the server stop when it is dropped, instead of going back to the pool.
    pub fn forbid_reuse(&mut self) {
        self.pool = None;
    }
}

impl<T> Deref for Pooled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.server.as_ref().unwrap()
    }
}

impl<T> DerefMut for Pooled<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.server.as_mut().unwrap()
    }
}

impl<T> Drop for Pooled<T> {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.filter(|_| !thread::panicking()) {
            pool.0.lock().unwrap().extend(self.server.take());
        }
    }
}

/// A server that all tests of a process use at the same time.
#[derive(Debug)]
pub(crate) struct Shared<T: 'static>(Mutex<Option<&'static T>>);

impl<T> Shared<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// The server, which the first caller starts. While its programs are missing every caller
    /// tries, so that each test is reported as skipped.
    pub fn get_or_start(&self, start: impl FnOnce() -> Option<T>) -> Option<&'static T> {
        let mut server = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *server = server.or_else(|| Some(Box::leak(Box::new(start()?))));
        *server
    }
}

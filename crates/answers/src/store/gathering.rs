//! Lets a caller keep what a store's visitor finds.

use std::sync::{Arc, Mutex, PoisonError};

/// A value that a visitor adds to. A visitor is owned, so it cannot borrow one.
pub struct Gathering<T>(Arc<Mutex<T>>);

impl<T: Default> Gathering<T> {
    /// Starts with this value.
    pub fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(value)))
    }

    /// Lends the value.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The value, once the visitor is done.
    pub fn take(self) -> T {
        self.with(std::mem::take)
    }
}

impl<T> Clone for Gathering<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

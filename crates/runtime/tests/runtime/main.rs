//! The runtime through its own interface, with files as the source and no server.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failed test panics")]

mod health;
mod sessions;

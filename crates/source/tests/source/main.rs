//! Tests of reading objects, through the crate's public interface.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers fail the test that calls them")]

#[cfg(feature = "cluster")]
mod cluster;
mod files;
mod list_scanner;
mod random;

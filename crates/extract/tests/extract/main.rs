//! Extraction, through the crate's public interface.

// The helpers are test code too, but clippy exempts only `#[test]` functions.
#![allow(clippy::unwrap_used, clippy::panic)]

mod compat;
mod support;

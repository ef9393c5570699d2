//! Extraction, through the crate's public interface.

// The helpers are test code too, but clippy exempts only `#[test]` functions.
#![allow(clippy::unwrap_used, clippy::panic)]

mod cel;
mod compat;
mod credentials;
mod export;
mod fuzz;
mod helm;
mod json;
mod jsonpath;
mod kubectl;
mod limits;
mod profile;
mod projection;
mod scrubbing;
mod secrets;
mod support;
mod workloads;

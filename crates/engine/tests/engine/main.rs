//! The engine without a cluster or a backend.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failed test panics")]

mod bindings;
mod budget;
mod coverage;
mod log;
mod memory_sink;
mod ownership;
mod partial_input;
mod patterns;
mod pipeline;
mod rig;
mod rollups;
mod rows;
mod scopes;
mod selection;
mod steps;
mod unknown;
mod write_only_sinks;
